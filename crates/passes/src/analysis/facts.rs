//! What the branches and assumptions above a block say about values, for a walk down the dominator tree.
//!
//! Each value has a stack of comparisons that are known to hold. In preorder, one whose block does not dominate the
//! current block never will again, so it is popped when it is met.

use smallvec::SmallVec;
use warpsmith_ir::{
    BinaryOp, Block, CastOp, Dominators, Flags, Function, IntPredicate, Intrinsic, Module, Node, Op, SecondaryMap,
    Type, Value, low_bits,
};

use super::{Interval, KnownBits};

/// How many of a value's facts a question looks at, and how far it looks through operands.
const MOST_FACTS: usize = 4;
const DEPTH: u32 = 3;

/// `value pred other`, in the blocks that `block` dominates.
#[derive(Clone, Copy)]
struct Fact {
    pred: IntPredicate,
    other: Value,
    block: Block,
    /// The fact below it on the stack, counted from 1.
    below: u32,
}

pub struct Facts<'a> {
    pub known: KnownBits<'a>,
    dominators: &'a Dominators,
    block: Block,
    top: SecondaryMap<Value, u32>,
    facts: Vec<Fact>,
}

impl<'a> Facts<'a> {
    pub fn new(module: &'a Module, dominators: &'a Dominators) -> Self {
        let block = dominators.preorder()[0];
        Self { known: KnownBits::new(module), dominators, block, top: SecondaryMap::new(), facts: Vec::new() }
    }

    pub fn enter(&mut self, function: &mut Function, block: Block) {
        self.block = block;
        match *function.predecessors(block) {
            [from] => self.follow_edge(function, from),
            [first, second] => _ = self.bound_counter(function, [first, second]),
            _ => {}
        }
    }

    fn follow_edge(&mut self, function: &mut Function, from: Block) {
        let terminator = function.terminator(from);
        let edge = function.successors(from).iter().take(256).position(|&target| target == self.block);
        match (function[terminator].op, edge) {
            (Op::Branch { cond, .. }, Some(edge)) => self.assume(function, cond, edge == 0),
            (Op::Switch { .. }, Some(edge @ 1..)) => {
                let operands = function.operands(terminator);
                self.record(function, operands[0], IntPredicate::Eq, operands[edge]);
            }
            _ => {}
        }
    }

    /// A counter is below a bound if it starts so, and the loop goes round again only while it is.
    fn bound_counter(&mut self, function: &Function, edges: [Block; 2]) -> Option<()> {
        let header = self.block;
        let latch = edges.iter().position(|&from| self.dominators.dominates(header, from))?;
        let Op::Branch { cond, targets } = function[function.terminator(edges[latch])].op else { return None };
        let Op::ICmp { pred, args } = function[function.resolve(cond)].op else { return None };
        let pred = if targets[0] == header { pred } else { pred.inverse() };
        let args = args.map(|arg| function.resolve(arg));
        for (pred, [next, bound]) in [(pred, args), (pred.swapped(), [args[1], args[0]])] {
            if function.block_of(bound).is_some_and(|home| self.dominators.dominates(header, home)) {
                continue;
            }
            let input = |phi: Value, edge: usize| function.resolve(function.operands(phi)[edge]);
            let phi = function.phis(header).take(32).find(|&phi| input(phi, latch) == next)?;
            let counts_up = matches!(function[next].op, Op::Binary { op: BinaryOp::Add, args: [from, step] }
                if from == phi && function.signed(step) == Some(1));
            let candidates: &[_] =
                if pred == IntPredicate::Ne && counts_up { &[IntPredicate::Ult, IntPredicate::Slt] } else { &[pred] };
            for &pred in candidates {
                if self.compare(function, pred, input(phi, 1 - latch), bound) == Some(true) {
                    self.record(function, phi, pred, bound);
                }
            }
        }
        Some(())
    }

