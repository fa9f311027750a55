//! Affine recurrences: values that grow by the same amount in each iteration of a loop.
//!
//! There is no algebra here. A value is affine if it is built from the loop's counters by sums, by products with
//! invariants, and by extensions that its wrap flags let through; and its start and step are built as instructions, by
//! following that same structure.
//!
//! The counters are found once, and kept in the context for trip counts, unrolling, induction variables and strength
//! reduction.

use std::borrow::Cow;

use warpsmith_ir::{BinaryOp, Builder, CastOp, Flags, Function, Op, SecondaryMap, Type, Value};

use super::{KnownBits, Loop, Loops};
use crate::Context;

const DEPTH: u32 = 8;

/// A phi in a loop's header that each iteration moves by `step * stride`.
#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: Value,
    /// The instruction that steps it.
    pub next: Value,
    pub start: Value,
    pub step: Value,
    /// 1 for an integer.
    pub stride: u32,
}

/// The counters of each loop that has one entry and one latch.
pub struct Counters(SecondaryMap<Loop, Vec<Counter>>);

impl Counters {
    pub fn new(function: &Function, loops: &Loops) -> Self {
        let mut counters = SecondaryMap::<Loop, Vec<Counter>>::new();
        for id in loops.all() {
            let Some([entry, latch]) = loops.entry_and_latch(function, id) else { continue };
            let as_counter = |phi: Value| {
                let [start, next] = [entry, latch].map(|edge| function.resolve(function.operands(phi)[edge]));
                let (step, stride) = match function[next].op {
                    Op::Binary { op: BinaryOp::Add, args: [counter, step] | [step, counter] } if counter == phi => {
                        (step, 1)
                    }
                    Op::PtrAdd { args: [counter, step], stride } if counter == phi => (step, stride),
                    _ => return None,
                };
                let is_counter = function.ty(phi).is_scalar() && loops.is_invariant(function, id, step);
                is_counter.then_some(Counter { phi, next, start, step, stride })
            };
            counters[id] = function.phis(loops.header(id)).filter_map(as_counter).collect();
            counters[id].sort_by_key(|counter| counter.phi);
        }
        Self(counters)
    }
}

/// The recurrences of one loop.
pub struct Recurrences<'a> {
    pub loops: &'a Loops,
    pub id: Loop,
    /// The places of the two edges among the header's predecessors.
    pub entry: usize,
    pub latch: usize,
    /// In the order of their phis' ids.
    counters: Cow<'a, [Counter]>,
}

/// What it costs, in each iteration, to compute an affine value from the counters.
#[derive(Clone, Copy, Default, Debug)]
pub struct Cost {
    /// Casts between address spaces.
    pub casts: u32,
    /// Products with an invariant that is not a constant.
    pub multiplies: u32,
}

impl<'a> Recurrences<'a> {
    /// `None` unless the loop has one entry and one latch.
    pub fn of(function: &Function, context: &'a Context, id: Loop) -> Option<Self> {
        let loops = context.loops(function);
        let [entry, latch] = loops.entry_and_latch(function, id)?;
        Some(Self { loops, id, entry, latch, counters: Cow::Borrowed(&context.counters(function).0[id]) })
    }

    /// Takes in a counter that the pass has just made.
    pub fn add(&mut self, counter: Counter) {
        self.counters.to_mut().push(counter);
    }

    pub fn counters(&self, function: &Function) -> impl Iterator<Item = Counter> {
        self.counters.iter().filter_map(|counter| self.counter(function, counter.phi))
    }

    pub fn is_invariant(&self, function: &Function, value: Value) -> bool {
        self.loops.is_invariant(function, self.id, value)
    }

    /// `None` unless the value is a counter, and has not been replaced since.
    pub fn counter(&self, function: &Function, phi: Value) -> Option<Counter> {
        function[phi].op.is_phi().then_some(())?;
        let counter = self.counters[self.counters.binary_search_by_key(&phi, |counter| counter.phi).ok()?];
        Some(Counter { start: function.resolve(counter.start), step: function.resolve(counter.step), ..counter })
    }

    /// `None` unless the value is affine.
    pub fn cost(&self, function: &Function, known: &mut KnownBits, value: Value) -> Option<Cost> {
        let mut cost = Cost::default();
        self.check(function, known, value, Flags::empty(), DEPTH, &mut cost).then_some(cost)
    }

