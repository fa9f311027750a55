//! Addresses, loads and stores.

use smallvec::SmallVec;
use warpsmith_ir::*;

use super::Rules;
use crate::analysis::{is_dereferenceable, locate};
use crate::memory::initializers;

/// An aggregate of up to this many bytes is accessed member by member, so that each can be forwarded or dropped.
const MOST_SPLIT_BYTES: u64 = 120;

/// An index, if there is one, and its stride.
type Step = (Option<Value>, u32);

impl Rules<'_, '_> {
    pub(super) fn address(&mut self, [base, index]: [Value; 2], stride: u32) -> Option<Value> {
        let wide = self.b.types.index_type(Some(self.node.ty).filter(|ty| ty.is_pointer())?);
        let inner = match self.op(base) {
            Op::PtrAdd { args: [root, index], stride } => {
                self.constant_offset(index, stride).map(|bytes| (root, bytes))
            }
            _ => None,
        };
        let (bytes, (root, inner_bytes)) = (self.constant_offset(index, stride)?, inner?);
        // Two steps within an object are one, though a sum of steps that do not wrap may.
        let flags = self.node.flags & self.flags(base);
        let flags = if flags.contains(Flags::INBOUNDS) { flags } else { flags & Flags::NUW };
        let offset = self.b.function.signed_constant(wide, bytes.checked_add(inner_bytes)?);
        Some(self.b.ptr_add(root, offset, 1, flags))
    }

    fn constant_offset(&self, index: Value, stride: u32) -> Option<i64> {
        self.b.function.signed(index)?.checked_mul(stride.into())
    }

    /// Two pointers as at most one step each from a common one, and whether those steps stay within its object.
    pub(super) fn offsets_from_one_base(&self, x: Value, y: Value) -> Option<([Step; 2], bool)> {
        let readings = |ptr: Value| {
            let step = match self.op(ptr) {
                Op::PtrAdd { args: [base, index], stride } => Some((base, Some(index), stride, self.flags(ptr))),
                _ => None,
            };
            [(ptr, None, 0, Flags::INBOUNDS)].into_iter().chain(step)
        };
        let (a, b) = readings(x).find_map(|a| Some((a, readings(y).find(|b| b.0 == a.0)?)))?;
        let strides = [a.1.map_or(b.2, |_| a.2), b.1.map_or(a.2, |_| b.2)];
        Some(([(a.1, strides[0]), (b.1, strides[1])], (a.3 & b.3).contains(Flags::INBOUNDS)))
    }

    pub(super) fn pointer_difference(&mut self, x: Value, y: Value) -> Option<Value> {
        let (x, y, ty) = (self.as_cast(x, CastOp::PtrToInt)?, self.as_cast(y, CastOp::PtrToInt)?, self.node.ty);
        (self.b.ty(x).is_pointer() && self.b.types.index_type(self.b.ty(x)) == ty).then_some(())?;
        let (steps, inbounds) = self.offsets_from_one_base(x, y)?;
        let flags = if inbounds { Flags::NSW } else { Flags::empty() };
        let [a, b] = steps.map(|(index, stride)| match index {
            Some(index) => {
                let wide = self.b.sext(index, ty);
                self.apply_constant(BinaryOp::Mul, wide, stride.into(), flags)
            }
            None => self.b.constant(ty, 0),
        });
        Some(self.b.binary_with(BinaryOp::Sub, a, b, flags))
    }

    fn is_plain(&self, access: Access) -> bool {
        !access.ordering.is_atomic() && !self.node.flags.contains(Flags::VOLATILE)
    }

    fn is_split(&self, ty: Type) -> bool {
        ty.is_aggregate()
            && (1..=MOST_SPLIT_BYTES).contains(&self.b.types.size(ty))
            && self.b.types.aggregate(ty).len() <= MOST_SPLIT_BYTES
    }

    pub(super) fn load(&mut self, access: Access, ptr: Value) -> Option<Value> {
        let (ty, types) = (self.is_plain(access).then_some(self.node.ty)?, self.b.types);
        if self.is_split(ty) {
            let load = |(member, offset): (Type, u64)| {
                let ptr = self.b.offset(ptr, offset);
                self.b.load(member, ptr, access.at_offset(offset), self.node.flags)
            };
            let members: SmallVec<[Value; 8]> = types.members_at(ty, 0).map(load).collect();
            return Some(self.b.aggregate(ty, &members));
        }
        let (base, offset) = locate(self.b.function, ptr);
        match self.op(base) {
            Op::Symbol(symbol) => initializers::read(&mut self.b, self.context.module, symbol, offset, ty),
            Op::Select([cond, then, otherwise]) if self.b.ty(base) == self.b.ty(ptr) => {
                let offset = u64::try_from(offset).ok()?;
                let is_safe = |arm: Value| {
                    matches!(self.op(locate(self.b.function, arm).0), Op::Alloca { .. } | Op::Param(_))
                        && access.align.at_offset(offset) == access.align
                        && is_dereferenceable(
                            self.b.function,
                            self.context,
                            arm,
                            offset + types.store_size(ty),
                            access.align,
                        )
                };
                // The choice of an address would keep both objects in memory.
                let [then, otherwise] =
                    (is_safe(then) && is_safe(otherwise)).then_some([then, otherwise])?.map(|arm| {
                        let ptr = self.b.offset(arm, offset);
                        self.b.load(ty, ptr, access, Flags::empty())
                    });
                Some(self.b.select(cond, then, otherwise))
            }
            _ => None,
        }
    }

    pub(super) fn store(&mut self, access: Access, [value, ptr]: [Value; 2]) -> Option<Value> {
        let ty = self.is_plain(access).then(|| self.b.ty(value))?;
        if self.is_split(ty) {
            for ((_, offset), index) in self.b.types.members_at(ty, 0).zip(0..) {
                let (member, ptr) = (self.b.extract_value(value, index), self.b.offset(ptr, offset));
                self.b.store(member, ptr, access.at_offset(offset), Flags::empty());
            }
            return self.deleted();
        }
        // What memory holds now may be poison, which `undef` may not become.
        (self.op(value) == Op::Poison).then(|| self.deleted())?
    }

    pub(super) fn bulk(&mut self, op: BulkOp, [to, source, length]: [Value; 3]) -> Option<Value> {
        let does_nothing = self.b.function.is_zero(length) || op != BulkOp::Set && to == source;
        (does_nothing && !self.node.flags.contains(Flags::VOLATILE)).then(|| self.deleted())?
    }
}