    /// From here down, a condition has this outcome.
    pub fn assume(&mut self, function: &mut Function, cond: Value, holds: bool) {
        let mut pending = SmallVec::<[(Value, bool); 4]>::from_slice(&[(cond, holds)]);
        for _ in 0..16 {
            let Some((cond, holds)) = pending.pop() else { break };
            let cond = function.resolve(cond);
            let outcome = function.constant(Type::I1, holds.into());
            self.record(function, cond, IntPredicate::Eq, outcome);
            let is = |value: Value, truth: bool| function.bits(value) == Some(truth.into());
            match function[cond].op {
                Op::ICmp { pred, args: [a, b] } => {
                    let pred = if holds { pred } else { pred.inverse() };
                    self.record(function, a, pred, b);
                    self.record(function, b, pred.swapped(), a);
                    self.bound_shifted(function, a, pred, b);
                    if let (Node { op: Op::Cast { op: CastOp::Trunc, arg }, flags, .. }, Some(bits)) =
                        (function[a], function.bits(b))
                    {
                        let wide = match function.signed(b).filter(|_| flags.contains(Flags::NSW)) {
                            Some(number) => Some(function.signed_constant(function.ty(arg), number)),
                            None => (flags.contains(Flags::NUW) && !pred.is_signed())
                                .then(|| function.constant(function.ty(arg), bits.into())),
                        };
                        if let Some(wide) = wide {
                            self.record(function, function.resolve(arg), pred, wide);
                        }
                    }
                }
                Op::Binary { op: BinaryOp::Xor, args: [a, b] } if is(b, true) => pending.push((a, !holds)),
                Op::Binary { op: BinaryOp::And, args } if holds => pending.extend(args.map(|arg| (arg, true))),
                Op::Binary { op: BinaryOp::Or, args } if !holds => pending.extend(args.map(|arg| (arg, false))),
                Op::Select([test, then, otherwise]) if is(otherwise, !holds) => {
                    pending.extend([(test, true), (then, holds)])
                }
                Op::Select([test, then, otherwise]) if is(then, !holds) => {
                    pending.extend([(test, false), (otherwise, holds)])
                }
                _ => {}
            }
        }
    }

    /// A bound on `x >> amount` is one on `x`.
    fn bound_shifted(
        &mut self,
        function: &mut Function,
        shifted: Value,
        pred: IntPredicate,
        bound: Value,
    ) -> Option<()> {
        let Op::Binary { op: BinaryOp::LShr, args: [x, amount] } = function[shifted].op else { return None };
        let ty = function.ty(x);
        let amount = function.bits(amount).filter(|&amount| (1..ty.lane_bits().into()).contains(&amount))?;
        let bound = u128::try_from(function.signed(bound)?).ok()?;
        // The shift leaves no sign, so both readings agree.
        let (pred, bound) = match pred.unsigned() {
            IntPredicate::Ne if bound == 0 => (IntPredicate::Uge, 1),
            IntPredicate::Ugt => (IntPredicate::Uge, bound + 1),
            IntPredicate::Ule | IntPredicate::Eq => (IntPredicate::Ult, bound + 1),
            IntPredicate::Ne => return None,
            pred => (pred, bound),
        };
        let scaled = Some(bound << amount).filter(|&scaled| scaled <= low_bits(ty.lane_bits()))?;
        let scaled = function.constant(ty, scaled);
        self.record(function, function.resolve(x), pred, scaled);
        Some(())
    }

    fn record(&mut self, function: &Function, value: Value, pred: IntPredicate, other: Value) {
        if !function[value].op.is_constant() {
            let below = self.newest(value);
            self.facts.push(Fact { pred, other, block: self.block, below });
            self.top[value] = self.facts.len() as u32;
        }
    }

    #[inline]
    fn newest(&mut self, value: Value) -> u32 {
        while let Some(fact) = (self.top[value] as usize).checked_sub(1).map(|index| self.facts[index])
            && !self.dominators.dominates(fact.block, self.block)
        {
            self.top[value] = fact.below;
        }
        *self.top.get(value).unwrap_or(&0)
    }

    #[inline]
    fn about(&mut self, value: Value) -> SmallVec<[Fact; MOST_FACTS]> {
        let newest = self.newest(value);
        let at = |number: u32| Some(self.facts[number.checked_sub(1)? as usize]);
        std::iter::successors(at(newest), |fact| at(fact.below)).take(MOST_FACTS).collect()
    }

    /// Whether a branch or an assumption says anything of this value itself.
    #[inline]
    pub fn has_any(&mut self, value: Value) -> bool {
        self.newest(value) != 0
    }

    /// The constant that an integer is known to be here.
    #[inline]
    pub fn constant(&mut self, function: &Function, value: Value) -> Option<Value> {
        if self.top.get(value).is_none_or(|&top| top == 0) || !function.ty(value).is_int() {
            return None;
        }
        let facts = self.about(value);
        facts
            .iter()
            .find(|fact| fact.pred == IntPredicate::Eq && function.bits(fact.other).is_some())
            .map(|fact| fact.other)
    }

    /// The outcome of a comparison of scalars here, if it is known.
    pub fn compare(&mut self, function: &Function, pred: IntPredicate, a: Value, b: Value) -> Option<bool> {
        let related: SmallVec<[IntPredicate; MOST_FACTS]> =
            self.about(a).iter().filter(|fact| fact.other == b).map(|fact| fact.pred).collect();
        let intervals = self.interval(function, a).zip(self.interval(function, b));
        if !related.is_empty() {
            use std::cmp::Ordering::*;
            let one_reading = intervals.is_some_and(|(a, b)| a.is_non_negative() && b.is_non_negative());
            let allows = |fact: IntPredicate, order| match fact {
                _ if one_reading
                    || fact.is_equality()
                    || pred.is_equality()
                    || fact.is_signed() == pred.is_signed() =>
                {
                    fact.holds(order)
                }
                _ => order != Equal || fact.holds(Equal),
            };
            let mut possible =
                [Less, Equal, Greater].into_iter().filter(|&order| related.iter().all(|&fact| allows(fact, order)));
            let first = pred.holds(possible.next()?);
            if possible.all(|order| pred.holds(order) == first) {
                return Some(first);
            }
        }
        intervals.and_then(|(a, b)| a.compare(pred, b))
    }

