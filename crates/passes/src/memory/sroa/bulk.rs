//! Turns the copies and fills of promotable objects into loads and stores, of the types that the objects are used as.
//!
//! Those types spread along copies, so a struct that passes through a chain of temporaries keeps its fields, and a
//! pointer among them stays a pointer.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;
use warpsmith_ir::{Access, Builder, BulkOp, Flags, Function, Op, Type, Types, Value};

use super::{Bound, Object, for_each_leaf, stretches};
use crate::Context;

/// How often types spread forward and backward over all copies.
const SWEEPS: usize = 3;
/// The widest that a stretch of bytes with no known type is moved in.
const UNIT_BYTES: u64 = 8;

/// An object's number, and an offset in it.
type Place = (usize, u64);

struct Operation {
    length: u64,
    /// The destination and the source, where they are promotable.
    places: [Option<Place>; 2],
}

/// The bounds within each object.
struct Shapes(Vec<BTreeSet<Bound>>);

impl Shapes {
    /// The bounds in these bytes of an object, as offsets from the first.
    fn within(&self, (object, start): Place, length: u64) -> impl Iterator<Item = Bound> {
        self.0[object].range((start, None)..(start + length, None)).map(move |&(at, ty)| (at - start, ty))
    }

    fn spread(&mut self, from: Place, (object, start): Place, length: u64) -> bool {
        let bounds = SmallVec::<[Bound; 16]>::from_iter(self.within(from, length));
        let known = self.0[object].len();
        self.0[object].extend(bounds.iter().map(|&(at, ty)| (start + at, ty)));
        self.0[object].len() > known
    }
}

/// Returns whether there were any.
pub(super) fn split(function: &mut Function, context: &Context, objects: &[Object]) -> bool {
    let mut operations = BTreeMap::new();
    let mut shapes = Shapes(vec![BTreeSet::new(); objects.len()]);
    for (index, object) in objects.iter().enumerate() {
        for found in &object.accesses {
            let Op::Bulk { args: [to, source, length], .. } = function[found.access].op else { continue };
            let length = function.bits(length).unwrap_or(0);
            let operation = operations.entry(found.access).or_insert(Operation { length, places: [None; 2] });
            for (place, _) in operation.places.iter_mut().zip([to, source]).filter(|&(_, ptr)| ptr == found.ptr) {
                *place = Some((index, found.offset));
            }
            shapes.0[index].extend([(found.offset, None), (found.offset + length, None)]);
        }
        if !shapes.0[index].is_empty() {
            for_each_leaf(function, context.types, object, |leaf, start| {
                shapes.0[index].extend([(start, Some(leaf)), (start + context.types.store_size(leaf), None)]);
            });
        }
    }
    for _ in 0..SWEEPS {
        let copies = operations
            .values()
            .filter_map(|operation| Some((operation.places[0]?, operation.places[1]?, operation.length)));
        let spread = |(to, from, length)| shapes.spread(from, to, length) | shapes.spread(to, from, length);
        if copies.clone().chain(copies.rev()).map(spread).filter(|&grew| grew).count() == 0 {
            break;
        }
    }
    for (&bulk, &Operation { length, places }) in &operations {
        let mut bounds: Vec<Bound> = places.iter().flatten().flat_map(|&place| shapes.within(place, length)).collect();
        if bounds.iter().all(|&(_, ty)| ty.is_none()) {
            bounds.extend(
                places
                    .iter()
                    .flatten()
                    .flat_map(|&(object, start)| declared(function, context.types, &objects[object], start, length)),
            );
        }
        bounds.extend([(0, None), (length, None)]);
        bounds.sort_by_key(|&(offset, _)| offset);
        rewrite(&mut Builder::before(function, context.types, bulk), bulk, &bounds);
        function.unlink(bulk);
    }
    !operations.is_empty()
}

/// The bounds of the pointers, vectors and wide numbers in an object's own type.
fn declared(function: &Function, types: &Types, object: &Object, start: u64, length: u64) -> Vec<Bound> {
    let mut bounds = Vec::new();
    if let Op::Alloca { allocated, .. } = function[object.alloca].op {
        types.for_each_leaf(allocated, 0, &mut |leaf, at| {
            let size = types.store_size(leaf);
            if size >= 4 && at >= start && at + size <= start + length {
                bounds.extend([(at - start, Some(leaf)), (at - start + size, None)]);
            }
        });
    }
    bounds
}

fn rewrite(b: &mut Builder, bulk: Value, bounds: &[Bound]) {
    let Op::Bulk { op, aligns, args: [to, source, _] } = b.function[bulk].op else { return };
    let stretches: Vec<(u64, Type)> = stretches(b.types, bounds).collect();
    let mut fetched = Vec::new();
    for pair in stretches.windows(2) {
        let (mut start, stretch) = pair[0];
        let (end, _) = pair[1];
        let is_typed = !stretch.is_int()
            || stretch.lane_bits().is_power_of_two() && u64::from(stretch.lane_bits()) <= 8 * UNIT_BYTES;
        while start < end {
            let unit = aligns[0].at_offset(start).bytes().min(UNIT_BYTES).min(1 << (end - start).ilog2());
            let ty = if is_typed { stretch } else { Type::int(8 * unit as u32) };
            let value = if op == BulkOp::Set {
                repeated(b, source, ty)
            } else {
                let from = b.offset(source, start);
                b.load(ty, from, Access::plain(aligns[1].at_offset(start)), Flags::empty())
            };
            fetched.push((start, value));
            start += b.types.store_size(ty);
        }
    }
    for (start, value) in fetched {
        let to = b.offset(to, start);
        b.store(value, to, Access::plain(aligns[0].at_offset(start)), Flags::empty());
    }
}

/// The value of a type that has this byte throughout.
fn repeated(b: &mut Builder, byte: Value, ty: Type) -> Value {
    let int = Type::int(b.types.bits(ty));
    let ones = b.function.constant_from_words(int, &vec![0x0101_0101; int.lane_bits().div_ceil(32) as usize]);
    let wide = if b.function.is_zero(byte) { b.function.zero(int) } else { b.zext(byte, int) };
    let bits = if b.function.is_zero(wide) { wide } else { b.mul(wide, ones) };
    b.reinterpret(bits, ty)
}
