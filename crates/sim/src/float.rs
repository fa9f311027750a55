//! Exact floating-point arithmetic on bit patterns, in every rounding mode.
//!
//! The host's `f64` has over twice the precision of every narrower format, enough to round those exactly in any mode.
//! Only `F64` itself, when not rounding to nearest, needs `rustc_apfloat`.
//! Every NaN result is the format's [canonical one](Format::nan), so results do not depend on the host.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use crate::bits::low_mask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    /// Rounds to a whole number.
    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::TowardZero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Whether an inexact number of this sign always loses magnitude.
    fn truncates(self, negative: bool) -> bool {
        self == Self::TowardZero || self == if negative { Self::Up } else { Self::Down }
    }
}

impl From<Rounding> for Round {
    fn from(rounding: Rounding) -> Self {
        match rounding {
            Rounding::NearestEven => Round::NearestTiesToEven,
            Rounding::NearestAway => Round::NearestTiesToAway,
            Rounding::TowardZero => Round::TowardZero,
            Rounding::Down => Round::TowardNegative,
            Rounding::Up => Round::TowardPositive,
        }
    }
}

/// A binary floating-point format of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    specials: Specials,
}

/// What the top exponent holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    InfinityAndNans,
    /// Ordinary numbers, except for a NaN with every bit set.
    OneNan,
    /// Only ordinary numbers. Whatever is beyond them becomes the largest.
    None,
}

/// The operations that round once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`.
    Fma,
    Sqrt,
}

impl Format {
    pub const E2M1: Format = Format { specials: Specials::None, ..Format::ieee(2, 1) };
    pub const E2M3: Format = Format { specials: Specials::None, ..Format::ieee(2, 3) };
    pub const E3M2: Format = Format { specials: Specials::None, ..Format::ieee(3, 2) };
    pub const E4M3: Format = Format { specials: Specials::OneNan, ..Format::ieee(4, 3) };
    pub const E5M2: Format = Format::ieee(5, 2);
    /// A scale of AMD's. It has no sign, so only the low 8 bits are stored.
    pub const E5M3: Format = Format { specials: Specials::OneNan, ..Format::ieee(5, 3) };
    pub const F16: Format = Format::ieee(5, 10);
    pub const BF16: Format = Format::ieee(8, 7);
    /// The upper 19 bits of an `F32`.
    pub const TF32: Format = Format::ieee(8, 10);
    pub const F32: Format = Format::ieee(8, 23);
    pub const F64: Format = Format::ieee(11, 52);

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Format {
        Format { exponent_bits, fraction_bits, specials: Specials::InfinityAndNans }
    }

