//! Integer division is a subroutine on every GPU, so this pass avoids it where it can.
//!
//! - A constant divisor becomes a multiply and shifts (Granlund and Montgomery, "Division by invariant integers using
//!   multiplication").
//! - Operands that are known to be small, or not negative, get the narrower or the unsigned operation.
//! - A remainder whose quotient is computed too comes from that.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    BinaryOp, Builder, CastOp, Flags, Function, Intrinsic, Node, Op, Position, Result, Type, Value, low_bits,
};

use crate::analysis::KnownBits;
use crate::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let is_division = |node: &Node| {
        matches!(node.op, Op::Binary { op, .. } if op.is_division()) && node.ty.is_int() && node.ty.lane_bits() > 1
    };
    let divisions = function.collect(is_division);
    if divisions.is_empty() {
        return Ok(Change::Nothing);
    }
    let key = |function: &Function, value: Value| match function[value].op {
        Op::Binary { op, args } => (op.is_signed(), args),
        _ => unreachable!("only divisions have keys"),
    };
    let is_quotient = |function: &Function, value: Value| {
        matches!(function[value].op, Op::Binary { op: BinaryOp::UDiv | BinaryOp::SDiv, .. })
    };
    let quotients: FxHashMap<_, Value> = divisions
        .iter()
        .filter(|&&value| is_quotient(function, value))
        .map(|&value| (key(function, value), value))
        .collect();
    let mut known = KnownBits::new(context.module);
    let dominators = context.dominators(function);

    for &remainder in divisions.iter().filter(|&&value| !is_quotient(function, value)).collect::<Vec<_>>() {
        let (signed, [x, y]) = key(function, remainder);
        let Some(&quotient) = quotients.get(&(signed, [x, y])).filter(|_| function.bits(y).is_none()) else { continue };
        let [remainder_block, other] = [remainder, quotient].map(|value| function.block_at(Position::Before(value)));
        let follows = remainder_block == other
            && std::iter::successors(Some(remainder), |&at| function.next(at)).take(256).any(|at| at == quotient);
        let precedes = remainder_block == other
            && std::iter::successors(Some(remainder), |&at| function.previous(at)).take(256).any(|at| at == quotient);
        if follows || remainder_block != other && dominators.dominates(remainder_block, other) {
            // Both are undefined for the same operands, so the quotient is safe wherever the remainder is.
            function.move_to(quotient, Position::Before(remainder));
        } else if !precedes && (remainder_block == other || !dominators.dominates(other, remainder_block)) {
            continue;
        }
        function[quotient].flags -= Flags::EXACT;
        let result = remainder_from(&mut Builder::before(function, context.types, remainder), x, y, quotient);
        function.replace(remainder, result);
    }
    for division in divisions {
        function.resolve_operands(division);
        if let Op::Binary { op, args } = function[division].op
            && function.ty(division).lane_bits() <= 64
        {
            let exact = function[division].flags.contains(Flags::EXACT);
            if let Some(result) =
                cheaper(&mut Builder::before(function, context.types, division), &mut known, op, args, exact)
            {
                function.replace(division, result);
            }
        }
    }
    Ok(Change::Instructions)
}

fn remainder_from(b: &mut Builder, x: Value, y: Value, quotient: Value) -> Value {
    let whole = b.mul(quotient, y);
    b.sub(x, whole)
}

fn cheaper(b: &mut Builder, known: &mut KnownBits, op: BinaryOp, args: [Value; 2], exact: bool) -> Option<Value> {
    let ty = b.ty(args[0]);
    let wants_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
    let facts = args.map(|arg| known.of(b.function, arg));
    let signed = op.is_signed() && !facts.iter().all(|facts| facts.fits(ty.lane_bits() - 1));
    // Everything happens in 32 bits if it fits, since that is what a GPU's multiplier has.
    let is_constant = b.function.bits(args[1]).is_some_and(|divisor| divisor != 0);
    let fits = if signed {
        args.iter().all(|&arg| fits_signed_word(b.function, known, arg))
    } else {
        facts.iter().all(|facts| facts.fits(32))
    };
    // Only the least dividend over -1 has a quotient that does not fit.
    let may_overflow = signed
        && ty.lane_bits() > 32
        && known.magnitude(b.function, args[0]) >= 1 << 31
        && b.function.signed(args[1]).is_none_or(|divisor| divisor == -1);
    if fits && may_overflow {
        return Some(divide_magnitudes(b, args, wants_quotient));
    }
    let work = if ty.lane_bits() <= 32 || fits { Type::I32 } else { Type::I64 };
    if !is_constant && signed == op.is_signed() && work.lane_bits() >= ty.lane_bits() {
        return None;
    }
    let [x, y] = args.map(|arg| b.resize(arg, work, signed));
    let result = match b.function.bits(y).filter(|_| is_constant) {
        None if signed => b.binary(op, x, y),
        None => b.binary(if wants_quotient { BinaryOp::UDiv } else { BinaryOp::URem }, x, y),
        Some(divisor) if !signed && !wants_quotient && divisor.is_power_of_two() => b.and_with(x, (divisor - 1).into()),
        Some(divisor) => {
            let quotient = match b.function.signed(y).filter(|_| signed) {
                Some(divisor) if exact => exact_quotient(b, x, divisor.into(), BinaryOp::AShr),
                None if exact => exact_quotient(b, x, divisor.into(), BinaryOp::LShr),
                Some(divisor) => signed_quotient(b, x, divisor),
                None => unsigned_quotient(b, x, divisor, facts[0].max),
            };
            if wants_quotient { quotient } else { remainder_from(b, x, y, quotient) }
        }
    };
    Some(b.resize(result, ty, signed))
}

