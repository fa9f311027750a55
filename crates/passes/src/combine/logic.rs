//! Conjunctions, disjunctions and negations of conditions.
//!
//! `select a, b, false` is `and` that hides `b`'s poison where `a` is false, so a rule for both forms may not look at
//! anything that only `b` depends on.

use std::cmp::Ordering as Order;

use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{BinaryOp, FloatPredicate, IntPredicate, Node, Op, Value, low_bits};

use super::Rules;

const ORDERS: [Order; 3] = [Order::Less, Order::Equal, Order::Greater];

/// The numbers from `start` up, wrapping around.
#[derive(Clone, Copy)]
struct Span {
    start: u128,
    length: u128,
}

impl Span {
    /// The values for which a comparison with a constant holds. The width is at most 64.
    fn of(pred: IntPredicate, constant: u128, width: u32) -> Self {
        let least = if pred.is_signed() { 1 << (width - 1) } else { 0 };
        let mask = low_bits(width);
        let below = constant.wrapping_sub(least) & mask;
        match pred.unsigned() {
            Eq => Self { start: constant, length: 1 },
            Ult => Self { start: least, length: below },
            Ule => Self { start: least, length: below + 1 },
            _ => Self::of(pred.inverse(), constant, width).complement(width),
        }
    }

    fn complement(self, width: u32) -> Self {
        Self { start: (self.start + self.length) & low_bits(width), length: (1 << width) - self.length }
    }

    /// `None` if it is in two parts.
    fn intersection(self, other: Self, width: u32) -> Option<Self> {
        let part = |outer: Self, inner: Self| {
            let room = outer.length.saturating_sub(inner.start.wrapping_sub(outer.start) & low_bits(width));
            Self { start: inner.start, length: room.min(inner.length) }
        };
        match (part(self, other), part(other, self)) {
            (only, none) | (none, only) if none.length == 0 || self.start == other.start => Some(only),
            _ => None,
        }
    }
}

impl Rules<'_, '_> {
    pub(super) fn logic(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        match op {
            _ if self.width() != 1 => None,
            BinaryOp::Xor if self.is_all_ones(y) => self.inverted(x),
            BinaryOp::Xor => self.tests_of_one_pair(op, x, y),
            _ => self.junction(op == BinaryOp::And, x, y, true),
        }
    }

    /// The negation of a condition, where that takes no more instructions than the condition did.
    pub(super) fn inverted(&mut self, cond: Value) -> Option<Value> {
        let node = self.b.function[cond];
        let op = match node.op {
            _ if let Some(inverse) = self.as_not(cond) => return Some(inverse),
            _ if !self.is_last_use(cond) => return None,
            Op::ICmp { pred, args } => Op::ICmp { pred: pred.inverse(), args },
            Op::FCmp { pred, args } => Op::FCmp { pred: pred.inverse(), args },
            _ => return None,
        };
        Some(self.b.build(Node { op, ..node }))
    }

    /// `x && y` or `x || y`. Unless `is_eager`, `y` counts only where `x` leaves the outcome open.
    pub(super) fn junction(&mut self, is_and: bool, x: Value, y: Value, is_eager: bool) -> Option<Value> {
        if self.as_not(x) == Some(y) || self.as_not(y) == Some(x) {
            return Some(self.truth(!is_and));
        }
        if let Some(test) = self.tests_of_one_pair(if is_and { BinaryOp::And } else { BinaryOp::Or }, x, y) {
            return Some(test);
        }
        // By De Morgan's law, a disjunction is the negated conjunction of the negations.
        let as_test = |cond: Value| match self.op(cond) {
            Op::ICmp { pred, args } => Some((if is_and { pred } else { pred.inverse() }, args)),
            _ => None,
        };
        let first = as_test(x)?;
        let second = as_test(y)?;
        let (pred, [a, b]) = self
            .common_span(first, second, self.is_last_use(x) && self.is_last_use(y))
            .or_else(|| self.range_check(second, first))
            .or_else(|| is_eager.then(|| self.range_check(first, second))?)?;
        Some(self.b.icmp(if is_and { pred } else { pred.inverse() }, a, b))
    }

