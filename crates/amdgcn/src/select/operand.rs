//! An operand of an ALU instruction, with its modifiers.

use super::{Pair, Words};
use crate::isa::Kind;
use crate::machine::Word;

/// An operand or result of one or two words.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Operand {
    pub words: Pair,
    pub neg: bool,
    pub abs: bool,
    /// For a packed operand, the half that each half of the result reads; for a 16-bit one, the first counts.
    pub halves: [u8; 2],
}

impl From<Pair> for Operand {
    fn from(words: Pair) -> Self {
        Self { words, neg: false, abs: false, halves: [0, 1] }
    }
}

impl From<Word> for Operand {
    fn from(word: Word) -> Self {
        [word, Word::ZERO].into()
    }
}

impl From<u32> for Operand {
    fn from(bits: u32) -> Self {
        Word::Constant(bits).into()
    }
}

impl From<f32> for Operand {
    fn from(number: f32) -> Self {
        number.to_bits().into()
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        [number.to_bits() as u32, (number.to_bits() >> 32) as u32].map(Word::Constant).into()
    }
}

impl std::ops::Neg for Operand {
    type Output = Self;

    fn neg(self) -> Self {
        Self { neg: !self.neg, ..self }
    }
}

impl Operand {
    pub fn word(self) -> Word {
        self.words[0]
    }

    pub fn magnitude(self) -> Self {
        Self { neg: false, abs: true, ..self }
    }

    pub fn row(self, words: usize) -> Words {
        self.words[..words].into()
    }

    /// Applies the modifiers of a constant to its bits.
    pub fn fold_modifiers(&mut self, kind: Kind) {
        let (index, sign) = match kind {
            Kind::Half => (0, 1 << 15),
            Kind::Float => (0, 1 << 31),
            Kind::Double => (1, 1 << 31),
            Kind::PackedFloats if self.words[0].constant().is_some() && self.words[0] == self.words[1] => {
                return self.halves = [0; 2];
            }
            _ => return,
        };
        if let Word::Constant(bits) = &mut self.words[index] {
            *bits = (*bits & !(sign * u32::from(self.abs))) ^ (sign * u32::from(self.neg));
            self.neg = false;
            self.abs = false;
        }
    }
}
