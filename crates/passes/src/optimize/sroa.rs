//! Scalar replacement of aggregates: a stack object that is only loaded and stored, at constant offsets, becomes
//! values.
//!
//! The object is cut wherever an access begins or ends. Each piece is then a variable that accesses cover whole: a
//! store slices its value among them, and a load concatenates them.

use smallvec::SmallVec;
use warpsmith_ir::*;

use super::ssa::{Event, Slot, Variables};
use crate::analysis::Users;
use crate::lower::{allocas, bulk_memory};
use crate::{Change, Context, dead_code};

/// An object with more bytes than this would not fit in registers anyway.
const MOST_BYTES: u64 = 1024;

/// A stack object whose every use is understood.
#[derive(Default)]
struct Object {
    /// Loads, stores and bulk operations, each with its offset.
    accesses: Vec<(Value, u64)>,
    lifetime_markers: Vec<Value>,
}

/// The bytes from `start` to the next piece.
#[derive(Clone, Copy)]
struct Piece {
    start: u64,
    slot: Slot,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut objects = promotable(function, context);
    if objects.is_empty() {
        return Ok(Change::Nothing);
    }
    let accesses = objects.iter().flat_map(|object| &object.accesses).map(|access| access.0);
    let copies: Vec<Value> = accesses.filter(|&access| matches!(function[access].op, Op::Bulk { .. })).collect();
    if !copies.is_empty() {
        copies.into_iter().for_each(|copy| bulk_memory::lower(function, context, copy));
        objects = promotable(function, context);
    }

    let mut variables = Variables::default();
    let pieces: Vec<Vec<Piece>> =
        objects.iter().map(|object| cut(function, context.types, object, &mut variables)).collect();
    let mut places = SecondaryMap::<Value, Option<(u32, u32)>>::new();
    for (object, index) in objects.iter().zip(0..) {
        object.accesses.iter().for_each(|&(access, offset)| places[access] = Some((index, offset as u32)));
        object.lifetime_markers.iter().for_each(|&marker| function.unlink(marker));
    }
    let dominators = context.dominators(function);
    super::walk(function, dominators.preorder(), |function, block, access| {
        let Some((object, offset)) = places[access] else { return };
        let (node, b) = (function[access], Builder::before(function, context.types, access));
        let mut rewrite = Rewrite { b, pieces: &pieces[object as usize], variables: &mut variables, block };
        if let Op::Store { args: [value, _], .. } = node.op {
            rewrite.write(value, offset.into());
            function.unlink(access);
        } else {
            let value = rewrite.read(node.ty, offset.into());
            function.replace(access, value);
        }
    });
    variables.promote(function, context.types, dominators);
    dead_code::sweep(function, context.module);
    Ok(Change::Instructions)
}

fn promotable(function: &Function, context: &Context) -> Vec<Object> {
    let sized = |alloca: Value| {
        Some((alloca, allocas::fixed_size(function, context.types, alloca).filter(|&size| size <= MOST_BYTES)?))
    };
    let candidates: Vec<_> =
        function.collect(|node| matches!(node.op, Op::Alloca { .. })).into_iter().filter_map(sized).collect();
    if candidates.is_empty() {
        return Vec::new();
    }
    let users = Users::new(function);
    candidates.into_iter().filter_map(|(alloca, size)| examine(function, context, &users, alloca, size)).collect()
}

fn examine(function: &Function, context: &Context, users: &Users, alloca: Value, size: u64) -> Option<Object> {
    let (mut object, mut pending) = (Object::default(), vec![(alloca, 0i64)]);
    while let Some((ptr, offset)) = pending.pop() {
        for &user in users.of(ptr) {
            let node = &function[user];
            let bytes = match node.op {
                Op::PtrAdd { args: [_, index], stride } if node.ty.is_pointer() => {
                    pending.push((user, offset.checked_add(function.signed(index)?.checked_mul(stride.into())?)?));
                    continue;
                }
                Op::Cast { op: CastOp::AddrSpaceCast, .. } => {
                    pending.push((user, offset));
                    continue;
                }
                Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => {
                    object.lifetime_markers.push(user);
                    continue;
                }
                _ if node.flags.contains(Flags::VOLATILE) => return None,
                Op::Load { .. } => context.types.store_size(node.ty),
                Op::Store { args: [value, _], .. } if value != ptr => context.types.store_size(function.ty(value)),
                Op::Bulk { .. } => bulk_memory::unrolled_length(function, context, user)?,
                _ => return None,
            };
            object
                .accesses
                .push((user, u64::try_from(offset).ok().filter(|offset| offset.saturating_add(bytes) <= size)?));
        }
    }
    Some(object)
}

