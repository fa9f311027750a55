//! Conversions between floats and integers that are not one word each, without the help of doubles.

use warpsmith_ir::{Builder, CastOp, Intrinsic, Type, Value};

use super::exact::{FRACTION_BITS, power_of_two, shift_down_sticky};

/// Keeps the integer's leading bits, with a sticky one for all below, converts those and scales the result.
pub fn to_float(b: &mut Builder, x: Value, is_signed: bool, to: Type) -> Value {
    let width = b.ty(x).lane_bits();
    let no = b.constant(Type::I1, 0);
    let magnitude = if is_signed { b.apply(Intrinsic::Abs, &[x, no]) } else { x };
    // Only one step may round: the conversion if it is to `float`, or else the narrowing after it.
    let kept = if to == Type::F32 { 32 } else { FRACTION_BITS + 1 };
    let zeros = b.apply(Intrinsic::Ctlz, &[magnitude, no]);
    let zeros = b.trunc(zeros, Type::I32);
    let spare = b.constant(Type::I32, (width - kept).into());
    let dropped = b.apply(Intrinsic::USubSat, &[spare, zeros]);
    let leading = shift_down_sticky(b, magnitude, dropped);
    let leading = b.trunc(leading, Type::I32);
    let converted = b.cast(CastOp::UiToFp, leading, Type::F32);

    let highest = b.like(dropped, 127);
    let exponent = b.apply(Intrinsic::UMin, &[dropped, highest]);
    let mut scale = power_of_two(b, exponent);
    if is_signed {
        let top = b.slice(x, width - 32, Type::F32);
        scale = b.apply(Intrinsic::CopySign, &[scale, top]);
    }
    let scaled = b.fmul(converted, scale);
    b.resize_float(scaled, to)
}

/// Shifts the significand into place. What is out of range is poison, so signed and unsigned are alike.
pub fn to_wide_integer(b: &mut Builder, x: Value, to: Type) -> Value {
    let bits = b.as_int(x);
    let fraction = b.and_with(bits, (1 << FRACTION_BITS) - 1);
    let significand = b.or_with(fraction, 1 << FRACTION_BITS);
    let field = b.lshr_by(bits, FRACTION_BITS);
    // At this exponent the significand is the integer as it stands.
    let field = b.and_with(field, 0xFF);
    let unit = b.like(bits, 127 + u128::from(FRACTION_BITS));
    let most = b.like(bits, 31);
    let down = b.apply(Intrinsic::USubSat, &[unit, field]);
    let up = b.apply(Intrinsic::USubSat, &[field, unit]);
    let down = b.apply(Intrinsic::UMin, &[down, most]);
    let whole = b.lshr(significand, down);
    let [whole, up] = [whole, up].map(|word| b.zext(word, to));
    let magnitude = b.shl(whole, up);
    let is_negative = b.is_negative(bits);
    let negated = b.neg(magnitude);
    b.select(is_negative, negated, magnitude)
}
