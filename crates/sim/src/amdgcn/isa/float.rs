//! Floating point as one lane of the VALU does it: the rounding mode, NaNs, and the ordering of zeros.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::Type;
use crate::amdgcn::registers::Mode;
use crate::bits::low_mask;
use crate::float::{Format, Operation, Rounding};

/// What an operation knows besides its sources.
pub struct Lane {
    pub index: u32,
    /// The lane's bit of the mask that the instruction reads, and then of the one that it writes.
    pub flag: bool,
    pub variant: u8,
    /// For the results too wide to be saturated afterwards.
    pub clamps: bool,
    pub result: Type,
    source: Type,
    /// That of the first source, or failing that of the result.
    pub(super) format: Format,
    pub(super) rounding: Rounding,
    pub(super) mode: Mode,
}

fn quiet_bit(format: Format) -> u64 {
    1 << (format.fraction_bits() - 1)
}

pub(super) fn infinity(format: Format) -> u64 {
    format.largest() + 1
}

impl Lane {
    /// `types` are the result's, then the sources'.
    pub fn new(types: &[Type], variant: u8, mode: Mode) -> Lane {
        let result = types[0];
        let source = types[1];
        let format = source.format().or(result.format()).unwrap_or(Format::F32);
        Lane {
            index: 0,
            flag: false,
            variant,
            clamps: false,
            result,
            source,
            format,
            rounding: mode.rounding(format),
            mode,
        }
    }

    /// The value of an operand of the first source's type.
    #[inline]
    pub fn number(&self, bits: u64) -> f64 {
        if self.source.format().is_some() { self.format.to_f64(bits) } else { bits as i64 as f64 }
    }

    /// The NaN that an operation gives: its first NaN operand made quiet, or else the default one.
    #[cold]
    pub(super) fn nan(&self, operands: [u64; 3], to: Format) -> u64 {
        let from = self.format;
        let (is_negative, payload) = match operands.into_iter().find(|&bits| from.is_nan(bits)) {
            Some(bits) => (bits & from.sign_bit() != 0, bits << (64 - from.fraction_bits())),
            None => (true, 0),
        };
        let sign = if is_negative { to.sign_bit() } else { 0 };
        sign | infinity(to) | quiet_bit(to) | payload >> (64 - to.fraction_bits())
    }

    /// `value`, which was computed from `operands`, in the result's type.
    #[inline]
    pub fn real(&self, operands: [u64; 3], value: f64) -> u64 {
        match self.result.format() {
            Some(format) if value.is_nan() => self.nan(operands, format),
            Some(format) => format.round(self.mode.saturate(format, value), self.mode.rounding(format)),
            None => self.result.saturate(value as i64) as u64,
        }
    }

    #[inline]
    pub(super) fn apply(&self, operation: Operation, operands: [u64; 3]) -> u64 {
        let result = self.format.apply(operation, operands, self.rounding);
        match result {
            _ if self.format.is_nan(result) => self.nan(operands, self.format),
            _ if self.mode.has(Mode::FP16_OVFL) => self.unless_overflowed(result, operands),
            _ => result,
        }
    }

    /// Under `FP16_OVFL`, an infinite `f16` that came of finite ones is the number just below.
    #[cold]
    fn unless_overflowed(&self, result: u64, operands: [u64; 3]) -> u64 {
        let is_finite = |bits: u64| self.format.to_f64(bits).is_finite();
        result - u64::from(self.format == Format::F16 && !is_finite(result) && operands.into_iter().all(is_finite))
    }

    /// Under Direct3D 9's rule, zero times anything is zero.
    pub(super) fn apply_dx9(&self, operation: Operation, [a, b, c]: [u64; 3]) -> u64 {
        let has_zero = self.format.abs(a) == 0 || self.format.abs(b) == 0;
        self.apply(operation, if has_zero { [0, 0, c] } else { [a, b, c] })
    }

    pub(super) fn unfused_mad(&mut self, a: u64, b: u64, c: u64) -> u64 {
        self.apply(Operation::Add, [self.format.flush(self.apply(Operation::Mul, [a, b, 0])), c, 0])
    }

    pub(super) fn unfused_mad_dx9(&mut self, a: u64, b: u64, c: u64) -> u64 {
        self.apply(Operation::Add, [self.format.flush(self.apply_dx9(Operation::Mul, [a, b, 0])), c, 0])
    }

    fn is_signalling(&self, bits: u64) -> bool {
        self.format.is_nan(bits) && bits & quiet_bit(self.format) == 0
    }

