//! How many times a loop runs, from a test of a counter against a fixed limit.

use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{
    BinaryOp, Block, Builder, Flags, Function, IntPredicate, Intrinsic, Op, Position, Types, Value, low_bits,
    sign_extend,
};

use super::shape::Shape;
use crate::analysis::{Distance, origins};

/// A branch that stays in the loop while `tested pred limit`, where `tested` is a counter plus a constant.
#[derive(Clone, Copy)]
pub struct CountedExit {
    pub block: Block,
    pub stay: Block,
    pub exit: Block,
    pub tested: Value,
    pub limit: Value,
    pred: IntPredicate,
    /// The counter in the first iteration, and what `tested` has added to it.
    start: Value,
    offset: i64,
    /// In bytes, for a pointer.
    pub step: i64,
    /// The wrap flags of every step.
    flags: Flags,
}

/// A value as another plus a constant, with the wrap flags of that sum. Pointers count as unsigned.
pub fn split_constant(function: &Function, mut value: Value) -> (Value, i64, Flags) {
    let mut offset = 0i64;
    let mut flags = Flags::NUW | Flags::NSW;
    for _ in 0..4 {
        let node = &function[function.resolve(value)];
        let (base, added, step_flags) = match node.op {
            Op::Binary { op: BinaryOp::Add, args: [base, added] } => (base, function.signed(added), node.flags),
            Op::Binary { op: BinaryOp::Or, args: [base, added] } if node.flags.contains(Flags::DISJOINT) => {
                (base, function.signed(added), Flags::NUW | Flags::NSW)
            }
            Op::PtrAdd { args: [base, index], stride } if node.ty.is_pointer() => {
                let wrap_flags = if node.flags.contains(Flags::INBOUNDS) { Flags::NUW } else { Flags::empty() };
                (base, function.signed(index).and_then(|index| index.checked_mul(stride.into())), wrap_flags)
            }
            _ => break,
        };
        let Some((added, sum)) = added.and_then(|added| Some((added, offset.checked_add(added)?))) else { break };
        // Read as unsigned, a negative term is a huge one.
        value = base;
        offset = sum;
        flags &= if added < 0 && node.ty.is_int() { step_flags - Flags::NUW } else { step_flags };
    }
    (function.resolve(value), offset, flags)
}

impl CountedExit {
    /// The test that ends `block`, which every iteration must pass.
    pub fn of(function: &Function, types: &Types, shape: &Shape, block: Block) -> Option<Self> {
        let Op::Branch { cond, targets } = function[function.terminator(block)].op else { return None };
        let Op::ICmp { mut pred, args: [mut tested, mut limit] } = function[function.resolve(cond)].op else {
            return None;
        };
        let [stay, exit] = match targets.map(|target| shape.contains(target)) {
            [true, false] => targets,
            [false, true] => {
                pred = pred.inverse();
                [targets[1], targets[0]]
            }
            _ => return None,
        };
        if shape.is_invariant(function, tested) {
            (pred, tested, limit) = (pred.swapped(), limit, tested);
        }
        let (counter, offset, own_flags) = split_constant(function, tested);
        let counter = shape.recurrences.counter(function, counter)?;
        let ty = function.ty(tested);
        let is_whole = ty.is_int() || types.index_type(ty) == types.as_int(ty);
        (is_whole && (2..=64).contains(&types.bits(ty)) && shape.is_invariant(function, limit)).then_some(())?;
        let (same, step, flags) = split_constant(function, counter.next);
        let fits = |number: i64| sign_extend(number as u128, types.bits(ty)) == number.into();
        let approaches = match pred.unsigned() {
            Ne => step != 0,
            Ult | Ule => step > 0,
            Ugt | Uge => step < 0,
            _ => false,
        };
        let start = counter.start;
        let limit = function.resolve(limit);
        (same == counter.phi && approaches && fits(step) && fits(offset) && shape.loops.of(block) == Some(shape.id))
            .then_some(Self { block, stay, exit, tested, limit, pred, start, offset, step, flags: flags & own_flags })
    }

    /// Whether the test fails as soon as [`Self::passes`] says, and the counter cannot step over the limit and wrap.
    pub fn is_exact(&self) -> bool {
        let is_strict = matches!(self.pred.unsigned(), Ne | Ult | Ugt);
        let exact = if self.pred.is_signed() { Flags::NSW } else { Flags::NUW };
        is_strict && self.step.unsigned_abs() == 1 || self.pred != Ne && self.flags.contains(exact)
    }

    /// What is tested in the first iteration.
    fn first(&self, b: &mut Builder) -> Value {
        let offset = b.function.signed_constant(b.types.as_int(b.ty(self.start)), self.offset);
        advance(b, self.start, offset)
    }

