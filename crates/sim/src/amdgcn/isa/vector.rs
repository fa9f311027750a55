//! What a row of the VALU's tables is, and the meanings that several rows share.
//!
//! A meaning is a function of one lane. It never sees modifiers, parts of registers or subnormal modes, and it is
//! written once for all widths: the row's types say how its operands are extended and its result cut.

use bitflags::bitflags;

use super::{Isa, Key, Lane, Opcodes, Type, convert, gfx1250, key, packed, scaled, vop1, vop2, vop3};
use crate::float::Operation;

#[derive(Debug)]
pub struct VectorOpcode {
    pub key: Key,
    /// The result's type, then the sources'.
    pub types: &'static [Type],
    pub compute: Compute,
    pub traits: Traits,
}

#[derive(Clone, Copy, Debug)]
pub enum Compute {
    /// The result may exceed its type, so that `clamp` can saturate it.
    Integer(fn(i64, i64, i64) -> i64),
    /// The same, with the lane's mask bit as the third operand. The bit is then set if the result does not fit.
    Carry(fn(i64, i64, i64) -> i64),
    /// A function of one number, whose result is rounded or, for an integer, truncated and saturated.
    Real(fn(f64) -> f64),
    /// Anything else within a lane, on bit patterns.
    General(fn(&mut Lane, u64, u64, u64) -> u64),
    Across(Across),
    /// A conversion of the elements that a lane has in a tuple of registers.
    Tuple(scaled::Conversion),
}

/// The instructions that name lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    ReadFirst,
    Read,
    Write,
    /// Within each row of 16 lanes, or from the row beside it.
    Permute {
        crosses_rows: bool,
    },
    /// The same, but each lane's second source says where it reads.
    PermuteEach {
        crosses_rows: bool,
    },
    /// From the other half of a wave of 64.
    OtherHalf,
    /// The destination's lanes that have this bit in their number trade with the source's that do not.
    Exchange(u8),
    /// Within each group of as many lanes as the third source says, by the amount in the second.
    InGroups(GroupMove),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupMove {
    Broadcast,
    Up,
    Down,
    Xor,
}

impl Across {
    /// Bits of the variant: that inactive lanes can be read, that otherwise they give zero, and that this is the half
    /// of an exchange that writes the source.
    pub const READS_INACTIVE: u8 = 1;
    pub const FILLS_WITH_ZERO: u8 = 2;
    pub const BACKWARDS: u8 = 0x80;
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// The last source is the destination.
        const ACCUMULATES = 1;
        /// A literal follows the instruction, as the second source or as the third.
        const LITERAL_FACTOR = 1 << 1;
        const LITERAL_ADDEND = 1 << 2;
        /// It reads a lane mask: `vcc`, or the third source of the long encoding.
        const READS_MASK = 1 << 3;
        const WRITES_MASK = 1 << 4;
        /// It reads `vcc` in every encoding.
        const READS_VCC = 1 << 5;
        /// It takes `abs` and `neg`, but only moves or inspects bits, so it never flushes them.
        const BITWISE = 1 << 6;
        /// It flushes subnormal numbers in every mode.
        const FLUSHES = 1 << 7;
        const TRANSCENDENTAL = 1 << 8;
        const DOT = 1 << 9;
        /// On gfx9, where other 16-bit results zero the upper half, this one leaves the other half alone.
        const KEEPS_HALF = 1 << 10;
        /// `m0` is added to the number of the source, or of the destination.
        const INDEXES_SOURCE = 1 << 11;
        const INDEXES_DESTINATION = 1 << 12;
        const FROM_ACCUMULATOR = 1 << 13;
        const TO_ACCUMULATOR = 1 << 14;
        /// It also moves its destination to its source.
        const SWAPS = 1 << 15;
        /// It is done twice, on the halves of its operands. The row's types are those of a half.
        const PACKED = 1 << 16;
        /// Each source may be an `f16` instead, and a 16-bit result goes to the low half or to the high one.
        const MIXED = 1 << 17;
        const TO_HIGH_HALF = 1 << 18;
        /// Its `neg` bits say which sources are signed.
        const CHOOSES_SIGNS = 1 << 19;
        /// It can read only one scalar, however wide the constant bus.
        const ONE_SCALAR = 1 << 20;
        const WIDE_MAD = 1 << 21;
        /// Each half of the result is a half of one source.
        const GATHERS_HALVES = 1 << 22;
        /// It converts 8-bit floats, of the kind that the processor has.
        const EIGHT_BIT = 1 << 23;
        /// `op_sel` picks a byte of the first source, or of the destination.
        const FROM_BYTE = 1 << 24;
        const TO_BYTE = 1 << 25;
        /// The bits of its modifiers are a truth table.
        const TRUTH_TABLE = 1 << 26;
        /// It is done once, whatever `exec` holds, into an SGPR.
        const TO_SCALAR = 1 << 27;
        /// A 32-bit multiply, at a quarter of the usual rate.
        const SLOW = 1 << 28;
        /// Its 16-bit sources are bfloat16, where a mixed instruction's would be `f16`.
        const MIXES_BF16 = 1 << 29;
        /// Its scale is a byte that `op_sel` finds in some lane, and not the exponent of a float.
        const SHARES_SCALES = 1 << 30;
    }
}

pub(super) const fn row(
    names: &'static str,
    opcodes: Opcodes,
    types: &'static [Type],
    compute: Compute,
) -> VectorOpcode {
    VectorOpcode { key: key(names, opcodes), types, compute, traits: Traits::empty() }
}

