//! Selects, and operations on them.

use smallvec::SmallVec;
use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Op, Type, Value, fold};

use super::Rules;
use crate::analysis::is_never_poison;

impl Rules<'_, '_> {
    pub(super) fn select(&mut self, [cond, then, otherwise]: [Value; 3]) -> Option<Value> {
        if let Some(inverse) = self.as_not(cond) {
            return Some(self.again(&[inverse, otherwise, then]));
        }
        let arm = |value: Value, side: usize| match self.op(value) {
            Op::Select(inner) if inner[0] == cond => inner[side],
            _ => value,
        };
        if let arms = [arm(then, 1), arm(otherwise, 2)]
            && arms != [then, otherwise]
        {
            return Some(self.again(&[cond, arms[0], arms[1]]));
        }
        if let Some(phi) = self.select_decided_by_branch(cond, [then, otherwise]) {
            return Some(phi);
        }
        for (undefined, other) in [(then, otherwise), (otherwise, then)] {
            if self.op(undefined) == Op::Undef && is_never_poison(self.b.function, self.context, other) {
                return Some(other);
            }
        }
        match self.node.ty {
            ty if ty == self.b.ty(cond) => self.select_conditions(cond, then, otherwise),
            ty if ty.is_int() => self.select_integers(cond, then, otherwise),
            _ => None,
        }
        .or_else(|| self.select_operand(cond, then, otherwise))
    }

    fn select_conditions(&mut self, cond: Value, then: Value, otherwise: Value) -> Option<Value> {
        let (is_and, other) = match (self.bits(then), self.bits(otherwise)) {
            (Some(0), Some(1)) => return Some(self.b.not(cond)),
            (_, Some(0)) => (true, then),
            (Some(1), _) => (false, otherwise),
            (Some(0), _) | (_, Some(1)) => {
                let inverse = self.inverted(cond).unwrap_or_else(|| self.b.not(cond));
                // A plain negation would be undone by swapping the arms back.
                return self.as_not(inverse).is_none().then(|| self.b.select(inverse, otherwise, then));
            }
            _ if then == cond || otherwise == cond => {
                let known = self.truth(then == cond);
                return Some(if then == cond {
                    self.b.select(cond, known, otherwise)
                } else {
                    self.b.select(cond, then, known)
                });
            }
            // A lexicographic comparison, `a == b ? tie : a < b`, as two steps of logic. The second test now
            // counts on both paths, so it must have no flag that makes poison.
            _ if self.flags(otherwise).is_empty() && self.implied(cond, true, otherwise) == Some(false) => {
                let [no, yes] = [false, true].map(|holds| self.truth(holds));
                let tie = self.b.select(cond, then, no);
                return Some(self.b.select(otherwise, yes, tie));
            }
            _ => return None,
        };
        if other == cond || is_never_poison(self.b.function, self.context, other) {
            return Some(if is_and { self.b.and(cond, other) } else { self.b.or(cond, other) });
        }
        self.junction(is_and, cond, other, false)
    }

    fn select_integers(&mut self, cond: Value, then: Value, otherwise: Value) -> Option<Value> {
        match (self.bits(then), self.bits(otherwise)) {
            (Some(1), Some(0)) => return Some(self.b.zext(cond, self.node.ty)),
            (Some(0), Some(1)) if let Some(inverse) = self.inverted(cond) => {
                return Some(self.b.zext(inverse, self.node.ty));
            }
            _ => {}
        }
        let Op::ICmp { pred, args: [x, y] } = self.op(cond) else { return None };
        [(pred, then, otherwise), (pred.inverse(), otherwise, then)]
            .into_iter()
            .find_map(|(pred, then, otherwise)| self.select_on_operands(pred, [x, y], then, otherwise))
    }

