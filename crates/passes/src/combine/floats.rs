//! Floating-point arithmetic. A rule is exact unless it names the fast-math flag that excuses it.

use warpsmith_ir::BinaryOp::*;
use warpsmith_ir::{BinaryOp, CastOp, Flags, FloatKind, FloatPredicate, Intrinsic, Node, Op, Value, fold};

use super::Rules;

/// How far the search for a value's sign goes: enough for a sum of three squares.
const SIGN_DEPTH: u32 = 3;

impl Rules<'_, '_> {
    /// A constant's value, if a `double` holds it exactly.
    pub(super) fn number(&self, value: Value) -> Option<f64> {
        let kind = self.b.ty(value).float_kind().filter(|&kind| kind != FloatKind::Quad)?;
        let bits = self.bits(value)?;
        Some(f64::from_bits(fold::convert_float(kind, FloatKind::Double, bits) as u64))
    }

    pub(super) fn allows(&self, flags: Flags) -> bool {
        self.context.float_flags(&self.node).contains(flags)
    }

    pub(super) fn as_float_negation(&self, value: Value) -> Option<Value> {
        if let Op::FNeg(x) = self.op(value) { Some(x) } else { None }
    }

    fn negated(&mut self, x: Value) -> Value {
        self.b.build(Node::new(self.node.ty, Op::FNeg(x)).with(self.node.flags))
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, [x, y]: [Value; 2]) -> Option<Value> {
        let flags = self.node.flags;
        if let Some(number) = self.number(y) {
            return self.float_with_constant(op, [x, y], number).or_else(|| self.through_select());
        }
        let is_zero = |number: f64| number == 0.0 && (number.is_sign_negative() || self.allows(Flags::NSZ));
        Some(match (op, self.as_float_negation(x), self.as_float_negation(y)) {
            (FSub, ..) if self.number(x).is_some_and(is_zero) => self.negated(y),
            (FSub, ..) if x == y && self.allows(Flags::NNAN) => self.b.like(x, 0),
            (FAdd, _, Some(y)) => self.b.binary_with(FSub, x, y, flags),
            (FAdd, Some(x), _) => self.b.binary_with(FSub, y, x, flags),
            (FSub, _, Some(y)) => self.b.binary_with(FAdd, x, y, flags),
            (FMul | FDiv, Some(x), Some(y)) => self.again(&[x, y]),
            _ => return None,
        })
    }

    fn float_with_constant(&mut self, op: BinaryOp, [x, y]: [Value; 2], number: f64) -> Option<Value> {
        let flags = self.node.flags;
        Some(match op {
            _ if number.is_nan() => return None,
            FSub => {
                let negated = self.b.fneg(y);
                self.b.binary_with(FAdd, x, negated, flags)
            }
            FAdd if number == 0.0 && (number.is_sign_negative() || self.allows(Flags::NSZ)) => x,
            FMul | FDiv if number == 1.0 => x,
            FMul | FDiv if number == -1.0 => self.negated(x),
            FMul if number == 0.0 && self.allows(Flags::NNAN | Flags::NSZ) => self.b.like(x, 0),
            FMul | FDiv if let Some(x) = self.as_float_negation(x) => {
                let negated = self.b.fneg(y);
                self.again(&[x, negated])
            }
            FDiv => {
                let one = self.b.float(self.node.ty, 1.0);
                let reciprocal = self.fold_floats(FDiv, one, y)?;
                let is_power_of_two = number.to_bits() << 12 == 0;
                (is_power_of_two || self.allows(Flags::ARCP)).then(|| self.b.binary_with(FMul, x, reciprocal, flags))?
            }
            FAdd | FMul => {
                let [base, inner] = self.as_binary(x, op)?;
                (flags & self.flags(x)).contains(Flags::REASSOC | Flags::NSZ).then_some(())?;
                let merged = self.fold_floats(op, inner, y)?;
                self.b.binary_with(op, base, merged, flags & self.flags(x))
            }
            _ => return None,
        })
    }

    /// An operation on two constants, if its result is an ordinary number.
    fn fold_floats(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let result =
            fold::simplify(self.b.function, self.b.types, &Node::new(self.node.ty, Op::Binary { op, args: [a, b] }))?;
        self.number(result).is_some_and(f64::is_normal).then_some(result)
    }

