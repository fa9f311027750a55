//! Exponentials, logarithms, powers and the hyperbolic functions.
//!
//! Each reduces its argument until a Taylor series converges quickly, so the coefficients need no table, and carries a
//! [`Pair`] wherever one rounding would cost too much.

use std::f64::consts;

use warpsmith_ir::{BinaryOp, CastOp, Intrinsic, Type};

use super::code::Number;
use super::pair::{Exact, Pair, by_format, format, power_of_two};

const LN_2: Exact = (consts::LN_2, 2.3190468138462996e-17);
const LN_10: Exact = (consts::LN_10, -2.1707562233822494e-16);
const LOG2_E: Exact = (consts::LOG2_E, 2.0355273740931033e-17);
const LOG10_E: Exact = (consts::LOG10_E, 1.098319650216765e-17);
const TWO_THIRDS: Exact = (2.0 / 3.0, f64::EPSILON / 6.0);

pub fn inverse_factorial(n: i32) -> f64 {
    1.0 / (1..=n).map(f64::from).product::<f64>()
}

/// The integer nearest to `x * factor`, as a float and as an `i32`. Adding a large number rounds away the fraction.
pub fn nearest_multiple<'c>(x: Number<'c>, factor: f64) -> (Number<'c>, Number<'c>) {
    let large = x.like(1.5 * 2f64.powi(format(x.ty()).0 as i32));
    let sum = x.fma(factor, large);
    (sum - large, (sum.bits() - large.bits()).resize(Type::I32))
}

/// Past this, `exp` is zero or infinite.
fn exponent_limit(x: Number) -> f64 {
    let (fraction_bits, bias) = format(x.ty());
    (bias + fraction_bits + 2) as f64 * consts::LN_2
}

/// An argument as `n * ln 2 + r`, with `r` within half of `ln 2`.
fn reduce(x: Pair) -> (Number, Pair) {
    let (whole, n) = nearest_multiple(x.high, consts::LOG2_E);
    let ln_2 = Pair::constant(x.high, LN_2);
    (n, Pair { high: (-whole).fma(ln_2.high, x.high), low: (-whole).fma(ln_2.low, x.low) })
}

/// `exp(r)` from this term of its series on, divided by that power of `r`.
fn series(r: Number, from: i32) -> Number {
    r.polynomial((from..=by_format(r, 7, 13)).map(inverse_factorial))
}

/// `x * 2^n` in two steps, since the power itself may be out of range.
fn scale<'c>(x: Number<'c>, n: Number<'c>) -> Number<'c> {
    let half = n.binary(BinaryOp::AShr, 1);
    (x * power_of_two(half, x.ty())).fma(power_of_two(n - half, x.ty()), -0.0)
}

fn exp_of(x: Pair) -> Number {
    let (n, r) = reduce(x);
    scale(series(r.rounded(), 0), n)
}

pub fn exp(id: Intrinsic, x: Number) -> Number {
    let base = match id {
        Intrinsic::Exp => None,
        Intrinsic::Exp2 => Some(LN_2),
        _ => Some(LN_10),
    };
    let limit = exponent_limit(x) / base.map_or(1.0, |(logarithm, _)| logarithm);
    let x = Pair::of(x.min(limit).max(-limit));
    exp_of(base.map_or(x, |base| x * Pair::constant(x.high, base)))
}

