//! The instructions from which compilers build correctly rounded division, and range reduction.
//!
//! `v_div_scale` moves the operands away from the ends of the exponent range, Newton's method refines a reciprocal,
//! `v_div_fmas` takes the last step and undoes any scaling of the quotient, and `v_div_fixup` handles special cases.
//! The manuals' pseudocode cannot be right as printed: it scales by 2^64 and unscales by 2^32, and only ever upwards.
//! The amounts and directions here are those that make the sequence exact.

use std::sync::LazyLock;

use num_bigint::BigInt;
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::Lane;
use super::float::{exponent, infinity};
use crate::bits::{field, low_mask};
use crate::float::{Format, Operation, Rounding};

fn biased_exponent(format: Format, bits: u64) -> i64 {
    (format.abs(bits) >> format.fraction_bits()) as i64
}

/// The power of two that operands are scaled by.
fn step(format: Format) -> i64 {
    2 * i64::from(format.width())
}

/// Scales `value`, which is the numerator or the denominator. The flag says that only one of the two is scaled.
pub fn scale(lane: &mut Lane, value: u64, denominator: u64, numerator: u64) -> u64 {
    let format = lane.format;
    let step = step(lane.format);
    let (huge_ratio, tiny_numerator) = if format == Format::F32 { (96, 23) } else { (768, 53) };
    let underflows = |dividend| {
        biased_exponent(format, format.apply(Operation::Div, [dividend, denominator, 0], Rounding::TowardZero)) == 0
    };
    lane.flag = false;
    if format.abs(numerator) == 0 || format.abs(denominator) == 0 {
        return lane.nan([0; 3], format);
    }
    let [of_numerator, of_denominator] = match (underflows(format.one()), underflows(numerator)) {
        _ if biased_exponent(format, numerator) - biased_exponent(format, denominator) >= huge_ratio => [0, step],
        _ if format.is_subnormal(denominator) => [step, step],
        (true, true) => [0, -step],
        (true, false) => [-step, -step],
        (false, true) => [step, 0],
        _ if biased_exponent(format, numerator) <= tiny_numerator => [step, step],
        _ => return value,
    };
    lane.flag = of_numerator != of_denominator;
    lane.scale(value, if format.abs(value) == format.abs(denominator) { of_denominator } else { of_numerator })
}

/// A fused multiply-add which, if the flag is set, is scaled before it is rounded: up if `c` is large, else down.
pub fn fused_unscale(lane: &mut Lane, a: u64, b: u64, c: u64) -> u64 {
    let format = lane.format;
    if !lane.flag {
        return lane.apply(Operation::Fma, [a, b, c]);
    }
    let widen = |bits| -> Quad { Double::from_bits(lane.number(bits).to_bits().into()).convert(&mut false).value };
    // Setting the last bit of an inexact result lets it be rounded again without error.
    let to_odd = |bits: u128, status: Status| bits | u128::from(status.contains(Status::INEXACT));
    let sum = widen(a).mul_add_r(widen(b), widen(c), Round::TowardZero);
    let step = if exponent(lane.number(c)) > 1 { step(format) } else { -step(format) };
    let scaled = Quad::from_bits(to_odd(sum.value.to_bits(), sum.status)).scalbn(step as i32);
    let rounding = if format == Format::F64 { lane.rounding.into() } else { Round::TowardZero };
    let double: rustc_apfloat::StatusAnd<Double> = scaled.convert_r(rounding, &mut false);
    let bits = double.value.to_bits();
    let bits = if format == Format::F64 { bits } else { to_odd(bits, double.status) };
    lane.real([a, b, c], f64::from_bits(bits as u64))
}

pub fn fix_up(lane: &mut Lane, quotient: u64, denominator: u64, numerator: u64) -> u64 {
    let format = lane.format;
    let is_ordinary = |bits| (1..infinity(format)).contains(&format.abs(bits));
    let least_ratio = -biased_exponent(format, format.one()) - i64::from(format.fraction_bits());
    let vanishes = biased_exponent(format, numerator) - biased_exponent(format, denominator) < least_ratio;
    // Refining a quotient that overflows gives a NaN.
    if !is_ordinary(numerator) || !is_ordinary(denominator) || vanishes || format.is_nan(quotient) {
        return lane.apply(Operation::Div, [numerator, denominator, 0]);
    }
    format.abs(quotient) | (numerator ^ denominator) & format.sign_bit()
}

/// How many bits of 2/π the hardware holds.
const TABLE_BITS: u64 = 1201;

/// 2/π, times 2 to the power of [`TABLE_BITS`], by Machin's formula.
static TWO_OVER_PI: LazyLock<BigInt> = LazyLock::new(|| {
    const PRECISION: u64 = TABLE_BITS + 64;
    let arccotangent = |x: i32| {
        let powers = std::iter::successors(Some((BigInt::from(1) << PRECISION) / x), |power| Some(power / -(x * x)));
        powers.zip((1..PRECISION).step_by(2)).map(|(power, odd)| power / odd).sum::<BigInt>()
    };
    (BigInt::from(2) << (TABLE_BITS + PRECISION)) / (arccotangent(5) * 16 - arccotangent(239) * 4)
});

/// The `segment`th 53 bits of 2/π, counted from the first that matters when reducing `angle`.
pub fn two_over_pi(lane: &mut Lane, angle: u64, segment: u64, _: u64) -> u64 {
    let exponent = biased_exponent(Format::F64, angle);
    let skipped = field(segment, 0, 5) as i64 * 53 + (exponent - 1077).max(0);
    let window = (&*TWO_OVER_PI << (skipped + 53)) >> TABLE_BITS;
    let bits = window.iter_u64_digits().next().unwrap_or(0) & low_mask(53);
    lane.scale((bits as f64).to_bits(), -53 - skipped + if exponent >= 1968 { 128 } else { 0 })
}