    pub(super) fn float_negation(&mut self, x: Value) -> Option<Value> {
        match self.op(x) {
            _ if !self.is_last_use(x) => None,
            Op::Binary { op: FMul, args: [a, factor] } if self.is_constant(factor) => {
                let negated = self.b.fneg(factor);
                Some(self.copy_of(x, self.node.ty, &[a, negated]))
            }
            Op::Binary { op: FSub, args: [a, b] } if self.allows(Flags::NSZ) => {
                Some(self.copy_of(x, self.node.ty, &[b, a]))
            }
            _ => None,
        }
    }

    /// Whether a value is a NaN or compares at least equal to zero.
    fn is_never_negative(&self, value: Value, depth: u32) -> bool {
        let holds = |operand: Value| depth > 0 && self.is_never_negative(self.b.function.resolve(operand), depth - 1);
        match self.op(value) {
            Op::Intrinsic { id: Intrinsic::Fabs | Intrinsic::Sqrt | Intrinsic::Exp | Intrinsic::Exp2, .. }
            | Op::Cast { op: CastOp::UiToFp, .. } => true,
            Op::Cast { op: CastOp::FpExt | CastOp::FpTrunc, arg } => holds(arg),
            Op::Binary { op: FMul, args: [a, b] } if a == b => true,
            Op::Binary { op: FAdd | FMul, args: [a, b] } | Op::Select([_, a, b]) => holds(a) && holds(b),
            _ => self.number(value).is_some_and(|number| number >= 0.0),
        }
    }

    fn is_never_nan(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Cast { op: CastOp::UiToFp | CastOp::SiToFp, .. })
            || self.number(value).is_some_and(|number| !number.is_nan())
    }

    /// A comparison that has the same outcome in every order that its operands can be in, NaNs aside.
    fn compare_at_extreme(&mut self, pred: FloatPredicate, x: Value, y: Value) -> Option<Value> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let possible: &[_] = match self.number(y) {
            None if x == y && self.b.ty(x).is_scalar() => &[Equal],
            None => return None,
            Some(bound) if bound.is_nan() => return Some(self.truth(pred.holds(None))),
            Some(f64::INFINITY) => &[Less, Equal],
            Some(f64::NEG_INFINITY) => &[Equal, Greater],
            // A negative denormal may be flushed, and then zero can equal it.
            Some(..=0.0) if self.is_never_negative(x, SIGN_DEPTH) => &[Equal, Greater],
            Some(_) => &[Less, Equal, Greater],
        };
        let for_numbers = pred.holds(Some(possible[0]));
        possible.iter().all(|&order| pred.holds(Some(order)) == for_numbers).then_some(())?;
        if for_numbers == pred.holds(None) || self.is_never_nan(x) {
            return Some(self.truth(for_numbers));
        }
        let test = if for_numbers { FloatPredicate::Ord } else { FloatPredicate::Uno };
        let subject = match self.op(x) {
            Op::Intrinsic { id: Intrinsic::Fabs, .. } => self.b.function.operands(x)[0],
            _ => x,
        };
        (test != pred || subject != x).then(|| self.b.fcmp(test, subject, subject))
    }

    pub(super) fn float_compare(&mut self, pred: FloatPredicate, [x, y]: [Value; 2]) -> Option<Value> {
        if let Some(simpler) = self.compare_at_extreme(pred, x, y) {
            return Some(simpler);
        }
        let ty = self.node.ty;
        let flags = self.node.flags;
        let (pred, args) = match self.as_cast(x, CastOp::FpExt) {
            _ if self.is_constant(x) && !self.is_constant(y) => (pred.swapped(), [y, x]),
            // A narrow denormal that is flushed would compare differently.
            Some(narrow) if !self.context.float_mode.flush_f32 => {
                (pred, [narrow, self.before_widening(y, self.b.ty(narrow))?])
            }
            _ if let Some(x) = self.as_float_negation(x).filter(|_| self.is_constant(y)) => {
                (pred.swapped(), [x, self.b.fneg(y)])
            }
            _ => return None,
        };
        Some(self.b.build(Node::new(ty, Op::FCmp { pred, args }).with(flags - Flags::NINF)))
    }
}
