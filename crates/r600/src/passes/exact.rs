//! Correctly rounded division, square root and fused multiply-add on `float`, with no loop and no fused instruction.
//!
//! Each works on integer significands, with a sticky bit for whatever is lost, and rounds once at the end. The
//! hardware's approximation gives the first guess, and the answer for zeros, infinities and NaNs.

use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{BinaryOp, Builder, CastOp, Flags, FloatPredicate, Intrinsic, Type, Value};

pub const FRACTION_BITS: u32 = 23;
const SIGN: u128 = 1 << 31;
const INFINITY: u128 = 0x7F80_0000;

/// A float taken apart. If it is finite and not zero, its magnitude is `significand * 2^(exponent - 24)`.
struct Parts {
    /// The float scaled to between a half and one, or itself if it is not ordinary.
    fraction: Value,
    significand: Value,
    exponent: Value,
    is_ordinary: Value,
}

impl Parts {
    fn of(b: &mut Builder, x: Value) -> Self {
        let bits = b.as_int(x);
        let magnitude = b.and_with(bits, SIGN - 1);
        let no = b.constant(Type::I1, 0);
        let less_one = b.add_with(magnitude, u128::MAX);
        let is_ordinary = b.icmp_with(Ult, less_one, INFINITY - 1);
        // A denormal moves up until its leading one is where the implicit one would be.
        let zeros = b.apply(Intrinsic::Ctlz, &[magnitude, no]);
        let normal_zeros = b.like(bits, 8);
        let shift = b.apply(Intrinsic::USubSat, &[zeros, normal_zeros]);
        let normalized = b.shl(magnitude, shift);
        let field = b.lshr_by(normalized, FRACTION_BITS);
        let low = b.and_with(normalized, (1 << FRACTION_BITS) - 1);
        let biased = b.sub(field, shift);
        let sign = b.and_with(bits, SIGN);
        let signed = b.or(low, sign);
        let scaled = b.or_with(signed, 0.5f32.to_bits().into());
        let fraction = b.select(is_ordinary, scaled, bits);
        let fraction = b.reinterpret(fraction, Type::F32);
        let significand = b.or_with(low, 1 << FRACTION_BITS);
        Self { fraction, significand, exponent: add(b, biased, -126), is_ordinary }
    }
}

fn add(b: &mut Builder, x: Value, number: i32) -> Value {
    b.add_with(x, number.cast_unsigned().into())
}

pub fn power_of_two(b: &mut Builder, exponent: Value) -> Value {
    let biased = add(b, exponent, 127);
    let bits = b.shl_by(biased, FRACTION_BITS);
    b.reinterpret(bits, Type::F32)
}

/// Shifts right, and sets the lowest bit if anything was lost. The amount is an `i32` below the width.
pub fn shift_down_sticky(b: &mut Builder, x: Value, amount: Value) -> Value {
    let amount = b.zext(amount, b.ty(x));
    let kept = b.lshr(x, amount);
    let restored = b.shl(kept, amount);
    with_sticky(b, kept, restored, x)
}

/// Sets the lowest bit of `x` if two values differ.
fn with_sticky(b: &mut Builder, x: Value, first: Value, second: Value) -> Value {
    let differ = b.icmp(Ne, first, second);
    let sticky = b.zext(differ, b.ty(x));
    b.or(x, sticky)
}

/// The magnitude of `significand * 2^exponent` as a `float` with so many bits of fraction, to nearest. The significand
/// has from 26 to 31 bits.
fn round(b: &mut Builder, significand: Value, exponent: Value, fraction_bits: u32) -> Value {
    let [one, most, highest] = [1, 31, 255].map(|number| b.constant(Type::I32, number));
    let no = b.constant(Type::I1, 0);
    let zeros = b.apply(Intrinsic::Ctlz, &[significand, no]);
    let up = b.sub(zeros, one);
    let leading_exponent = b.sub(exponent, zeros);
    let normalized = b.shl(significand, up);
    let biased = add(b, leading_exponent, 31 + 127);
    // A denormal has the least normal exponent, and loses more bits.
    let field = b.apply(Intrinsic::SMax, &[biased, one]);
    let extra = b.sub(field, biased);
    let shift = add(b, extra, 30 - fraction_bits as i32);
    let vanishes = b.icmp(Ugt, shift, most);
    let shift = b.apply(Intrinsic::UMin, &[shift, most]);
    let kept = b.lshr(normalized, shift);
    let unit = b.shl(one, shift);
    let parity = b.and_with(kept, 1);
    let half = b.lshr_by(unit, 1);
    let nudge = b.add(half, parity);
    let nudge = add(b, nudge, -1);
    let nudged = b.add(normalized, nudge);
    let rounded = b.lshr(nudged, shift);
    // The implicit one adds to the exponent, and so does a carry out of the rounding.
    let field = b.apply(Intrinsic::UMin, &[field, highest]);
    let field = add(b, field, -1);
    let parts = [b.shl_by(field, FRACTION_BITS), b.shl_by(rounded, FRACTION_BITS - fraction_bits)];
    let bits = b.add(parts[0], parts[1]);
    let infinity = b.like(one, INFINITY);
    let zero = b.like(one, 0);
    let bits = b.apply(Intrinsic::UMin, &[bits, infinity]);
    let bits = b.select(vanishes, zero, bits);
    b.reinterpret(bits, Type::F32)
}

