//! Integer arithmetic on the zero-extended bits of values up to 128 wide. Callers cut results to their width.

use crate::{BinaryOp, IntPredicate, Intrinsic, low_bits, sign_extend};

/// `None` where the result is poison or the operation undefined.
pub fn binary(op: BinaryOp, width: u32, a: u128, b: u128) -> Option<u128> {
    let signed_a = sign_extend(a, width);
    let signed_b = sign_extend(b, width);
    let amount = u32::try_from(b).ok().filter(|&amount| amount < width);
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::UDiv => a.checked_div(b)?,
        BinaryOp::URem => a.checked_rem(b)?,
        BinaryOp::SDiv => signed_a.checked_div(signed_b)? as u128,
        BinaryOp::SRem => signed_a.checked_rem(signed_b)? as u128,
        BinaryOp::Shl => a << amount?,
        BinaryOp::LShr => a >> amount?,
        BinaryOp::AShr => (signed_a >> amount?) as u128,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        _ => unreachable!("{op} is not an integer operation"),
    })
}

pub(super) fn compare(pred: IntPredicate, width: u32, a: u128, b: u128) -> bool {
    pred.holds(if pred.is_signed() { sign_extend(a, width).cmp(&sign_extend(b, width)) } else { a.cmp(&b) })
}

/// `None` for the intrinsics that do not fold.
pub(super) fn intrinsic(id: Intrinsic, width: u32, [a, b, c]: [u128; 3]) -> Option<u128> {
    let signed_a = sign_extend(a, width);
    let signed_b = sign_extend(b, width);
    let unused = 128 - width;
    let rotation = (c % u128::from(width)) as u32;
    let clamp = |sum: i128| sum.clamp(i128::MIN >> unused, i128::MAX >> unused) as u128;
    Some(match id {
        Intrinsic::Abs => signed_a.unsigned_abs(),
        Intrinsic::Ctpop => a.count_ones().into(),
        Intrinsic::Ctlz => (a.leading_zeros() - unused).into(),
        Intrinsic::Cttz => a.trailing_zeros().min(width).into(),
        Intrinsic::Bswap => a.swap_bytes() >> unused,
        Intrinsic::Bitreverse => a.reverse_bits() >> unused,
        Intrinsic::SMin => signed_a.min(signed_b) as u128,
        Intrinsic::SMax => signed_a.max(signed_b) as u128,
        Intrinsic::UMin => a.min(b),
        Intrinsic::UMax => a.max(b),
        Intrinsic::UAddSat => a.saturating_add(b).min(low_bits(width)),
        Intrinsic::USubSat => a.saturating_sub(b),
        Intrinsic::SAddSat => clamp(signed_a.saturating_add(signed_b)),
        Intrinsic::SSubSat => clamp(signed_a.saturating_sub(signed_b)),
        Intrinsic::UMulHigh if width <= 64 => (a * b) >> width,
        Intrinsic::SMulHigh if width <= 64 => ((signed_a * signed_b) >> width) as u128,
        Intrinsic::Fshl => a << rotation | b.unbounded_shr(width - rotation),
        Intrinsic::Fshr => a.unbounded_shl(width - rotation) | b >> rotation,
        _ => return None,
    })
}
