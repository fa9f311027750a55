//! Keeps a small array in registers even where its index is not a constant. Such a load becomes a choice among all the
//! elements that it could read, and a store a choice for each element that it could write. Every access is then at a
//! constant offset, and `sroa` does the rest. That is more instructions than scratch memory takes, but far less time.

use warpsmith_ir::*;
use warpsmith_passes::analysis::Users;
use warpsmith_passes::lower::allocas;
use warpsmith_passes::{Change, Context};

/// The most words that one access may choose among, and that an object may have.
const MOST_CHOICES: u64 = 16;
const MOST_WORDS: u64 = 32;

/// What is known of a pointer's offset in its object: it is `constant` plus some multiple of `step`.
#[derive(Clone, Copy)]
struct Offset {
    constant: i64,
    step: u64,
}

/// A load or store, and the offsets that it could have.
type Indexed = (Value, Vec<u64>);

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let is_small = |&(_, size): &(Value, u64)| (8..=4 * MOST_WORDS).contains(&size);
    let allocas = function.collect(|node| matches!(node.op, Op::Alloca { .. })).into_iter();
    let sized: Vec<_> = allocas
        .filter_map(|own| Some((own, allocas::fixed_size(function, context.types, own)?)))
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
    for (alloca, accesses) in &objects {
        accesses.iter().for_each(|(access, offsets)| {
            choose(&mut Builder::before(function, context.types, *access), *alloca, *access, offsets)
        });
    }
    if objects.iter().all(|object| object.1.is_empty()) {
        return Ok(Change::Nothing);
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
    let (mut found, mut pending) = (Vec::new(), vec![(alloca, Offset { constant: 0, step: 0 })]);
    while let Some((ptr, offset)) = pending.pop() {
        for &user in users.of(ptr) {
            let node = &function[user];
            let (ty, access) = match node.op {
                Op::PtrAdd { args: [_, index], stride } if node.ty.is_pointer() => {
                    pending.push((
                        user,
                        match function.signed(index) {
                            Some(index) => Offset {
                                constant: offset.constant.checked_add(index.checked_mul(stride.into())?)?,
                                ..offset
                            },
                            None => Offset { step: greatest_divisor(offset.step, stride.into()), ..offset },
                        },
                    ));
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
                found.push((user, offsets(offset, context.types.store_size(ty), size).filter(|_| !ty.is_aggregate())?));
            }
        }
    }
    Some(found)
}

/// Where an access of so many bytes could be, unless those places overlap or are too many.
fn offsets(Offset { constant, step }: Offset, bytes: u64, size: u64) -> Option<Vec<u64>> {
    let all: Vec<u64> =
        (constant.rem_euclid(step as i64) as u64..=size.checked_sub(bytes)?).step_by(step as usize).collect();
    (bytes <= step && (1..=MOST_CHOICES).contains(&(all.len() as u64 * bytes.div_ceil(4)))).then_some(all)
}

/// The bytes from an object to a pointer into it.
fn offset_of(b: &mut Builder, mut ptr: Value) -> Value {
    let mut sum = b.constant(Type::I32, 0);
    loop {
        b.function.resolve_operands(ptr);
        ptr = match b.function[ptr].op {
            Op::PtrAdd { args: [base, index], stride } => {
                let (index, stride) = (b.resize(index, Type::I32, true), b.constant(Type::I32, stride.into()));
                let bytes = b.mul(index, stride);
                sum = b.add(sum, bytes);
                base
            }
            Op::Cast { arg, .. } => arg,
            _ => return sum,
        };
    }
}

fn choose(b: &mut Builder, alloca: Value, access: Value, offsets: &[u64]) {
    b.function.resolve_operands(access);
    let (stored, ptr, own) = match b.function[access].op {
        Op::Store { args: [stored, ptr], access } => (Some(stored), ptr, access),
        Op::Load { ptr, access } => (None, ptr, access),
        _ => unreachable!("only loads and stores are indexed"),
    };
    let (ty, actual, own) = (b.ty(stored.unwrap_or(access)), offset_of(b, ptr), Access { align: Align::ONE, ..own });
    let mut chosen = None;
    for &offset in offsets {
        let (place, is_here) = (b.offset(alloca, offset), b.icmp_with(IntPredicate::Eq, actual, offset.into()));
        let element = b.load(ty, place, own, Flags::empty());
        match stored {
            Some(stored) => {
                let updated = b.select(is_here, stored, element);
                b.store(updated, place, own, Flags::empty());
            }
            None => chosen = Some(chosen.map_or(element, |other| b.select(is_here, element, other))),
        }
    }
    match chosen {
        Some(chosen) => b.function.replace(access, chosen),
        None => b.function.unlink(access),
    }
}