fn fits_signed_word(function: &Function, known: &mut KnownBits, value: Value) -> bool {
    let is_extended =
        matches!(function[value].op, Op::Cast { op: CastOp::SExt, arg } if function.ty(arg).lane_bits() <= 32);
    is_extended || known.magnitude(function, value) < 1 << 31
}

/// A wide signed division of operands that fit 32 bits, through an unsigned one of their absolute values.
fn divide_magnitudes(b: &mut Builder, args: [Value; 2], wants_quotient: bool) -> Value {
    let wraps = b.constant(Type::I1, 0);
    let words = args.map(|arg| b.trunc(arg, Type::I32));
    let [x, y] = words.map(|word| b.apply(Intrinsic::Abs, &[word, wraps]));
    let (op, sign) =
        if wants_quotient { (BinaryOp::UDiv, b.xor(words[0], words[1])) } else { (BinaryOp::URem, words[0]) };
    let magnitude = b.binary(op, x, y);
    let magnitude = b.zext(magnitude, b.ty(args[0]));
    let negated = b.neg(magnitude);
    let is_negative = b.is_negative(sign);
    b.select(is_negative, negated, magnitude)
}

/// With no remainder, dividing by an odd number is multiplying by its inverse, which Newton's method finds.
fn exact_quotient(b: &mut Builder, x: Value, divisor: i128, shift: BinaryOp) -> Value {
    let twos = b.like(x, divisor.trailing_zeros().into());
    let odd = (divisor >> divisor.trailing_zeros()) as u64;
    let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
    let shifted = b.binary(shift, x, twos);
    b.mul_with(shifted, inverse.into())
}

/// The least `shift`, with its multiplier, for which `x * multiplier >> (width + shift)` is `x / divisor` for all `x`
/// up to `max`. The multiplier may need one bit more than `width`.
fn multiplier(divisor: u64, max: u64, width: u32) -> (u128, u32) {
    let attempt = |shift: u32| {
        let below_power = low_bits(width + shift);
        let excess = u128::from(divisor) - 1 - below_power % u128::from(divisor);
        (excess * u128::from(max) <= below_power).then_some((below_power / u128::from(divisor) + 1, shift))
    };
    (0..=width).find_map(attempt).expect("a shift by the divisor's length always serves")
}

fn unsigned_quotient(b: &mut Builder, x: Value, divisor: u64, max: u64) -> Value {
    if divisor.is_power_of_two() {
        return b.lshr_by(x, divisor.ilog2());
    }
    let width = b.ty(x).lane_bits();
    let (factor, shift) = multiplier(divisor, max, width);
    let too_wide = factor >> width != 0;
    let twos = divisor.trailing_zeros();
    if too_wide && twos > 0 {
        let halved = b.lshr_by(x, twos);
        return unsigned_quotient(b, halved, divisor >> twos, max >> twos);
    }
    let factor = b.like(x, factor);
    let high = b.apply(Intrinsic::UMulHigh, &[x, factor]);
    if !too_wide {
        return b.lshr_by(high, shift);
    }
    // The multiplier's top bit adds `x` itself, by halves so that the sum cannot overflow.
    let difference = b.sub(x, high);
    let half = b.lshr_by(difference, 1);
    let mean = b.add(half, high);
    b.lshr_by(mean, shift - 1)
}

fn signed_quotient(b: &mut Builder, x: Value, divisor: i64) -> Value {
    let width = b.ty(x).lane_bits();
    let magnitude = divisor.unsigned_abs();
    let quotient = if magnitude == 1 {
        x
    } else if magnitude.is_power_of_two() {
        let sign = b.ashr_by(x, width - 1);
        let bias = b.lshr_by(sign, width - magnitude.ilog2());
        let biased = b.add(x, bias);
        b.ashr_by(biased, magnitude.ilog2())
    } else {
        let (factor, shift) = multiplier(magnitude, 1 << (width - 1), width);
        let constant = b.like(x, factor);
        let high = b.apply(Intrinsic::SMulHigh, &[x, constant]);
        // A multiplier with its top bit set was read as negative.
        let high = if factor >> (width - 1) == 1 { b.add(high, x) } else { high };
        let floor = b.ashr_by(high, shift);
        let negative = b.lshr_by(high, width - 1);
        b.add(floor, negative)
    };
    if divisor < 0 { b.neg(quotient) } else { quotient }
}
