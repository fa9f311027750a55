//! Conversions that a target lacks: to and from `bfloat`, wide integers and odd pointers, and the saturating ones.
//! Each rounds once, to nearest.

use warpsmith_ir::{Builder, CastOp, FloatPredicate, IntPredicate, Intrinsic, Type, Value};

use super::Rewrite;
use super::floats::Format;
use super::integers::{negate_by, signed_max};

impl Rewrite<'_> {
    pub(super) fn expand_cast(&mut self, op: CastOp, x: Value) -> Option<Value> {
        let from = self.b.ty(x);
        let to = self.node.ty;
        let b = &mut self.b;
        Some(match op {
            CastOp::PtrToInt => {
                let address = b.as_int(x);
                b.zext(address, to)
            }
            CastOp::IntToPtr => {
                let address = b.zext(x, b.types.as_int(to));
                b.reinterpret(address, to)
            }
            CastOp::FpExt if from == Type::BF16 => {
                let zero = b.constant(Type::I16, 0);
                let single = b.concat(&[zero, x], Type::F32);
                b.resize_float(single, to)
            }
            CastOp::FpTrunc if (from, to) == (Type::F32, Type::BF16) => round_to_bfloat(b, x),
            CastOp::FpTrunc if from == Type::F64 && to != Type::F32 => {
                let nearest = b.resize_float(x, Type::F32);
                let back = b.resize_float(nearest, from);
                let magnitudes = [back, x].map(|value| b.apply(Intrinsic::Fabs, &[value]));
                let inexact = b.fcmp(FloatPredicate::One, back, x);
                let rounded_away = b.fcmp(FloatPredicate::Ogt, magnitudes[0], magnitudes[1]);
                let odd = self.make_odd(nearest, inexact, rounded_away);
                self.b.resize_float(odd, to)
            }
            CastOp::SiToFp | CastOp::UiToFp => int_to_float(b, op, x, to),
            CastOp::FpToSi | CastOp::FpToUi => float_to_wide_int(b, x, to),
            _ => return None,
        })
    }

    pub(super) fn expand_rounding_conversion(&mut self, id: Intrinsic) -> Option<Value> {
        use Intrinsic::*;
        let b = &mut self.b;
        let to = self.node.ty;
        let x = *self.args.first()?;
        Some(match id {
            Lround | Llround | Lrint | Llrint => {
                let whole = b.apply(if matches!(id, Lround | Llround) { Round } else { Rint }, &[x]);
                b.cast(CastOp::FpToSi, whole, to)
            }
            FpToSiSat | FpToUiSat => {
                let signed = id == FpToSiSat;
                let format = Format::of(b.ty(x));
                let bound = format.power_of_two(to.lane_bits() - u32::from(signed));
                let above = b.like(x, bound);
                let below = b.like(x, if signed { bound | format.sign } else { 0 });
                let greatest = if signed { signed_max(b, to) } else { b.all_ones(to) };
                let least = b.not(greatest);
                let zero = b.constant(to, 0);
                let converted = b.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, x, to);
                let cases = [
                    (FloatPredicate::Oge, above, greatest),
                    (FloatPredicate::Ole, below, least),
                    (FloatPredicate::Uno, x, zero),
                ];
                cases.into_iter().fold(converted, |otherwise, (pred, other, value)| {
                    let holds = b.fcmp(pred, x, other);
                    b.select(holds, value, otherwise)
                })
            }
            _ => return None,
        })
    }
}

fn round_to_bfloat(b: &mut Builder, x: Value) -> Value {
    let bits = b.as_int(x);
    let upper = b.lshr_by(bits, 16);
    let parity = b.and_with(upper, 1);
    let almost_half = b.add_with(bits, 0x7FFF);
    let rounded = b.add(almost_half, parity);
    // Rounding could carry a NaN's payload away.
    let is_nan = b.fcmp(FloatPredicate::Uno, x, x);
    let quiet = b.or_with(bits, 0x40_0000);
    let chosen = b.select(is_nan, quiet, rounded);
    b.slice(chosen, 16, Type::BF16)
}

/// Keeps the integer's leading bits, with a sticky one for all below them, converts those and scales the result.
fn int_to_float(b: &mut Builder, op: CastOp, x: Value, to: Type) -> Value {
    let ty = b.ty(x);
    let width = b.ty(x).lane_bits();
    if width <= 32 {
        let exact = b.cast(op, x, if width <= 24 { Type::F32 } else { Type::F64 });
        return b.resize_float(exact, to);
    }
    let sign = if op == CastOp::SiToFp { b.ashr_by(x, width - 1) } else { b.constant(ty, 0) };
    let magnitude = negate_by(b, x, sign);
    let no = b.constant(Type::I1, 0);
    // A double takes 53 bits exactly, and rounds from them once; for a double itself, the conversion rounds.
    let kept = if to == Type::F64 { 64 } else { 53 };
    let zeros = b.apply(Intrinsic::Ctlz, &[magnitude, no]);
    let zeros = b.trunc(zeros, Type::I32);
    let spare = b.constant(Type::I32, width.saturating_sub(kept).into());
    let dropped = b.apply(Intrinsic::USubSat, &[spare, zeros]);
    let shift = b.zext(dropped, ty);
    let leading = b.lshr(magnitude, shift);
    let restored = b.shl(leading, shift);
    let inexact = b.icmp(IntPredicate::Ne, restored, magnitude);
    let leading = b.zext(leading, Type::I64);
    let sticky = b.zext(inexact, Type::I64);
    let leading = b.or(leading, sticky);
    let converted = b.cast(CastOp::UiToFp, leading, Type::F64);

    let format = Format::of(Type::F64);
    let cap = b.constant(Type::I32, format.bias as u128);
    let exponent = b.apply(Intrinsic::UMin, &[dropped, cap]);
    let biased = b.add(exponent, cap);
    let field = b.zext(biased, Type::I64);
    let sign = b.sext(sign, Type::I64);
    let parts = [b.shl_by(field, format.fraction_bits), b.and_with(sign, format.sign)];
    let scale = b.or(parts[0], parts[1]);
    let scale = b.reinterpret(scale, Type::F64);
    let scaled = b.fmul(converted, scale);
    b.resize_float(scaled, to)
}

/// Shifts the significand into place. What is out of range is poison, so signed and unsigned are alike.
fn float_to_wide_int(b: &mut Builder, x: Value, to: Type) -> Value {
    let format = Format::of(Type::F64);
    let double = b.resize_float(x, Type::F64);
    let bits = b.as_int(double);
    let fraction = b.and_with(bits, format.least_normal() - 1);
    let significand = b.or_with(fraction, format.least_normal());
    let field = b.lshr_by(bits, format.fraction_bits);
    let field = b.and_with(field, 0x7FF);
    // The exponent at which the significand is the integer as it stands.
    let unit = b.like(bits, format.bias as u128 + u128::from(format.fraction_bits));
    let down = b.apply(Intrinsic::USubSat, &[unit, field]);
    let most = b.like(bits, 63);
    let down = b.apply(Intrinsic::UMin, &[down, most]);
    let up = b.apply(Intrinsic::USubSat, &[field, unit]);
    let whole = b.lshr(significand, down);
    let whole = b.zext(whole, to);
    let up = b.zext(up, to);
    let magnitude = b.shl(whole, up);
    let sign = b.ashr_by(bits, 63);
    let sign = b.sext(sign, to);
    negate_by(b, magnitude, sign)
}
