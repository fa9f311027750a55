//! `fp128` arithmetic in integers, correctly rounded to nearest. A NaN result is the one quiet NaN.

use warpsmith_ir::Intrinsic::*;
use warpsmith_ir::{BinaryOp, CastOp, FloatPredicate, Intrinsic, Type};

use super::code::Number;
use super::soft_float::{Bits, Parts, infinity, quiet_nan, shift_sticky, signed};

const QUAD: Type = Type::F128;
const FRACTION_BITS: i64 = 112;
const BIAS: i64 = 16383;
/// Enough bits of a quotient or a root to round by.
const DIGITS: i64 = FRACTION_BITS + 4;

pub fn has(id: Intrinsic) -> bool {
    matches!(id, Sqrt | Fma | MinNum | MaxNum | MinimumNum | MaximumNum) || (Floor..=RoundEven).contains(&id)
}

/// A result's bits, unless it is infinite or invalid.
fn finish<'c>(finite: Number<'c>, is_infinite: Number<'c>, is_negative: Number<'c>, is_nan: Number<'c>) -> Number<'c> {
    let infinity = signed(infinity(finite, QUAD), is_negative);
    finite.unless(is_infinite, infinity).unless(is_nan, quiet_nan(finite, QUAD)).cast(CastOp::Bitcast, QUAD)
}

pub fn arithmetic<'c>(op: BinaryOp, x: Number<'c>, y: Number<'c>) -> Number<'c> {
    let x = Bits::of(x);
    let y = Bits::of(y);
    let any_nan = x.is_nan | y.is_nan;
    let differ = x.is_negative ^ y.is_negative;
    let any_infinite = x.is_infinite | y.is_infinite;
    let both_infinite = x.is_infinite & y.is_infinite;
    match op {
        BinaryOp::FAdd | BinaryOp::FSub => {
            let is_negative = if op == BinaryOp::FSub { !y.is_negative } else { y.is_negative };
            let finite = sum(x.parts(), Parts { is_negative, ..y.parts() }).round(QUAD);
            finish(
                finite,
                any_infinite,
                x.is_infinite.select(x.is_negative, is_negative),
                any_nan | both_infinite & (x.is_negative ^ is_negative),
            )
        }
        BinaryOp::FMul => {
            finish(product(x, y).round(QUAD), any_infinite, differ, any_nan | any_infinite & (x.is_zero | y.is_zero))
        }
        BinaryOp::FDiv => {
            let finite =
                quotient(x.parts(), y.parts()).round(QUAD).unless(y.is_infinite, signed(x.all.like(0), differ));
            finish(finite, x.is_infinite | y.is_zero, differ, any_nan | both_infinite | x.is_zero & y.is_zero)
        }
        _ => {
            let is_nan = any_nan | x.is_infinite | y.is_zero;
            let [finite] = (!is_nan & !x.magnitude.below(y.magnitude))
                .rarely(|| [remainder(x.parts(), y.parts()).round(QUAD)], [x.all]);
            finish(finite, is_nan, differ, is_nan)
        }
    }
}

fn product<'c>(x: Bits<'c>, y: Bits<'c>) -> Parts<'c> {
    let a = x.parts();
    let b = y.parts();
    let wide = Type::int(256);
    let significand = a.significand.resize(wide) * b.significand.resize(wide);
    Parts { is_negative: x.is_negative ^ y.is_negative, exponent: a.exponent + b.exponent, significand }
}

/// Both significands have a dozen bits to spare, so what the smaller loses can be one sticky bit.
fn sum<'c>(a: Parts<'c>, b: Parts<'c>) -> Parts<'c> {
    let [a, b] = [a, b].map(|term| {
        let term = term.normalized(term.significand.width() - 3);
        Parts { exponent: term.exponent.unless(term.significand.eq(0), -8 * BIAS), ..term }
    });
    let swaps = a.exponent.lt(b.exponent) | a.exponent.eq(b.exponent) & a.significand.below(b.significand);
    let ordered = |part: fn(Parts<'c>) -> Number<'c>| (swaps.select(part(b), part(a)), swaps.select(part(a), part(b)));
    let (exponent, lower) = ordered(|term| term.exponent);
    let (large, small) = ordered(|term| term.significand);
    let significand = large + shift_sticky(small, exponent - lower).negated_if(a.is_negative ^ b.is_negative);
    let is_negative = ordered(|term| term.is_negative).0.unless(significand.eq(0), a.is_negative & b.is_negative);
    Parts { is_negative, exponent, significand }
}

/// One step of long division: the digit, and what is left for the next.
fn divide_once<'c>(rest: Number<'c>, divisor: Number<'c>) -> (Number<'c>, Number<'c>) {
    let is_short = rest.below(divisor);
    ((!is_short).resize(rest.ty()), is_short.select(rest, rest - divisor))
}

