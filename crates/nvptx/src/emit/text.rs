//! A string that is quick to append to: the formatting machinery costs more than selection does.

use std::fmt::{Arguments, Write};
use std::ops::Deref;

#[derive(Default)]
pub struct Text(String);

impl Text {
    #[inline]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.0.push_str(text);
        self
    }

    /// For a few ASCII bytes whose count is not known at compile time, where calling `memcpy` would cost more.
    #[inline]
    pub fn word(&mut self, word: &str) -> &mut Self {
        word.bytes().for_each(|byte| self.0.push(char::from(byte & 0x7F)));
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.word(itoa::Buffer::new().format(number))
    }

    /// Exactly `digits` hexadecimal digits.
    pub fn hex(&mut self, bits: u64, digits: u32) -> &mut Self {
        self.0.extend(
            (0..digits).rev().map(|digit| char::from(b"0123456789ABCDEF"[(bits >> (4 * digit)) as usize & 15])),
        );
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
                self.word(separator);
            }
            print(self, item);
        }
        self
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.0
    }
}