    /// Two comparisons of the same operands, as one. Each is the set of the orders for which it holds.
    fn tests_of_one_pair(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let combine = |a: bool, b: bool| match op {
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            _ => a ^ b,
        };
        match (self.op(x), self.op(y)) {
            (Op::ICmp { pred: first, args }, Op::ICmp { pred: second, args: [a, b] }) => {
                let second = if args == [a, b] { second } else { (args == [b, a]).then(|| second.swapped())? };
                (first.is_equality() || second.is_equality() || first.is_signed() == second.is_signed())
                    .then_some(())?;
                let outcomes = ORDERS.map(|order| combine(first.holds(order), second.holds(order)));
                let is_signed = first.is_signed() || second.is_signed();
                let fits = |pred: &&IntPredicate| {
                    (pred.is_equality() || pred.is_signed() == is_signed)
                        && ORDERS.map(|order| pred.holds(order)) == outcomes
                };
                Some(match IntPredicate::ALL.iter().find(fits) {
                    Some(&pred) => self.b.icmp(pred, args[0], args[1]),
                    None => self.truth(outcomes[0]),
                })
            }
            (Op::FCmp { pred: first, args: [subject, one] }, Op::FCmp { pred: second, args: [same, other] })
                if subject == same && one != other =>
            {
                let bounds = [self.steady_bound(one)?, self.steady_bound(other)?];
                // A number from each stretch that the bounds divide the line into.
                let beside = bounds.into_iter().flat_map(|bound| [bound.next_down(), bound, bound.next_up()]);
                let mut outcomes = beside.chain([f64::NAN]).map(|number| {
                    combine(first.holds(number.partial_cmp(&bounds[0])), second.holds(number.partial_cmp(&bounds[1])))
                });
                let outcome = outcomes.next()?;
                outcomes.all(|next| next == outcome).then(|| self.truth(outcome))
            }
            (Op::FCmp { pred: first, args }, Op::FCmp { pred: second, args: [a, b] }) => {
                let second = if args == [a, b] { second } else { (args == [b, a]).then(|| second.swapped())? };
                let agrees = |pred: &&FloatPredicate| {
                    let mut orders = ORDERS.map(Some).into_iter().chain([None]);
                    orders.all(|order| pred.holds(order) == combine(first.holds(order), second.holds(order)))
                };
                let pred = *FloatPredicate::ALL.iter().find(agrees)?;
                Some(self.b.fcmp(pred, args[0], args[1]))
            }
            _ => None,
        }
    }

    /// A float constant that compares alike whether or not denormals are flushed.
    fn steady_bound(&self, constant: Value) -> Option<f64> {
        // The least normal `half`, which is the greatest of any format.
        const LEAST_NORMAL: f64 = 1.0 / 16384.0;
        self.number(constant).filter(|number| *number == 0.0 || number.abs() >= LEAST_NORMAL)
    }

    /// The outcome of `asked` wherever `given` has this one, if that settles it.
    pub(super) fn implied(&self, given: Value, outcome: bool, asked: Value) -> Option<bool> {
        if given == asked {
            return Some(outcome);
        }
        let Op::ICmp { pred: given_pred, args: [x, given_bound] } = self.op(given) else { return None };
        let Op::ICmp { pred: asked_pred, args: [same, asked_bound] } = self.op(asked) else { return None };
        let ty = self.b.ty(x);
        (x == same && ty.is_int() && ty.lane_bits() <= 64).then_some(())?;
        let known_pred = if outcome { given_pred } else { given_pred.inverse() };
        let is_one_order =
            known_pred.is_equality() || asked_pred.is_equality() || known_pred.is_signed() == asked_pred.is_signed();
        if given_bound == asked_bound && is_one_order {
            let mut outcomes =
                ORDERS.into_iter().filter(|&order| known_pred.holds(order)).map(|order| asked_pred.holds(order));
            let first = outcomes.next()?;
            return outcomes.all(|outcome| outcome == first).then_some(first);
        }
        let known = Span::of(known_pred, self.bits(given_bound)?, ty.lane_bits());
        let wanted = Span::of(asked_pred, self.bits(asked_bound)?, ty.lane_bits());
        match known.intersection(wanted, ty.lane_bits())?.length {
            0 => Some(false),
            length => (length == known.length).then_some(true),
        }
    }

    /// Two comparisons of one value with constants, as one.
    fn common_span(&mut self, first: Test, second: Test, may_add: bool) -> Option<Test> {
        let width = Some(self.b.ty(first.1[0])).filter(|ty| ty.is_int() && ty.lane_bits() <= 64)?.lane_bits();
        let span = |(pred, [x, constant]): Test| {
            let span = Span::of(pred, self.bits(constant)?, width);
            let (base, offset) = self.with_constant(x, BinaryOp::Add).unwrap_or((x, 0));
            Some((base, Span { start: span.start.wrapping_sub(offset) & low_bits(width), ..span }))
        };
        let (x, one) = span(first)?;
        let (same, other) = span(second)?;
        let Span { start, length } = (x == same).then(|| one.intersection(other, width))??;
        let end = (start + length) & low_bits(width);
        let sign = 1 << (width - 1);
        let (pred, x, constant) = match length {
            0 => (Ult, x, 0),
            _ if length >> width == 1 => (Uge, x, 0),
            1 => (Eq, x, start),
            _ if length == low_bits(width) => (Ne, x, end),
            _ if start == 0 || start == sign => (IntPredicate::less(start == sign), x, end),
            _ if end == 0 || end == sign => (IntPredicate::less(end == sign).inverse(), x, start),
            _ => (Ult, may_add.then(|| self.b.add_with(x, start.wrapping_neg()))?, length),
        };
        Some((pred, [x, self.b.like(x, constant)]))
    }

    /// `x >= 0 && x < n` is one unsigned comparison if `n` is not negative.
    fn range_check(&mut self, (pred, [x, constant]): Test, upper: Test) -> Option<Test> {
        let is_sign_test =
            pred == Sgt && self.is_all_ones(constant) || pred == Sge && self.b.function.is_zero(constant);
        let (pred, limit) = match upper {
            _ if !is_sign_test => return None,
            (pred, [tested, limit]) if tested == x => (pred, limit),
            (pred, [limit, tested]) if tested == x => (pred.swapped(), limit),
            _ => return None,
        };
        (matches!(pred, Slt | Sle) && self.is_non_negative(limit)).then_some((pred.unsigned(), [x, limit]))
    }
}

type Test = (IntPredicate, [Value; 2]);
