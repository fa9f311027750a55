//! The circular functions and their inverses.
//!
//! A moderate angle is reduced with three parts of π/2 (Cody and Waite), and a large one with just the bits of 2/π that
//! matter at its exponent (Payne and Hanek).

use std::f64::consts;

use warpsmith_ir::{CastOp, Intrinsic, Type};

use super::code::Number;
use super::exponential::{inverse_factorial, nearest_multiple};
use super::pair::{Exact, Pair, by_format, format, power_of_two};

const HALF_PI: Exact = (consts::FRAC_PI_2, 6.123233995736766e-17);
/// What [`HALF_PI`] is off by.
const HALF_PI_REST: f64 = -1.4973849048591698e-33;

/// The fraction of 2/π, from the point down.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0,
    0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4,
    0x9C845F8BBDF9283B, 0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB,
];

/// An angle that is not negative, as a number of quarter turns and a rest within π/4.
fn reduce(x: Number) -> (Number, Pair) {
    let (whole, turns) = nearest_multiple(x, consts::FRAC_2_PI);
    let first = f64::from(HALF_PI.0 as f32);
    let second = f64::from((HALF_PI.0 - f64::from(HALF_PI.0 as f32)) as f32);
    let parts =
        by_format(x, [first, second, HALF_PI.0 - first - second + HALF_PI.1], [HALF_PI.0, HALF_PI.1, HALF_PI_REST]);
    let middle = Pair::product(-whole, parts[1]);
    let rest = Pair::sum((-whole).fma(parts[0], x), middle.high).corrected((-whole).fma(parts[2], middle.low));
    let is_large = x.gt(by_format(x, 32768.0, 1073741824.0));
    let [turns, high, low] = is_large.rarely(|| reduce_large(x), [turns, rest.high, rest.low]);
    (turns, Pair::ordered_sum(high, low))
}

fn reduce_large(x: Number) -> [Number; 3] {
    let ty = x.ty();
    let width = x.width();
    let (fraction_bits, bias) = format(x.ty());
    let bits = x.bits();
    let [word, double, triple] = [1, 2, 3].map(|words| Type::int(words * width as u32));
    let significand = bits & ((1 << fraction_bits) - 1) | 1 << fraction_bits;
    // Bits of 2/π before this one, counted after a word of zeros, only add whole turns.
    let place = (bits >> fraction_bits).resize(Type::I32) + (width - 2 - bias - fraction_bits);
    let index = place >> i64::from(width.ilog2());
    let shift = (place & (width - 1)).resize(word);
    let table = |index: i64| match (index - 1) * width {
        ..0 => 0,
        at => u128::from(TWO_OVER_PI[at as usize / 64] << (at % 64) >> (64 - width)),
    };
    let last = (bias + width - 2 - fraction_bits) / width;
    let words = [0, 1, 2, 3].map(|offset| {
        (0..last).fold(x.constant(word, table(last + offset)), |found, entry| {
            found.unless(index.eq(entry), x.constant(word, table(entry + offset)))
        })
    });
    let window = words.windows(2).fold(x.constant(triple, 0), |window, pair| {
        window << width | pair[0].apply(Intrinsic::Fshl, &[pair[1], shift]).resize(triple)
    });

    // The top two bits of the product count quarter turns, and the rest is a signed fraction of one.
    let product = window * significand.resize(triple);
    let fraction = (product << 2 >> width).resize(double);
    let is_negative = fraction.lt(0);
    let turns = (product >> (3 * width - 2)).resize(Type::I32) + is_negative.resize(Type::I32);
    let magnitude = fraction.negated_if(is_negative) | 1;
    let zeros = magnitude.leading_zeros();
    let leading = magnitude << zeros;
    let precision = fraction_bits + 1;
    let high = (leading >> (2 * width - precision)).resize(word).cast(CastOp::UiToFp, ty);
    let low = (leading << precision >> width).resize(word).cast(CastOp::UiToFp, ty) * 2f64.powi(-width as i32);
    let rest = Pair { high, low }.scaled(power_of_two(-zeros - precision, ty)) * Pair::constant(x, HALF_PI);
    [turns, rest.high.negated_if(is_negative), rest.low.negated_if(is_negative)]
}