    /// `x pred y ? x : otherwise`, and `x < 0 ? -x : x`.
    fn select_on_operands(
        &mut self,
        pred: IntPredicate,
        [x, y]: [Value; 2],
        then: Value,
        otherwise: Value,
    ) -> Option<Value> {
        let constant = self.b.function.signed(y);
        if otherwise == x
            && self.as_negation(then) == Some(x)
            && matches!((pred, constant), (Slt, Some(0 | 1)) | (Sle, Some(0 | -1)))
        {
            let wraps = self.b.constant(Type::I1, 0);
            return Some(self.b.apply(Intrinsic::Abs, &[x, wraps]));
        }
        (then == x).then_some(())?;
        // With a constant, `x < 8 ? x : 7` is a minimum as well.
        let is_bound = |step: i64| {
            let in_order = |&limit: &i64| pred.is_signed() || limit.min(limit.saturating_add(step)) >= 0;
            otherwise == y
                || constant
                    .filter(in_order)
                    .and_then(|limit| limit.checked_add(step))
                    .is_some_and(|next| self.b.function.signed(otherwise) == Some(next))
        };
        let is_minimum = match pred.unsigned() {
            Eq | Ne => return (otherwise == y).then_some(if pred == Eq { y } else { x }),
            Ult if is_bound(-1) => true,
            Ule if is_bound(1) => true,
            Ugt if is_bound(1) => false,
            Uge if is_bound(-1) => false,
            _ => return None,
        };
        let id = match (pred.is_signed(), is_minimum) {
            (false, false) => Intrinsic::UMax,
            (false, true) => Intrinsic::UMin,
            (true, false) => Intrinsic::SMax,
            (true, true) => Intrinsic::SMin,
        };
        Some(self.b.apply(id, &[x, otherwise]))
    }

    /// Two arms that differ in one operand are one instruction on a select.
    fn select_operand(&mut self, cond: Value, then: Value, otherwise: Value) -> Option<Value> {
        let function = &*self.b.function;
        let alike = match (function[then].op, function[otherwise].op) {
            (Op::Binary { op, .. }, Op::Binary { op: same, .. }) => {
                op == same && !op.is_division() && op != BinaryOp::FDiv
            }
            (Op::Cast { op, .. }, Op::Cast { op: same, .. }) => op == same && op != CastOp::Trunc,
            (Op::PtrAdd { stride, .. }, Op::PtrAdd { stride: same, .. }) => stride == same,
            _ => false,
        };
        (alike && self.b.ty(cond) == Type::I1 && self.is_last_use(then) && self.is_last_use(otherwise)).then_some(())?;
        let mut operands = SmallVec::<[Value; 2]>::from_slice(function.operands(then));
        let others = function.operands(otherwise);
        let mut differing = (0..operands.len()).filter(|&index| operands[index] != others[index]);
        let index = differing.next().filter(|&index| {
            differing.next().is_none() && function.ty(operands[index]) == function.ty(others[index])
        })?;
        let mut node = function[then].with(function[then].flags & function[otherwise].flags);
        let other = others[index];
        operands[index] = self.b.select(cond, operands[index], other);
        self.b.function.operands_of_mut(&mut node).copy_from_slice(&operands);
        Some(self.b.build(node))
    }

    /// An operation on constants and a select of constants is a select of constants. A comparison needs only one arm
    /// to be known.
    pub(super) fn through_select(&mut self) -> Option<Value> {
        let (index, source) = match *self.b.function.operands(self.value) {
            [source] => (0, source),
            [source, other] if self.is_constant(other) => (0, source),
            [other, source] if self.is_constant(other) => (1, source),
            _ => return None,
        };
        let is_test = matches!(self.node.op, Op::ICmp { .. } | Op::FCmp { .. });
        let Op::Select([cond, then, otherwise]) = self.op(source) else { return self.through_phi(index) };
        (self.b.ty(cond) == Type::I1 && (is_test || self.is_last_use(source))).then_some(())?;
        let folded = [then, otherwise].map(|arm| self.folded_with(index, arm));
        let worthwhile =
            if is_test && self.is_last_use(source) { folded != [None; 2] } else { !folded.contains(&None) };
        let [then, otherwise] = worthwhile.then_some([0, 1])?.map(|side| {
            let mut operands = SmallVec::<[Value; 2]>::from_slice(self.b.function.operands(self.value));
            operands[index] = [then, otherwise][side];
            folded[side].unwrap_or_else(|| self.again(&operands))
        });
        Some(self.b.select(cond, then, otherwise))
    }

    /// The constant that the instruction gives with this constant in place of an operand.
    pub(super) fn folded_with(&mut self, index: usize, operand: Value) -> Option<Value> {
        let mut node = self.is_constant(operand).then_some(self.node)?;
        self.b.function.operands_of_mut(&mut node)[index] = operand;
        fold::simplify(self.b.function, self.b.types, &node).filter(|&result| self.is_constant(result))
    }
}
