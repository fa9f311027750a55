//! Integer sums, products and quotients.

use warpsmith_ir::BinaryOp::*;
use warpsmith_ir::{BinaryOp, CastOp, Flags, IntPredicate, Node, Op, Value, low_bits, sign_extend};

use super::Rules;

pub(super) const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);

/// Those of `flags` that hold for an operation on two constants.
fn surviving(flags: Flags, op: BinaryOp, a: u128, b: u128, width: u32) -> Flags {
    let signed_a = sign_extend(a, width);
    let signed_b = sign_extend(b, width);
    let (unsigned, signed) = match op {
        Add => (a.checked_add(b), signed_a.checked_add(signed_b)),
        _ => (a.checked_mul(b), signed_a.checked_mul(signed_b)),
    };
    let mut kept = Flags::empty();
    kept.set(Flags::NUW, unsigned.is_some_and(|result| result <= low_bits(width)));
    kept.set(Flags::NSW, signed.is_some_and(|result| sign_extend(result as u128, width) == result));
    kept & flags
}

impl Rules<'_, '_> {
    pub(super) fn integer_binary(&mut self, op: BinaryOp, [x, y]: [Value; 2]) -> Option<Value> {
        if self.width() > 128 {
            return None;
        }
        if let Some(constant) = self.known_constant() {
            return Some(constant);
        }
        let found = match op {
            Add | Sub if self.width() == 1 => Some(self.b.xor(x, y)),
            Mul if self.width() == 1 => Some(self.b.and(x, y)),
            Add => self.add(x, y),
            Sub => self.subtract(x, y),
            Mul => self.multiply(x, y),
            UDiv | SDiv | URem | SRem => self.divide(op, x, y),
            Shl | LShr | AShr => self.shift(op, x, y),
            _ => self.logic(op, x, y).or_else(|| self.bitwise(op, x, y)),
        };
        if found.is_none() {
            self.infer_flags(op, x, y);
        }
        found
    }

    pub(super) fn width(&self) -> u32 {
        self.node.ty.lane_bits()
    }

    /// The instruction's value, if every bit of it is known.
    pub(super) fn known_constant(&mut self) -> Option<Value> {
        let known = self.facts.known.of(self.b.function, self.value);
        (known.zeros | known.ones == u64::MAX).then(|| self.b.constant(self.node.ty, known.ones.into()))
    }

    fn infer_flags(&mut self, op: BinaryOp, x: Value, y: Value) {
        if !matches!(op, Add | Sub | Mul | Shl | Or) || self.node.flags.contains(NO_WRAP) || self.width() == 1 {
            return;
        }
        let function = &*self.b.function;
        let mut proved = self.facts.known.wrap_flags(function, self.value);
        if op == Or {
            return self.promise(if proved.is_empty() { proved } else { Flags::DISJOINT });
        }
        if op != Shl
            && self.facts.has_any(x)
            && !proved.contains(Flags::NSW)
            && let Some((a, b)) = self.facts.interval(function, x).zip(self.facts.interval(function, y))
        {
            proved.set(Flags::NSW, a.cannot_wrap(op, b, true));
            proved.set(Flags::NUW, proved.contains(Flags::NUW) || a.cannot_wrap(op, b, false));
        }
        self.promise(proved);
    }

    /// The terms of an addition, or of an `or` without carries, and its wrap flags.
    pub(super) fn as_sum(&self, value: Value) -> Option<([Value; 2], Flags)> {
        match self.b.function[value] {
            Node { op: Op::Binary { op: Add, args }, flags, .. } => Some((args, flags & NO_WRAP)),
            Node { op: Op::Binary { op: Or, args }, flags, .. } if flags.contains(Flags::DISJOINT) => {
                Some((args, NO_WRAP))
            }
            _ => None,
        }
    }

    pub(super) fn as_offset(&self, value: Value) -> Option<(Value, u128, Flags)> {
        self.as_sum(value).and_then(|([x, constant], flags)| Some((x, self.bits(constant)?, flags)))
    }

    /// A product with a constant, or a shift by one, and its wrap flags.
    pub(super) fn as_multiple(&self, value: Value) -> Option<(Value, u128, Flags)> {
        let flags = self.flags(value) & NO_WRAP;
        let width = self.b.ty(value).lane_bits();
        let shifted = self.with_constant(value, Shl).filter(|&(_, amount)| amount + 1 < width.into());
        let (x, factor) = shifted.map(|(x, amount)| (x, 1 << amount)).or_else(|| self.with_constant(value, Mul))?;
        Some((x, factor, flags))
    }

