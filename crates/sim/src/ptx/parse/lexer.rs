//! Splits PTX into tokens on demand, with one token of lookahead.
//!
//! A dot always starts a new token, so `ld.global.u32` is a name and two modifiers, and `%tid.x` a name and one.

use crate::ptx::Parsed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    String,
    /// An operator, a bracket, or a character that PTX has no use for.
    Mark(&'a str),
    End,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    source: &'a str,
    next: Token<'a>,
    /// Where `next` starts and ends, and its line.
    pub next_start: usize,
    next_end: usize,
    pub next_line: u32,
    /// Where the last token taken ends, and the line that an error is reported at.
    pub end: usize,
    pub line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut lexer = Lexer { source, next: Token::End, next_start: 0, next_end: 0, next_line: 1, end: 0, line: 1 };
        lexer.take();
        lexer
    }

    pub fn peek(&self) -> Token<'a> {
        self.next
    }

    pub fn take(&mut self) -> Token<'a> {
        self.end = self.next_end;
        self.line = self.next_line;
        let rest = skip_blanks(&self.source[self.end..]);
        self.next_start = self.source.len() - rest.len();
        self.next_line += self.source[self.end..self.next_start].bytes().filter(|&byte| byte == b'\n').count() as u32;
        let (token, length) = scan(rest);
        self.next_end = self.next_start + length;
        std::mem::replace(&mut self.next, token)
    }

    fn eat_token(&mut self, token: Token) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        self.eat_token(Token::Mark(mark))
    }

    pub fn eat_dotted(&mut self, name: &str) -> bool {
        self.eat_token(Token::Dotted(name))
    }

    pub fn take_dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(name) = self.next else { return None };
        self.take();
        Some(name)
    }

    /// The text between the quotes, if a string is next.
    pub fn take_string(&mut self) -> Option<&'a str> {
        let text = self.source[self.next_start..self.next_end].trim_matches('"');
        self.eat_token(Token::String).then_some(text)
    }

    pub fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Token::Name(name) = self.next else { return self.expected("a name") };
        self.take();
        Ok(name)
    }

    /// The error for a next token that is not `what` was wanted.
    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        self.line = self.next_line;
        Err(match self.next {
            Token::End => format!("expected {what}, but the text ends"),
            _ => format!("expected {what}, found `{}`", self.source[self.next_start..self.next_end].escape_debug()),
        })
    }

    /// Parses one or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_past(&mut self, mark: &str) -> Parsed<()> {
        while self.next != Token::End && self.next != Token::Mark(mark) {
            self.take();
        }
        self.expect(mark)
    }

    /// Skips the rest of a directive that ends with its line.
    pub fn skip_line(&mut self) {
        let line = self.line;
        while self.next != Token::End && self.next_line == line {
            self.take();
        }
    }
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        if text.starts_with("//") {
            text = text.find('\n').map_or("", |end| &text[end..]);
        } else if let Some(comment) = text.strip_prefix("/*") {
            text = comment.split_once("*/").map_or("", |(_, rest)| rest);
        } else {
            return text;
        }
    }
}

/// The first token and its length.
fn scan(text: &str) -> (Token<'_>, usize) {
    let bytes = text.as_bytes();
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let word_end = |start: usize| start + bytes[start..].iter().take_while(|byte| is_word(byte)).count();
    match bytes {
        [] => (Token::End, 0),
        [b'0'..=b'9', ..] => {
            let mut end = word_end(0);
            if bytes.get(end) == Some(&b'.') {
                end = word_end(end + 1);
            }
            let is_decimal = !bytes.get(1).is_some_and(|byte| b"xXfFdD".contains(byte));
            if is_decimal && matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', ..]) {
                end = word_end(end + 1);
            }
            (Token::Number(&text[..end]), end)
        }
        [b'.', first, ..] if is_word(first) => {
            let mut end = word_end(1);
            while bytes[end..].starts_with(b"::") {
                end = word_end(end + 2);
            }
            (Token::Dotted(&text[1..end]), end)
        }
        [b'%', first, ..] | [first, ..] if is_word(first) => (Token::Name(&text[..word_end(1)]), word_end(1)),
        [b'"', rest @ ..] => {
            let length = rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\n')).count();
            (Token::String, 1 + length + usize::from(rest.get(length) == Some(&b'"')))
        }
        [b'<', b'<', ..]
        | [b'>', b'>', ..]
        | [b'<' | b'>' | b'=' | b'!', b'=', ..]
        | [b'&', b'&', ..]
        | [b'|', b'|', ..] => (Token::Mark(&text[..2]), 2),
        _ => {
            let length = text.chars().next().map_or(1, char::len_utf8);
            (Token::Mark(&text[..length]), length)
        }
    }
}
