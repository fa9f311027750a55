//! A place in the text. Between calls it always rests on the first byte of a token, or at the end.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memmem};
use warpsmith_ir::{Error, Result, error};

use super::names::Name;
use crate::spelling::is_name_byte;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
        let mut cursor = Self { bytes, at: 0 };
        cursor.advance(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        cursor
    }

    /// The same text, from the first token at or after `offset`.
    pub fn from(self, offset: usize) -> Self {
        let mut cursor = Self { at: offset, ..self };
        cursor.advance(0);
        cursor
    }

    /// The same place in a text that stops at `end`.
    pub fn until(self, end: usize) -> Self {
        Self { bytes: &self.bytes[..end], ..self }
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.at
    }

    /// Programs that hand over C strings count the terminator in.
    pub fn at_end(&self) -> bool {
        matches!(self.rest(), [] | [0])
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// Zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.bytes.get(self.at + ahead).copied().unwrap_or(0)
    }

    /// Steps over `count` bytes and any space after them.
    #[inline(always)]
    pub fn advance(&mut self, count: usize) {
        self.at += count;
        if self.peek() == b' ' {
            self.at += 1;
        }
        if matches!(self.peek(), 0..=b' ' | b';' | b'/') {
            self.skip_space();
        }
    }

    #[inline(never)]
    fn skip_space(&mut self) {
        loop {
            let rest = self.rest();
            self.at += match rest {
                // From one instruction to the next, in one step.
                [b'\n', b' ', b' ', ..] => 3,
                [b' ' | b'\n' | b'\t' | b'\r', ..] => 1,
                [b';', ..] => memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', comment @ ..] => memmem::find(comment, b"*/").map_or(rest.len(), |length| length + 4),
                _ => return,
            };
        }
    }

    pub fn skip_line(&mut self) {
        self.advance(memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()));
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    /// Eats a comma, unless it leads to an attachment.
    #[inline]
    pub fn eat_comma_before_operand(&mut self) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(b',') && ahead.peek() != b'!';
        if found {
            *self = ahead;
        }
        found
    }

    /// The run of name bytes here, which may be empty.
    #[inline]
    pub fn peek_word(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !is_name_byte(byte)).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes()) && !is_name_byte(self.peek_at(word.len()));
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Eats the word here if `meaning` knows it.
    #[inline]
    pub fn eat_keyword<T>(&mut self, meaning: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = meaning(str::from_utf8(word).ok().filter(|word| !word.is_empty())?)?;
        self.advance(word.len());
        Some(found)
    }

    #[inline]
    pub fn keyword<T>(&mut self, what: &str, meaning: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.eat_keyword(meaning).ok_or_else(|| self.expected(what))
    }

    /// The value and length of the digits `ahead` bytes on, if they are a whole word of at most 19.
    #[inline]
    pub fn peek_digits(&self, ahead: usize) -> Option<(u64, usize)> {
        let mut value = 0u64;
        let mut length = 0;
        while let digit @ b'0'..=b'9' = self.peek_at(ahead + length) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            length += 1;
        }
        (matches!(length, 1..=19) && !is_name_byte(self.peek_at(ahead + length))).then_some((value, length))
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let (value, length) = self.peek_digits(0).ok_or_else(|| self.expected("a number"))?;
        let value = value.try_into().map_err(|_| self.expected("a smaller number"))?;
        self.advance(length);
        Ok(value)
    }

    /// What stands between quotes, with its escapes.
    pub fn raw_string(&mut self) -> Result<&'a [u8]> {
        let [b'"', rest @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length = memchr(b'"', rest).ok_or_else(|| error!("a string has no end").at_offset(self.at))?;
        self.advance(length + 2);
        Ok(&rest[..length])
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.raw_string().map(unescape)
    }

    /// A string that is meant as text.
    pub fn text(&mut self) -> Result<Cow<'a, str>> {
        Ok(match self.string()? {
            Cow::Borrowed(bytes) => lossy(bytes),
            Cow::Owned(bytes) => Cow::Owned(lossy(&bytes).into_owned()),
        })
    }

    /// A name behind its sigil.
    #[inline(always)]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected_byte(sigil));
        }
        self.at += 1;
        self.bare_name()
    }

    #[inline(always)]
    pub fn bare_name(&mut self) -> Result<Name<'a>> {
        match self.peek_digits(0) {
            Some((number, length)) if let Ok(number) = number.try_into() => {
                self.advance(length);
                Ok(Name::Number(number))
            }
            Some(_) => Err(self.expected("a smaller number")),
            None => self.textual_name(),
        }
    }

    fn textual_name(&mut self) -> Result<Name<'a>> {
        match self.peek_word() {
            // Numba quotes every name.
            [] if let [b'"', inside @ ..] = self.rest()
                && let Some(length) = inside.iter().position(|&byte| !is_name_byte(byte))
                && inside[length] == b'"' =>
            {
                self.advance(length + 2);
                Ok(Name::Text(inside[..length].into()))
            }
            [] if self.peek() == b'"' => self.string().map(Name::Text),
            [] => Err(self.expected("a name")),
            word => {
                self.advance(word.len());
                Ok(Name::Text(word.into()))
            }
        }
    }

    /// The name of an attachment or of named metadata, behind its `!`. It has escapes but no quotes.
    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let rest = self.rest().get(1..).unwrap_or_default();
        let length = rest.iter().position(|&byte| !is_name_byte(byte) && byte != b'\\').unwrap_or(rest.len());
        if self.peek() != b'!' || length == 0 {
            return Err(self.expected("a metadata name"));
        }
        self.advance(length + 1);
        Ok(unescape(&rest[..length]))
    }

    /// Steps over one token, or over a bracket and all that it encloses.
    pub fn skip_item(&mut self) -> Result<()> {
        let start = *self;
        let mut open = 0usize;
        loop {
            match self.peek() {
                0 => return Err(error!("this has no end").at_offset(start.at)),
                b'"' => _ = self.raw_string()?,
                b'(' | b'[' | b'{' | b'<' => {
                    open += 1;
                    self.advance(1);
                }
                b')' | b']' | b'}' | b'>' if open > 0 => {
                    open -= 1;
                    self.advance(1);
                }
                _ => self.advance(self.peek_word().len().max(1)),
            }
            if open == 0 {
                return Ok(());
            }
        }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", char::from(byte)))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let first = self.rest().get(..4).unwrap_or(self.rest()).utf8_chunks().next();
        // A non-breaking space or a curly quote looks like what was expected.
        if let Some(foreign) = first.and_then(|chunk| chunk.valid().chars().next()).filter(|first| !first.is_ascii()) {
            let code = u32::from(foreign);
            return error!("expected {what}, found the character U+{code:04X}, which is not ASCII").at_offset(self.at);
        }
        let token = self.rest().iter().skip(1).take(40).take_while(|&&byte| is_name_byte(byte)).count() + 1;
        match self.rest().get(..token) {
            Some(token) => error!("expected {what}, found `{}`", token.escape_ascii()),
            None => error!("expected {what}, found the end of the input"),
        }
        .at_offset(self.at)
    }
}

/// Like `String::from_utf8_lossy`, which is slower on valid text.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Decodes `\\` and `\XX`. Any other backslash stands for itself.
pub fn unescape(mut raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', raw).is_none() {
        return Cow::Borrowed(raw);
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(raw.len());
    while let [first, rest @ ..] = raw {
        let (byte, rest) = match raw {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] if let Some((high, low)) = digit(*high).zip(digit(*low)) => {
                ((high << 4 | low) as u8, rest)
            }
            _ => (*first, rest),
        };
        bytes.push(byte);
        raw = rest;
    }
    Cow::Owned(bytes)
}
