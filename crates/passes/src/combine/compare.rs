//! Comparisons of integers and pointers.

use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{
    BinaryOp, CastOp, Flags, IntPredicate, Linkage, Marker, Node, Op, Pointee, Type, Value, low_bits, sign_extend,
};

use super::Rules;
use crate::analysis::{Distance, locate};

impl Rules<'_, '_> {
    pub(super) fn compare(&mut self, pred: IntPredicate, [x, y]: [Value; 2]) -> Option<Value> {
        let ty = self.b.ty(x);
        if self.is_constant(x) && !self.is_constant(y) {
            return Some(self.b.icmp(pred.swapped(), y, x));
        }
        if !ty.is_scalar() || ty.lane_bits() > 128 {
            return None;
        }
        if let Some(holds) = self.facts.compare(self.b.function, pred, x, y) {
            return Some(self.truth(holds));
        }
        if ty.is_pointer() {
            return self.compare_pointers(pred, x, y);
        }
        if ty == Type::I1 && pred.is_equality() && !self.is_constant(y) {
            let differ = self.b.xor(x, y);
            return Some(if pred == Ne { differ } else { self.b.not(differ) });
        }
        match self.bits(y) {
            Some(constant) => self.compare_with_constant(pred, x, constant),
            None => self.compare_terms(pred, x, y),
        }
        .or_else(|| self.compare_narrower(pred, x, y))
    }

    fn compare_with_constant(&mut self, pred: IntPredicate, x: Value, constant: u128) -> Option<Value> {
        let width = self.b.ty(x).lane_bits();
        let least = if pred.is_signed() { 1 << (width - 1) } else { 0 };
        // Its place in the comparison's own order.
        let rank = constant ^ least;
        let last = low_bits(width);
        let strict = pred.inverse().swapped();
        let (pred, constant) = match pred.unsigned() {
            Ule | Ugt if rank == last => return Some(self.truth(pred.unsigned() == Ule)),
            Uge | Ult if rank == 0 => return Some(self.truth(pred.unsigned() == Uge)),
            Ule => (strict, constant.wrapping_add(1)),
            Uge => (strict, constant.wrapping_sub(1)),
            Ult if rank == 1 => (Eq, least),
            Ugt if rank == 0 => (Ne, least),
            Eq | Ne => return self.equals_constant(pred, x, constant),
            _ => return self.orders_against_constant(pred, x, constant),
        };
        Some(self.b.icmp_with(pred, x, constant))
    }

    fn equals_constant(&mut self, pred: IntPredicate, x: Value, constant: u128) -> Option<Value> {
        let known = self.known(x);
        let width = self.b.ty(x).lane_bits();
        if width == 1 {
            return Some(if (pred == Eq) == (constant == 1) { x } else { self.b.not(x) });
        }
        if known.zeros & constant as u64 != 0 || known.ones & !constant as u64 != 0 {
            return Some(self.truth(pred == Ne));
        }
        let Op::Binary { op, args: [a, b] } = self.op(x) else { return None };
        let flags = self.flags(x);
        let dies = self.is_last_use(x);
        let (x, constant) = match (op, self.bits(b)) {
            (BinaryOp::Sub | BinaryOp::Xor, None) if constant == 0 && dies => return Some(self.b.icmp(pred, a, b)),
            (BinaryOp::Add, Some(offset)) if dies => (a, constant.wrapping_sub(offset)),
            (BinaryOp::Xor, Some(mask)) if dies => (a, constant ^ mask),
            (BinaryOp::SRem, Some(modulus)) if constant == 0 && dies && modulus.is_power_of_two() => {
                (self.b.and_with(a, modulus - 1), 0)
            }
            (BinaryOp::Shl | BinaryOp::Mul, Some(1..))
                if constant == 0 && dies && flags.intersects(Flags::NUW | Flags::NSW) =>
            {
                (a, 0)
            }
            (BinaryOp::LShr | BinaryOp::AShr, _) if constant == 0 && dies && flags.contains(Flags::EXACT) => (a, 0),
            (BinaryOp::LShr, Some(amount)) if constant == 0 && dies && amount < width.into() => {
                return Some(self.b.icmp_with(if pred == Eq { Ult } else { Uge }, a, 1 << amount));
            }
            _ => return None,
        };
        Some(self.b.icmp_with(pred, x, constant))
    }

    /// `x + offset < constant`, where the sum is exact.
    fn orders_against_constant(&mut self, pred: IntPredicate, x: Value, constant: u128) -> Option<Value> {
        let (base, offset, flags) = self.as_offset(x)?;
        let width = self.b.ty(x).lane_bits();
        if self.is_below_bound_digits(pred, base, offset, constant) {
            return Some(self.b.icmp_with(pred, base, constant));
        }
        (self.is_last_use(x) && flags.contains(exactness(pred))).then_some(())?;
        let moved = if pred.is_signed() {
            let moved = sign_extend(constant, width).checked_sub(sign_extend(offset, width))?;
            (sign_extend(moved as u128, width) == moved).then_some(moved as u128)?
        } else {
            constant.checked_sub(offset)?
        };
        Some(self.b.icmp_with(pred, base, moved))
    }

