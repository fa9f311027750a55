//! Values as runs of words, and how those words pack into bytes.

use std::ops::Range;

use crate::bits::{low_mask, read_le};

/// Up to 64 bits of one lane of a value, zero-extended. A wider lane takes several words, lowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub bits: u64,
    /// Which of the bits are poison.
    pub poison: u64,
}

impl Word {
    pub const POISON: Word = Word { bits: 0, poison: u64::MAX };

    #[inline]
    pub fn new(bits: impl Into<u64>) -> Self {
        Word { bits: bits.into(), poison: 0 }
    }

    #[inline]
    pub fn poisoned_if(self, condition: bool) -> Self {
        if condition { Word { poison: u64::MAX, ..self } } else { self }
    }

    #[inline]
    pub fn is_poison(self) -> bool {
        self.poison != 0
    }
}

#[inline]
pub fn any_poison(words: &[Word]) -> bool {
    words.iter().any(|word| word.is_poison())
}

/// An unsigned number of any width, saturated to 64 bits, with the poison of all its words.
#[inline]
pub fn saturated(words: &[Word]) -> Word {
    let Some((&low, high)) = words.split_first() else { return Word::POISON };
    high.iter().fold(low, |low, word| Word {
        bits: if word.bits == 0 { low.bits } else { u64::MAX },
        poison: low.poison | word.poison,
    })
}

/// Where one word of a value lies in the value's image in memory, counted in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u64,
    pub width: u32,
}

impl Field {
    #[inline]
    fn bytes(self) -> Range<usize> {
        (self.offset / 8) as usize..(self.offset + u64::from(self.width)).div_ceil(8) as usize
    }

    #[inline]
    pub fn read(self, image: &[u8]) -> u64 {
        let bytes = &image[self.bytes()];
        let bits = match self.offset % 8 {
            0 => read_le(bytes),
            shift => (bytes.iter().rev().fold(0, |high: u128, &byte| high << 8 | u128::from(byte)) >> shift) as u64,
        };
        bits & low_mask(self.width)
    }
}

/// Writes one number to each field. Spare bits of the bytes that they touch are cleared, and padding is left alone.
#[inline]
pub fn pack(image: &mut [u8], fields: &[Field], numbers: impl IntoIterator<Item = u64>) {
    for field in fields {
        image[field.bytes()].fill(0);
    }
    for (field, number) in fields.iter().zip(numbers) {
        let shifted = u128::from(number & low_mask(field.width)) << (field.offset % 8);
        for (byte, bits) in image[field.bytes()].iter_mut().zip(shifted.to_le_bytes()) {
            *byte |= bits;
        }
    }
}

/// Reads words that have no poison.
#[inline]
pub fn unpack(image: &[u8], fields: &[Field], words: &mut [Word]) {
    for (word, field) in words.iter_mut().zip(fields) {
        *word = Word::new(field.read(image));
    }
}

/// Adds the poison that an image of poison bits holds.
pub fn unpack_poison(image: &[u8], fields: &[Field], words: &mut [Word]) {
    for (word, field) in words.iter_mut().zip(fields) {
        word.poison = field.read(image);
    }
}
