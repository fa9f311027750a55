//! Keeps a small array in registers even where its index is not a constant. Such a load becomes a choice among all the
//! elements that it could read, and a store a choice for each element that it could write. Every access is then at a
//! constant offset, and `sroa` does the rest. That is more instructions than scratch memory takes, but far less time.
//!
//! Where the index is uniform, the elements are gathered in a vector instead, which
//! [the hardware indexes](super::uniform_indices).

use warpsmith_ir::{
    Access, Align, Builder, CastOp, Flags, Function, IntPredicate, Intrinsic, Node, Op, Result, Type, Value,
};
use warpsmith_passes::analysis::{Users, fixed_size};
use warpsmith_passes::{Change, Context};

use super::divergence::Divergence;
use super::uniform_indices::FEWEST_LANES;
use crate::Amdgcn;

/// The most dwords that an object may have.
const MOST_DWORDS: u64 = 32;
/// The most dwords that an access with a divergent index may choose among. One outside all loops may choose among more,
/// if that lets others be indexed by the hardware.
const MOST_CHOICES: u64 = 16;

/// What is known of a pointer's offset in its object: it is `constant` plus some multiple of `step`.
#[derive(Clone, Copy)]
struct Offset {
    constant: i64,
    step: u64,
    /// Whether that holds only modulo 2^32.
    may_wrap: bool,
}

impl Offset {
    fn plus(self, function: &Function, flags: Flags, index: Value, stride: u64) -> Option<Self> {
        let is_unchecked = !flags.intersects(Flags::NUSW | Flags::INBOUNDS);
        let Some(index) = function.signed(index) else {
            let step = greatest_divisor(self.step, stride);
            return Some(Self { step, may_wrap: self.may_wrap || is_unchecked, ..self });
        };
        let constant = self.constant.checked_add(index.checked_mul(stride as i64)?)?;
        // Before any address can wrap, this must leave the stack far behind.
        let is_far = i32::try_from(constant.saturating_mul(2)).is_err();
        Some(Self { constant, may_wrap: self.may_wrap || is_far, ..self })
    }

    /// Wrapping keeps the remainder of a division only by a power of two.
    fn step(self) -> u64 {
        if self.may_wrap { greatest_divisor(self.step, 1 << 32) } else { self.step }
    }
}

/// A load or store whose offset is not a constant.
struct Indexed {
    access: Value,
    ptr: Value,
    bytes: u64,
    step: u64,
    may_wrap: bool,
    /// Those that it could have.
    offsets: Vec<u64>,
}

impl Indexed {
    fn has_few_choices(&self) -> bool {
        self.offsets.len() as u64 * self.bytes.div_ceil(4) <= MOST_CHOICES
    }

    fn suits_hardware(&self, function: &Function, divergence: &Divergence) -> bool {
        self.bytes.is_multiple_of(4)
            && self.offsets.len() >= FEWEST_LANES as usize
            && !divergence.varies(function, self.access, self.ptr)
    }
}

pub fn run(function: &mut Function, context: &Context, target: &Amdgcn) -> Result<Change> {
    let is_small = |&(_, size): &(Value, u64)| (8..=4 * MOST_DWORDS).contains(&size);
    let allocas = function.collect(|node| matches!(node.op, Op::Alloca { .. })).into_iter();
    let sized: Vec<_> = allocas
        .filter_map(|alloca| Some((alloca, fixed_size(function, context.types, alloca)?)))
        .filter(is_small)
        .collect();
    if sized.is_empty() {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let objects: Vec<_> = sized
        .into_iter()
        .filter_map(|(alloca, size)| Some((alloca, indexed_accesses(function, context, &users, alloca, size)?)))
        .collect();
    if objects.iter().all(|(_, accesses)| accesses.is_empty()) {
        return Ok(Change::Nothing);
    }
    let divergence = Divergence::of(context.module, function, target.subtarget);
    let loops = context.loops(function);
    let mut rewrites = Vec::new();
    for (alloca, accesses) in &objects {
        let (uniform, others): (Vec<_>, Vec<_>) =
            accesses.iter().partition(|access| access.suits_hardware(function, &divergence));
        let runs_once =
            |indexed: &Indexed| function.block_of(indexed.access).is_some_and(|block| loops.of(block).is_none());
        if others.iter().all(|access| access.has_few_choices() || !uniform.is_empty() && runs_once(access)) {
            rewrites.extend(uniform.into_iter().map(|access| (*alloca, access, true)));
            rewrites.extend(others.into_iter().map(|access| (*alloca, access, false)));
        }
    }
    if rewrites.is_empty() {
        return Ok(Change::Nothing);
    }
    for (alloca, indexed, is_uniform) in rewrites {
        let b = &mut Builder::before(function, context.types, indexed.access);
        b.function.resolve_operands(indexed.access);
        let loaded = if is_uniform { index_vectors(b, alloca, indexed) } else { choose(b, alloca, indexed) };
        match loaded {
            Some(loaded) => function.replace(indexed.access, loaded),
            None => function.unlink(indexed.access),
        }
    }
    warpsmith_passes::dead_code::sweep(function, context.module);
    Ok(Change::Instructions)
}

fn greatest_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}