impl VectorOpcode {
    pub(super) const fn with(self, traits: Traits) -> Self {
        VectorOpcode { traits: self.traits.union(traits), ..self }
    }

    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// How many registers an operand takes, whose type in this row is `ty`.
    pub fn registers(&self, ty: Type) -> u16 {
        if self.has(Traits::PACKED) { ty.width() as u16 / 16 } else { ty.registers() }
    }

    pub fn sources(&self) -> &'static [Type] {
        &self.types[1..]
    }
}

/// The tables, by the shortest encoding that their instructions have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Vop1,
    Vop2,
    Vop3,
    Packed,
}

impl Table {
    pub fn name(self) -> &'static str {
        ["VOP1", "VOP2", "VOP3", "VOP3P"][self as usize]
    }

    pub fn rows(self) -> impl Iterator<Item = &'static VectorOpcode> {
        let files: &[&[VectorOpcode]] = match self {
            Self::Vop1 => &[vop1::ROWS, gfx1250::VOP1],
            Self::Vop2 => &[vop2::ROWS, gfx1250::VOP2],
            Self::Vop3 => &[vop3::ROWS, convert::ROWS, scaled::ROWS, gfx1250::VOP3],
            Self::Packed => &[packed::ROWS, gfx1250::PACKED],
        };
        files.iter().copied().flatten()
    }

    pub fn find(self, isa: Isa, opcode: u64) -> Option<&'static VectorOpcode> {
        self.rows().find(|row| row.key.is(isa, opcode))
    }
}

use Compute::*;

pub(super) const MOVE: Compute = Integer(|a, _, _| a);
pub(super) const SELECT: Compute = General(|lane, a, b, _| if lane.flag { b } else { a });
pub(super) const ADD: Compute = Integer(|a, b, _| a + b);
pub(super) const SUBTRACT: Compute = Integer(|a, b, _| a - b);
pub(super) const SUBTRACT_FROM: Compute = Integer(|a, b, _| b - a);
pub(super) const ADD_CARRY: Compute = Carry(|a, b, carry| a + b + carry);
pub(super) const SUBTRACT_CARRY: Compute = Carry(|a, b, borrow| a - b - borrow);
pub(super) const SUBTRACT_FROM_CARRY: Compute = Carry(|a, b, borrow| b - a - borrow);
/// Also a plain multiply, since a source that a row does not have is zero.
pub(super) const MAD: Compute = Integer(|a, b, c| a.wrapping_mul(b).wrapping_add(c));
pub(super) const MAD_I24: Compute = Integer(|a, b, c| signed_24(a) * signed_24(b) + c);
pub(super) const MAD_U24: Compute = Integer(|a, b, c| (a & 0xff_ffff) * (b & 0xff_ffff) + c);
pub(super) const MIN: Compute = Integer(|a, b, _| a.min(b));
pub(super) const MAX: Compute = Integer(|a, b, _| a.max(b));
pub(super) const AND: Compute = Integer(|a, b, _| a & b);
pub(super) const OR: Compute = Integer(|a, b, c| a | b | c);
pub(super) const XOR: Compute = Integer(|a, b, c| a ^ b ^ c);
pub(super) const LEFT_16: Compute = Integer(|a, b, _| b << (a & 15));
pub(super) const RIGHT_16: Compute = Integer(|a, b, _| b >> (a & 15));
pub(super) const LEFT_64: Compute = Integer(|a, b, _| b << (a & 63));

pub(super) const FADD: Compute = General(|lane, a, b, _| lane.apply(Operation::Add, [a, b, 0]));
pub(super) const FSUB: Compute = General(|lane, a, b, _| lane.apply(Operation::Sub, [a, b, 0]));
pub(super) const FSUB_FROM: Compute = General(|lane, a, b, _| lane.apply(Operation::Sub, [b, a, 0]));
pub(super) const FMUL: Compute = General(|lane, a, b, _| lane.apply(Operation::Mul, [a, b, 0]));
pub(super) const FMA: Compute = General(|lane, a, b, c| lane.apply(Operation::Fma, [a, b, c]));
pub(super) const FMAD: Compute = General(Lane::unfused_mad);
pub(super) const FMUL_DX9: Compute = General(|lane, a, b, _| lane.apply_dx9(Operation::Mul, [a, b, 0]));
pub(super) const FMA_DX9: Compute = General(|lane, a, b, c| lane.apply_dx9(Operation::Fma, [a, b, c]));
pub(super) const FMIN: Compute = General(|lane, a, b, _| lane.min(a, b));
pub(super) const FMAX: Compute = General(|lane, a, b, _| lane.max(a, b));
pub(super) const FMINIMUM: Compute = General(|lane, a, b, _| lane.minimum(a, b));
pub(super) const FMAXIMUM: Compute = General(|lane, a, b, _| lane.maximum(a, b));
pub(super) const FMINIMUM3: Compute = General(|lane, a, b, c| lane.minimum(lane.minimum(a, b), c));
pub(super) const FMAXIMUM3: Compute = General(|lane, a, b, c| lane.maximum(lane.maximum(a, b), c));
pub(super) const LDEXP: Compute = General(|lane, a, b, _| lane.scale(a, b as i64));
pub(super) const PACK_TOWARD_ZERO: Compute = General(Lane::pack_toward_zero);

pub(super) fn signed_24(value: i64) -> i64 {
    value << 40 >> 40
}