    /// A NaN loses to a number, unless it signals in IEEE mode. Negative zero is less than positive.
    fn extreme(&self, a: u64, b: u64, wanted: std::cmp::Ordering) -> u64 {
        match [a, b].into_iter().find(|&bits| self.is_signalling(bits)) {
            Some(bits) if self.mode.has(Mode::IEEE) => bits | quiet_bit(self.format),
            Some(_) if self.format.is_nan(a) && self.format.is_nan(b) => a | quiet_bit(self.format),
            _ if self.format.is_nan(b) => a,
            _ if self.format.is_nan(a) => b,
            _ if self.number(a).total_cmp(&self.number(b)) == wanted => a,
            _ => b,
        }
    }

    pub(super) fn min(&self, a: u64, b: u64) -> u64 {
        self.extreme(a, b, std::cmp::Ordering::Less)
    }

    pub(super) fn max(&self, a: u64, b: u64) -> u64 {
        self.extreme(a, b, std::cmp::Ordering::Greater)
    }

    /// IEEE 754-2019's operation, in which a NaN wins.
    pub(super) fn minimum(&self, a: u64, b: u64) -> u64 {
        if self.format.is_nan(a) || self.format.is_nan(b) { self.nan([a, b, 0], self.format) } else { self.min(a, b) }
    }

    pub(super) fn maximum(&self, a: u64, b: u64) -> u64 {
        let sign = self.format.sign_bit();
        self.minimum(a ^ sign, b ^ sign) ^ sign
    }

    pub(super) fn median(&mut self, a: u64, b: u64, c: u64) -> u64 {
        if [a, b, c].into_iter().any(|bits| self.format.is_nan(bits)) {
            return self.min(self.min(a, b), c);
        }
        self.max(self.min(a, b), self.min(self.max(a, b), c))
    }

    /// Multiplies by a power of two.
    pub fn scale(&self, bits: u64, exponent: i64) -> u64 {
        // Past these every result overflows or vanishes, and within them a narrow one is exact as a double.
        let limit = if self.format == Format::F64 { 4096 } else { 512 };
        let wide = Double::from_bits(self.number(bits).to_bits().into());
        let scaled = wide.scalbn_r(exponent.clamp(-limit, limit) as i32, self.rounding.into());
        self.real([bits, 0, 0], f64::from_bits(scaled.to_bits() as u64))
    }

    pub(super) fn pack_toward_zero(&mut self, a: u64, b: u64, _: u64) -> u64 {
        let [low, high] = [a, b].map(|bits| match Format::F16.round(self.number(bits), Rounding::TowardZero) {
            _ if self.format.is_nan(bits) => self.nan([bits, 0, 0], Format::F16),
            half if self.mode.flushes_results(Format::F16) => Format::F16.flush(half),
            half => half,
        });
        low | high << 16
    }

    /// The bit of `v_cmp_class`'s mask: the two NaNs, then from negative infinity to positive.
    pub(super) fn class(&self, bits: u64) -> u32 {
        let format = self.format;
        let magnitude = match format.abs(bits) {
            _ if format.is_nan(bits) => return u32::from(!self.is_signalling(bits)),
            0 => 0,
            _ if format.is_subnormal(bits) => 1,
            magnitude if magnitude <= format.largest() => 2,
            _ => 3,
        };
        if bits & format.sign_bit() == 0 { 6 + magnitude } else { 5 - magnitude }
    }
}

/// `x - floor(x)`, kept below one.
pub(super) fn fraction(lane: &mut Lane, bits: u64, _: u64, _: u64) -> u64 {
    let number = lane.number(bits);
    let result = lane.real([bits, 0, 0], number - number.floor());
    if result == lane.format.one() { result - 1 } else { result }
}

/// The exponent of C's `frexp`.
pub(super) fn exponent(number: f64) -> i32 {
    if number == 0.0 || !number.is_finite() {
        return 0;
    }
    Double::from_bits(number.to_bits().into()).ilogb() + 1
}

pub(super) fn mantissa(number: f64) -> f64 {
    f64::from_bits(Double::from_bits(number.to_bits().into()).scalbn(-exponent(number)).to_bits() as u64)
}

/// Maps the numbers of magnitude up to one onto the range of an integer type.
pub(super) fn normalize(number: f64, ty: Type) -> f64 {
    (number.clamp(-1.0, 1.0) * low_mask(ty.width() - u32::from(ty.is_signed())) as f64).round_ties_even()
}
