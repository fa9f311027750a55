//! Intrinsics whose operands settle part of what they do.

use smallvec::SmallVec;
use warpsmith_ir::Intrinsic::*;
use warpsmith_ir::{BinaryOp, Flags, IntPredicate, Intrinsic, Op, Type, Value};

use super::Rules;

impl Rules<'_, '_> {
    pub(super) fn intrinsic(&mut self, id: Intrinsic) -> Option<Value> {
        let args = SmallVec::<[Value; 3]>::from_slice(self.b.function.operands(self.value));
        match (id, &args[..]) {
            (Assume, &[cond]) if self.bits(cond) == Some(1) => self.deleted(),
            (Assume, &[cond]) => {
                self.facts.assume(self.b.function, cond, true);
                None
            }
            (IsConstant, &[x]) if self.is_constant(x) => Some(self.truth(true)),
            (SMin | SMax | UMin | UMax, &[x, y]) => self.extremum(id, x, y),
            (Abs, &[x, _]) => self.is_non_negative(x).then_some(x),
            (USubSat, &[x, y]) if self.facts.compare(self.b.function, IntPredicate::Uge, x, y) == Some(true) => {
                Some(self.b.binary_with(BinaryOp::Sub, x, y, Flags::NUW))
            }
            (Fshl | Fshr, &[x, y, amount]) => {
                self.bits(amount)?.is_multiple_of(self.width().into()).then_some(if id == Fshl { x } else { y })
            }
            (SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow, &[x, y]) => {
                self.checked_arithmetic(id, x, y)
            }
            (Fabs, &[x]) => match self.op(x) {
                Op::FNeg(x) => Some(self.again(&[x])),
                op => matches!(op, Op::Intrinsic { id: Fabs, .. }).then_some(x),
            },
            (Fma | FMulAdd, &[x, y, z]) => self.multiply_add(x, y, z),
            (Pow, &[x, y]) => self.power(x, self.number(y)?),
            (Powi, &[x, n]) => self.power(x, self.b.function.signed(n)? as f64),
            _ => None,
        }
    }

    fn extremum(&mut self, id: Intrinsic, x: Value, y: Value) -> Option<Value> {
        if self.is_constant(x) && !self.is_constant(y) {
            return Some(self.again(&[y, x]));
        }
        let less = IntPredicate::less(matches!(id, SMin | SMax));
        let beats = if matches!(id, SMin | UMin) { less } else { less.swapped() };
        let never_loses =
            |this: &mut Self, a, b| a == b || this.facts.compare(this.b.function, beats, b, a) == Some(false);
        [(x, y), (y, x)].into_iter().find(|&(a, b)| never_loses(self, a, b)).map(|(winner, _)| winner)
    }

    /// Plain arithmetic, where it cannot overflow or nothing asks.
    fn checked_arithmetic(&mut self, id: Intrinsic, x: Value, y: Value) -> Option<Value> {
        let (op, signed) = checked_operation(id)?;
        let (a, b) = self.facts.interval(self.b.function, x).zip(self.facts.interval(self.b.function, y))?;
        let is_ordered =
            id == USubOverflow && self.facts.compare(self.b.function, IntPredicate::Uge, x, y) == Some(true);
        (is_ordered || a.cannot_wrap(op, b, signed)).then_some(())?;
        let members =
            [self.b.binary_with(op, x, y, if signed { Flags::NSW } else { Flags::NUW }), self.b.constant(Type::I1, 0)];
        Some(self.b.aggregate(self.node.ty, &members))
    }

    fn multiply_add(&mut self, x: Value, y: Value, z: Value) -> Option<Value> {
        let flags = self.node.flags;
        let is_zero = |number: f64| number == 0.0 && (number.is_sign_negative() || self.allows(Flags::NSZ));
        Some(match (self.number(y), self.as_float_negation(x).zip(self.as_float_negation(y))) {
            _ if self.is_constant(x) && !self.is_constant(y) => self.again(&[y, x, z]),
            (_, Some((x, y))) => self.again(&[x, y, z]),
            (Some(1.0), _) => self.b.binary_with(BinaryOp::FAdd, x, z, flags),
            (Some(-1.0), _) => self.b.binary_with(BinaryOp::FSub, z, x, flags),
            (Some(0.0), _) if self.allows(Flags::NNAN | Flags::NSZ) => z,
            _ if self.number(z).is_some_and(is_zero) => self.b.binary_with(BinaryOp::FMul, x, y, flags),
            _ => return None,
        })
    }

    /// The powers that one correctly rounded operation gives.
    fn power(&mut self, x: Value, exponent: f64) -> Option<Value> {
        let one = self.b.float(self.node.ty, 1.0);
        let flags = self.node.flags;
        Some(match exponent {
            0.0 => one,
            1.0 => x,
            2.0 => self.b.binary_with(BinaryOp::FMul, x, x, flags),
            -1.0 => self.b.binary_with(BinaryOp::FDiv, one, x, flags),
            _ => return None,
        })
    }
}

/// The operation of a `with.overflow` intrinsic, and whether it is signed.
pub(super) fn checked_operation(id: Intrinsic) -> Option<(BinaryOp, bool)> {
    let op = match id {
        SAddOverflow | UAddOverflow => BinaryOp::Add,
        SSubOverflow | USubOverflow => BinaryOp::Sub,
        SMulOverflow | UMulOverflow => BinaryOp::Mul,
        _ => return None,
    };
    Some((op, matches!(id, SAddOverflow | SSubOverflow | SMulOverflow)))
}
