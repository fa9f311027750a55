//! Exact IEEE arithmetic on the bits of floats, the same on every host.
//!
//! An operation that touches a denormal or makes a NaN does not fold: what it gives depends on the function's
//! denormal mode, or on the processor.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use crate::{BinaryOp, CastOp, FloatKind, FloatPredicate, Intrinsic, Type, sign_extend};

/// Evaluates `$body` with `$F` naming the soft-float type of `$kind`.
macro_rules! with_format {
    ($kind:expr, $F:ident => $body:expr) => {
        with_format!(@arms $kind, $F, $body, Half Half, BFloat BFloat, Single Single, Double Double, Quad Quad)
    };
    (@arms $kind:expr, $F:ident, $body:expr, $($variant:ident $format:ty),*) => {
        match $kind {
            $(FloatKind::$variant => {
                type $F = $format;
                $body
            })*
        }
    };
}

fn ordinary<F: Float>(bits: u128) -> Option<F> {
    Some(F::from_bits(bits)).filter(|value| !value.is_denormal())
}

fn portable<F: Float>(value: F) -> Option<u128> {
    (!value.is_denormal() && !value.is_nan()).then(|| value.to_bits())
}

pub(super) fn binary(op: BinaryOp, kind: FloatKind, a: u128, b: u128) -> Option<u128> {
    with_format!(kind, F => {
        let a = ordinary::<F>(a)?;
        let b = ordinary::<F>(b)?;
        let result = match op {
            BinaryOp::FAdd => a + b,
            BinaryOp::FSub => a - b,
            BinaryOp::FMul => a * b,
            BinaryOp::FDiv => a / b,
            _ => a.c_fmod(b),
        };
        portable(result.value)
    })
}

/// `None` if either is a NaN.
pub fn compare_floats(kind: FloatKind, a: u128, b: u128) -> Option<Ordering> {
    with_format!(kind, F => F::from_bits(a).partial_cmp(&F::from_bits(b)))
}

/// Folds with a denormal too, where flushing it would not change the answer.
pub(super) fn compare(pred: FloatPredicate, kind: FloatKind, a: u128, b: u128) -> Option<bool> {
    with_format!(kind, F => {
        let kept = [a, b].map(F::from_bits);
        let flushed = kept.map(|value| if value.is_denormal() { F::ZERO } else { value });
        let [if_kept, if_flushed] = [kept, flushed].map(|[a, b]| pred.holds(a.partial_cmp(&b)));
        (if_kept == if_flushed).then_some(if_kept)
    })
}

/// Rounds to nearest. Every format embeds in the widest, so going through it rounds once.
pub fn convert_float(from: FloatKind, to: FloatKind, bits: u128) -> u128 {
    let wide: Quad = with_format!(from, F => F::from_bits(bits).convert(&mut false).value);
    with_format!(to, F => FloatConvert::<F>::convert(wide, &mut false).value.to_bits())
}

/// `None` if the cast does not fold, `Some(None)` if it is poison.
pub(super) fn cast(op: CastOp, from: Type, to: Type, bits: u128) -> Option<Option<u128>> {
    let source = from.float_kind();
    let target = to.float_kind();
    let width = to.lane_bits() as usize;
    Some(match op {
        CastOp::UiToFp => with_format!(target?, F => Some(F::from_u128(bits).value.to_bits())),
        CastOp::SiToFp => {
            with_format!(target?, F => Some(F::from_i128(sign_extend(bits, from.lane_bits())).value.to_bits()))
        }
        CastOp::FpToUi | CastOp::FpToSi => with_format!(source?, F => {
            let value = F::from_bits(bits);
            let int = match op {
                CastOp::FpToUi => value.to_u128_r(width, Round::TowardZero, &mut false),
                // `rustc_apfloat` cannot convert to a signed integer of one bit, so the range is checked here.
                _ => value.to_i128_r(128, Round::TowardZero, &mut false).map(|int| int as u128),
            };
            let fits = op == CastOp::FpToUi || sign_extend(int.value, width as u32) == int.value as i128;
            (fits && !int.status.contains(Status::INVALID_OP)).then_some(int.value)
        }),
        _ => {
            with_format!(source?, F => ordinary::<F>(bits).map(drop))?;
            Some(with_format!(target?, F => portable(F::from_bits(convert_float(source?, target?, bits))))?)
        }
    })
}

pub(super) fn intrinsic(id: Intrinsic, kind: FloatKind, [a, b, c]: [u128; 3]) -> Option<u128> {
    let sign = 1 << (kind.bits() - 1);
    with_format!(kind, F => {
        let rounded = |mode| portable(ordinary::<F>(a)?.round_to_integral(mode).value);
        let pair = || Some((ordinary::<F>(a)?, ordinary::<F>(b)?)).filter(|(a, b)| !a.is_nan() && !b.is_nan());
        match id {
            Intrinsic::Fabs => Some(a & !sign),
            Intrinsic::CopySign => Some(a & !sign | b & sign),
            Intrinsic::Floor => rounded(Round::TowardNegative),
            Intrinsic::Ceil => rounded(Round::TowardPositive),
            Intrinsic::Trunc => rounded(Round::TowardZero),
            Intrinsic::Round => rounded(Round::NearestTiesToAway),
            Intrinsic::Rint | Intrinsic::NearbyInt | Intrinsic::RoundEven => rounded(Round::NearestTiesToEven),
            Intrinsic::MinNum | Intrinsic::Minimum | Intrinsic::MinimumNum => {
                pair().map(|(a, b)| a.minimum(b).to_bits())
            }
            Intrinsic::MaxNum | Intrinsic::Maximum | Intrinsic::MaximumNum => {
                pair().map(|(a, b)| a.maximum(b).to_bits())
            }
            Intrinsic::Fma | Intrinsic::FMulAdd => {
                portable(ordinary::<F>(a)?.mul_add(ordinary(b)?, ordinary(c)?).value)
            }
            _ => None,
        }
    })
}
