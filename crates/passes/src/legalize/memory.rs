//! Loads and stores, cut into accesses that are a power of two in size, aligned, and no wider than the target's.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Access, Align, Flags, Function, Intrinsic, Op, Type, Types, Value};

use super::vectors::lanes_of;
use super::{Action, Rewrite};
use crate::Context;

/// Whether memory holds this scalar or vector as whole bytes that line up with its registers.
fn has_byte_lanes(types: &Types, ty: Type) -> bool {
    let bits = types.lane_bits(ty);
    if ty.is_vector() { bits >= 8 && bits.is_power_of_two() } else { bits.is_multiple_of(8) }
}

fn widest(function: &Function, ptr: Value, align: Align, context: &Context) -> u64 {
    context.target.widest_aligned(function.ty(ptr).address_space().unwrap_or(0), align)
}

#[inline]
pub(super) fn action(function: &Function, value: Value, context: &Context) -> Action {
    let (ty, ptr, access) = match function[value].op {
        Op::Store { access, args: [stored, ptr] } => (function.ty(stored), ptr, access),
        Op::Load { access, ptr } => (function.ty(value), ptr, access),
        _ => unreachable!("only loads and stores come here"),
    };
    let size = context.types.store_size(ty);
    let whole = !ty.is_aggregate() && has_byte_lanes(context.types, ty) && size.is_power_of_two();
    let is_aligned = size <= access.align.bytes() || !access.ordering.is_atomic();
    // What limits a plain access through a generic pointer is the stack, where nothing is atomic.
    let is_atomic_word = access.ordering.is_atomic() && size <= 8;
    if whole && is_aligned && (is_atomic_word || size <= widest(function, ptr, access.align, context)) {
        Action::Legal
    } else if access.ordering.is_atomic() {
        Action::Unsupported("an atomic access must be aligned to its size, and no wider than one instruction moves")
    } else {
        Action::Expand
    }
}

/// A part of an access: its type, and its byte offset.
type Piece = (Type, u64);

impl Rewrite<'_> {
    pub(super) fn split_access(&mut self) -> Option<Value> {
        let access = self.node.op.access()?;
        let ptr = *self.args.last()?;
        let stored = (self.args.len() == 2).then(|| self.args[0]);
        let types = self.b.types;
        let ty = stored.map_or(self.node.ty, |stored| self.b.ty(stored));
        if !ty.is_aggregate() && !has_byte_lanes(types, ty) {
            return Some(self.access_as_bytes(ty, stored, ptr));
        }
        let pieces =
            if ty.is_aggregate() { types.members_at(ty, 0).collect() } else { self.chunks(ty, access.align, ptr) };
        let mut loaded = SmallVec::<[Value; 8]>::new();
        for (&(piece, offset), index) in pieces.iter().zip(0..) {
            if types.store_size(piece) == 0 {
                loaded.push(self.b.function.zero(piece));
                continue;
            }
            let address = self.b.offset(ptr, offset);
            let access = access.at_offset(offset);
            let made = match stored {
                None => self.b.load(piece, address, access, self.node.flags),
                Some(whole) => {
                    let part = if ty.is_aggregate() {
                        self.b.extract_value(whole, index)
                    } else {
                        self.b.slice(whole, offset as u32 * 8, piece)
                    };
                    self.b.store(part, address, access, self.node.flags)
                }
            };
            self.keep_invariance(made);
            loaded.push(made);
        }
        match stored {
            Some(_) => self.done(),
            None if loaded.is_empty() => Some(self.b.function.zero(ty)),
            None if ty.is_aggregate() => Some(self.b.aggregate(ty, &loaded)),
            None => Some(self.b.concat(&loaded, ty)),
        }
    }

    /// Attachments describe the whole value, and do not hold for a part; invariance does.
    fn keep_invariance(&mut self, part: Value) {
        let function = &mut *self.b.function;
        if self.context.module.is_invariant_load(function, self.value) {
            function[part].flags |= Flags::INVARIANT;
        }
    }

    /// An access to an odd number of bits, as one to the integer of whole bytes that covers them.
    fn access_as_bytes(&mut self, ty: Type, stored: Option<Value>, ptr: Value) -> Value {
        let bits = self.b.types.bits(ty);
        let access = self.node.op.access().expect("it is a load or store");
        let exact = Type::int(bits);
        let covering = Type::int(bits.next_multiple_of(8));
        if let Some(stored) = stored {
            let int = self.b.reinterpret(stored, exact);
            let bytes = self.b.zext(int, covering);
            return self.b.store(bytes, ptr, access, self.node.flags);
        }
        let bytes = self.b.load(covering, ptr, access, self.node.flags);
        self.keep_invariance(bytes);
        let int = self.b.trunc(bytes, exact);
        self.b.reinterpret(int, ty)
    }

    fn chunks(&self, ty: Type, align: Align, ptr: Value) -> SmallVec<[Piece; 8]> {
        let size = self.b.types.store_size(ty);
        let lane_size = self.b.types.store_size(ty.element());
        let most = widest(self.b.function, ptr, align, self.context);
        let mut pieces = SmallVec::new();
        let mut offset = 0;
        while offset < size {
            let bytes = most.min(1 << (size - offset).ilog2());
            let whole_lanes = ty.is_vector() && bytes >= lane_size;
            let piece = if whole_lanes {
                lanes_of(ty.element(), (bytes / lane_size) as u32)
            } else {
                Type::int(bytes as u32 * 8)
            };
            pieces.push((piece, offset));
            offset += bytes;
        }
        pieces
    }

    /// Masked loads, stores, gathers and scatters: a guarded access for each lane.
    pub(super) fn expand_masked_access(&mut self, id: Intrinsic) -> Option<Value> {
        let (values, address, align, mask) = match (id, self.args) {
            (Intrinsic::MaskedLoad | Intrinsic::MaskedGather, &[address, align, mask, otherwise]) => {
                (otherwise, address, align, mask)
            }
            (Intrinsic::MaskedStore | Intrinsic::MaskedScatter, &[values, address, align, mask]) => {
                (values, address, align, mask)
            }
            _ => return None,
        };
        let b = &mut self.b;
        let loads = self.node.ty != Type::VOID;
        let ty = b.ty(values);
        let scattered = b.ty(address).is_vector();
        if !scattered && !b.types.lane_bits(ty).is_multiple_of(8) {
            return None;
        }
        let access = Access::plain(Align::new(b.function.bits(align)?).unwrap_or(b.types.align(ty.element())));
        let mut lanes = b.lanes(values);
        for (value, lane) in lanes.iter_mut().zip(0..) {
            let offset = if scattered { 0 } else { u64::from(lane) * b.types.store_size(ty.element()) };
            let active = b.lane(mask, lane);
            let base = b.lane(address, lane);
            let ptr = b.offset(base, offset);
            let access = access.at_offset(offset);
            if loads {
                *value =
                    b.when_else(active, &[*value], |b| smallvec![b.load(ty.element(), ptr, access, Flags::empty())])[0];
            } else {
                b.when(active, |b| _ = b.store(*value, ptr, access, Flags::empty()));
            }
        }
        if loads { Some(self.build_vector(ty, &lanes)) } else { self.done() }
    }
}
