//! An operand of an ALU instruction, with its modifiers.

use super::{Dwords, Pair};
use crate::isa::Kind;
use crate::machine::Dword;

/// An operand or result of one or two dwords.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Operand {
    pub dwords: Pair,
    pub neg: bool,
    pub abs: bool,
    /// For a packed operand, the half that each half of the result reads; for a 16-bit one, the first counts.
    pub halves: [u8; 2],
}

impl From<Pair> for Operand {
    fn from(dwords: Pair) -> Self {
        Self { dwords, neg: false, abs: false, halves: [0, 1] }
    }
}

impl From<Dword> for Operand {
    fn from(dword: Dword) -> Self {
        [dword, Dword::ZERO].into()
    }
}

impl From<u32> for Operand {
    fn from(bits: u32) -> Self {
        Dword::Constant(bits).into()
    }
}

impl From<f32> for Operand {
    fn from(number: f32) -> Self {
        number.to_bits().into()
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        [number.to_bits() as u32, (number.to_bits() >> 32) as u32].map(Dword::Constant).into()
    }
}

impl std::ops::Neg for Operand {
    type Output = Self;

    fn neg(self) -> Self {
        Self { neg: !self.neg, ..self }
    }
}

impl Operand {
    pub fn dword(self) -> Dword {
        self.dwords[0]
    }

    pub fn magnitude(self) -> Self {
        Self { neg: false, abs: true, ..self }
    }

    pub fn row(self, dwords: usize) -> Dwords {
        self.dwords[..dwords].into()
    }

    /// Applies the modifiers of a constant to its bits.
    pub fn fold_modifiers(&mut self, kind: Kind) {
        let (index, sign) = match kind {
            Kind::Half => (0, 1 << 15),
            Kind::Float => (0, 1 << 31),
            Kind::Double => (1, 1 << 31),
            Kind::PackedFloats if self.dwords[0].constant().is_some() && self.dwords[0] == self.dwords[1] => {
                return self.halves = [0; 2];
            }
            _ => return,
        };
        if let Dword::Constant(bits) = &mut self.dwords[index] {
            *bits = (*bits & !(sign * u32::from(self.abs))) ^ (sign * u32::from(self.neg));
            self.neg = false;
            self.abs = false;
        }
    }
}
