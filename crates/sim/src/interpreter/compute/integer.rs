//! The integer operations on one lane. Operands are unsigned, and the caller cuts each result to its width.

use warpsmith_ir::{BinaryOp, CastOp, Flags, Intrinsic, RmwOp};

use super::Integer;
use crate::runtime::FaultKind;

/// A result, and whether it is poison.
pub type Checked<I> = (I, bool);

/// Whether wrapping the exact result, which `exact` gives for signed or unsigned operands, breaks a flag's promise.
#[inline]
fn wraps<I: Integer>(flags: Flags, width: u32, exact: impl Fn(bool) -> I) -> bool {
    (flags.contains(Flags::NUW) && !exact(false).fits(width, false))
        || (flags.contains(Flags::NSW) && !exact(true).fits(width, true))
}

#[inline]
pub fn binary<I: Integer>(op: BinaryOp, flags: Flags, width: u32, a: I, b: I) -> Result<Checked<I>, FaultKind> {
    use BinaryOp::*;
    let ring = |apply: fn(I, I) -> I| {
        let exact = |signed| apply(a.wrap(width, signed), b.wrap(width, signed));
        (apply(a.clone(), b.clone()), wraps(flags, width, exact))
    };
    Ok(match op {
        Add => ring(|a, b| a + b),
        Sub => ring(|a, b| a - b),
        Mul => ring(|a, b| a * b),
        And => (a & b, false),
        Xor => (a ^ b, false),
        Or => (a.clone() | b.clone(), flags.contains(Flags::DISJOINT) && !(a & b).is_zero()),
        Shl | LShr | AShr => {
            let is_too_far = b >= I::of(width.into());
            let distance = b.min(I::of(width.into())).low_bits() as usize;
            if op == Shl {
                let exact = |signed| a.wrap(width, signed) << distance;
                (exact(false), is_too_far || wraps(flags, width, exact))
            } else {
                let loses_bits = flags.contains(Flags::EXACT) && !a.wrap(distance as u32, false).is_zero();
                (a.wrap(width, op == AShr) >> distance, is_too_far || loses_bits)
            }
        }
        UDiv | SDiv | URem | SRem => {
            let signed = matches!(op, SDiv | SRem);
            let a = a.wrap(width, signed);
            let b = b.wrap(width, signed);
            if b.is_zero() {
                return Err(FaultKind::DivisionByZero);
            }
            let quotient = a.clone() / b.clone();
            if !quotient.fits(width, signed) {
                return Err(FaultKind::Undefined("signed division overflows".into()));
            }
            let remainder = a - quotient.clone() * b;
            let is_inexact = flags.contains(Flags::EXACT) && !remainder.is_zero();
            (if matches!(op, UDiv | SDiv) { quotient } else { remainder }, is_inexact)
        }
        FAdd | FSub | FMul | FDiv | FRem => unreachable!("{op} is not an integer operation"),
    })
}

/// A cast among integers and pointers.
#[inline]
pub fn cast<I: Integer>(op: CastOp, flags: Flags, from: u32, to: u32, a: I) -> Checked<I> {
    let is_poison = match op {
        CastOp::Trunc => wraps(flags, to, |signed| a.wrap(from, signed)),
        _ => flags.contains(Flags::NNEG) && a.wrap(from, true).is_negative(),
    };
    (a.wrap(from, op == CastOp::SExt), is_poison)
}

/// `base + index * stride`, in the lowest `width` bits of the base. `inbounds` is checked only as far as it forbids
/// wrapping, since a pointer does not remember its object.
#[inline]
pub fn offset<I: Integer>(flags: Flags, width: u32, base: I, index: I, index_width: u32, stride: u32) -> Checked<I> {
    let low = base.wrap(width, false);
    let product = |signed| index.wrap(index_width, true).wrap(width, signed) * I::of(stride.into());
    let wraps = |signed| {
        let loses_index = index_width > width && !index.wrap(index_width, signed).fits(width, signed);
        loses_index || !product(signed).fits(width, signed) || !(low.clone() + product(signed)).fits(width, false)
    };
    let is_poison = (flags.intersects(Flags::INBOUNDS | Flags::NUSW) && wraps(true))
        || (flags.contains(Flags::NUW) && wraps(false));
    (base - low.clone() + (low.clone() + product(true)).wrap(width, false), is_poison)
}

/// Whether one of the `with.overflow` intrinsics overflows.
pub fn overflows<I: Integer>(op: BinaryOp, signed: bool, width: u32, a: I, b: I) -> Result<bool, FaultKind> {
    Ok(binary(op, if signed { Flags::NSW } else { Flags::NUW }, width, a, b)?.1)
}

pub fn intrinsic<I: Integer>(id: Intrinsic, width: u32, [a, b, c]: [I; 3]) -> Checked<I> {
    use Intrinsic::*;
    let signed = matches!(id, Abs | SMin | SMax | SAddSat | SSubSat | SShlSat | SMulHigh | SCmp);
    let x = a.wrap(width, signed);
    let y = b.wrap(width, signed);
    let count = |count: u32| I::of(count.into());
    let reverse = |unit: u32| {
        let piece = |at: u32| (a.clone() >> at as usize).wrap(unit, false);
        (0..width).step_by(unit as usize).fold(I::of(0), |reversed, at| reversed << unit as usize | piece(at))
    };
    let is_poison = match id {
        Abs => !b.is_zero() && !(-x.clone()).fits(width, true),
        Ctlz | Cttz => !b.is_zero() && a.is_zero(),
        SShlSat | UShlSat => b >= count(width),
        _ => false,
    };
    let result = match id {
        Ctpop => count(a.population()),
        Ctlz => count(width - a.bit_length()),
        Cttz => count((!a.clone() & (a - I::of(1))).wrap(width, false).population()),
        Bswap => reverse(8),
        Bitreverse => reverse(1),
        Abs => x.clone().max(-x),
        SMin | UMin => x.min(y),
        SMax | UMax => x.max(y),
        SAddSat | UAddSat => (x + y).saturate(width, signed),
        SSubSat | USubSat => (x - y).saturate(width, signed),
        SShlSat | UShlSat => (x << b.min(count(width - 1)).low_bits() as usize).saturate(width, signed),
        SMulHigh | UMulHigh => (x * y) >> width as usize,
        SCmp | UCmp => I::bool(x > y) - I::bool(x < y),
        Fshl | Fshr => {
            let distance = (c % count(width)).low_bits() as usize;
            let left = if id == Fshl { distance } else { width as usize - distance };
            a << left | b >> (width as usize - left)
        }
        _ => unreachable!("{id} is not a lanewise integer intrinsic"),
    };
    (result, is_poison)
}

/// What an `atomicrmw` stores.
pub fn update<I: Integer>(op: RmwOp, width: u32, old: I, operand: I) -> I {
    use RmwOp::*;
    match op {
        Xchg => operand,
        Add => old + operand,
        Sub => old - operand,
        And => old & operand,
        Nand => !(old & operand),
        Or => old | operand,
        Xor => old ^ operand,
        Max | UMax => old.wrap(width, op == Max).max(operand.wrap(width, op == Max)),
        Min | UMin => old.wrap(width, op == Min).min(operand.wrap(width, op == Min)),
        UIncWrap if old >= operand => I::of(0),
        UIncWrap => old + I::of(1),
        UDecWrap if old.is_zero() || old > operand => operand,
        UDecWrap => old - I::of(1),
        USubCond if old < operand => old,
        USubCond | USubSat => (old - operand).max(I::of(0)),
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => unreachable!("{op} is not an integer operation"),
    }
}
