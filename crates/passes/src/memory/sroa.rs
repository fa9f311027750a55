//! Scalar replacement of aggregates: a stack object that is only loaded, stored, copied and filled, at constant
//! offsets, becomes values.
//!
//! The object is cut wherever an access begins or ends. Each piece is then a variable that accesses cover whole: a
//! store slices its value among them, and a load concatenates them.

mod bulk;
mod simple;

use smallvec::SmallVec;
use warpsmith_ir::{
    Block, Builder, CastOp, EntityRef, Flags, Function, Intrinsic, Node, Op, Result, Type, Types, Value,
};

use crate::analysis::{Users, fixed_size};
use crate::edit::ssa::{Event, Slot, Variables};
use crate::edit::walk;
use crate::{Change, Context, dead_code};

/// No thread has a stack of this size.
const MOST_BYTES: u64 = 1 << 24;
/// An access of up to this many bytes is always worth taking apart.
pub(crate) const SHORT_BYTES: u64 = 2048;
/// Longer ones may have this many bytes for each access of their object, which keeps the code in step with the input.
const BYTES_PER_ACCESS: u64 = 64;
/// Promoting an object frees those whose addresses it held; this is how many times that is followed.
const MOST_ROUNDS: usize = 6;

/// A stack object whose every use is understood.
struct Object {
    alloca: Value,
    accesses: SmallVec<[Reference; 4]>,
    lifetime_markers: SmallVec<[Value; 2]>,
}

/// A load, store or bulk operation, with the operand that points into an object and its offset.
#[derive(Clone, Copy)]
struct Reference {
    access: Value,
    ptr: Value,
    offset: u64,
}

/// The bytes from `start` to the next piece.
#[derive(Clone, Copy)]
struct Piece {
    start: u64,
    slot: Slot,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let (promoted, is_any_left) = simple::promote(function, context.types);
    let mut change = Change::instructions_if(promoted);
    for _ in (0..MOST_ROUNDS).take_while(|_| is_any_left) {
        let (mut objects, mut others) = promotable(function, context);
        if objects.is_empty() {
            break;
        }
        if bulk::split(function, context, &objects) {
            (objects, others) = promotable(function, context);
        }
        promote(function, context, &objects);
        change = Change::Instructions;
        if others == 0 {
            break;
        }
    }
    if change != Change::Nothing {
        function.compact_if_sparse();
    }
    Ok(change)
}

fn promote(function: &mut Function, context: &Context, objects: &[Object]) {
    let mut variables = Variables::default();
    let pieces: Vec<Vec<Piece>> =
        objects.iter().map(|object| cut(function, context.types, object, &mut variables)).collect();
    let mut places = vec![None; function.value_count()];
    for (object, index) in objects.iter().zip(0u32..) {
        for found in &object.accesses {
            places[found.access.index()] = Some((index, found.offset as u32));
        }
        for marker in &object.lifetime_markers {
            places[marker.index()] = Some((index, 0));
        }
    }
    let dominators = context.dominators(function);
    walk(function, dominators.preorder(), |function, block, access| {
        let Some(&Some((object, offset))) = places.get(access.index()) else { return };
        let node = function[access];
        let b = Builder::before(function, context.types, access);
        let mut rewrite = Rewrite { b, pieces: &pieces[object as usize], variables: &mut variables, block };
        match node.op {
            Op::Store { args: [value, _], .. } => rewrite.write(value, offset.into()),
            Op::Load { .. } => {
                let value = rewrite.read(node.ty, offset.into());
                return function.replace(access, value);
            }
            Op::Intrinsic { id: Intrinsic::LifetimeStart, .. } => rewrite.forget(),
            _ => {}
        }
        function.unlink(access);
    });
    variables.promote(function, context.types, dominators);
    dead_code::sweep(function, context.module);
}

/// The objects that can be promoted, and how many others cannot because their address is stored somewhere.
fn promotable(function: &Function, context: &Context) -> (Vec<Object>, usize) {
    let sized =
        |alloca: Value| Some((alloca, fixed_size(function, context.types, alloca).filter(|&size| size <= MOST_BYTES)?));
    let candidates: Vec<_> =
        function.collect(|node| matches!(node.op, Op::Alloca { .. })).into_iter().filter_map(sized).collect();
    if candidates.is_empty() {
        return Default::default();
    }
    let users = Users::new(function);
    let mut objects = Vec::new();
    let mut held = 0;
    for (alloca, size) in candidates {
        let mut is_held = false;
        objects.extend(examine(function, context, &users, alloca, size, &mut is_held));
        held += usize::from(is_held);
    }
    (objects, held)
}

