//! The instruction sets, as tables: each row has a name, an opcode for each generation, and a meaning.
//!
//! Opcodes are in the order of [`Generation`]; see [`Key`]. The facts are from the chapters "Instructions" of AMD's ISA
//! manuals.

pub mod compare;
mod convert;
mod division;
mod float;
mod gfx1250;
mod key;
pub mod matrix;
pub mod memory;
pub mod narrow;
pub mod packed;
pub mod scalar;
mod scalar_float;
pub mod scaled;
pub mod vector;
mod vop1;
mod vop2;
mod vop3;

pub use float::Lane;
pub use key::{Cell, Generation, Isa, Key, NO, Opcodes, key, only, since, until};

use crate::bits::{low_mask, sign_extend};
use crate::float::Format;

/// How an operation sees an operand. Integers reach it extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    U16,
    I16,
    F16,
    BF16,
    U32,
    I32,
    F32,
    /// Two 16-bit floats, which the operation takes apart itself.
    Pair,
    U64,
    I64,
    F64,
    /// This many VGPRs, for [`vector::Compute::Tuple`].
    Tuple(u8),
}

impl Type {
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::U32 | Self::I32 | Self::F32 | Self::Pair => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
            Self::Tuple(dwords) => 32 * u32::from(dwords),
        }
    }

    pub fn registers(self) -> u16 {
        self.width().div_ceil(32) as u16
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        self == Self::Pair || self.format().is_some()
    }

    #[inline]
    pub fn sign_bits(self) -> u64 {
        if self == Self::Pair { 0x8000_8000 } else { 1 << (self.width().min(64) - 1) }
    }

    #[inline]
    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::BF16 => Some(Format::BF16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The low bits of `bits` as a value of this type.
    #[inline]
    pub fn extend(self, bits: u64) -> u64 {
        if self.is_signed() { sign_extend(bits, self.width()) as u64 } else { bits & low_mask(self.width()) }
    }

    /// The nearest value of this integer type, which is narrower than 64 bits.
    #[inline]
    pub fn saturate(self, value: i64) -> i64 {
        let largest = low_mask(self.width() - u32::from(self.is_signed())) as i64;
        value.clamp(if self.is_signed() { !largest } else { 0 }, largest)
    }
}

/// How many bits come before the highest set one of a `width`-bit number, or -1 if there is none.
fn leading_zeros(value: i64, width: u32) -> i64 {
    if value == 0 { -1 } else { (value.leading_zeros() + width - 64).into() }
}

/// The same, for the highest bit that differs from the sign.
fn leading_signs(value: i64, width: u32) -> i64 {
    leading_zeros(value ^ value >> 63, width)
}

fn trailing_zeros(value: i64) -> i64 {
    if value == 0 { -1 } else { value.trailing_zeros().into() }
}

/// The `width` bits of `value` from bit `low` up, extended with their sign or with zeros.
fn bit_field(value: i64, low: i64, width: i64, is_signed: bool) -> i64 {
    match width.min(64) as u32 {
        0 => 0,
        width if is_signed => sign_extend((value >> low) as u64, width),
        width => (value as u64 >> low & low_mask(width)) as i64,
    }
}

fn pack(low: i64, high: i64) -> i64 {
    low & 0xffff | high << 16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_opcode_has_two_meanings() {
        use scalar::Table::*;
        use vector::Table::*;
        let scalar = [Sop1, Sop2, Sopc, Sopk].map(|table| Vec::from_iter(table.rows().map(|row| row.key)));
        let mut vector = [Vop1, Vop2, Vop3, Packed].map(|table| Vec::from_iter(table.rows().map(|row| row.key)));
        vector[Packed as usize].extend(matrix::ROWS.iter().map(|row| row.key));
        let memory = [memory::FLAT, memory::DS].map(|rows| Vec::from_iter(rows.iter().map(|row| row.key)));
        for keys in [&scalar[..], &vector, &memory].concat() {
            for processor in crate::amdgcn::processor::PROCESSORS {
                let mut names = std::collections::BTreeMap::new();
                for key in &keys {
                    let other = key.opcode(processor.isa).and_then(|opcode| names.insert(opcode, key.names));
                    assert_eq!(other, None, "{} on {}", key.names, processor.name);
                }
            }
        }
    }
}