/// The pieces of an object, in order, and then one that marks the end. A piece has the type of the first access that is
/// exactly it, or else is an integer.
fn cut(function: &Function, types: &Types, object: &Object, variables: &mut Variables) -> Vec<Piece> {
    let mut bounds = Vec::<(u64, Option<Type>)>::new();
    for &(access, offset) in &object.accesses {
        let moved = if let Op::Store { args, .. } = function[access].op { args[0] } else { access };
        types.for_each_leaf(function.ty(moved), offset, &mut |leaf, start| {
            bounds.extend([(start, Some(leaf)), (start + types.store_size(leaf), None)]);
        });
    }
    bounds.sort_by_key(|bound| bound.0);
    let groups: Vec<&[(u64, Option<Type>)]> = bounds.chunk_by(|a, b| a.0 == b.0).collect();
    let piece = |(index, group): (usize, &&[(u64, Option<Type>)])| {
        let start = group[0].0;
        let bits = groups.get(index + 1).map_or(1, |next| next[0].0 - start) as u32 * 8;
        let mut starting = group.iter().filter_map(|bound| bound.1);
        let exact = starting.clone().find(|&leaf| types.bits(leaf) == bits);
        let lanes = || {
            let lane = starting.find(|leaf| leaf.is_vector() && bits.is_multiple_of(types.lane_bits(*leaf)))?.element();
            Some(if bits == types.bits(lane) { lane } else { lane.vector(bits / types.bits(lane)) })
        };
        Piece { start, slot: variables.types.push(exact.or_else(lanes).unwrap_or(Type::int(bits))) }
    };
    groups.iter().enumerate().map(piece).collect()
}

struct Rewrite<'a, 'f> {
    b: Builder<'f>,
    pieces: &'a [Piece],
    variables: &'a mut Variables,
    block: Block,
}

impl<'a> Rewrite<'a, '_> {
    /// The pieces that a scalar or vector at `offset` covers, and the type that has exactly their bits.
    fn covered(&self, ty: Type, offset: u64) -> (&'a [Piece], Type) {
        let (size, place) =
            (self.b.types.store_size(ty), |at: u64| self.pieces.partition_point(|piece| piece.start < at));
        let whole_bytes = if u64::from(self.b.types.bits(ty)) == 8 * size { ty } else { Type::int(8 * size as u32) };
        (&self.pieces[place(offset)..place(offset + size)], whole_bytes)
    }

    fn write(&mut self, mut value: Value, offset: u64) {
        let ty = self.b.ty(value);
        if ty.is_aggregate() {
            for ((_, offset), index) in self.b.types.members_at(ty, offset).zip(0..) {
                let member = self.b.extract_value(value, index);
                self.write(member, offset);
            }
            return;
        }
        let (pieces, whole_bytes) = self.covered(ty, offset);
        if whole_bytes != ty {
            let int = self.b.reinterpret(value, Type::int(self.b.types.bits(ty)));
            value = self.b.zext(int, whole_bytes);
        }
        for piece in pieces {
            let part = self.b.slice(value, 8 * (piece.start - offset) as u32, self.variables.types[piece.slot]);
            self.variables.events[self.block].push(Event::Write(piece.slot, part));
        }
    }

    fn read(&mut self, ty: Type, offset: u64) -> Value {
        if ty.is_aggregate() {
            let members: SmallVec<[Value; 8]> =
                self.b.types.members_at(ty, offset).map(|(member, offset)| self.read(member, offset)).collect();
            return self.b.aggregate(ty, &members);
        }
        let (pieces, whole_bytes) = self.covered(ty, offset);
        let mut parts = SmallVec::<[Value; 8]>::new();
        for piece in pieces {
            parts.push(self.b.function.create(Node::new(self.variables.types[piece.slot], Op::Placeholder)));
            self.variables.events[self.block].push(Event::Read(piece.slot, parts[parts.len() - 1]));
        }
        let whole = self.b.concat(&parts, whole_bytes);
        self.b.slice(whole, 0, ty)
    }
}