/// The terms of the series of sine or cosine from this power on, divided by it.
fn series(square: Number, from: i32, to: i32) -> Number {
    let term = |half: i32| inverse_factorial(2 * half + from % 2) * if half % 2 == 0 { 1.0 } else { -1.0 };
    square.polynomial((from / 2..=to / 2).map(term))
}

pub fn circular(id: Intrinsic, x: Number) -> Number {
    let (turns, r) = reduce(x.abs());
    let square = Pair::product(r.high, r.high);
    let half = square.scaled(0.5);
    let one = x.like(1.0);
    let rest_of_sine =
        (square.high * r.high).fma(series(square.high, 3, by_format(x, 9, 17)), (-half.high).fma(r.low, r.low));
    let sine = Pair::ordered_sum(r.high, rest_of_sine);
    let rest_of_cosine =
        (square.high * square.high).fma(series(square.high, 4, by_format(x, 10, 16)), -r.high.fma(r.low, half.low));
    let cosine = Pair::ordered_sum(one, -half.high).corrected(rest_of_cosine).normalized();

    let turns = if id == Intrinsic::Cos { turns + 1 } else { turns };
    let is_odd = (turns & 1).ne(0);
    let is_opposite = (turns & 2).ne(0);
    let result = match id {
        Intrinsic::Tan => {
            (sine.unless(is_odd, -cosine) / cosine.unless(is_odd, sine)).rounded().negated_if(x.is_sign_negative())
        }
        Intrinsic::Sin => sine.high.unless(is_odd, cosine.high).negated_if(is_opposite ^ x.is_sign_negative()),
        _ => sine.high.unless(is_odd, cosine.high).negated_if(is_opposite),
    };
    result.unless(!x.abs().lt(f64::INFINITY), f64::NAN)
}

/// The angle of a point in the first quadrant, or of its mirror image in the second.
fn angle<'c>(y: Pair<'c>, x: Pair<'c>, is_mirrored: Number<'c>) -> Number<'c> {
    let half_pi = Pair::constant(x.high, HALF_PI);
    let is_steep = y.high.gt(x.high);
    let small = y.unless(is_steep, x);
    let large = x.unless(is_steep, y);
    // Past π/8, the angle is measured from the diagonal.
    let is_wide = small.high.gt(large.high * (consts::SQRT_2 - 1.0));
    let t = (small.unless(is_wide, small + -large) / large.unless(is_wide, small + large)).normalized();
    let square = t.high * t.high;
    let terms = (1..=by_format(square, 8, 20)).map(|k| if k % 2 == 0 { 1.0 } else { -1.0 } / f64::from(2 * k + 1));
    let near = t.corrected(square * t.high.fma(square.polynomial(terms), -t.low));
    let flat = near.unless(is_wide, half_pi.scaled(0.5) + near);
    let first = flat.unless(is_steep, half_pi + -flat);
    first.unless(is_mirrored, half_pi.scaled(2.0) + -first).rounded()
}

pub fn inverse(id: Intrinsic, x: Number) -> Number {
    let magnitude = x.abs();
    let one = x.like(1.0);
    let no = x.constant(Type::I1, 0);
    if id == Intrinsic::Atan {
        return angle(Pair::of(magnitude.min(1e30)), Pair::of(one), no).apply(Intrinsic::CopySign, &[x]);
    }
    let other = (Pair::of(one) + -Pair::product(x, x)).sqrt();
    match id {
        Intrinsic::Asin => angle(Pair::of(magnitude), other, no).apply(Intrinsic::CopySign, &[x]),
        _ => angle(other, Pair::of(magnitude), x.lt(0.0)),
    }
}

pub fn atan2<'c>(y: Number<'c>, x: Number<'c>) -> Number<'c> {
    let larger = y.abs().max(x.abs());
    let one = x.like(1.0);
    // Sums and reciprocals must stay within the normal numbers.
    let far = 2f64.powi(format(x.ty()).1 as i32 / 2);
    let scale = one.unless(larger.gt(far), 1.0 / far).unless(larger.lt(1.0 / far), far);
    let [up, across] = [y, x].map(|side| {
        (side.abs() * scale).unless(larger.eq(f64::INFINITY), side.abs().eq(f64::INFINITY).select(one, 0.0))
    });
    let result = angle(Pair::of(up), Pair::of(across.unless(larger.eq(0.0), 1.0)), x.is_sign_negative());
    result.apply(Intrinsic::CopySign, &[y]).unless(x.is_nan() | y.is_nan(), x + y)
}