    #[inline]
    pub fn width(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    /// The stored bits of the significand.
    #[inline]
    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The canonical NaN: every bit but the sign.
    #[inline]
    pub fn nan(self) -> u64 {
        self.sign_bit() - 1
    }

    pub fn one(self) -> u64 {
        low_mask(self.exponent_bits - 1) << self.fraction_bits
    }

    /// The largest finite number.
    #[inline]
    pub fn largest(self) -> u64 {
        match self.specials {
            Specials::InfinityAndNans => (low_mask(self.exponent_bits) << self.fraction_bits) - 1,
            Specials::OneNan => self.nan() - 1,
            Specials::None => self.sign_bit() - 1,
        }
    }

    /// The magnitude that a number too large for the format rounds to.
    fn overflow(self) -> u64 {
        self.largest() + u64::from(self.specials != Specials::None)
    }

    #[inline]
    pub fn abs(self, bits: u64) -> u64 {
        bits & (self.sign_bit() - 1)
    }

    #[inline]
    pub fn is_nan(self, bits: u64) -> bool {
        self.abs(bits) > self.largest() + u64::from(self.specials == Specials::InfinityAndNans)
    }

    #[inline]
    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits).contains(&self.abs(bits))
    }

    /// Replaces a subnormal number by the zero of its sign.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign_bit() } else { bits }
    }

    /// The exponent of the least subnormal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    /// The magnitude of a finite number as `significand * 2^exponent`.
    fn decompose(self, bits: u64) -> (u64, i32) {
        let steps = (self.abs(bits) >> self.fraction_bits).saturating_sub(1);
        (self.abs(bits) - (steps << self.fraction_bits), self.least_exponent() + steps as i32)
    }

    /// The exact value.
    #[inline]
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => self.widen(bits),
        }
    }

    fn widen(self, bits: u64) -> f64 {
        let magnitude = if self.is_nan(bits) {
            f64::NAN
        } else if self.abs(bits) > self.largest() {
            f64::INFINITY
        } else {
            let (significand, exponent) = self.decompose(bits);
            significand as f64 * power_of_two(exponent)
        };
        if bits & self.sign_bit() != 0 { -magnitude } else { magnitude }
    }

    /// Rounds `value` to this format. Where there is no infinity, overflow gives NaN, or else the largest number.
    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match self {
            _ if value.is_nan() => self.nan(),
            Self::F64 => value.to_bits(),
            Self::F32 if rounding == Rounding::NearestEven => (value as f32).to_bits().into(),
            _ if value.is_infinite() => self.with_sign(value < 0.0, self.overflow()),
            _ => {
                let (significand, exponent) = Self::F64.decompose(value.to_bits());
                self.encode(value.is_sign_negative(), significand, exponent, rounding)
            }
        }
    }

    /// Rounds an integer, given as its sign and magnitude, to this format.
    pub fn round_integer(self, negative: bool, magnitude: u64, rounding: Rounding) -> u64 {
        self.encode(negative, magnitude, 0, rounding)
    }

    fn with_sign(self, negative: bool, magnitude: u64) -> u64 {
        if negative { magnitude | self.sign_bit() } else { magnitude }
    }

    /// Rounds `significand * 2^exponent`.
    fn encode(self, negative: bool, significand: u64, exponent: i32, rounding: Rounding) -> u64 {
        let Some(top) = significand.checked_ilog2() else { return self.with_sign(negative, 0) };
        let last_place = (exponent + top as i32 - self.fraction_bits as i32).max(self.least_exponent());
        // In 64.64 fixed point, counted in last places. Anything far below a half rounds alike.
        let scaled = match 64 + exponent - last_place {
            ..0 => 1,
            shift => u128::from(significand) << shift,
        };
        let kept = (scaled >> 64) as u64;
        let lost = scaled as u64;
        const HALF: u64 = 1 << 63;
        let increment = match rounding {
            Rounding::NearestEven => lost > HALF || (lost == HALF && kept & 1 == 1),
            Rounding::NearestAway => lost >= HALF,
            _ => lost != 0 && !rounding.truncates(negative),
        };
        // The leading bit, and any carry out of it, lands in the exponent field.
        let steps = (last_place - self.least_exponent()) as u64;
        let magnitude = (steps << self.fraction_bits) + kept + u64::from(increment);
        let limit = if rounding.truncates(negative) { self.largest() } else { self.overflow() };
        self.with_sign(negative, magnitude.min(limit))
    }

    /// Applies `operation` to as many of the operands as it takes.
    #[inline]
    pub fn apply(self, operation: Operation, [a, b, c]: [u64; 3], rounding: Rounding) -> u64 {
        let is_nearest = rounding == Rounding::NearestEven;
        if self == Self::F64 && !is_nearest {
            return software::<Double>(self, operation, [a, b, c], rounding);
        }
        let x = self.to_f64(a);
        let y = self.to_f64(b);
        let z = self.to_f64(c);
        let sum = |x, y| if is_nearest { x + y } else { sum_to_odd(x, y, rounding) };
        // A narrow product is exact, and a narrow quotient or root is never close enough to a boundary to round twice.
        let result = match operation {
            Operation::Add => sum(x, y),
            Operation::Sub => sum(x, -y),
            Operation::Mul => x * y,
            Operation::Div => x / y,
            Operation::Sqrt => x.sqrt(),
            Operation::Fma if self == Self::F64 => x.mul_add(y, z),
            Operation::Fma => sum_to_odd(x * y, z, rounding),
        };
        self.round(result, rounding)
    }
}

