//! Seeded random choices, by SplitMix64. The sequence is fixed here so that a seed means the same for ever.

use std::cell::Cell;
use std::ops::RangeInclusive;

/// Rolls through a shared reference, so that a choice can stand among the arguments of a method that changes things.
pub struct Dice(Cell<u64>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Dice(Cell::new(seed))
    }

    pub fn bits(&self) -> u64 {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.0.get() ^ self.0.get() >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&self, bound: u32) -> u32 {
        (self.bits() % u64::from(bound)) as u32
    }

    pub fn within(&self, range: RangeInclusive<u32>) -> u32 {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn one_in(&self, odds: u32) -> bool {
        self.below(odds) == 0
    }

    pub fn flip(&self) -> bool {
        self.one_in(2)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }

    /// Picks one of some things, if there are any, and the later ones more often.
    pub fn pick_late<T>(&self, choices: impl Iterator<Item = T>) -> Option<T> {
        let mut choices = Vec::from_iter(choices);
        let count = u32::try_from(choices.len()).ok().filter(|&count| count > 0)?;
        Some(choices.swap_remove(self.below(count).max(self.below(count)) as usize))
    }

    /// `text` once in `odds` times, and otherwise nothing.
    pub fn maybe<'a>(&self, odds: u32, text: &'a str) -> &'a str {
        if self.one_in(odds) { text } else { "" }
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, self.below(last as u32 + 1) as usize);
        }
    }
}
