//! What the encoder, the printer and selection must agree on: the meaning of an instruction's modifiers, and which of
//! its forms it takes.
//!
//! A memory instruction has at most one result, and these groups of operands, of which those unused are empty:
//!
//! | Format | Operands |
//! |---|---|
//! | `Smem` | base, offset |
//! | `Ds` | address, data, more data |
//! | `Flat` | vector address, data, scalar address |
//! | `Buffer` | index and offset, data, resource, scalar offset |
//! | `Image` | coordinates, data, resource, sampler |

use warpsmith_ir::{FloatPredicate, IntPredicate};

use super::constants::Immediate;
use super::{Format, Kind, Opcode};
use crate::machine::{Inst, Physical, Word};
use crate::processor::Subtarget;

/// Comparisons' predicates, by their numbers.
pub const SCALAR_PREDICATES: [&str; 6] = ["eq", "lg", "gt", "ge", "lt", "le"];
pub const INTEGER_PREDICATES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
pub const FLOAT_PREDICATES: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];

pub fn scalar_predicate(pred: IntPredicate) -> u8 {
    pred.unsigned() as u8
}

pub fn integer_predicate(pred: IntPredicate) -> u8 {
    [2, 5, 4, 6, 1, 3][pred.unsigned() as usize]
}

/// The hardware's bits 0 to 3 say whether it holds for less, equal, greater and unordered.
pub fn float_predicate(pred: FloatPredicate) -> u8 {
    let bits = pred as u8;
    bits & 0b1000 | (bits & 0b11) << 1 | bits >> 2 & 1
}

/// The vector predicate that gives the same answer with the operands exchanged.
pub fn swapped_predicate(code: u8) -> u8 {
    code & 0b1010 | (code & 1) << 2 | code >> 2 & 1
}

/// The code of a `Flat` instruction.
pub mod segment {
    pub const FLAT: u8 = 0;
    pub const SCRATCH: u8 = 1;
    pub const GLOBAL: u8 = 2;
}

/// The bits of the code of a `Buffer` instruction, which say what its vector address holds.
pub mod addressing {
    pub const OFFSET: u8 = 1;
    pub const INDEX: u8 = 2;
}

/// The cache bits, by RDNA's names and by CDNA3's.
pub mod cache {
    pub const GLC: u8 = 1;
    pub const SLC: u8 = 2;
    pub const DLC: u8 = 4;
    pub const SC0: u8 = GLC;
    pub const NT: u8 = SLC;
    pub const SC1: u8 = 16;
}

/// An image's shapes, by their codes: each one's name, and how many coordinates it has.
pub const DIMENSIONS: [(&str, usize); 6] =
    [("1d", 1), ("2d", 2), ("3d", 3), ("cube", 3), ("1darray", 2), ("2darray", 3)];

/// The immediate of an `Image` instruction: the channels in its low four bits, and these.
pub mod image {
    pub const UNNORMALIZED: i32 = 1 << 4;
    pub const ADDRESS_16: i32 = 1 << 5;
}

/// The code of a `v_mov_b32` that moves data between lanes. Its immediate is then the upper 24 bits of the DPP word,
/// and a second operand is tied to its result.
pub const DPP: u8 = 1;

/// The instructions that can be half of a [dual issue](crate::machine::dual_issue), and their numbers there.
pub const DUAL: [(Opcode, u8); 12] = {
    use Opcode::*;
    [
        (VFmacF32, 0),
        (VMulF32, 3),
        (VAddF32, 4),
        (VSubF32, 5),
        (VSubrevF32, 6),
        (VMovB32, 8),
        (VCndmaskB32, 9),
        (VMaxF32, 10),
        (VMinF32, 11),
        (VAddNcU32, 16),
        (VLshlrevB32, 17),
        (VAndB32, 18),
    ]
};

/// The counts that `s_waitcnt` waits for: of vector memory, and of LDS and scalar memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Counts {
    pub vector: u32,
    pub exports: u32,
    pub others: u32,
}

impl Counts {
    /// The counts that mean no wait.
    pub fn most(subtarget: Subtarget) -> Self {
        Self { vector: 63, exports: 7, others: if subtarget.is_rdna() { 63 } else { 15 } }
    }

    pub fn pack(self, subtarget: Subtarget) -> i32 {
        (match subtarget.is_rdna() {
            true => self.vector << 10 | self.others << 4 | self.exports,
            false => self.vector >> 4 << 14 | self.others << 8 | self.exports << 4 | self.vector & 15,
        }) as i32
    }

    pub fn unpack(bits: i32, subtarget: Subtarget) -> Self {
        let bits = bits as u32;
        match subtarget.is_rdna() {
            true => Self { vector: bits >> 10 & 63, exports: bits & 7, others: bits >> 4 & 63 },
            false => Self { vector: (bits >> 14 & 3) << 4 | bits & 15, exports: bits >> 4 & 7, others: bits >> 8 & 15 },
        }
    }
}

/// The number that a group of constant words holds.
#[inline]
pub fn constant_of(words: &[Word]) -> Option<u64> {
    match *words {
        [Word::Constant(low)] => Some(low.into()),
        [Word::Constant(low), Word::Constant(high)] => Some(u64::from(high) << 32 | u64::from(low)),
        _ => None,
    }
}

#[inline]
pub fn immediate_of(kind: Kind, words: &[Word]) -> Option<Immediate> {
    Immediate::of(kind, constant_of(words)?, words.len())
}

impl Inst {
    pub fn is_dpp(&self) -> bool {
        self.op == Opcode::VMovB32 && self.mods.code == DPP
    }

    /// Whether an allocated vector instruction fits in one word. That form has no modifiers, takes its second operand
    /// from a vector register, and keeps masks in VCC.
    pub fn is_short(&self, subtarget: Subtarget) -> bool {
        let (format, mods) = (self.op.encoding(subtarget.generation()).format, self.mods);
        let fits = |(&kind, words): (&Kind, &[Word])| match words[0] {
            Word::Physical(register) if kind.is_mask() => register == Physical::VCC,
            // On RDNA3 the top bit of a 16-bit operand's field picks the half.
            Word::Physical(register) if kind.is_16_bit() && subtarget.is_rdna() => register < Physical::vector(128),
            _ => true,
        };
        matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc)
            && mods.neg | mods.abs | mods.high == 0
            && !mods.clamp
            && (format == Format::Vop1
                || self.op == Opcode::VFmamkF32
                || matches!(self.operand(1)[0], Word::Physical(register) if register.is_vector()))
            && self.op.result_kinds().iter().chain(self.op.operand_kinds()).zip(self.groups()).all(fits)
    }

    /// The operands that an ALU instruction names, with their kinds.
    pub fn sources(&self) -> impl Iterator<Item = (Kind, &[Word])> {
        let kinds = self.op.operand_kinds().iter().copied();
        let is_named = |source: &(Kind, &[Word])| match source.0 {
            Kind::Tied => self.op.has(super::Traits::MATRIX),
            kind => kind != Kind::ImpliedMask,
        };
        // A matrix instruction's first accumulator can be a constant.
        let as_read = |(kind, words): (Kind, _)| (if kind == Kind::Tied { Kind::Bits32 } else { kind }, words);
        kinds.zip(self.operand_groups()).filter(is_named).map(as_read)
    }
}
