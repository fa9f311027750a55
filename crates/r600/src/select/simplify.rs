//! Rewrites of integer operations as they are written. None makes more operations than it was given, except that
//! Cayman trades a multiply, which fills a bundle, for up to three that do not.

use super::writer::{SIGN, Writer, low_bits};
use crate::isa::AluOp;
use crate::isa::AluOp::*;
use crate::machine::Operand;
use crate::machine::Operand::Literal;

const ZERO: Operand = Operand::ZERO;
const ONES: Operand = Operand::ONES;

fn fold(op: AluOp, a: u32, b: u32) -> Option<u32> {
    let x = a.cast_signed();
    let y = b.cast_signed();
    let mask = |holds: bool| u32::from(holds).wrapping_neg();
    Some(match op {
        Not => !a,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Shl => a.wrapping_shl(b),
        LShr => a.wrapping_shr(b),
        AShr => x.wrapping_shr(b).cast_unsigned(),
        Eq => mask(a == b),
        Ne => mask(a != b),
        UGt => mask(a > b),
        UGe => mask(a >= b),
        SGt => mask(x > y),
        SGe => mask(x >= y),
        _ => return None,
    })
}

impl Writer {
    /// `then` where the mask is set, and `otherwise` elsewhere.
    pub fn choose(&mut self, mask: Operand, then: Operand, otherwise: Operand) -> Operand {
        match (then, otherwise) {
            (Operand::Undefined, only) | (only, Operand::Undefined) => only,
            _ => self.alu(IfZero, [mask, otherwise, then]),
        }
    }

    /// Some bits of a word, extended with zeros.
    pub fn field(&mut self, word: Operand, offset: u32, width: u32) -> Operand {
        if offset > 0 && offset + width < self.width(word) && word.literal().is_none() && self.has(UnsignedField) {
            return self.alu(UnsignedField, [word, Literal(offset), Literal(width)]);
        }
        let shifted = self.alu(LShr, [word, Literal(offset)]);
        self.alu(And, [shifted, Literal(low_bits(width))])
    }

    /// The low bits of a word, extended with their sign.
    pub fn sign_extend(&mut self, word: Operand, width: u32) -> Operand {
        let (word, offset) = match self.definition(word) {
            _ if width == 32 || self.is_mask(word) || self.width(word) < width => return word,
            Some((SignedField, [_, _, Literal(field_width)])) if field_width <= width => return word,
            Some((And, [inner, Literal(kept), _])) if kept.trailing_ones() >= width => {
                return self.sign_extend(inner, width);
            }
            Some((LShr | AShr, [inner, Literal(by), _])) if by + width <= 32 => (inner, by),
            Some((UnsignedField, [inner, Literal(offset), Literal(field_width)])) if field_width >= width => {
                (inner, offset)
            }
            _ => (word, 0),
        };
        if offset + width < 32 && word.literal().is_none() && self.has(SignedField) {
            return self.alu(SignedField, [word, Literal(offset), Literal(width)]);
        }
        let top = self.alu(Shl, [word, Literal(32 - offset - width)]);
        self.alu(AShr, [top, Literal(32 - width)])
    }

    /// The bits of `inside` where the mask is set, and of `outside` elsewhere.
    pub fn blend(&mut self, mask: Operand, inside: Operand, outside: Operand) -> Operand {
        if self.has(Blend) && inside.literal().is_none() && outside.literal().is_none() {
            return self.alu(Blend, [mask, inside, outside]);
        }
        let rest = self.alu(Not, [mask]);
        let parts = [self.alu(And, [inside, mask]), self.alu(And, [outside, rest])];
        self.alu(Or, parts)
    }

    /// An address as a variable part and a constant one.
    pub fn split_constant(&self, address: Operand) -> (Operand, u32) {
        match self.definition(address) {
            Some((Add, [base, Literal(offset), _])) => (base, offset),
            _ => (address, 0),
        }
    }

