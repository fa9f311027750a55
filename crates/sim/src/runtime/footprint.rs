//! The bytes of global memory that some blocks have read and written.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::bits::low_mask;

const WORD_BYTES: u64 = 64;
const PAGE_WORDS: u64 = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Footprint {
    pub read: ByteSet,
    pub written: ByteSet,
}

/// A bit for each address, by page.
#[derive(Clone, Debug, Default)]
pub(super) struct ByteSet(FxHashMap<u64, Box<[u64; PAGE_WORDS as usize]>>);

impl ByteSet {
    #[inline]
    pub fn insert(&mut self, mut address: u64, size: usize) {
        let end = address + size as u64;
        while address < end {
            let word = address / WORD_BYTES;
            let count = end.min((word + 1) * WORD_BYTES) - address;
            let page = self.0.entry(word / PAGE_WORDS).or_insert_with(|| Box::new([0; _]));
            page[(word % PAGE_WORDS) as usize] |= low_mask(count as u32) << (address % WORD_BYTES);
            address += count;
        }
    }

    pub fn intersects(&self, other: &ByteSet) -> bool {
        self.0.iter().any(|(number, page)| {
            other.0.get(number).is_some_and(|theirs| page.iter().zip(theirs.iter()).any(|(a, b)| a & b != 0))
        })
    }

    /// Runs of consecutive addresses, in no order.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let words = self.0.iter().flat_map(|(number, page)| (number * PAGE_WORDS..).zip(page.iter().copied()));
        words.flat_map(|(word, mut bits)| {
            std::iter::from_fn(move || {
                let first = (bits != 0).then(|| bits.trailing_zeros())?;
                let end = first + (bits >> first).trailing_ones();
                bits &= !low_mask(end);
                Some(word * WORD_BYTES + u64::from(first)..word * WORD_BYTES + u64::from(end))
            })
        })
    }
}
