//! The floating-point operations on one lane, as bit patterns, rounding to nearest.
//!
//! A NaN that arithmetic makes is the canonical one of the PTX simulator. Transcendental functions are the host's in
//! double precision, for `fp128` too.

use std::cmp::Ordering;

use num_bigint::BigUint;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use warpsmith_ir::{FloatKind, Intrinsic};

use super::Integer;
use crate::float::{Format, Operation, Rounding};

/// Evaluates `$body` with `$float` as the software type of a format.
macro_rules! in_software {
    ($real:expr, $float:ident => $body:expr) => {
        in_software!($real, $float => $body; Half Half, BFloat BFloat, Single Single, Double Double, Quad Quad)
    };
    ($real:expr, $float:ident => $body:expr; $($kind:ident $ty:ident),*) => {
        match $real.0 {
            $(FloatKind::$kind => {
                type $float = $ty;
                $body
            })*
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Real(pub FloatKind);

impl Real {
    /// The format, unless it is too wide for the host's arithmetic.
    #[inline]
    fn narrow(self) -> Option<Format> {
        match self.0 {
            FloatKind::Half => Some(Format::F16),
            FloatKind::BFloat => Some(Format::BF16),
            FloatKind::Single => Some(Format::F32),
            FloatKind::Double => Some(Format::F64),
            FloatKind::Quad => None,
        }
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.0.bits() - 1)
    }

    fn nan(self) -> u128 {
        self.sign_bit() - 1
    }

    fn least_normal(self) -> u128 {
        1 << self.0.fraction_bits()
    }

    fn infinity(self) -> u128 {
        self.sign_bit() - self.least_normal()
    }

    fn magnitude(self, bits: u128) -> u128 {
        bits & !self.sign_bit()
    }

    fn is_negative(self, bits: u128) -> bool {
        bits & self.sign_bit() != 0
    }

    pub fn is_nan(self, bits: u128) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    pub fn is_infinite(self, bits: u128) -> bool {
        self.magnitude(bits) == self.infinity()
    }

    fn canonical(self, bits: u128) -> u128 {
        if self.is_nan(bits) { self.nan() } else { bits }
    }

    /// Replaces a subnormal number by the zero of its sign.
    pub fn flush(self, bits: u128) -> u128 {
        if self.magnitude(bits) < self.least_normal() { bits & self.sign_bit() } else { bits }
    }

    /// The bit that stands for a number's class in `llvm.is.fpclass`.
    pub fn class(self, bits: u128) -> u32 {
        if self.is_nan(bits) {
            return u32::from(bits & self.least_normal() >> 1 != 0);
        }
        let bounds = [1, self.least_normal(), self.infinity()];
        let from_zero = bounds.iter().filter(|&&bound| self.magnitude(bits) >= bound).count() as u32;
        if self.is_negative(bits) { 5 - from_zero } else { 6 + from_zero }
    }

    /// Orders numbers, with the negative zero below the positive one.
    fn rank(self, bits: u128) -> i128 {
        if self.is_negative(bits) { !(self.magnitude(bits) as i128) } else { bits as i128 }
    }

    #[inline]
    pub fn compare(self, a: u128, b: u128) -> Option<Ordering> {
        match self.magnitude(a | b) {
            _ if self.is_nan(a) || self.is_nan(b) => None,
            0 => Some(Ordering::Equal),
            _ => Some(self.rank(a).cmp(&self.rank(b))),
        }
    }

    pub fn convert(self, bits: u128, to: Real) -> u128 {
        match (self.narrow(), to.narrow()) {
            (Some(from), Some(to)) => to.round(from.to_f64(bits as u64), Rounding::NearestEven).into(),
            _ => {
                let exact: Quad = in_software!(self, F => F::from_bits(bits).convert(&mut false).value);
                to.canonical(in_software!(to, F => FloatConvert::<F>::convert(exact, &mut false).value.to_bits()))
            }
        }
    }

    #[inline]
    pub fn arithmetic(self, operation: Operation, operands: [u128; 3]) -> u128 {
        if let Some(format) = self.narrow() {
            return format.apply(operation, operands.map(|bits| bits as u64), Rounding::NearestEven).into();
        }
        let [a, b, c] = operands.map(Quad::from_bits);
        let result = match operation {
            Operation::Add => a + b,
            Operation::Sub => a - b,
            Operation::Mul => a * b,
            Operation::Div => a / b,
            Operation::Fma => a.mul_add(b, c),
            Operation::Sqrt => return self.quad_root(operands[0]),
        };
        self.canonical(result.value.to_bits())
    }

    pub fn remainder(self, a: u128, b: u128) -> u128 {
        match self.narrow() {
            Some(_) => self.on_host(a, b, |a, b| a % b),
            None => self.canonical(Quad::from_bits(a).c_fmod(Quad::from_bits(b)).value.to_bits()),
        }
    }

    /// The magnitude of a finite number as `significand * 2^exponent`.
    fn decompose(self, bits: u128) -> (u128, i32) {
        let fraction_bits = self.0.fraction_bits();
        let steps = (self.magnitude(bits) >> fraction_bits).saturating_sub(1);
        let bias = (self.infinity() >> (fraction_bits + 1)) as i32;
        (self.magnitude(bits) - (steps << fraction_bits), steps as i32 + 1 - bias - fraction_bits as i32)
    }

    /// Rounds an integer root with a few bits to spare, the last of which says whether it is inexact.
    fn quad_root(self, bits: u128) -> u128 {
        match bits {
            _ if self.magnitude(bits) == 0 || bits == self.infinity() => return bits,
            _ if bits > self.infinity() => return self.nan(),
            _ => {}
        }
        let (significand, exponent) = self.decompose(bits);
        let shift = 240 - significand.ilog2() as i32;
        let shift = shift + ((exponent - shift) & 1);
        let square = BigUint::from(significand) << shift;
        let root = square.sqrt();
        let sticky = u128::from(&root * &root != square);
        let root = u128::try_from(root).expect("the square has fewer than 256 bits");
        Quad::from_u128(root | sticky).value.scalbn((exponent - shift) / 2).to_bits()
    }

    /// The whole part of a number. One that is far too large for `width` bits gives some other such number.
    pub fn truncate<I: Integer>(self, bits: u128, width: u32) -> I {
        let magnitude = match self.decompose(bits) {
            _ if self.magnitude(bits) >= self.infinity() => I::power_of_two(width + 1),
            (significand, exponent @ 0..) => I::of(significand) << (exponent as usize).min(width as usize + 1),
            (significand, exponent) => I::of(significand >> (-exponent).min(127)),
        };
        if self.is_negative(bits) { -magnitude } else { magnitude }
    }

    pub fn round_integer<I: Integer>(self, number: I) -> u128 {
        let sign = if number.is_negative() { self.sign_bit() } else { 0 };
        let magnitude = number.clone().max(-number);
        if let (Some(format), ..=64) = (self.narrow(), magnitude.bit_length()) {
            return sign | u128::from(format.round_integer(false, magnitude.low_bits() as u64, Rounding::NearestEven));
        }
        let dropped = magnitude.bit_length().saturating_sub(127);
        let top =
            (magnitude.clone() >> dropped as usize).low_bits() | u128::from(!magnitude.wrap(dropped, false).is_zero());
        sign | in_software!(self, F => F::from_u128(top).value.scalbn(dropped as i32).to_bits())
    }

    pub fn to_integral(self, bits: u128, rounding: Rounding) -> u128 {
        if self.narrow().is_some() {
            return self.on_host(bits, 0, |a, _| rounding.to_integral(a));
        }
        self.canonical(Quad::from_bits(bits).round_to_integral(Round::from(rounding)).value.to_bits())
    }

    pub fn scale(self, bits: u128, exponent: i32) -> u128 {
        self.canonical(in_software!(self, F => F::from_bits(bits).scalbn(exponent).to_bits()))
    }

    /// C's `frexp`. The exponent of zero, an infinity or a NaN is zero.
    pub fn split(self, bits: u128) -> (u128, i32) {
        if !(1..self.infinity()).contains(&self.magnitude(bits)) {
            return (self.canonical(bits), 0);
        }
        let (significand, exponent) = self.decompose(bits);
        let exponent = exponent + significand.ilog2() as i32 + 1;
        (self.scale(bits, -exponent), exponent)
    }

    /// By repeated squaring, as compiler runtimes do.
    pub fn power(self, mut base: u128, exponent: i32) -> u128 {
        let multiply = |a, b| self.arithmetic(Operation::Mul, [a, b, 0]);
        let mut product = self.one();
        for bit in 0..u32::BITS - exponent.unsigned_abs().leading_zeros() {
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                product = multiply(product, base);
            }
            base = multiply(base, base);
        }
        if exponent < 0 { self.arithmetic(Operation::Div, [self.one(), product, 0]) } else { product }
    }

    fn one(self) -> u128 {
        self.infinity() >> 1 & self.infinity()
    }

    pub fn on_host(self, a: u128, b: u128, function: impl Fn(f64, f64) -> f64) -> u128 {
        let double = Real(FloatKind::Double);
        let [a, b] = [a, b].map(|bits| f64::from_bits(self.convert(bits, double) as u64));
        double.convert(function(a, b).to_bits().into(), self)
    }

    /// The intrinsics whose operands and result all have this type.
    pub fn intrinsic(self, id: Intrinsic, [a, b, c]: [u128; 3]) -> u128 {
        use Intrinsic::*;
        let unary = |function: fn(f64) -> f64| self.on_host(a, 0, |a, _| function(a));
        match id {
            ArithmeticFence => a,
            Fabs => self.magnitude(a),
            CopySign => self.magnitude(a) | b & self.sign_bit(),
            Canonicalize => self.canonical(a),
            Sqrt => self.arithmetic(Operation::Sqrt, [a, 0, 0]),
            Fma | FMulAdd => self.arithmetic(Operation::Fma, [a, b, c]),
            Floor => self.to_integral(a, Rounding::Down),
            Ceil => self.to_integral(a, Rounding::Up),
            Trunc => self.to_integral(a, Rounding::TowardZero),
            Round => self.to_integral(a, Rounding::NearestAway),
            Rint | NearbyInt | RoundEven => self.to_integral(a, Rounding::NearestEven),
            Frexp => self.split(a).0,
            Minimum | Maximum if self.is_nan(a) || self.is_nan(b) => self.nan(),
            MinNum | MaxNum | MinimumNum | MaximumNum if self.is_nan(a) => self.canonical(b),
            MinNum | MaxNum | MinimumNum | MaximumNum if self.is_nan(b) => a,
            MinNum | MinimumNum | Minimum => std::cmp::min_by_key(a, b, |&bits| self.rank(bits)),
            MaxNum | MaximumNum | Maximum => std::cmp::max_by_key(a, b, |&bits| self.rank(bits)),
            Sin => unary(f64::sin),
            Cos => unary(f64::cos),
            Tan => unary(f64::tan),
            Asin => unary(f64::asin),
            Acos => unary(f64::acos),
            Atan => unary(f64::atan),
            Sinh => unary(f64::sinh),
            Cosh => unary(f64::cosh),
            Tanh => unary(f64::tanh),
            Exp => unary(f64::exp),
            Exp2 => unary(f64::exp2),
            Exp10 => unary(|a| 10f64.powf(a)),
            Log => unary(f64::ln),
            Log2 => unary(f64::log2),
            Log10 => unary(f64::log10),
            Pow => self.on_host(a, b, f64::powf),
            Atan2 => self.on_host(a, b, f64::atan2),
            _ => unreachable!("{id} is not a function of floats alone"),
        }
    }
}
