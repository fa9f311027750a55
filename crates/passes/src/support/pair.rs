//! Numbers of twice a format's precision, as the unevaluated sum of two floats (Dekker, "A floating-point technique for
//! extending the available precision").

use std::ops;

use warpsmith_ir::{CastOp, Intrinsic, Type};

use super::code::{Number, Operand};

/// A constant as the nearest `double` and what that is off by.
pub type Exact = (f64, f64);

#[derive(Clone, Copy)]
pub struct Pair<'c> {
    pub high: Number<'c>,
    pub low: Number<'c>,
}

/// The bits of a float's fraction, and the bias of its exponent.
pub fn format(ty: Type) -> (i64, i64) {
    let kind = ty.float_kind().expect("the type is a float");
    (kind.fraction_bits().into(), (1 << (kind.bits() - kind.fraction_bits() - 2)) - 1)
}

/// One of two values, for `float` and for `double`.
pub fn by_format<T>(x: Number, single: T, double: T) -> T {
    if x.ty() == Type::F32 { single } else { double }
}

/// Two to the power of an `i32` that the format has as a normal number.
pub fn power_of_two<'c>(exponent: Number<'c>, ty: Type) -> Number<'c> {
    let (fraction_bits, bias) = format(ty);
    ((exponent + bias).resize(Type::int(ty.lane_bits())) << fraction_bits).cast(CastOp::Bitcast, ty)
}

impl<'c> Pair<'c> {
    pub fn of(high: Number<'c>) -> Self {
        Self { high, low: high.like(0.0) }
    }

    pub fn constant(like: Number<'c>, (high, low): Exact) -> Self {
        let nearest = by_format(like, (high as f32).into(), high);
        Self { high: like.like(nearest), low: like.like(high - nearest + low) }
    }

    /// Exactly `a + b`, where `a` is zero or has no lower exponent.
    pub fn ordered_sum(a: Number<'c>, b: Number<'c>) -> Self {
        let high = a + b;
        Self { high, low: b - (high - a) }
    }

    pub fn sum(a: Number<'c>, b: Number<'c>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// The rounded product is spelled as a fused operation, which no later contraction can make part of another.
    pub fn product(a: Number<'c>, b: impl Operand<'c>) -> Self {
        let high = a.fma(b, -0.0);
        Self { high, low: a.fma(b, -high) }
    }

    pub fn rounded(self) -> Number<'c> {
        self.high + self.low
    }

    pub fn normalized(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    /// With a term that is small beside the high part.
    pub fn corrected(self, term: Number<'c>) -> Self {
        Self { low: self.low + term, ..self }
    }

    /// Times a power of two.
    pub fn scaled(self, factor: impl Operand<'c>) -> Self {
        Self { high: self.high * factor, low: self.low * factor }
    }

    pub fn unless(self, cond: Number<'c>, instead: Self) -> Self {
        Self { high: self.high.unless(cond, instead.high), low: self.low.unless(cond, instead.low) }
    }

    pub fn sqrt(self) -> Self {
        let high = self.high.apply(Intrinsic::Sqrt, &[]);
        let low = ((-high).fma(high, self.high) + self.low) / (high + high);
        Self { high, low: low.unless(high.eq(0.0), 0.0) }
    }
}

impl ops::Neg for Pair<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl ops::Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum(self.high, other.high).corrected(self.low + other.low).normalized()
    }
}

impl ops::Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.fma(other.low, self.low.fma(other.high, low)) }
    }
}

impl ops::Div for Pair<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let reciprocal = other.high.like(1.0) / other.high;
        let high = self.high.fma(reciprocal, -0.0);
        let rest = (-high).fma(other.low, (-high).fma(other.high, self.high) + self.low);
        Self { high, low: rest * reciprocal }
    }
}