    pub(super) fn as_negation(&self, value: Value) -> Option<Value> {
        self.as_binary(value, Sub).filter(|&[zero, _]| self.b.function.is_zero(zero)).map(|[_, x]| x)
    }

    pub(super) fn apply_constant(&mut self, op: BinaryOp, x: Value, constant: u128, flags: Flags) -> Value {
        let constant = self.b.like(x, constant);
        self.b.binary_with(op, x, constant, flags)
    }

    /// `x + constant` where `x` has a constant term of its own.
    pub(super) fn add_offsets(&mut self, x: Value, constant: u128, flags: Flags) -> Option<Value> {
        let (base, inner, inner_flags) = self.as_offset(x)?;
        let flags = surviving(flags & inner_flags, Add, inner, constant, self.width());
        Some(self.apply_constant(Add, base, inner.wrapping_add(constant), flags))
    }

    fn add(&mut self, x: Value, y: Value) -> Option<Value> {
        let Some(constant) = self.bits(y) else {
            return self.add_terms(x, y).or_else(|| self.add_terms(y, x)).or_else(|| self.factor(Add, x, y));
        };
        if let Some(sum) = self.add_offsets(x, constant, self.node.flags) {
            return Some(sum);
        }
        let (minuend, subtrahend) = match self.as_binary(x, Sub) {
            Some([minuend, subtrahend]) => (self.bits(minuend)?, subtrahend),
            None => (u128::MAX, self.as_not(x)?),
        };
        let minuend = self.b.like(x, minuend.wrapping_add(constant));
        Some(self.b.sub(minuend, subtrahend))
    }

    fn add_terms(&mut self, x: Value, y: Value) -> Option<Value> {
        if let Some(negated) = self.as_negation(y) {
            return Some(self.b.binary_with(Sub, x, negated, self.node.flags & self.flags(y) & Flags::NSW));
        }
        self.as_binary(y, Sub).filter(|&[_, subtrahend]| subtrahend == x).map(|[minuend, _]| minuend)
    }

    /// `a * c1 ± a * c2`, where either factor may be a plain 1.
    fn factor(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let split = |value: Value, other: Value| {
            self.as_multiple(value)
                .filter(|_| value != other && self.as_multiple(other).is_none_or(|(base, ..)| base != value))
        };
        let [(a, first, first_flags), (b, second, second_flags)] =
            [(x, y), (y, x)].map(|(value, other)| split(value, other).unwrap_or((value, 1, NO_WRAP)));
        (a == b).then_some(())?;
        let (factor, flags) = match op {
            Add => {
                (first.wrapping_add(second), surviving(first_flags & second_flags, Add, first, second, self.width()))
            }
            _ => (first.wrapping_sub(second), Flags::empty()),
        };
        Some(self.apply_constant(Mul, a, factor, flags & self.node.flags))
    }

    fn subtract(&mut self, x: Value, y: Value) -> Option<Value> {
        let exact = self.node.flags & Flags::NSW;
        if let Some(constant) = self.bits(y) {
            let flags = if constant == 1 << (self.width() - 1) { Flags::empty() } else { exact };
            return Some(self.apply_constant(Add, x, constant.wrapping_neg(), flags));
        }
        if let Some(negated) = self.as_negation(y) {
            return Some(self.b.binary_with(Add, x, negated, exact & self.flags(y)));
        }
        if let Some([minuend, subtrahend]) = self.as_binary(y, Sub) {
            if minuend == x {
                return Some(subtrahend);
            }
            if self.b.function.is_zero(x) && self.is_last_use(y) {
                return Some(self.b.binary_with(Sub, subtrahend, minuend, exact & self.flags(y)));
            }
        }
        if let (Some(minuend), Some((base, constant, _))) = (self.bits(x), self.as_offset(y)) {
            let minuend = self.b.like(x, minuend.wrapping_sub(constant));
            return Some(self.b.sub(minuend, base));
        }
        if let Some(flag) = self.as_cast(y, CastOp::ZExt).filter(|&flag| self.b.ty(flag).lane_bits() == 1)
            && self.b.function.is_zero(x)
        {
            return Some(self.b.sext(flag, self.node.ty));
        }
        self.cancel_term(x, y).or_else(|| self.factor(Sub, x, y)).or_else(|| self.pointer_difference(x, y))
    }