    /// `exact` is the wrap flag that every step needs, because an extension lies above it.
    fn check(
        &self,
        function: &Function,
        known: &mut KnownBits,
        value: Value,
        exact: Flags,
        depth: u32,
        cost: &mut Cost,
    ) -> bool {
        if self.is_invariant(function, value) {
            return true;
        }
        if let Some(Counter { next, .. }) = self.counter(function, value) {
            return exact.is_empty() || known.wrap_flags(function, next).contains(exact);
        }
        let node = &function[value];
        let operands: &[(Value, Flags)] = match node.op {
            _ if depth == 0 || !node.ty.is_scalar() => return false,
            Op::Binary { op, args: [a, b] } => {
                let fixed = [a, b].map(|arg| self.is_invariant(function, arg));
                let linear = match op {
                    BinaryOp::Add | BinaryOp::Sub => true,
                    BinaryOp::Or => !known.wrap_flags(function, value).is_empty(),
                    BinaryOp::Mul => fixed[0] || fixed[1],
                    BinaryOp::Shl => function.bits(b).is_some_and(|amount| amount + 1 < node.ty.lane_bits().into()),
                    _ => false,
                };
                if !linear || !exact.is_empty() && !known.wrap_flags(function, value).contains(exact) {
                    return false;
                }
                cost.multiplies += u32::from(op == BinaryOp::Mul && function.bits(b).is_none());
                &[(a, exact), (b, exact)]
            }
            Op::Cast { op, arg }
                if let Some(signed) = extension(op, node.flags).filter(|&signed| !signed || exact != Flags::NUW) =>
            {
                &[(arg, if signed { Flags::NSW } else { Flags::NUW })]
            }
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => {
                cost.casts += 1;
                &[(arg, exact)]
            }
            // Only a 64-bit index is sure to be as wide as the pointer.
            Op::PtrAdd { args: [base, index], .. } => {
                &[(base, exact), (index, if function.ty(index) == Type::I64 { exact } else { Flags::NSW })]
            }
            _ => return false,
        };
        operands.iter().all(|&(operand, exact)| self.check(function, known, operand, exact, depth - 1, cost))
    }

    /// An affine value in the first iteration, built outside the loop.
    pub fn start(&self, b: &mut Builder, value: Value) -> Value {
        if self.is_invariant(b.function, value) {
            return value;
        }
        if b.function[value].op.is_phi() {
            return b.function.operands(value)[self.entry];
        }
        // The loop may leave before it computes the value, so the copy promises nothing.
        let mut node = b.function[value].with(Flags::empty());
        for index in 0..b.function.operands(value).len() {
            let start = self.start(b, b.function.operands(value)[index]);
            b.function.operands_of_mut(&mut node)[index] = start;
        }
        if let Op::Binary { op, args: [x, y] } = node.op { b.binary(op, x, y) } else { b.build(node) }
    }

    /// What an affine value grows by, as a `ty`, built outside the loop. For a pointer that is bytes.
    pub fn step(&self, b: &mut Builder, value: Value, ty: Type, signed: bool) -> Value {
        if self.is_invariant(b.function, value) {
            return b.constant(ty, 0);
        }
        if let Some(Counter { next, step, .. }) = self.counter(b.function, value) {
            return match b.function[next].op {
                Op::PtrAdd { stride, .. } => {
                    let step = b.sext(step, ty);
                    b.mul_with(step, stride.into())
                }
                _ => b.resize(step, ty, signed),
            };
        }
        let node = b.function[value];
        match node.op {
            Op::Binary { op: BinaryOp::Mul, args: [x, y] } => {
                let (varying, factor) = if self.is_invariant(b.function, x) { (y, x) } else { (x, y) };
                let step = self.step(b, varying, ty, signed);
                let factor = b.resize(factor, ty, signed);
                b.mul(step, factor)
            }
            Op::Binary { op: BinaryOp::Shl, args: [x, amount] } => {
                let step = self.step(b, x, ty, signed);
                let amount = b.function.bits(amount).unwrap_or(0);
                b.mul_with(step, 1u128.unbounded_shl(amount as u32))
            }
            Op::Binary { op, args } => {
                let [x, y] = args.map(|arg| self.step(b, arg, ty, signed));
                if op == BinaryOp::Sub { b.sub(x, y) } else { b.add(x, y) }
            }
            Op::Cast { op, arg } => self.step(b, arg, ty, extension(op, node.flags).unwrap_or(signed)),
            Op::PtrAdd { args: [base, index], stride } => {
                let base = self.step(b, base, ty, true);
                let index = self.step(b, index, ty, true);
                let bytes = b.mul_with(index, stride.into());
                b.add(base, bytes)
            }
            _ => unreachable!("the value was found to be affine"),
        }
    }
}

/// Whether a cast extends as a signed number; `None` if it is no extension.
fn extension(op: CastOp, flags: Flags) -> Option<bool> {
    match op {
        CastOp::SExt => Some(true),
        CastOp::ZExt => Some(flags.contains(Flags::NNEG)),
        _ => None,
    }
}
