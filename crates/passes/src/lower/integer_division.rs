//! Unsigned division of 32 and 64 bits, from the hardware's approximate reciprocal.
//!
//! The reciprocal is scaled to fixed point and rounded down, so that it is never too large. Newton's iteration refines it
//! in integers, and then the quotient is short by at most two (Rodeheffer, "Software Integer Division").

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    BinaryOp, Builder, CastOp, Flags, Function, IntPredicate, Intrinsic, Node, Op, Result, Type, Value,
};

use crate::analysis::KnownBits;
use crate::{Change, Context, dead_code};

/// Below this many bits, a quotient of floats is never too large, and short by at most one.
const SMALL_BITS: u32 = 20;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let is_division = |node: &Node| matches!(node.op, Op::Binary { op: BinaryOp::UDiv | BinaryOp::URem, .. });
    if !function.any(is_division) {
        return Ok(Change::Nothing);
    }
    let in_order = function.blocks().flat_map(|block| function.instructions(block));
    let divisions: Vec<Value> = in_order.filter(|&value| is_division(&function[value])).collect();
    let mut known = KnownBits::new(context.module);
    let survey = |&division: &Value| {
        let width = |operand: Value| u64::BITS - known.of(function, operand).max.leading_zeros();
        (function.block_of(division), [0, 1].map(|index| function.operands(division)[index]).map(width))
    };
    let facts = divisions.iter().map(survey).collect::<Vec<_>>();
    let blocks = function.block_count();
    // A quotient and a remainder in one block share their work. Whichever nothing wants is swept away.
    let mut done = FxHashMap::default();
    for (&division, (block, widths)) in divisions.iter().zip(facts) {
        function.resolve_operands(division);
        let Op::Binary { op, args } = function[division].op else { continue };
        let [quotient, remainder] = *done
            .entry((block, args))
            .or_insert_with(|| expand(&mut Builder::before(function, context.types, division), args, widths));
        function.replace(division, if op == BinaryOp::URem { remainder } else { quotient });
    }
    dead_code::sweep(function, context.module);
    Ok(Change::Instructions.max(Change::control_flow_if(function.block_count() > blocks)))
}

/// The quotient and the remainder, of operands that have at most so many bits.
fn expand(b: &mut Builder, [x, y]: [Value; 2], widths: [u32; 2]) -> [Value; 2] {
    let ty = b.ty(x);
    let in_one_word = |b: &mut Builder| {
        let [x, y] = [x, y].map(|arg| b.trunc(arg, Type::I32));
        let results = if widths[0].max(widths[1]) <= SMALL_BITS { divide_small(b, x, y) } else { divide(b, x, y) };
        results.map(|result| b.zext(result, ty))
    };
    if widths[0].max(widths[1]) <= 32 || ty == Type::I32 {
        return in_one_word(b);
    }
    let either = if widths[0] <= 32 { y } else { b.or(x, y) };
    let high = b.slice(either, 32, Type::I32);
    let high = b.freeze(high);
    let is_narrow = b.icmp_with(IntPredicate::Eq, high, 0);
    if widths[0] <= 32 {
        // A divisor of more than a word does not go in at all.
        let [quotient, remainder] = in_one_word(b);
        let zero = b.constant(ty, 0);
        return [b.select(is_narrow, quotient, zero), b.select(is_narrow, remainder, x)];
    }
    // Most 64-bit divisions are of small numbers.
    let results =
        b.either(is_narrow, |b| in_one_word(b).into_iter().collect(), |b| divide(b, x, y).into_iter().collect());
    [results[0], results[1]]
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
        let scale = b.float(Type::F32, word * (1.0 - 2f64.powi(-23)));
        let divisor = float(b, divisor);
        let scaled = times_reciprocal(b, scale, divisor);
        return b.cast(CastOp::FpToUi, scaled, Type::I32);
    }
    let [low, high] = [0, 32].map(|offset| b.slice(divisor, offset, Type::I32)).map(|half| float(b, half));
    let [up, back, down, scale] =
        [word, -word, word.recip(), word * word * (1.0 - 2f64.powi(-22))].map(|number| b.float(Type::F32, number));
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
    let mut reciprocal = estimate(b, y);
    let negated = b.neg(y);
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
        let is_short = b.icmp(IntPredicate::Uge, remainder, y);
        let next = b.add_with(quotient, 1);
        let less = b.sub(remainder, y);
        // If the divisor does not go in again, taking it away wraps round to something larger.
        let remainder = if b.ty(x) == Type::I32 {
            b.apply(Intrinsic::UMin, &[remainder, less])
        } else {
            b.select(is_short, less, remainder)
        };
        [b.select(is_short, next, quotient), remainder]
    })
}