    /// How many times in a row the test holds at least, as an unsigned integer of the counter's width.
    pub fn passes(&self, b: &mut Builder) -> Value {
        let first = self.first(b);
        let [from, to] = if self.step > 0 { [first, self.limit] } else { [self.limit, first] };
        let distance = match Distance::between(b.function, from, to).filter(|_| b.ty(from).is_pointer()) {
            Some(distance) => distance.build(b),
            None => {
                let [from, to] = [from, to].map(|end| b.as_int(end));
                b.sub(to, from)
            }
        };
        let step = b.like(distance, self.step.unsigned_abs().into());
        if self.pred == Ne {
            return b.binary(BinaryOp::UDiv, distance, step);
        }
        let is_strict = matches!(self.pred.unsigned(), Ult | Ugt);
        let short = if is_strict { b.add_with(distance, u128::MAX) } else { distance };
        let further = b.binary(BinaryOp::UDiv, short, step);
        let count = b.add_with(further, 1);
        let holds = b.icmp(self.pred, first, self.limit);
        let none = b.like(distance, 0);
        b.select(holds, count, none)
    }

    /// For a loop that runs `copies` iterations between tests: whether it may start, and the comparison of `tested` that
    /// says it may go round again. Only that comparison's limit is built at `later`, once the loop is sure to run.
    pub fn in_groups(&self, b: &mut Builder, later: Position, copies: u32) -> (Value, IntPredicate, Value) {
        let ty = b.ty(self.tested);
        let signed = self.pred.is_signed();
        let span = i128::from(self.step) * i128::from(copies - 1);
        if ty.is_int() && matches!(self.pred.unsigned(), Ult | Ugt) && span.unsigned_abs() >> (ty.lane_bits() - 1) == 0
        {
            // The limit comes nearer by the steps between tests, and stops at the end of the type.
            let least = if signed { 1 << (ty.lane_bits() - 1) } else { 0 };
            let counts_up = span > 0;
            let clamp = match (signed, counts_up) {
                (false, false) => Intrinsic::UMin,
                (false, true) => Intrinsic::UMax,
                (true, false) => Intrinsic::SMin,
                (true, true) => Intrinsic::SMax,
            };
            let furthest = b.constant(ty, (least - i128::from(span < 0) + span) as u128);
            let clamped = b.apply(clamp, &[self.limit, furthest]);
            let limit = b.add_with(clamped, -span as u128);
            let before = if self.offset == self.step { self.start } else { self.first(b) };
            let has_room = b.icmp(self.pred, before, limit);
            return (b.freeze(has_room), self.pred, limit);
        }
        let passes = self.passes(b);
        let passes = b.freeze(passes);
        let has_room = b.icmp_with(Uge, passes, (copies - 1).into());
        // The last test is that of the latest iteration whose number, from 1, is a multiple of `copies`.
        b.position = later;
        let spare = b.add_with(passes, u128::from(copies - 1).wrapping_neg());
        let divisor = b.like(passes, copies.into());
        let remainder = b.binary(BinaryOp::URem, spare, divisor);
        let steps = b.sub(passes, remainder);
        let step = b.function.signed_constant(b.ty(passes), self.step);
        let first = self.first(b);
        let distance = b.mul(steps, step);
        (has_room, Ne, advance(b, first, distance))
    }

    /// Whether counting would turn the address of a stack object or a parameter into a number, which pins it in memory.
    pub fn exposes_address(&self, function: &Function) -> bool {
        let may_move = |origin: &Value| matches!(function[*origin].op, Op::Alloca { .. } | Op::Param(_));
        function.ty(self.start).is_pointer()
            && Distance::between(function, self.start, self.limit).is_none()
            && origins(function, self.start).is_none_or(|origins| origins.iter().any(may_move))
    }

    /// The number of the iteration in which the test fails, from 1, if the limit is a constant distance from the start.
    pub fn constant_trips(&self, function: &Function, types: &Types) -> Option<u64> {
        let width = types.bits(function.ty(self.tested));
        let signed = self.pred.is_signed();
        let read = |bits: i128| {
            if signed { sign_extend(bits as u128, width) } else { (bits as u128 & low_bits(width)) as i128 }
        };
        let (first, limit) = match function.signed(self.start).zip(function.signed(self.limit)) {
            Some((start, limit)) => (read(i128::from(start) + i128::from(self.offset)), read(limit.into())),
            None => {
                let [(base, start, start_flags), (same, limit, limit_flags)] =
                    [self.start, self.limit].map(|end| split_constant(function, end));
                let exact =
                    (start_flags & limit_flags & self.flags).contains(if signed { Flags::NSW } else { Flags::NUW });
                (base == same && (exact || self.pred == Ne))
                    .then_some((i128::from(start) + i128::from(self.offset), limit.into()))?
            }
        };
        let distance = (limit - first) * i128::from(self.step.signum());
        let step = i128::from(self.step).abs();
        let passes = match self.pred.unsigned() {
            Ne => Some((distance as u128 & low_bits(width)) as i128).filter(|distance| distance % step == 0)? / step,
            Ult | Ugt => (distance + step - 1).max(0) / step,
            _ => (distance + step).max(0) / step,
        };
        let last = first + passes * i128::from(self.step);
        let is_symbolic = function.bits(self.start).is_none();
        u64::try_from(passes + 1).ok().filter(|_| self.pred == Ne || is_symbolic || read(last) == last)
    }
}

/// An integer or a pointer, moved on by an integer of its width.
pub fn advance(b: &mut Builder, from: Value, by: Value) -> Value {
    if b.ty(from).is_pointer() { b.ptr_add(from, by, 1, Flags::empty()) } else { b.add(from, by) }
}