fn approximate_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    b.binary_with(BinaryOp::FDiv, x, y, Flags::AFN | Flags::ARCP)
}

/// The floor of a quotient of two small integers, give or take one. The first is signed.
fn correction(b: &mut Builder, remainder: Value, divisor: Value) -> Value {
    let [remainder, divisor] = [remainder, divisor].map(|word| b.cast(CastOp::SiToFp, word, Type::F32));
    let quotient = approximate_quotient(b, remainder, divisor);
    let whole = b.apply(Intrinsic::Floor, &[quotient]);
    b.cast(CastOp::FpToSi, whole, Type::I32)
}

/// Takes a guess at the greatest `q` whose `product(q)` is at most `target`, which wraps, to that `q` doubled, with a
/// sticky bit. `step(q)` is how much the product grows from `q` to the next.
fn refine(
    b: &mut Builder,
    guess: Value,
    target: Value,
    product: impl Fn(&mut Builder, Value) -> Value,
    step: impl Fn(&mut Builder, Value) -> Value,
) -> Value {
    let remainder = |b: &mut Builder, q: Value| {
        let product = product(b, q);
        (b.sub(target, product), step(b, q))
    };
    let (rest, size) = remainder(b, guess);
    let change = correction(b, rest, size);
    let close = b.add(guess, change);
    let (rest, size) = remainder(b, close);
    let is_high = b.is_negative(rest);
    let is_low = b.icmp(Sge, rest, size);
    let steps = [b.sext(is_high, Type::I32), b.zext(is_low, Type::I32)];
    let change = b.add(steps[0], steps[1]);
    let exact = b.add(close, change);
    let doubled = b.shl_by(exact, 1);
    let reached = product(b, exact);
    with_sticky(b, doubled, reached, target)
}

/// `guess * 2^bits`, for a guess of ordinary size, as an integer.
fn fixed_point(b: &mut Builder, guess: Value, bits: i32) -> Value {
    let magnitude = b.apply(Intrinsic::Fabs, &[guess]);
    let scale = b.float(Type::F32, 2f64.powi(bits));
    let scaled = b.fmul(magnitude, scale);
    b.cast(CastOp::FpToSi, scaled, Type::I32)
}

pub fn divide(b: &mut Builder, x: Value, y: Value) -> Value {
    // The reciprocal of a power of two is exact.
    if let Some(reciprocal) = b.function.bits(y).map(|bits| f32::from_bits(bits as u32).recip())
        && b.function.bits(y).is_some_and(|bits| bits.trailing_zeros() >= FRACTION_BITS)
        && reciprocal.is_normal()
    {
        let reciprocal = b.float(Type::F32, reciprocal.into());
        return b.fmul(x, reciprocal);
    }
    let [x, y] = [x, y].map(|operand| Parts::of(b, operand));
    let rough = approximate_quotient(b, x.fraction, y.fraction);
    let guess = fixed_point(b, rough, 25);
    let target = b.shl_by(x.significand, 25);
    let quotient = refine(b, guess, target, |b, q| b.mul(q, y.significand), |_, _| y.significand);
    let exponent = b.sub(x.exponent, y.exponent);
    let exponent = add(b, exponent, -26);
    let magnitude = round(b, quotient, exponent, FRACTION_BITS);
    let exact = b.apply(Intrinsic::CopySign, &[magnitude, rough]);
    let is_ordinary = b.and(x.is_ordinary, y.is_ordinary);
    b.select(is_ordinary, exact, rough)
}