/// `x + y`, with its last bit set if inexact, so that rounding it to a narrower format is as good as rounding once.
#[inline]
fn sum_to_odd(x: f64, y: f64, rounding: Rounding) -> f64 {
    // Negating twice gives exact cancellation the negative zero that it has when rounding down.
    let sum = if rounding == Rounding::Down { -(-x - y) } else { x + y };
    // Knuth's two-sum.
    let y_share = sum - x;
    let error = (x - (sum - y_share)) + (y - y_share);
    match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

fn software<F: Float>(format: Format, operation: Operation, operands: [u64; 3], rounding: Rounding) -> u64 {
    let [a, b, c] = operands.map(|bits| F::from_bits((bits & low_mask(format.width())).into()));
    let round = Round::from(rounding);
    let result = match operation {
        Operation::Add => a.add_r(b, round),
        Operation::Sub => a.sub_r(b, round),
        Operation::Mul => a.mul_r(b, round),
        Operation::Div => a.div_r(b, round),
        Operation::Fma => a.mul_add_r(b, c, round),
        Operation::Sqrt => return format.round(directed_sqrt(format.to_f64(operands[0]), rounding), rounding),
    };
    if result.value.is_nan() { format.nan() } else { result.value.to_bits() as u64 }
}

/// Corrects the nearest root by the sign of its residual, which a fused multiply-add gives exactly.
fn directed_sqrt(value: f64, rounding: Rounding) -> f64 {
    // Scaling keeps the residual of a tiny number from underflowing.
    let scale = if value < 1.0 { power_of_two(256) } else { 1.0 };
    let scaled = value * scale * scale;
    let root = scaled.sqrt();
    let excess = root.mul_add(root, -scaled);
    let root = match rounding {
        Rounding::TowardZero | Rounding::Down if excess > 0.0 => root.next_down(),
        Rounding::Up if excess < 0.0 => root.next_up(),
        _ => root,
    };
    root / scale
}

/// `exponent` is in the normal range.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::FloatConvert;
    use rustc_apfloat::ieee::{BFloat, Half, Single};

    use super::*;
    use crate::runtime::junk;

    const MODES: [(Rounding, Round); 5] = [
        (Rounding::NearestEven, Round::NearestTiesToEven),
        (Rounding::NearestAway, Round::NearestTiesToAway),
        (Rounding::TowardZero, Round::TowardZero),
        (Rounding::Down, Round::TowardNegative),
        (Rounding::Up, Round::TowardPositive),
    ];

    #[test]
    fn rounding_agrees_with_apfloat() {
        for (seed, (rounding, round)) in (0..4000).flat_map(|seed| MODES.map(|mode| (seed, mode))) {
            // Few significant bits make ties common.
            let value = (junk(seed) as i64 >> (seed % 60)) as f64 * power_of_two((seed % 331) as i32 - 200);
            let wide = Double::from_bits(value.to_bits().into());
            let half: Half = wide.convert_r(round, &mut false).value;
            let single: Single = wide.convert_r(round, &mut false).value;
            assert_eq!(u128::from(Format::F16.round(value, rounding)), half.to_bits(), "{value:e} {rounding:?}");
            assert_eq!(u128::from(Format::F32.round(value, rounding)), single.to_bits(), "{value:e} {rounding:?}");
            let integer = Double::from_u128_r(junk(seed).into(), round).value;
            assert_eq!(u128::from(Format::F64.round_integer(false, junk(seed), rounding)), integer.to_bits());
        }
    }

    fn assert_agrees_with_software<F: Float>(format: Format) {
        use Operation::*;
        let special = [0, 1, format.one(), format.one() + 1, format.largest(), format.largest() + 1];
        let operand = |seed: u64| match special.get((junk(seed) >> 16) as usize % 13) {
            Some(&bits) => format.with_sign(junk(seed) >> 63 == 1, bits),
            None => junk(seed).wrapping_mul(junk(!seed)) >> (64 - format.width()),
        };
        for (seed, (rounding, _)) in (0..3000).flat_map(|seed| MODES.map(|mode| (seed, mode))) {
            let operands = [0, 1, 2].map(|index| operand(3 * seed + index));
            for operation in [Add, Sub, Mul, Div, Fma, Sqrt] {
                let expected = software::<F>(format, operation, operands, rounding);
                assert_eq!(
                    format.apply(operation, operands, rounding),
                    expected,
                    "{operation:?} {operands:x?} {rounding:?}"
                );
            }
        }
    }

    #[test]
    fn the_host_path_agrees_with_software() {
        assert_agrees_with_software::<Half>(Format::F16);
        assert_agrees_with_software::<BFloat>(Format::BF16);
        assert_agrees_with_software::<Single>(Format::F32);
        assert_agrees_with_software::<Double>(Format::F64);
    }

    #[test]
    fn directed_roots_bracket_the_true_root() {
        for value in [2.0f64, 1e-320, 0.3, 1e300] {
            let root = |rounding| Format::F64.apply(Operation::Sqrt, [value.to_bits(), 0, 0], rounding);
            assert_eq!(root(Rounding::Down) + 1, root(Rounding::Up));
        }
        assert_eq!(Format::F32.apply(Operation::Sqrt, [0x4110_0000, 0, 0], Rounding::Up), 0x4040_0000);
    }
}