fn quotient<'c>(a: Parts<'c>, b: Parts<'c>) -> Parts<'c> {
    let [a, b] = [a, b].map(|term| term.normalized(FRACTION_BITS));
    let [digits, rest, _] =
        Number::repeat([a.significand.like(0), a.significand, a.exponent.like(DIGITS)], |[digits, rest, left]| {
            let (digit, rest) = divide_once(rest, b.significand);
            ([digits << 1 | digit, rest << 1, left - 1], left.ne(0))
        });
    let significand = digits | rest.ne(0).resize(digits.ty());
    Parts { is_negative: a.is_negative ^ b.is_negative, exponent: a.exponent - b.exponent - DIGITS, significand }
}

/// `a` is no less than `b` in magnitude.
fn remainder<'c>(a: Parts<'c>, b: Parts<'c>) -> Parts<'c> {
    let [a, b] = [a, b].map(|term| term.normalized(FRACTION_BITS));
    let [significand, _] = Number::repeat([a.significand, a.exponent - b.exponent], |[rest, left]| {
        ([divide_once(rest, b.significand).1 << 1, left - 1], left.gt(0))
    });
    Parts { exponent: b.exponent - 1, significand, ..a }
}

/// Digit by digit. The significand is first brought into `[1, 4)` under an even exponent.
fn root(x: Parts) -> Parts {
    let x = x.normalized(FRACTION_BITS);
    let odd = x.exponent & 1;
    let one = x.significand.like(1);
    let start = [one.like(0), x.significand << (odd + (DIGITS - FRACTION_BITS)), one << DIGITS];
    let [root, rest, _] = Number::repeat(start, |[root, rest, bit]| {
        let (digit, rest) = divide_once(rest, (root << 1) + bit);
        ([root | -digit & bit, rest << 1, bit >> 1], bit.ne(1))
    });
    let exponent = (x.exponent - odd + FRACTION_BITS).binary(BinaryOp::AShr, 1) - DIGITS;
    Parts { exponent, significand: root | rest.ne(0).resize(root.ty()), ..x }
}

/// An integer that is ordered as the floats are, with -0 just below +0.
fn rank(x: Bits) -> Number {
    x.is_negative.select(!x.magnitude, x.magnitude)
}

pub fn compare<'c>(pred: FloatPredicate, x: Number<'c>, y: Number<'c>) -> Number<'c> {
    use std::cmp::Ordering::*;
    let x = Bits::of(x);
    let y = Bits::of(y);
    let holds = |order| x.all.constant(Type::I1, pred.holds(order).into());
    let unequal = rank(x).lt(rank(y)).select(holds(Some(Less)), holds(Some(Greater)));
    unequal.unless(x.all.eq(y.all) | x.is_zero & y.is_zero, holds(Some(Equal))).unless(x.is_nan | y.is_nan, holds(None))
}

pub fn intrinsic<'c>(id: Intrinsic, args: &[Number<'c>]) -> Number<'c> {
    let x = Bits::of(args[0]);
    match (id, args) {
        (Sqrt, _) => {
            finish(root(x.parts()).round(QUAD), x.is_infinite, x.is_negative, x.is_nan | x.is_negative & !x.is_zero)
        }
        (Fma, &[_, y, z]) => {
            let y = Bits::of(y);
            let z = Bits::of(z);
            let product = product(x, y);
            let term = z.parts();
            let overflows = x.is_infinite | y.is_infinite;
            let finite =
                sum(product, Parts { significand: term.significand.resize(Type::int(256)), ..term }).round(QUAD);
            let is_invalid =
                overflows & (x.is_zero | y.is_zero | z.is_infinite & (product.is_negative ^ z.is_negative));
            let is_negative = overflows.select(product.is_negative, z.is_negative);
            finish(finite, overflows | z.is_infinite, is_negative, x.is_nan | y.is_nan | z.is_nan | is_invalid)
        }
        (_, &[first, second]) => {
            let y = Bits::of(second);
            let takes_second =
                if matches!(id, MinNum | MinimumNum) { rank(y).lt(rank(x)) } else { rank(y).gt(rank(x)) };
            first.unless(x.is_nan | takes_second & !y.is_nan, second)
        }
        _ => to_whole(id, x).cast(CastOp::Bitcast, QUAD),
    }
}

/// A carry out of the fraction raises the exponent, as it should.
fn to_whole(id: Intrinsic, x: Bits) -> Number {
    let power_of_two = |exponent: i64| x.all.like(BIAS + exponent) << FRACTION_BITS;
    let places = -(x.magnitude >> FRACTION_BITS).resize(Type::I32) + (BIAS + FRACTION_BITS);
    let is_small = places.gt(FRACTION_BITS);
    let bit = x.all.like(1) << places.max(0).min(FRACTION_BITS);
    let unit = bit.unless(is_small, power_of_two(0));
    let half = (bit >> 1).unless(is_small, power_of_two(-1));
    let whole = (x.magnitude & -bit).unless(is_small, 0);
    let fraction = x.magnitude - whole;
    let is_inexact = fraction.ne(0);
    let goes_up = match id {
        Floor => x.is_negative,
        Ceil => !x.is_negative,
        Trunc => is_small.like(0),
        Round => !fraction.below(half),
        _ => half.below(fraction) | fraction.eq(half) & (whole & bit).ne(0),
    };
    signed(whole.unless(is_inexact & goes_up, whole + unit), x.is_negative)
}
