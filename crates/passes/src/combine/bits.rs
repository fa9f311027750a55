//! Masks, shifts and rotations.

use warpsmith_ir::BinaryOp::*;
use warpsmith_ir::{BinaryOp, CastOp, Flags, Intrinsic, Op, Value, fold, low_bits};

use super::Rules;
use crate::analysis::Known;

impl Rules<'_, '_> {
    pub(super) fn known(&mut self, value: Value) -> Known {
        self.facts.known.of(self.b.function, value)
    }

    /// An earlier value that agrees with this one in the bits of `mask`, if there is one.
    pub(super) fn demanded(&mut self, value: Value, mask: u128) -> Option<Value> {
        let mask =
            u64::try_from(mask).ok().filter(|_| self.b.ty(value).is_int() && self.b.ty(value).lane_bits() <= 64)?;
        let Op::Binary { op: op @ (And | Or | Xor | Add | Sub), args: [a, b] } = self.op(value) else { return None };
        let with_carries = u64::MAX.unbounded_shr(mask.leading_zeros());
        [(a, b), (b, a)].into_iter().take(if op == Sub { 1 } else { 2 }).find_map(|(kept, other)| {
            let kept_bits = self.known(kept);
            let other = self.known(other);
            let changed = match op {
                And => mask & !other.ones & !kept_bits.zeros,
                Or | Xor => mask & !other.zeros,
                _ => with_carries & !other.zeros,
            };
            (changed == 0).then_some(kept)
        })
    }

    pub(super) fn bitwise(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        if let Some(same) = self.demanded(self.value, low_bits(self.width())) {
            return Some(same);
        }
        if op == Xor && self.width() > 1 && self.known(x).zeros | self.known(y).zeros == u64::MAX {
            return Some(self.b.binary_with(Or, x, y, Flags::DISJOINT));
        }
        let Some(constant) = self.bits(y) else {
            return [(x, y), (y, x)]
                .into_iter()
                .find_map(|(x, y)| self.absorb(op, x, y).or_else(|| self.rotation(op, x, y)))
                .or_else(|| self.before_extensions(op, x, y));
        };
        if let Some((base, inner)) = self.with_constant(x, op) {
            let merged = fold::integer_binary(op, self.width(), inner, constant)?;
            return Some(self.apply_constant(op, base, merged, self.node.flags & self.flags(x)));
        }
        match op {
            And if let Some(simpler) = self.demanded(x, constant) => Some(self.b.and(simpler, y)),
            And => {
                let (narrow, signed) = self.as_extension(x)?;
                let own_bits = low_bits(self.b.ty(narrow).lane_bits());
                (signed && constant <= own_bits && self.is_last_use(x)).then_some(())?;
                let wide = self.b.zext(narrow, self.node.ty);
                Some(self.b.and(wide, y))
            }
            Or if self.node.flags.contains(Flags::DISJOINT) => {
                self.add_offsets(x, constant, super::arithmetic::NO_WRAP)
            }
            Xor if constant == 1 => {
                let flag = self.as_cast(x, CastOp::ZExt).filter(|&flag| self.b.ty(flag).lane_bits() == 1)?;
                let inverse = self.is_last_use(x).then(|| self.b.not(flag))?;
                Some(self.b.zext(inverse, self.node.ty))
            }
            _ => None,
        }
    }

    /// An operation of `x` with something made of `x`.
    fn absorb(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        if self.as_not(y) == Some(x) {
            return Some(if op == And { self.b.like(x, 0) } else { self.b.all_ones(self.node.ty) });
        }
        let Op::Binary { op: inner, args: [a, b] } = self.op(y) else { return None };
        let other = if a == x { b } else { (b == x).then_some(a)? };
        match (op, inner) {
            (And, Or) | (Or, And) => Some(x),
            (And, And) | (Or, Or) => Some(y),
            (Xor, Xor) => Some(other),
            _ => None,
        }
    }