    /// The mask of which an operand is the low bit.
    fn as_bit(&self, operand: Operand) -> Option<Operand> {
        match self.definition(operand)? {
            (And, [mask, Literal(1), _]) if self.is_mask(mask) => Some(mask),
            _ => None,
        }
    }

    /// Of a commutative operation, any literal is second.
    pub(super) fn simplify(&mut self, op: AluOp, [a, b, c]: [Operand; 3]) -> Option<Operand> {
        if let (Literal(a), Literal(b)) = (a, b)
            && let Some(folded) = fold(op, a, b)
        {
            return Some(Literal(folded));
        }
        match op {
            Not | And | Or | Xor => self
                .simplify_bitwise(op, a, b)
                .or_else(|| self.find_blend(op, a, b))
                .or_else(|| self.find_blend(op, b, a)),
            Add => self.simplify_sum(a, b).or_else(|| self.fuse_sum(a, b)).or_else(|| self.fuse_sum(b, a)),
            Sub if a == b => Some(ZERO),
            Sub if let Literal(number) = b => Some(self.alu(Add, [a, Literal(number.wrapping_neg())])),
            Sub => self.as_bit(b).map(|mask| self.alu(Add, [a, mask])),
            Mul => self.simplify_product(a, b),
            MulAdd24 if c == ZERO && self.width(a).max(self.width(b)) <= 24 => Some(self.alu(Mul, [a, b])),
            UMulHigh => (self.width(a) + self.width(b) <= 32).then_some(ZERO),
            Shl | LShr | AShr => self.simplify_shift(op, a, b),
            Funnel => match (a, b, c.literal()? % 32) {
                (.., 0) => Some(b),
                (ZERO, _, by) => Some(self.alu(LShr, [b, Literal(by)])),
                (_, ZERO, by) => Some(self.alu(Shl, [a, Literal(32 - by)])),
                _ => None,
            },
            Blend => self.simplify_blend(a.literal()?, b, c),
            Eq | Ne if b == ZERO => {
                let mask = self.as_bit(a).or(self.is_mask(a).then_some(a))?;
                Some(if op == Ne { mask } else { self.alu(Not, [mask]) })
            }
            UGt if a == ZERO || a == b => Some(ZERO),
            UGt if b == ZERO => Some(self.alu(Ne, [a, ZERO])),
            IfZero => self.simplify_choice(a, b, c),
            _ => None,
        }
    }

    fn simplify_bitwise(&mut self, op: AluOp, a: Operand, b: Operand) -> Option<Operand> {
        Some(match (op, self.definition(a), b) {
            (Not, Some((Not, [inner, ..])), _) => inner,
            (Not, ..) => {
                let (compare, [x, y, unused]) = self.nearby(a)?;
                let (inverse, swaps) = compare.inverse()?;
                self.intern(inverse, if swaps { [y, x, unused] } else { [x, y, unused] })
            }
            (And | Or, ..) if a == b => a,
            (Xor, ..) if a == b => ZERO,
            (Or | Xor, _, ZERO) => a,
            (Or, _, ONES) => ONES,
            (Xor, _, ONES) => self.alu(Not, [a]),
            (And, ..) if self.zeros(a) | self.zeros(b) == u32::MAX => ZERO,
            (And, _, Literal(kept)) if self.zeros(a) | kept == u32::MAX => a,
            (_, Some((same, [inner, Literal(first), _])), Literal(second)) if same == op => {
                self.alu(op, [inner, Literal(fold(op, first, second)?)])
            }
            (And, Some((LShr | AShr, [inner, Literal(by), _])), Literal(kept))
                if kept == low_bits(kept.count_ones()) && by + kept.count_ones() <= 32 && self.has(UnsignedField) =>
            {
                self.field(inner, by, kept.count_ones())
            }
            _ => return None,
        })
    }