pub fn square_root(b: &mut Builder, x: Value) -> Value {
    let root = |b: &mut Builder, x: Value| b.intrinsic_with(Intrinsic::Sqrt, Type::F32, &[x], Flags::AFN);
    let parts = Parts::of(b, x);
    let zero = b.float(Type::F32, 0.0);
    // An odd exponent gives one to the significand.
    let parity = b.and_with(parts.exponent, 1);
    let half_exponent = b.ashr_by(parts.exponent, 1);
    let radicand = b.shl(parts.significand, parity);
    let real = b.cast(CastOp::SiToFp, radicand, Type::F32);
    let rough = root(b, real);
    let guess = fixed_point(b, rough, 13);
    let target = b.shl_by(radicand, 26);
    let step = |b: &mut Builder, q: Value| {
        let doubled = b.shl_by(q, 1);
        b.or_with(doubled, 1)
    };
    let significand = refine(b, guess, target, |b, q| b.mul(q, q), step);
    // No root is denormal, so the conversion can do the rounding.
    let rounded = b.cast(CastOp::SiToFp, significand, Type::F32);
    let exponent = add(b, half_exponent, -26);
    let scale = power_of_two(b, exponent);
    let is_positive = b.fcmp(FloatPredicate::Ogt, parts.fraction, zero);
    let exact = b.fmul(rounded, scale);
    let special = root(b, parts.fraction);
    let is_ordinary = b.and(parts.is_ordinary, is_positive);
    b.select(is_ordinary, exact, special)
}

/// For `float` or `bfloat`, which have the same exponents.
pub fn multiply_add(b: &mut Builder, operands: [Value; 3]) -> Value {
    let ty = b.ty(operands[0]);
    let singles = operands.map(|operand| b.resize_float(operand, Type::F32));
    let [x, y, z] = singles.map(|operand| Parts::of(b, operand));
    let rough = b.fmul(x.fraction, y.fraction);
    let zero = b.float(Type::F32, 0.0);
    let special = b.fadd(rough, singles[2]);
    let adds_zero = b.fcmp(FloatPredicate::Oeq, z.fraction, zero);

    // Both terms as 62 bits, of which at least 14 at the bottom are clear, so a sticky bit is never cancelled up to.
    let [first, second, third] = [&x, &y, &z].map(|parts| b.zext(parts.significand, Type::I64));
    let product = b.mul(first, second);
    let nothing = b.like(first, 0);
    let product_exponent = b.add(x.exponent, y.exponent);
    let addend = b.select(adds_zero, nothing, third);
    let addend_exponent = b.select(adds_zero, product_exponent, z.exponent);
    let exponent = b.apply(Intrinsic::SMax, &[product_exponent, addend_exponent]);
    let most = b.constant(Type::I32, 63);
    let terms = [(product, 14, product_exponent, rough), (addend, 38, addend_exponent, z.fraction)].map(
        |(term, up, term_exponent, sign)| {
            let raised = b.shl_by(term, up);
            let distance = b.sub(exponent, term_exponent);
            let sign = b.as_int(sign);
            let distance = b.apply(Intrinsic::UMin, &[distance, most]);
            let aligned = shift_down_sticky(b, raised, distance);
            let is_negative = b.is_negative(sign);
            let negated = b.neg(aligned);
            b.select(is_negative, negated, aligned)
        },
    );
    let sum = b.add(terms[0], terms[1]);
    let no = b.constant(Type::I1, 0);
    let magnitude = b.apply(Intrinsic::Abs, &[sum, no]);
    let zeros = b.apply(Intrinsic::Ctlz, &[magnitude, no]);
    let zeros = b.and_with(zeros, 63);
    let normalized = b.shl(magnitude, zeros);
    let zeros = b.trunc(zeros, Type::I32);
    let down = b.like(most, 33);
    let leading = shift_down_sticky(b, normalized, down);
    let exponent = b.sub(exponent, zeros);
    let leading = b.trunc(leading, Type::I32);
    let exponent = add(b, exponent, 33 - 62);
    let rounded = round(b, leading, exponent, if ty == Type::F32 { FRACTION_BITS } else { 7 });
    let top = b.slice(sum, 32, Type::F32);
    let cancels = b.icmp(Eq, sum, nothing);
    let signed = b.apply(Intrinsic::CopySign, &[rounded, top]);
    let exact = b.select(cancels, zero, signed);

    let has_product = b.and(x.is_ordinary, y.is_ordinary);
    let has_addend = b.or(z.is_ordinary, adds_zero);
    let is_ordinary = b.and(has_product, has_addend);
    let result = b.select(is_ordinary, exact, special);
    b.resize_float(result, ty)
}
