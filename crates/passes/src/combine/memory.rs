//! Addresses, loads and stores.

use smallvec::SmallVec;
use warpsmith_ir::{Access, BulkOp, CastOp, Flags, Op, Type, Value};

use super::Rules;
use crate::analysis::{Distance, is_dereferenceable, locate};
use crate::memory::initializers;

/// An aggregate of up to this many bytes is accessed member by member, so that each can be forwarded or dropped.
const MOST_SPLIT_BYTES: u64 = 120;

impl Rules<'_, '_> {
    pub(super) fn address(&mut self, [base, index]: [Value; 2], stride: u32) -> Option<Value> {
        let wide = self.b.types.index_type(Some(self.node.ty).filter(|ty| ty.is_pointer())?);
        let inner = match self.op(base) {
            Op::PtrAdd { args: [root, index], stride } => {
                self.constant_offset(index, stride).map(|bytes| (root, bytes))
            }
            _ => None,
        };
        let bytes = self.constant_offset(index, stride)?;
        let (root, inner_bytes) = inner?;
        // Two steps within an object are one, though a sum of steps that do not wrap may.
        let flags = self.node.flags & self.flags(base);
        let flags = if flags.contains(Flags::INBOUNDS) { flags } else { flags & Flags::NUW };
        let offset = self.b.function.signed_constant(wide, bytes.checked_add(inner_bytes)?);
        Some(self.b.ptr_add(root, offset, 1, flags))
    }

    fn constant_offset(&self, index: Value, stride: u32) -> Option<i64> {
        self.b.function.signed(index)?.checked_mul(stride.into())
    }

    pub(super) fn pointer_difference(&mut self, x: Value, y: Value) -> Option<Value> {
        let x = self.as_cast(x, CastOp::PtrToInt)?;
        let y = self.as_cast(y, CastOp::PtrToInt)?;
        let ty = self.node.ty;
        (self.b.ty(x).is_pointer() && self.b.types.index_type(self.b.ty(x)) == ty).then_some(())?;
        (self.b.ty(x) == self.b.ty(y))
            .then(|| Distance::between(self.b.function, y, x))?
            .map(|distance| distance.build(&mut self.b))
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
        let ty = self.is_plain(access).then_some(self.node.ty)?;
        let types = self.b.types;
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
                let member = self.b.extract_value(value, index);
                let ptr = self.b.offset(ptr, offset);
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