    /// Whether an offset only fills low zeros of `base`, in bits that do not count against the bound. Then neighbouring
    /// elements share one bounds check.
    fn is_below_bound_digits(&mut self, pred: IntPredicate, base: Value, offset: u128, bound: u128) -> bool {
        let first_beyond = if pred.unsigned() == Ult { bound } else { bound.wrapping_add(1) };
        let zeros = self.known(base).trailing_zeros().min(first_beyond.trailing_zeros());
        offset >> zeros.min(self.b.ty(base).lane_bits() - 1) == 0
    }

    /// `a + b < a + c`, where `b` or `c` may be missing.
    fn compare_terms(&mut self, pred: IntPredicate, x: Value, y: Value) -> Option<Value> {
        let readings = |value: Value| {
            let sum = self.as_sum(value).filter(|&(_, flags)| flags.contains(exactness(pred)));
            sum.into_iter().flat_map(|([a, b], _)| [(a, Some(b)), (b, Some(a))]).chain([(value, None)])
        };
        let (left, right) =
            readings(x).find_map(|left| Some((left, readings(y).find(|&(term, _)| term == left.0)?)))?;
        let [a, b] = [left.1, right.1].map(|rest| rest.unwrap_or_else(|| self.b.like(x, 0)));
        Some(self.b.icmp(pred, a, b))
    }

    /// Compares before an extension, or in 32 bits what fits in them.
    fn compare_narrower(&mut self, pred: IntPredicate, x: Value, y: Value) -> Option<Value> {
        let narrow = match self.as_extension(x).or(self.as_extension(y)) {
            Some((narrow, _)) if [x, y].iter().all(|&side| self.is_free_to_narrow(side, self.b.ty(narrow))) => {
                self.b.ty(narrow)
            }
            _ if self.b.ty(x) == Type::I64 => Type::I32,
            _ => return None,
        };
        let signed =
            [false, true].into_iter().find(|&signed| [x, y].iter().all(|&side| self.fits(side, signed, narrow)))?;
        let [a, b] = [x, y].map(|side| match self.as_extension(side) {
            Some(_) => self.b.trunc(side, narrow),
            // The flag lets what is learned of the narrow value count for the wide one.
            None => self.b.build(Node::new(narrow, Op::Cast { op: CastOp::Trunc, arg: side }).with(if signed {
                Flags::NSW
            } else {
                Flags::NUW
            })),
        });
        Some(self.b.icmp(if signed { pred } else { pred.unsigned() }, a, b))
    }

    fn compare_pointers(&mut self, pred: IntPredicate, x: Value, y: Value) -> Option<Value> {
        if self.b.function.is_zero(y) {
            return (pred.is_equality() && self.is_never_null(x)).then(|| self.truth(pred == Ne));
        }
        let distance =
            Distance::between(self.b.function, y, x).filter(|distance| distance.is_in_bounds(self.b.function))?;
        let distance = (!pred.is_signed()).then(|| distance.build(&mut self.b))?;
        Some(self.b.icmp_with(
            if pred.is_equality() { pred } else { IntPredicate::ALL[pred as usize + 4] },
            distance,
            0,
        ))
    }

    /// Only in the generic space is null no object's address.
    fn is_never_null(&self, ptr: Value) -> bool {
        let function = &*self.b.function;
        let module = self.context.module;
        let (base, offset) = locate(function, ptr);
        let is_object = match self.op(base) {
            Op::Alloca { .. } => true,
            Op::Symbol(symbol) => module.symbols[symbol].linkage != Linkage::ExternWeak,
            Op::Param(index) if base == ptr => {
                let attributes = self.context.prototype.attributes.param(index as usize);
                attributes.has(Marker::NonNull) || attributes.pointee(Pointee::ByVal).is_some()
            }
            _ => false,
        };
        // A function may lie at address zero of its own space.
        let is_function = matches!(self.op(base), Op::Symbol(symbol) if module.symbols[symbol].variable().is_none());
        is_object
            && !is_function
            && offset >= 0
            && self.b.ty(ptr).address_space() == self.context.target.generic_space()
            && !self.context.prototype.has(Marker::NullPointerIsValid)
    }
}

/// The wrap flags without which a common term cannot be taken from both sides.
fn exactness(pred: IntPredicate) -> Flags {
    match pred {
        Eq | Ne => Flags::empty(),
        _ if pred.is_signed() => Flags::NSW,
        _ => Flags::NUW,
    }
}
