//! A string that is quick to append to: the formatting machinery costs more than selection does.

use std::fmt::Arguments;
use std::io::Write;

/// Always UTF-8. As bytes, it takes digits without a check of each.
#[derive(Default)]
pub struct Text(Vec<u8>);

/// A few bytes that are copied as one block of fixed size, since calling `memcpy` would cost more.
#[derive(Clone, Copy, Default)]
pub struct Short {
    bytes: [u8; 15],
    len: u8,
}

impl Short {
    /// Such as `%rd12`. The prefix has at most five bytes.
    pub fn numbered(prefix: &str, mut number: u32) -> Self {
        let mut bytes = [0; 15];
        for (byte, place) in prefix.bytes().zip(&mut bytes) {
            *place = byte;
        }
        let len = prefix.len() + number.checked_ilog10().unwrap_or(0) as usize + 1;
        for digit in bytes[prefix.len()..len].iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
        }
        Self { bytes, len: len as u8 }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl Text {
    #[inline]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    /// For a few bytes whose count is not known at compile time, where calling `memcpy` would cost more.
    #[inline]
    pub fn word(&mut self, word: &str) -> &mut Self {
        for byte in word.bytes() {
            self.0.push(byte);
        }
        self
    }

    #[inline]
    pub fn short(&mut self, short: &Short) -> &mut Self {
        let end = self.0.len() + usize::from(short.len);
        self.0.extend_from_slice(&short.bytes);
        self.0.truncate(end);
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.word(itoa::Buffer::new().format(number))
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    /// Exactly `digits` hexadecimal digits.
    pub fn hex(&mut self, bits: u64, digits: u32) -> &mut Self {
        self.0.extend((0..digits).rev().map(|digit| b"0123456789ABCDEF"[(bits >> (4 * digit)) as usize & 15]));
        self
    }

    /// For what is printed seldom.
    pub fn format(&mut self, arguments: Arguments) -> &mut Self {
        _ = self.0.write_fmt(arguments);
        self
    }

    /// Prints each item, with `separator` between them.
    #[inline]
    pub fn list<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(separator);
            }
            print(self, item);
        }
        self
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        Self::from_utf8(text.0).expect("only whole strings are appended")
    }
}