    fn rotation(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let [high, up] = self.as_binary(x, Shl)?;
        let [low, down] = self.as_binary(y, LShr)?;
        let width = u128::from(self.width());
        let is_complement = |amount: Value, of: Value| {
            self.as_binary(amount, Sub).is_some_and(|[whole, part]| part == of && self.bits(whole) == Some(width))
        };
        let (id, amount) = match (self.bits(up), self.bits(down)) {
            _ if op == And || !matches!(width, 32 | 64) || !self.node.ty.is_int() => return None,
            (Some(left), Some(right)) if left.checked_add(right) == Some(width) && (width == 32 || high == low) => {
                (Intrinsic::Fshl, up)
            }
            _ if high == low && is_complement(down, up) => (Intrinsic::Fshl, up),
            _ if high == low && is_complement(up, down) => (Intrinsic::Fshr, down),
            _ => return None,
        };
        (self.is_last_use(x) || self.is_last_use(y)).then(|| self.b.apply(id, &[high, low, amount]))
    }

    fn before_extensions(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let (a, signed) = self.as_extension(x)?;
        let (b, also_signed) = self.as_extension(y)?;
        let alike = signed == also_signed && self.b.ty(a) == self.b.ty(b);
        (alike && (self.is_last_use(x) || self.is_last_use(y))).then_some(())?;
        let narrow = self.b.binary(op, a, b);
        Some(self.b.resize(narrow, self.node.ty, signed))
    }

    pub(super) fn shift(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        if op == AShr && self.is_non_negative(x) {
            return Some(self.b.binary_with(LShr, x, y, self.node.flags));
        }
        let amount = self.bits(y)? as u32;
        let width = self.width();
        let all = low_bits(width);
        if let Some(simpler) = self.demanded(x, if op == Shl { all >> amount } else { all << amount & all }) {
            return Some(self.b.binary(op, simpler, y));
        }
        let Op::Binary { op: inner @ (Shl | LShr | AShr), args: [base, first] } = self.op(x) else {
            return if op == Shl { self.shift_product(x, amount) } else { None };
        };
        let first = self.bits(first).filter(|&first| first < width.into())? as u32;
        let inner_flags = self.flags(x);
        if inner == op {
            return Some(match first + amount {
                total if total < width => self.apply_constant(op, base, total.into(), self.node.flags & inner_flags),
                _ if op == AShr => self.b.ashr_by(base, width - 1),
                _ => self.b.like(x, 0),
            });
        }
        if (inner, op) == (AShr, LShr) && amount + 1 == width {
            return Some(self.b.lshr_by(base, amount));
        }
        let first = Shift { op: inner, amount: first, flags: inner_flags };
        match first.then_back(Shift { op, amount, flags: self.node.flags }) {
            Some(net) => Some(self.apply_constant(net.op, base, net.amount.into(), net.flags)),
            None if first.amount == amount && (inner == Shl && op == LShr || op == Shl) => {
                Some(self.b.and_with(base, if op == Shl { all << amount } else { all >> amount }))
            }
            None => None,
        }
    }
}

/// A shift by a constant.
#[derive(Clone, Copy)]
pub struct Shift {
    pub op: BinaryOp,
    pub amount: u32,
    pub flags: Flags,
}

impl Shift {
    /// This shift and one in the other direction as one, if this one loses no bit that the other would bring back.
    pub fn then_back(self, second: Self) -> Option<Self> {
        let lossless = match (self.op, second.op) {
            (Shl, LShr) => Flags::NUW,
            (Shl, AShr) => Flags::NSW,
            (LShr | AShr, Shl) => Flags::EXACT,
            _ => return None,
        };
        self.flags.contains(lossless).then(|| match self.amount.checked_sub(second.amount) {
            Some(amount) => Self { amount, flags: lossless, ..self },
            None => Self { amount: second.amount - self.amount, ..second },
        })
    }
}