    /// `(a + b) - (a + c)`, where `b` or `c` may be missing.
    fn cancel_term(&mut self, x: Value, y: Value) -> Option<Value> {
        let readings = |value: Value| {
            let terms =
                self.as_sum(value).into_iter().flat_map(|([a, b], flags)| [(a, Some(b), flags), (b, Some(a), flags)]);
            terms.chain([(value, None, NO_WRAP)])
        };
        let (left, right) =
            readings(x).find_map(|left| Some((left, readings(y).find(|&(term, ..)| term == left.0)?)))?;
        let [minuend, subtrahend] = [left.1, right.1].map(|rest| rest.unwrap_or_else(|| self.b.like(x, 0)));
        Some(self.b.binary_with(Sub, minuend, subtrahend, self.node.flags & left.2 & right.2))
    }

    fn multiply(&mut self, x: Value, y: Value) -> Option<Value> {
        let Some(factor) = self.bits(y) else {
            let as_flag = |value| self.as_cast(value, CastOp::ZExt).filter(|&flag| self.b.ty(flag).lane_bits() == 1);
            let (flag, other) = as_flag(x).map(|flag| (flag, y)).or_else(|| Some((as_flag(y)?, x)))?;
            let zero = self.b.like(x, 0);
            return Some(self.b.select(flag, other, zero));
        };
        let flags = self.node.flags;
        let width = self.width();
        if let Some((base, inner, inner_flags)) = self.as_multiple(x) {
            let flags = surviving(flags & inner_flags, Mul, inner, factor, width);
            return Some(self.apply_constant(Mul, base, inner.wrapping_mul(factor), flags));
        }
        if factor == low_bits(width) {
            let zero = self.b.like(x, 0);
            return Some(self.b.binary_with(Sub, zero, x, flags & Flags::NSW));
        }
        let amount = factor.is_power_of_two().then(|| factor.ilog2())?;
        Some(self.apply_constant(Shl, x, amount.into(), if amount + 1 == width { flags - Flags::NSW } else { flags }))
    }

    /// `x << amount` where `x` is a product with a constant.
    pub(super) fn shift_product(&mut self, x: Value, amount: u32) -> Option<Value> {
        let (base, inner) = self.with_constant(x, Mul).filter(|_| amount + 1 < self.width())?;
        let flags = surviving(self.node.flags & self.flags(x), Mul, inner, 1 << amount, self.width());
        Some(self.apply_constant(Mul, base, inner << amount, flags))
    }

    fn divide(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let is_quotient = matches!(op, UDiv | SDiv);
        let exact = self.node.flags & Flags::EXACT;
        if op.is_signed() && self.is_non_negative(x) && self.is_non_negative(y) {
            return Some(self.b.binary_with(if is_quotient { UDiv } else { URem }, x, y, exact));
        }
        if !op.is_signed() && self.facts.compare(self.b.function, IntPredicate::Ult, x, y) == Some(true) {
            return Some(if is_quotient { self.b.like(x, 0) } else { x });
        }
        if let Some([one, amount]) =
            self.as_binary(y, Shl).filter(|&[one, _]| !op.is_signed() && self.bits(one) == Some(1))
        {
            if is_quotient {
                return Some(self.b.binary_with(LShr, x, amount, exact));
            }
            let mask = self.b.sub(y, one);
            return Some(self.b.and(x, mask));
        }
        let divisor = self.bits(y).filter(|&divisor| divisor != 0)?;
        let is_small = |number: u128| number >> (self.width() - 1) == 0;
        let needed = if op.is_signed() { Flags::NSW } else { Flags::NUW };
        if let Some((base, factor, flags)) = self.as_multiple(x)
            && flags.contains(needed)
            && is_small(factor | divisor)
            && factor.is_multiple_of(divisor)
        {
            return Some(self.apply_constant(Mul, base, if is_quotient { factor / divisor } else { 0 }, needed));
        }
        let amount = (divisor.is_power_of_two() && is_small(divisor)).then(|| divisor.ilog2().into())?;
        match op {
            UDiv => Some(self.apply_constant(LShr, x, amount, exact)),
            URem => Some(self.b.and_with(x, divisor - 1)),
            SDiv if !exact.is_empty() => Some(self.apply_constant(AShr, x, amount, exact)),
            _ => None,
        }
    }
}
