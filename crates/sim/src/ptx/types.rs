//! PTX's types, and which registers may stand for which.

use crate::bits::{low_mask, sign_extend};
use crate::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub kind: Kind,
    /// The width of the whole type.
    pub bits: u32,
    /// Whether it holds two elements, like `f16x2`.
    pub is_pair: bool,
}

impl Type {
    pub const PRED: Type = Type::new(Kind::Predicate, 1);
    pub const B16: Type = Type::new(Kind::Bits, 16);
    pub const B32: Type = Type::new(Kind::Bits, 32);
    pub const B64: Type = Type::new(Kind::Bits, 64);
    pub const U32: Type = Type::new(Kind::Unsigned, 32);
    pub const S32: Type = Type::new(Kind::Signed, 32);
    pub const F32: Type = Type::new(Kind::Float(Format::F32), 32);

    pub const fn new(kind: Kind, bits: u32) -> Type {
        Type { kind, bits, is_pair: false }
    }

    /// `name` is without its dot.
    pub fn parse(name: &str) -> Option<Type> {
        let float = |format: Format| Type::new(Kind::Float(format), format.width());
        let pair = |element: Type| Type { bits: 2 * element.bits, is_pair: true, ..element };
        Some(match name {
            "pred" => Type::PRED,
            "b8" | "b16" | "b32" | "b64" | "b128" => Type::new(Kind::Bits, name[1..].parse().ok()?),
            "u8" | "u16" | "u32" | "u64" => Type::new(Kind::Unsigned, name[1..].parse().ok()?),
            "s8" | "s16" | "s32" | "s64" => Type::new(Kind::Signed, name[1..].parse().ok()?),
            "f16" => float(Format::F16),
            "bf16" => float(Format::BF16),
            "tf32" => Type::new(Kind::Float(Format::TF32), 32),
            "f32" => float(Format::F32),
            "f64" => float(Format::F64),
            "u16x2" | "s16x2" | "f16x2" | "bf16x2" | "f32x2" => pair(Type::parse(name.strip_suffix("x2")?)?),
            "e4m3x2" => pair(float(Format::E4M3)),
            "e5m2x2" => pair(float(Format::E5M2)),
            "e2m1x2" => pair(float(Format::E2M1)),
            "e2m3x2" => pair(Type::new(Kind::Float(Format::E2M3), 8)),
            "e3m2x2" => pair(Type::new(Kind::Float(Format::E3M2), 8)),
            _ => return None,
        })
    }

    pub fn size(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    /// How many 64-bit words a value takes.
    pub fn words(self) -> u32 {
        self.bits.div_ceil(64)
    }

    #[inline]
    pub fn element_bits(self) -> u32 {
        self.bits >> u32::from(self.is_pair)
    }

    pub fn format(self) -> Option<Format> {
        if let Kind::Float(format) = self.kind { Some(format) } else { None }
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self.kind, Kind::Signed)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    /// Whether this is an integer that arithmetic takes: one element of 16 bits or more.
    pub fn is_arithmetic(self) -> bool {
        self.is_integer() && self.bits >= 16 && !self.is_pair
    }

    /// Whether this is `b16`, `b32` or `b64`.
    pub fn is_word(self) -> bool {
        self.kind == Kind::Bits && (16..=64).contains(&self.bits)
    }

    /// Extends an integer element to 64 bits, by its sign if it has one.
    #[inline]
    pub fn extend(self, bits: u64) -> u64 {
        let width = self.element_bits();
        if self.is_signed() { sign_extend(bits, width) as u64 } else { bits & low_mask(width) }
    }

    /// The number that an integer element stands for.
    #[inline]
    pub fn number(self, bits: u64) -> i128 {
        if self.is_signed() { (self.extend(bits) as i64).into() } else { self.extend(bits).into() }
    }

    /// The nearest integer element to `number`, extended to 64 bits.
    #[inline]
    pub fn saturate(self, number: i128) -> u64 {
        let count = 1i128 << self.element_bits();
        let least = if self.is_signed() { -count / 2 } else { 0 };
        number.clamp(least, least + count - 1) as u64
    }

    /// Applies `f` to each element of the operands.
    #[inline]
    pub fn each_element(self, operands: [u64; 4], f: impl Fn([u64; 4]) -> u64) -> u64 {
        if !self.is_pair {
            return f(operands);
        }
        let width = self.element_bits();
        let mask = low_mask(self.element_bits());
        (0..2).fold(0, |pair, index| {
            pair | (f(operands.map(|bits| bits >> (index * width) & mask)) & mask) << (index * width)
        })
    }

    /// Whether a register of type `register` can be an operand of this type.
    pub fn accepts(self, register: Type) -> bool {
        self.bits == register.bits && self.accepts_wider(register)
    }

    /// The same under the looser rules of `ld`, `st` and `cvt`, which keep narrow values in wide registers.
    pub fn accepts_wider(self, register: Type) -> bool {
        self.bits <= register.bits
            && self.words() == register.words()
            && match (self.kind, register.kind) {
                (Kind::Predicate, _) | (_, Kind::Predicate) => self == register,
                (Kind::Bits, _) | (_, Kind::Bits) => true,
                (Kind::Float(_), _) | (_, Kind::Float(_)) => self == register,
                _ => true,
            }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let prefix = match self.kind {
            Kind::Predicate => return f.write_str(".pred"),
            Kind::Float(Format::E4M3) => return f.write_str(".e4m3x2"),
            Kind::Float(Format::E5M2) => return f.write_str(".e5m2x2"),
            Kind::Float(Format::E2M1) => return f.write_str(".e2m1x2"),
            Kind::Float(Format::E2M3) => return f.write_str(".e2m3x2"),
            Kind::Float(Format::E3M2) => return f.write_str(".e3m2x2"),
            Kind::Bits => "b",
            Kind::Unsigned => "u",
            Kind::Signed => "s",
            Kind::Float(Format::BF16) => "bf",
            Kind::Float(Format::TF32) => "tf",
            Kind::Float(_) => "f",
        };
        write!(f, ".{prefix}{}{}", self.element_bits(), if self.is_pair { "x2" } else { "" })
    }
}
