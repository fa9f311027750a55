//! The instruction sets, as tables: each row has a name, an opcode for each generation, and a meaning.
//!
//! Opcodes are in the order of [`Generation`]. Where generations spell a name differently, the row gives each spelling
//! in the same order, with `|` between. The facts are from the chapters "Instructions" of AMD's ISA manuals.

pub mod compare;
mod division;
mod float;
pub mod memory;
pub mod packed;
pub mod scalar;
pub mod vector;
mod vop1;
mod vop2;
mod vop3;

pub use float::Lane;

use super::processor::Generation;
use crate::bits::{low_mask, sign_extend};
use crate::float::Format;

/// In place of an opcode, where a generation lacks the instruction.
pub const NO: u16 = u16::MAX;

type Opcodes = [u16; Generation::COUNT];

/// What identifies a row.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub names: &'static str,
    opcodes: Opcodes,
}

pub const fn key(names: &'static str, opcodes: Opcodes) -> Key {
    Key { names, opcodes }
}

impl Key {
    pub fn is(&self, generation: Generation, opcode: u64) -> bool {
        u64::from(self.opcodes[generation as usize]) == opcode
    }

    pub fn name(&self, generation: Generation) -> &'static str {
        self.names.split('|').nth(generation as usize).unwrap_or(self.names)
    }
}

/// How an operation sees an operand. Integers reach it extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    U16,
    I16,
    F16,
    U32,
    I32,
    F32,
    /// Two 16-bit floats, which the operation takes apart itself.
    Pair,
    U64,
    I64,
    F64,
}

impl Type {
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::U16 | Self::I16 | Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F32 | Self::Pair => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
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
        if self == Self::Pair { 0x8000_8000 } else { 1 << (self.width() - 1) }
    }

    #[inline]
    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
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
        let scalar = [scalar::SOP1, scalar::SOP2, scalar::SOPC, scalar::SOPK];
        let vector = [vop1::ROWS, vop2::ROWS, vop3::ROWS, packed::ROWS];
        let tables = (scalar.iter().map(|rows| Vec::from_iter(rows.iter().map(|row| row.key))))
            .chain(vector.iter().map(|rows| rows.iter().map(|row| row.key).collect()))
            .chain([memory::FLAT, memory::DS].iter().map(|rows| rows.iter().map(|row| row.key).collect()));
        for keys in tables {
            for (index, key) in keys.iter().enumerate() {
                let shares = |other: &&Key| key.opcodes.iter().zip(other.opcodes).any(|(&a, b)| a == b && a != NO);
                assert_eq!(keys[..index].iter().find(shares).map(|other| other.names), None, "{}", key.names);
            }
        }
    }
}