    /// The ways to spell a blend or a funnel shift with bitwise operations.
    fn find_blend(&mut self, op: AluOp, a: Operand, b: Operand) -> Option<Operand> {
        let (first, [p, q, _]) = self.definition(a).filter(|_| self.has(Blend))?;
        let orders = |x, y| [(x, y), (y, x)];
        match (op, first, self.definition(b)) {
            (Or, Shl, Some((LShr, [low, Literal(by), _]))) if q == Literal(32 - by % 32) => {
                Some(self.alu(Funnel, [p, low, Literal(by)]))
            }
            (Or, And, Some((And, [r, s, _]))) => {
                let is_inverse = |mask: Operand, other| match (mask, other) {
                    (Literal(mask), Literal(other)) => mask == !other,
                    _ => matches!(self.definition(other), Some((Not, [inner, ..])) if inner == mask),
                };
                let mut pairs = orders(p, q).into_iter().flat_map(|left| orders(r, s).map(|right| (left, right)));
                let ((mask, inside), (_, outside)) = pairs.find(|(left, right)| is_inverse(left.0, right.0))?;
                Some(self.alu(Blend, [mask, inside, outside]))
            }
            (Xor, And, _) => {
                let blend = |(mask, difference)| match self.definition(difference)? {
                    (Xor, [x, y, _]) => {
                        orders(x, y).into_iter().find(|&(first, _)| first == b).map(|(_, inside)| [mask, inside, b])
                    }
                    _ => None,
                };
                orders(p, q).into_iter().find_map(blend).map(|operands| self.alu(Blend, operands))
            }
            _ => None,
        }
    }

    fn simplify_blend(&mut self, mask: u32, inside: Operand, outside: Operand) -> Option<Operand> {
        let unmasked = |operand, used: u32| match self.definition(operand) {
            Some((And, [inner, Literal(kept), _])) if kept & used == used => inner,
            _ => operand,
        };
        let plain = [unmasked(inside, mask), unmasked(outside, !mask)];
        if plain[0] == plain[1] {
            Some(plain[0])
        } else {
            (plain != [inside, outside]).then(|| self.alu(Blend, [Literal(mask), plain[0], plain[1]]))
        }
    }

    fn simplify_sum(&mut self, a: Operand, b: Operand) -> Option<Operand> {
        let number = b.literal()?;
        Some(match (a, self.definition(a)) {
            _ if number == 0 => a,
            (Operand::Table(offset), _) => Operand::Table(offset.wrapping_add(number)),
            (_, Some((Add, [base, Literal(addend), _]))) => self.alu(Add, [base, Literal(addend.wrapping_add(number))]),
            (_, Some((MulAdd24, [x, y, Literal(addend)]))) => {
                self.alu(MulAdd24, [x, y, Literal(addend.wrapping_add(number))])
            }
            _ => return None,
        })
    }

    fn fuse_sum(&mut self, term: Operand, other: Operand) -> Option<Operand> {
        if let Some(mask) = self.as_bit(term) {
            return Some(self.alu(Sub, [other, mask]));
        }
        match self.definition(term).filter(|_| self.nearby(term).is_some())? {
            (Mul24, [x, y, _]) => Some(self.alu(MulAdd24, [x, y, other])),
            (Shl, [x, Literal(by @ ..24), _]) if self.width(x) <= 24 && self.has(MulAdd24) => {
                Some(self.alu(MulAdd24, [x, Literal(1 << by), other]))
            }
            _ => None,
        }
    }

    fn simplify_product(&mut self, a: Operand, b: Operand) -> Option<Operand> {
        let is_cayman = self.machine.processor.is_cayman();
        let (op, high, low) = match b {
            ZERO => return Some(ZERO),
            Literal(factor) if factor.is_power_of_two() => return Some(self.alu(Shl, [a, Literal(factor.ilog2())])),
            _ if self.width(a).max(self.width(b)) <= 24 && self.has(Mul24) => return Some(self.alu(Mul24, [a, b])),
            Literal(factor) if is_cayman && factor.count_ones() == 2 => (Add, factor.ilog2(), factor.trailing_zeros()),
            Literal(factor @ ..SIGN) if is_cayman && (factor + (1 << factor.trailing_zeros())).is_power_of_two() => {
                (Sub, factor.ilog2() + 1, factor.trailing_zeros())
            }
            _ => return None,
        };
        let terms = [high, low].map(|by| self.alu(Shl, [a, Literal(by)]));
        Some(self.alu(op, terms))
    }

