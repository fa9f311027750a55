//! Unsigned division of 32 and 64 bits, from the hardware's approximate reciprocal.
//!
//! The reciprocal is scaled to fixed point and rounded down, so that it is never too large. Newton's iteration refines it
//! in integers, and then the quotient is short by at most two (Rodeheffer, "Software Integer Division").

use smallvec::smallvec;
use warpsmith_ir::*;

use crate::analysis::KnownBits;
use crate::{Change, Context};

/// Below this many bits, a quotient of floats is never too large, and short by at most one.
const SMALL_BITS: u32 = 20;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let divisions = function.collect(|node| matches!(node.op, Op::Binary { op: BinaryOp::UDiv | BinaryOp::URem, .. }));
    let mut known = KnownBits::new(context.module);
    let width = |&division: &Value| {
        let most = function.operands(division).iter().map(|&operand| known.of(function, operand).max).max();
        u64::BITS - most.unwrap_or(u64::MAX).leading_zeros()
    };
    let (widths, blocks) = (divisions.iter().map(width).collect::<Vec<u32>>(), function.block_count());
    for (&division, bits) in divisions.iter().zip(widths) {
        function.resolve_operands(division);
        let Node { op: Op::Binary { op, args }, ty, .. } = function[division] else { continue };
        let (b, wanted) = (&mut Builder::before(function, context.types, division), usize::from(op == BinaryOp::URem));
        let in_one_word = |b: &mut Builder| {
            let [x, y] = args.map(|arg| b.trunc(arg, Type::I32));
            let results = if bits <= SMALL_BITS { divide_small(b, x, y) } else { divide(b, x, y) };
            smallvec![b.zext(results[wanted], ty)]
        };
        let result = if bits <= 32 || ty == Type::I32 {
            in_one_word(b)
        } else {
            // Most 64-bit divisions are of small numbers.
            let either = b.or(args[0], args[1]);
            let high = b.slice(either, 32, Type::I32);
            let high = b.freeze(high);
            let is_narrow = b.icmp_with(IntPredicate::Eq, high, 0);
            b.either(is_narrow, in_one_word, |b| smallvec![divide(b, args[0], args[1])[wanted]])
        };
        function.replace(division, result[0]);
    }
    Ok(Change::instructions_if(!divisions.is_empty()).max(Change::control_flow_if(function.block_count() > blocks)))
}

fn float(b: &mut Builder, word: Value) -> Value {
    b.cast(CastOp::UiToFp, word, Type::F32)
}

/// `factor / divisor`, to within a few ulp.
fn times_reciprocal(b: &mut Builder, factor: Value, divisor: Value) -> Value {
    let one = b.float(Type::F32, 1.0);
    let reciprocal = b.binary_with(BinaryOp::FDiv, one, divisor, Flags::AFN);
    b.fmul(reciprocal, factor)
}

/// Just under `2^bits / divisor`, where the divisor has that many bits.
fn estimate(b: &mut Builder, divisor: Value) -> Value {
    let word = 2f64.powi(32);
    if b.ty(divisor) == Type::I32 {
        let (scale, divisor) = (b.float(Type::F32, word * (1.0 - 2f64.powi(-23))), float(b, divisor));
        let scaled = times_reciprocal(b, scale, divisor);
        return b.cast(CastOp::FpToUi, scaled, Type::I32);
    }
    let [low, high] = [0, 32].map(|offset| b.slice(divisor, offset, Type::I32)).map(|half| float(b, half));
    let [up, back, down, scale] =
        [word, -word, word.recip(), word * word * (1.0 - 2f64.powi(-22))].map(|own| b.float(Type::F32, own));
    // Both products are exact, so they need not be fused.
    let whole = b.apply(Intrinsic::FMulAdd, &[high, up, low]);
    let scaled = times_reciprocal(b, scale, whole);
    let high = b.fmul(scaled, down);
    let high = b.apply(Intrinsic::Trunc, &[high]);
    let low = b.apply(Intrinsic::FMulAdd, &[high, back, scaled]);
    let halves = [low, high].map(|half| b.cast(CastOp::FpToUi, half, Type::I32));
    b.concat(&halves, Type::I64)
}

/// The quotient and the remainder.
fn divide(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    let (mut reciprocal, negated) = (estimate(b, y), b.neg(y));
    for _ in 0..b.ty(x).lane_bits() / 32 {
        let error = b.mul(negated, reciprocal);
        let step = b.apply(Intrinsic::UMulHigh, &[reciprocal, error]);
        reciprocal = b.add(reciprocal, step);
    }
    let quotient = b.apply(Intrinsic::UMulHigh, &[x, reciprocal]);
    correct(b, [x, y], quotient, 2)
}

fn divide_small(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    let [dividend, divisor] = [x, y].map(|operand| float(b, operand));
    let quotient = times_reciprocal(b, dividend, divisor);
    let quotient = b.cast(CastOp::FpToUi, quotient, Type::I32);
    correct(b, [x, y], quotient, 1)
}

/// From a quotient that is short by at most `most`.
fn correct(b: &mut Builder, [x, y]: [Value; 2], quotient: Value, most: u32) -> [Value; 2] {
    let product = b.mul(quotient, y);
    (0..most).fold([quotient, b.sub(x, product)], |[quotient, remainder], _| {
        let (is_short, next, less) =
            (b.icmp(IntPredicate::Uge, remainder, y), b.add_with(quotient, 1), b.sub(remainder, y));
        // If the divisor does not go in again, taking it away wraps round to something larger.
        let remainder = if b.ty(x) == Type::I32 {
            b.apply(Intrinsic::UMin, &[remainder, less])
        } else {
            b.select(is_short, less, remainder)
        };
        [b.select(is_short, next, quotient), remainder]
    })
}