fn examine(
    function: &Function,
    context: &Context,
    users: &Users,
    alloca: Value,
    size: u64,
    is_held: &mut bool,
) -> Option<Object> {
    let mut object = Object { alloca, accesses: SmallVec::new(), lifetime_markers: SmallVec::new() };
    let mut pending = SmallVec::<[(Value, i64); 8]>::from_slice(&[(alloca, 0)]);
    let mut long_bytes = 0;
    while let Some((ptr, offset)) = pending.pop() {
        for &access in users.of(ptr) {
            let node = &function[access];
            let bytes = match node.op {
                Op::PtrAdd { args: [_, index], stride } if node.ty.is_pointer() => {
                    pending.push((access, offset.checked_add(function.signed(index)?.checked_mul(stride.into())?)?));
                    continue;
                }
                Op::Cast { op: CastOp::AddrSpaceCast, .. } => {
                    pending.push((access, offset));
                    continue;
                }
                Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => {
                    object.lifetime_markers.push(access);
                    continue;
                }
                _ if node.flags.contains(Flags::VOLATILE) => return None,
                Op::Load { .. } => context.types.store_size(node.ty),
                Op::Store { args: [value, _], .. } if value != ptr => context.types.store_size(function.ty(value)),
                Op::Bulk { args: [_, _, length], .. } => function.bits(length)?,
                op => {
                    *is_held = matches!(op, Op::Store { .. });
                    return None;
                }
            };
            let offset = u64::try_from(offset).ok().filter(|offset| offset.saturating_add(bytes) <= size)?;
            object.accesses.push(Reference { access, ptr, offset });
            if bytes > SHORT_BYTES {
                long_bytes += bytes;
            }
        }
    }
    (long_bytes <= BYTES_PER_ACCESS * object.accesses.len() as u64).then_some(object)
}

/// Calls `visit` with each scalar or vector that is loaded from an object or stored to it, and its offset.
fn for_each_leaf(function: &Function, types: &Types, object: &Object, mut visit: impl FnMut(Type, u64)) {
    for &Reference { access, offset, .. } in &object.accesses {
        match function[access].op {
            Op::Store { args: [value, _], .. } => types.for_each_leaf(function.ty(value), offset, &mut visit),
            Op::Load { .. } => types.for_each_leaf(function.ty(access), offset, &mut visit),
            _ => {}
        }
    }
}

/// Where something starts, with its type, or ends.
type Bound = (u64, Option<Type>);

/// The start and type of each stretch between sorted bounds, and then one that marks the end. A stretch has the type
/// of the first access that is exactly it, or else is some lanes of a vector, or else an integer.
fn stretches(types: &Types, bounds: &[Bound]) -> impl Iterator<Item = (u64, Type)> {
    let mut groups = bounds.chunk_by(|&(offset, _), &(next, _)| offset == next).peekable();
    std::iter::from_fn(move || {
        let group = groups.next()?;
        let start = group[0].0;
        let bits = groups.peek().map_or(1, |next| next[0].0 - start) as u32 * 8;
        let mut starting = group.iter().filter_map(|&(_, ty)| ty);
        let exact = starting.clone().find(|&leaf| types.bits(leaf) == bits);
        let lanes = || {
            let lane = starting.find(|leaf| leaf.is_vector() && bits.is_multiple_of(types.lane_bits(*leaf)))?.element();
            Some(if bits == types.bits(lane) { lane } else { lane.vector(bits / types.bits(lane)) })
        };
        Some((start, exact.or_else(lanes).unwrap_or(Type::int(bits))))
    })
}

fn cut(function: &Function, types: &Types, object: &Object, variables: &mut Variables) -> Vec<Piece> {
    let mut bounds = SmallVec::<[Bound; 16]>::new();
    for_each_leaf(function, types, object, |leaf, start| {
        let pair = [(start, Some(leaf)), (start + types.store_size(leaf), None)];
        if !bounds.ends_with(&pair) {
            bounds.extend(pair);
        }
    });
    bounds.sort_by_key(|&(offset, _)| offset);
    stretches(types, &bounds).map(|(start, ty)| Piece { start, slot: variables.types.push(ty) }).collect()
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
        let size = self.b.types.store_size(ty);
        let place = |at: u64| self.pieces.partition_point(|piece| piece.start < at);
        let whole_bytes = if u64::from(self.b.types.bits(ty)) == 8 * size { ty } else { Type::int(8 * size as u32) };
        (&self.pieces[place(offset)..place(offset + size)], whole_bytes)
    }

    /// What the object held before its lifetime started need not be carried here.
    fn forget(&mut self) {
        for piece in self.pieces.split_last().map_or(&[][..], |(_, rest)| rest) {
            let undef = self.b.function.undef(self.variables.types[piece.slot]);
            self.variables.events[self.block].push(Event::Write(piece.slot, undef));
        }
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