    /// A shift reads five bits of its amount.
    fn simplify_shift(&mut self, op: AluOp, a: Operand, amount: Operand) -> Option<Operand> {
        let Literal(by) = amount else {
            return match self.definition(amount) {
                _ if a == ZERO => Some(ZERO),
                Some((And, [inner, Literal(kept), _])) if kept % 32 == 31 => Some(self.alu(op, [a, inner])),
                _ => None,
            };
        };
        Some(match (op, self.definition(a)) {
            _ if by >= 32 => self.alu(op, [a, Literal(by % 32)]),
            _ if by == 0 => a,
            (AShr, _) if self.is_mask(a) => a,
            (AShr, _) if self.width(a) < 32 => self.alu(LShr, [a, amount]),
            (LShr, _) if self.width(a) <= by => ZERO,
            (_, Some((same, [inner, Literal(inner_by), _]))) if same == op && inner_by + by < 32 => {
                self.alu(op, [inner, Literal(inner_by + by)])
            }
            (Shl, Some((LShr | AShr, [inner, inner_by, _]))) if inner_by == amount => {
                self.alu(And, [inner, Literal(!low_bits(by))])
            }
            (LShr, Some((Shl, [inner, Literal(inner_by), _])))
                if inner_by <= by && (inner_by == by || self.has(UnsignedField)) =>
            {
                self.field(inner, by - inner_by, 32 - by)
            }
            (AShr, Some((Shl, [inner, Literal(inner_by), _]))) if inner_by <= by && self.has(SignedField) => {
                let low = self.alu(LShr, [inner, Literal(by - inner_by)]);
                self.sign_extend(low, 32 - by)
            }
            (LShr, Some((And, [inner, Literal(kept), _])))
                if kept >> by == low_bits((kept >> by).count_ones()) && self.has(UnsignedField) =>
            {
                self.field(inner, by, (kept >> by).count_ones())
            }
            (Shl, Some((And, [inner, Literal(kept), _]))) if !kept << by == 0 => self.alu(Shl, [inner, amount]),
            _ => return None,
        })
    }

    fn simplify_choice(&mut self, tested: Operand, if_zero: Operand, otherwise: Operand) -> Option<Operand> {
        let is_mask = self.is_mask(tested);
        let definition = self.definition(tested);
        let (op, operands) = match (definition, if_zero, otherwise) {
            _ if tested == ZERO || if_zero == otherwise => return Some(if_zero),
            _ if tested.literal().is_some() => return Some(otherwise),
            (_, ZERO, ONES) if is_mask => return Some(tested),
            (_, ONES, ZERO) if is_mask => return Some(self.alu(Not, [tested])),
            (_, ZERO, Literal(1)) if is_mask => return Some(self.alu(And, [tested, otherwise])),
            (Some((Not, [inner, ..])), ..) if is_mask => (IfZero, [inner, otherwise, if_zero]),
            (Some((Ne, [x, ZERO, _])), ..) => (IfZero, [x, if_zero, otherwise]),
            (Some((Eq, [x, ZERO, _])), ..) => (IfZero, [x, otherwise, if_zero]),
            (Some((SGt, [x, ZERO, _])), ..) => (IfPositive, [x, otherwise, if_zero]),
            (Some((SGt, [Literal(1), x, _]) | (SGe, [ZERO, x, _])), ..) => (IfPositive, [x, if_zero, otherwise]),
            (Some((SGt, [x, ONES, _]) | (SGe, [x, ZERO, _])), ..) => (IfNotNegative, [x, otherwise, if_zero]),
            (Some((SGt, [ZERO, x, _])), ..) => (IfNotNegative, [x, if_zero, otherwise]),
            (_, ZERO, _) if is_mask => return Some(self.alu(And, [tested, otherwise])),
            (_, _, ONES) if is_mask => return Some(self.alu(Or, [tested, if_zero])),
            _ => return None,
        };
        Some(self.alu(op, operands))
    }
}