/// The natural logarithm of a positive, finite number. `pow` multiplies the error by up to 745, and needs it `precise`.
///
/// With `x = m * 2^e` and `s = (m - 1) / (m + 1)`, that is `e * ln 2 + 2 * (s + s^3 / 3 + s^5 / 5 + ...)`.
fn log_of(x: Number, precise: bool) -> Pair {
    let ty = x.ty();
    let (fraction_bits, bias) = format(x.ty());
    let is_denormal = x.lt(2f64.powi(1 - bias as i32));
    let bits = x.unless(is_denormal, x * 2f64.powi(fraction_bits as i32)).bits();
    let exponent = (bits - x.like(consts::FRAC_1_SQRT_2).bits()).binary(BinaryOp::AShr, fraction_bits);
    let m = (bits - (exponent << fraction_bits)).cast(CastOp::Bitcast, ty);
    let exponent = exponent.resize(Type::I32);
    let exponent = exponent.unless(is_denormal, exponent - fraction_bits).cast(CastOp::SiToFp, ty);

    let s = Pair::of(m - 1.0) / Pair::ordered_sum(x.like(1.0), m);
    let terms = |from: i32, to: i32| (from..=to).map(|k| 2.0 / f64::from(2 * k + 1));
    let of_m = if precise {
        let s = s.normalized();
        let square = s * s;
        let rest = square.high * square.high.polynomial(terms(2, by_format(x, 6, 12)));
        s.scaled(2.0) + square * s * Pair::constant(x, TWO_THIRDS).corrected(rest).normalized()
    } else {
        let square = s.high * s.high;
        s.scaled(2.0).corrected(square * s.high * square.polynomial(terms(1, by_format(x, 4, 10))))
    };
    let whole = Pair::of(exponent) * Pair::constant(x, LN_2);
    Pair::ordered_sum(whole.high, of_m.high).corrected(whole.low + of_m.low)
}

/// What a logarithm is outside the positive, finite numbers.
fn with_log_limits<'c>(x: Number<'c>, log: Number<'c>) -> Number<'c> {
    log.unless(!x.lt(f64::INFINITY), x + x).unless(x.lt(0.0), f64::NAN).unless(x.eq(0.0), f64::NEG_INFINITY)
}

pub fn log(id: Intrinsic, x: Number) -> Number {
    let natural = log_of(x, false);
    let scaled = match id {
        Intrinsic::Log => natural,
        Intrinsic::Log2 => natural * Pair::constant(x, LOG2_E),
        _ => natural * Pair::constant(x, LOG10_E),
    };
    with_log_limits(x, scaled.rounded())
}

pub fn pow<'c>(x: Number<'c>, y: Number<'c>) -> Number<'c> {
    let base = x.abs();
    let limit = exponent_limit(x);
    let log = log_of(base, true).normalized();
    let exponent = Pair { high: with_log_limits(base, log.high), ..log } * Pair::of(y);
    let bounded = Pair {
        high: exponent.high.min(limit).max(-limit),
        low: exponent.high.abs().lt(limit).select(exponent.low, 0.0),
    };
    let magnitude = exp_of(bounded).unless(base.eq(1.0) & !y.is_nan(), 1.0);

    let is_whole = |y: Number<'c>| y.apply(Intrinsic::Trunc, &[]).eq(y);
    let is_odd = is_whole(y) & !is_whole(y * 0.5);
    let is_complex = x.lt(0.0) & base.lt(f64::INFINITY) & !is_whole(y);
    magnitude.negated_if(x.is_sign_negative() & is_odd).unless(is_complex, f64::NAN).unless(y.eq(0.0) | x.eq(1.0), 1.0)
}

pub fn hyperbolic(id: Intrinsic, x: Number) -> Number {
    let (fraction_bits, bias) = format(x.ty());
    let (n, r) = reduce(Pair::of(x.abs().min((bias + 3) as f64 * consts::LN_2)));
    let r = Pair::sum(r.high, r.low);
    let one = x.like(1.0);
    let rising = (Pair::of(one) + r.corrected(r.high.fma(r.low, r.high * r.high * series(r.high, 2)))).normalized();
    // Both are divided by 2^n, and soon the falling one no longer counts.
    let falling = (Pair::of(one) / rising).scaled(power_of_two(n.min(fraction_bits) * -2, x.ty()));
    let sum = rising + falling;
    let difference = rising + -falling;
    let odd = match id {
        Intrinsic::Cosh => return scale(sum.high, n - 1),
        Intrinsic::Sinh => scale(difference.high, n - 1),
        _ => (difference / sum).rounded(),
    };
    odd.apply(Intrinsic::CopySign, &[x]).unless(x.abs().lt(2f64.powi(-(fraction_bits as i32) / 2 - 2)), x)
}
