//! The constants that an operand field can hold itself, and those that can follow an instruction as its literal.

use super::Kind;

/// The code of the first float; the rest follow in this order.
pub const FIRST_FLOAT: u32 = 240;
/// The code that asks for the literal.
pub const LITERAL: u32 = 255;

/// The text of each inline float, and its bits as a half, a float and a double. The last is 1/(2 pi).
pub const FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3F00_0000, 0x3FE0 << 48),
    ("-0.5", 0xB800, 0xBF00_0000, 0xBFE0 << 48),
    ("1.0", 0x3C00, 0x3F80_0000, 0x3FF0 << 48),
    ("-1.0", 0xBC00, 0xBF80_0000, 0xBFF0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xC000, 0xC000_0000, 0xC000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xC400, 0xC080_0000, 0xC010 << 48),
    ("0.15915494309189532", 0x3118, 0x3E22_F983, 0x3FC4_5F30_6DC9_C882),
];

/// How a constant gets into an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Immediate {
    Integer(i32),
    /// An index into [`FLOATS`].
    Float(usize),
    Literal(u32),
}

impl Immediate {
    /// `None` if the constant must be in a register. A pair of 16-bit numbers is inline only as a low half with nothing
    /// above. A pair of `float`s is only if they are the same, and both halves of the result must then read the first.
    pub fn of(kind: Kind, bits: u64, dwords: usize) -> Option<Self> {
        use Kind::*;
        let number = match kind {
            Vector | Tied | Scale | Tuple | ImpliedMask => return None,
            Literal => return Some(Self::Literal(bits as u32)),
            Bits16 | Half => (bits as i16).into(),
            PackedBits | PackedHalves => bits as i64,
            PackedFloats => {
                let first = Self::of(Float, bits & 0xFFFF_FFFF, 1);
                return first.filter(|encoded| encoded.literal().is_none() && bits == bits.rotate_left(32));
            }
            _ if dwords == 2 => bits as i64,
            _ => (bits as i32).into(),
        };
        if (-16..=64).contains(&number) {
            return Some(Self::Integer(number as i32));
        }
        let float = FLOATS.iter().position(|&(_, half, float, double)| match kind {
            Half => half == bits as u16,
            PackedHalves => u64::from(half) == bits,
            Bits16 | PackedBits => false,
            _ if dwords == 2 => double == bits,
            _ => float == bits as u32,
        });
        float.map(Self::Float).or(match kind {
            Bits16 | Half => Some(Self::Literal(bits as u32 & 0xFFFF)),
            PackedBits | PackedHalves => None,
            // The literal is a double's upper half. An assembler would take a small one for an integer.
            Double => (bits as u32 == 0 && !(-16..=64).contains(&(bits as i64 >> 32)))
                .then_some(Self::Literal((bits >> 32) as u32)),
            _ => (dwords == 1).then_some(Self::Literal(bits as u32)),
        })
    }

    pub fn code(self) -> u32 {
        match self {
            Self::Integer(number @ 0..) => 128 + number as u32,
            Self::Integer(number) => 192 + number.unsigned_abs(),
            Self::Float(index) => FIRST_FLOAT + index as u32,
            Self::Literal(_) => LITERAL,
        }
    }

    pub fn literal(self) -> Option<u32> {
        match self {
            Self::Literal(bits) => Some(bits),
            _ => None,
        }
    }
}

pub fn is_inline(dword: u32) -> bool {
    Immediate::of(Kind::Bits32, dword.into(), 1).is_some_and(|immediate| immediate.literal().is_none())
}