/// `None` if the object would stay in memory anyway.
fn indexed_accesses(
    function: &Function,
    context: &Context,
    users: &Users,
    alloca: Value,
    size: u64,
) -> Option<Vec<Indexed>> {
    let mut found = Vec::new();
    let mut pending = vec![(alloca, Offset { constant: 0, step: 0, may_wrap: false })];
    while let Some((ptr, offset)) = pending.pop() {
        for &user in users.of(ptr) {
            let node = &function[user];
            let (ty, access) = match node.op {
                Op::PtrAdd { args: [_, index], stride } if node.ty.is_pointer() => {
                    pending.push((user, offset.plus(function, node.flags, index, stride.into())?));
                    continue;
                }
                Op::Cast { op: CastOp::AddrSpaceCast, .. } => {
                    pending.push((user, offset));
                    continue;
                }
                Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => continue,
                Op::Bulk { args: [_, _, length], .. } if offset.step == 0 && function.bits(length).is_some() => {
                    continue;
                }
                Op::Load { access, .. } => (node.ty, access),
                Op::Store { access, args: [stored, _] } if stored != ptr => (function.ty(stored), access),
                _ => return None,
            };
            if node.flags.contains(Flags::VOLATILE) || access.ordering.is_atomic() {
                return None;
            }
            if offset.step != 0 {
                let bytes = context.types.store_size(ty);
                let step = offset.step();
                let is_whole = !ty.is_aggregate() && (bytes < 4 || u64::from(context.types.bits(ty)) == 8 * bytes);
                let offsets = offsets(offset.constant, step, bytes, size).filter(|_| is_whole)?;
                found.push(Indexed { access: user, ptr, bytes, step, may_wrap: offset.may_wrap, offsets });
            }
        }
    }
    Some(found)
}

/// Where an access of so many bytes could be, unless those places overlap.
fn offsets(constant: i64, step: u64, bytes: u64, size: u64) -> Option<Vec<u64>> {
    let all: Vec<u64> =
        (constant.rem_euclid(step as i64) as u64..=size.checked_sub(bytes)?).step_by(step as usize).collect();
    ((1..=step).contains(&bytes) && !all.is_empty()).then_some(all)
}

/// Which of its offsets an access has.
fn index_of(b: &mut Builder, indexed: &Indexed) -> Value {
    let mut ptr = *b.function.operands(indexed.access).last().expect("an access has a pointer");
    let mut sum = b.constant(Type::I32, 0);
    let mut constant_bytes = 0i64;
    loop {
        b.function.resolve_operands(ptr);
        ptr = match b.function[ptr].op {
            Op::PtrAdd { args: [base, index], stride } if let Some(index) = b.function.signed(index) => {
                constant_bytes = constant_bytes.wrapping_add(index.wrapping_mul(stride.into()));
                base
            }
            Op::PtrAdd { args: [base, index], stride } => {
                let index = b.resize(index, Type::I32, true);
                let factor = b.constant(Type::I32, (u64::from(stride) / indexed.step).into());
                let steps = b.mul(index, factor);
                sum = b.add(sum, steps);
                base
            }
            Op::Cast { arg, .. } => arg,
            _ => break,
        };
    }
    let index = b.add_with(sum, (constant_bytes.div_euclid(indexed.step as i64) as u32).into());
    if !indexed.may_wrap {
        return index;
    }
    // The offset wraps sooner than a count of steps does.
    b.and_with(index, (u64::from(u32::MAX) / indexed.step).into())
}

const UNALIGNED: Access = Access::plain(Align::ONE);

fn stored_by(b: &Builder, access: Value) -> Option<Value> {
    match b.function[access].op {
        Op::Store { args: [stored, _], .. } => Some(stored),
        _ => None,
    }
}

/// Returns what a load gives.
fn choose(b: &mut Builder, alloca: Value, indexed: &Indexed) -> Option<Value> {
    let stored = stored_by(b, indexed.access);
    let ty = b.ty(stored.unwrap_or(indexed.access));
    let actual = index_of(b, indexed);
    let mut chosen = None;
    for (index, &offset) in (0..).zip(&indexed.offsets) {
        let place = b.offset(alloca, offset);
        let is_here = b.icmp_with(IntPredicate::Eq, actual, index);
        let element = b.load(ty, place, UNALIGNED, Flags::empty());
        match stored {
            Some(stored) => {
                let updated = b.select(is_here, stored, element);
                b.store(updated, place, UNALIGNED, Flags::empty());
            }
            None => chosen = Some(chosen.map_or(element, |other| b.select(is_here, element, other))),
        }
    }
    chosen
}

/// Each dword of the access has a vector of its own, so one index serves them all. Returns what a load gives.
fn index_vectors(b: &mut Builder, alloca: Value, indexed: &Indexed) -> Option<Value> {
    let stored = stored_by(b, indexed.access);
    let index = index_of(b, indexed);
    let vector_type = Type::I32.vector(indexed.offsets.len() as u32);
    let mut loaded = Vec::new();
    for byte in (0..indexed.bytes).step_by(4) {
        let places = Vec::from_iter(indexed.offsets.iter().map(|offset| b.offset(alloca, offset + byte)));
        let lanes = Vec::from_iter(places.iter().map(|&place| b.load(Type::I32, place, UNALIGNED, Flags::empty())));
        let vector = b.concat(&lanes, vector_type);
        let Some(stored) = stored else {
            loaded.push(b.emit(Node::new(Type::I32, Op::ExtractElement([vector, index]))));
            continue;
        };
        let dword = b.slice(stored, 8 * byte as u32, Type::I32);
        let updated = b.emit(Node::new(vector_type, Op::InsertElement([vector, dword, index])));
        for (lane, place) in (0..).zip(places) {
            let element = b.lane(updated, lane);
            b.store(element, place, UNALIGNED, Flags::empty());
        }
    }
    stored.is_none().then(|| b.concat(&loaded, b.ty(indexed.access)))
}
