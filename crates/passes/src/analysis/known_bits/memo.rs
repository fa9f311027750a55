//! Answers that have been worked out. Most passes ask about few values, so only an index is kept for each of the rest.

use warpsmith_ir::{EntityRef, Function, Value};

/// A sparse set (Briggs and Torczon, "An efficient representation for sparse sets"), which is emptied in no time.
pub struct Memo<T> {
    /// Where each value would be in `entries`.
    places: Vec<u32>,
    entries: Vec<(Value, T)>,
}

impl<T: Copy> Memo<T> {
    pub fn new() -> Self {
        Self { places: Vec::new(), entries: Vec::new() }
    }

    #[inline]
    pub fn get(&self, value: Value) -> Option<T> {
        let &(holder, answer) = self.entries.get(*self.places.get(value.index())? as usize)?;
        (holder == value).then_some(answer)
    }

    #[inline]
    pub fn set(&mut self, function: &Function, value: Value, answer: T) {
        if value.index() >= self.places.len() {
            // The pass may go on making values.
            self.places.resize(function.value_count() + function.value_count() / 4, 0);
        }
        self.places[value.index()] = self.entries.len() as u32;
        self.entries.push((value, answer));
    }

    /// For a value that has been [set](Self::set).
    #[inline]
    pub fn update(&mut self, value: Value, answer: T) {
        self.entries[self.places[value.index()] as usize].1 = answer;
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
