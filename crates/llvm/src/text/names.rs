//! Tables from names to what they stand for. Numbers, which most names are, index an array.

use std::borrow::Cow;
use std::fmt;

use rustc_hash::FxHashMap;

/// `%5` and `%"5"` are different names.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Name<'_> {
    /// Empty for a number.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Number(_) => &[],
            Self::Text(text) => text,
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => String::from_utf8_lossy(text).escape_debug().fmt(f),
        }
    }
}

/// A map from numbers, which stays in proportion to its entries however large the numbers are.
pub struct Numbered<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<u32, T>,
    count: usize,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: FxHashMap::default(), count: 0 }
    }
}

impl<T: Copy> Numbered<T> {
    #[inline]
    pub fn get(&self, number: u32) -> Option<T> {
        self.dense.get(number as usize).copied().flatten().or_else(|| self.sparse.get(&number).copied())
    }

    #[inline]
    pub fn insert(&mut self, number: u32, entry: T) {
        let index = number as usize;
        self.count += 1;
        if index >= self.dense.len() && index < 4 * self.count + 1024 {
            self.dense.resize(index + 64, None);
        }
        match self.dense.get_mut(index) {
            Some(slot) => *slot = Some(entry),
            None => _ = self.sparse.insert(number, entry),
        }
    }
}

pub struct Names<'a, T> {
    numbered: Numbered<T>,
    named: FxHashMap<Cow<'a, [u8]>, T>,
}

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Self { numbered: Numbered::default(), named: FxHashMap::default() }
    }
}

impl<'a, T: Copy> Names<'a, T> {
    #[inline]
    pub fn get(&self, name: &Name) -> Option<T> {
        match name {
            Name::Number(number) => self.numbered.get(*number),
            Name::Text(text) => self.named.get(&**text).copied(),
        }
    }

    /// Returns the entry that the name had.
    #[inline]
    pub fn insert(&mut self, name: Name<'a>, entry: T) -> Option<T> {
        match name {
            Name::Number(number) => {
                let old = self.numbered.get(number);
                self.numbered.insert(number, entry);
                old
            }
            Name::Text(text) => self.named.insert(text, entry),
        }
    }

    pub fn reserve_named(&mut self, count: usize) {
        self.named.reserve(count);
    }

    /// Takes time in proportion to the entries, not to the most that there have ever been.
    pub fn clear(&mut self) {
        let mut dense = std::mem::take(&mut self.numbered.dense);
        dense.clear();
        self.numbered = Numbered { dense, ..Numbered::default() };
        let count = self.named.len();
        self.named.clear();
        self.named.shrink_to(16 * count + 1024);
    }
}