    /// `None` unless the value is an integer of at most 64 bits.
    pub fn interval(&mut self, function: &Function, value: Value) -> Option<Interval> {
        let ty = function.ty(value);
        (ty.is_int() && ty.lane_bits() <= 64).then(|| self.interval_at(function, value, DEPTH))
    }

    pub fn is_non_negative(&mut self, function: &Function, value: Value) -> bool {
        self.known.is_non_negative(function, value)
            || self.interval(function, value).is_some_and(Interval::is_non_negative)
    }

    fn interval_at(&mut self, function: &Function, value: Value, depth: u32) -> Interval {
        let value = function.resolve(value);
        let mut interval = Interval::of_known(self.known.of(function, value), function.ty(value).lane_bits());
        if depth == 0 || function[value].op.is_constant() {
            return interval;
        }
        if let Some(derived) = self.derive(function, value, depth - 1) {
            interval = interval.and(derived);
        }
        if !self.has_any(value) {
            return interval;
        }
        for fact in self.about(value) {
            interval = interval.given(fact.pred, self.interval_at(function, fact.other, (depth - 1).min(1)));
        }
        interval
    }

    fn derive(&mut self, function: &Function, value: Value, depth: u32) -> Option<Interval> {
        let node = &function[value];
        let full = Interval::full(node.ty.lane_bits());
        let mut of = |value: Value| self.interval_at(function, value, depth);
        Some(match node.op {
            Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), args: [a, b] } => {
                of(a).apply(op, of(b), node.flags)
            }
            Op::Binary { op: op @ (BinaryOp::SDiv | BinaryOp::SRem | BinaryOp::AShr), args: [a, b] } => {
                let by = i128::from(function.signed(b).filter(|&by| by > 0)?);
                let (least, most) = of(a).signed;
                full.within(
                    true,
                    match op {
                        BinaryOp::SDiv => (least / by, most / by),
                        BinaryOp::SRem => (least.min(0).max(1 - by), most.max(0).min(by - 1)),
                        _ => (least >> by.min(127), most >> by.min(127)),
                    },
                )
            }
            Op::Cast { op: op @ (CastOp::SExt | CastOp::ZExt), arg } => {
                full.within(op == CastOp::SExt, of(arg).bounds(op == CastOp::SExt))
            }
            Op::Cast { op: CastOp::Trunc, arg } if function.ty(arg).lane_bits() <= 64 => {
                full.within(true, Some(of(arg)).filter(|wide| wide.fits(true, node.ty.lane_bits()))?.signed)
            }
            Op::Select([_, a, b]) => of(a).or(of(b)),
            Op::Intrinsic {
                id: id @ (Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax),
                args,
            } => {
                let signed = matches!(id, Intrinsic::SMin | Intrinsic::SMax);
                let [a, b] = [0, 1].map(|index| of(function.list(&args)[index]).bounds(signed));
                let pick = if matches!(id, Intrinsic::SMin | Intrinsic::UMin) { i128::min } else { i128::max };
                full.within(signed, (pick(a.0, b.0), pick(a.1, b.1)))
            }
            Op::Phi(_) => return self.phi_interval(function, value, depth),
            _ => return None,
        })
    }

    /// Facts are about this iteration, so of an input from the last one only its direction from the phi is used.
    fn phi_interval(&mut self, function: &Function, phi: Value, depth: u32) -> Option<Interval> {
        let block = function.block_of(phi)?;
        let inputs = Some(function.operands(phi)).filter(|inputs| inputs.len() <= 4)?;
        let mut entering = None::<Interval>;
        let mut moves = SmallVec::<[bool; 2]>::new();
        for input in inputs.iter().map(|&input| function.resolve(input)) {
            if function.block_of(input).is_none_or(|home| home != block && self.dominators.dominates(home, block)) {
                let interval = self.interval_at(function, input, depth);
                entering = Some(entering.map_or(interval, |others| others.or(interval)));
                continue;
            }
            let Node { op: Op::Binary { op: BinaryOp::Add, args: [from, step] }, flags, .. } = function[input] else {
                return None;
            };
            let rises = self.known.is_non_negative(function, step);
            let is_monotonic = rises || function.signed(step).is_some();
            (function.resolve(from) == phi && flags.contains(Flags::NSW) && is_monotonic).then(|| moves.push(rises))?;
        }
        let (least, most) = entering?.signed;
        let bounds = (
            if moves.contains(&false) { i128::MIN } else { least },
            if moves.contains(&true) { i128::MAX } else { most },
        );
        Some(Interval::full(function.ty(phi).lane_bits()).within(true, bounds))
    }
}
