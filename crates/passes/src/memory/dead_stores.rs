//! Deletes the stores that nothing reads: those to a stack object that is never loaded, and those that every path
//! overwrites, or outlives the object, first.
//!
//! One backward walk carries a short list of the bytes whose contents no longer matter. A block starts from what all
//! its successors agree on, and knows nothing across a back edge. A block that overflows the list is gone through
//! again by itself, with hash tables.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Block, BulkOp, Effects, Function, Intrinsic, Op, Result, SecondaryMap, Value};

use crate::analysis::{AccessIndex, Location, Touch, Use, origins};
use crate::{Change, Context, dead_code};

const MOST_TRACKED: usize = 24;

type Dead = SmallVec<[Location; 4]>;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut dead_at = SecondaryMap::<Block, Dead>::new();
    let mut changed = false;
    let allocas = function.collect(|node| matches!(node.op, Op::Alloca { .. }));
    let whole = |function: &Function, alloca: Value| Location::at(function, context, alloca, u64::MAX);
    for &block in context.dominators(function).reverse_postorder().iter().rev() {
        let mut dead: Dead = match function.successors(block) {
            [] => allocas.iter().take(MOST_TRACKED).filter_map(|&alloca| whole(function, alloca)).collect(),
            [first, others @ ..] => {
                let is_agreed = |location: &&Location| {
                    others.iter().all(|&other| dead_at[other].iter().any(|bytes| bytes.covers(location)))
                };
                dead_at[*first].iter().filter(is_agreed).copied().collect()
            }
        };
        let mut has_overflowed = false;
        let mut cursor = function.previous(function.terminator(block));
        while let Some(value) = cursor {
            cursor = function.previous(value);
            let effects = context.module.effects(function, value);
            if !effects.intersects(Effects::READS | Effects::WRITES | Effects::OBSERVABLE) {
                continue;
            }
            let overwritten = match function[value].op {
                Op::Intrinsic { id: Intrinsic::LifetimeEnd | Intrinsic::LifetimeStart, .. } => {
                    let object = function.operands(value)[0];
                    dead.extend(
                        matches!(function[object].op, Op::Alloca { .. }).then(|| whole(function, object)).flatten(),
                    );
                    continue;
                }
                Op::Intrinsic { id: Intrinsic::Assume | Intrinsic::NoAliasScope, .. } => continue,
                _ if effects.contains(Effects::OBSERVABLE) => None,
                Op::Store { .. } => Location::of(function, context, value),
                Op::Bulk { .. } => Location::of_bulk(function, context, value, 0),
                _ => None,
            };
            if overwritten.is_some_and(|location| {
                dead.iter().any(|bytes| bytes.covers(&location)) || is_never_read(function, context, location.base)
            }) {
                function.unlink(value);
                changed = true;
                continue;
            }
            match (function[value].op, Touch::of(function, context, value)) {
                // It may not return, and then the host sees memory as it is.
                _ if effects.contains(Effects::OBSERVABLE)
                    && !matches!(function[value].op, Op::Load { .. } | Op::Store { .. }) =>
                {
                    dead.retain(|bytes| {
                        bytes.private_object().is_some() && !matches!(function[value].op, Op::Bulk { .. })
                    });
                }
                (Op::Store { .. } | Op::Bulk { op: BulkOp::Set, .. }, _) if overwritten.is_some() => {}
                (_, Some(Touch::Copy { from, .. })) => dead.retain(|bytes| !from.may_overlap(bytes, context)),
                (_, Some(touch)) => dead.retain(|bytes| !touch.reaches(bytes, context)),
                (_, None) => {}
            }
            let is_exact = matches!(function[value].op, Op::Store { .. });
            // The type of a later store says nothing about who reads an earlier one.
            dead.extend(overwritten.filter(|_| is_exact).map(|mut location| {
                location.attachments = None;
                location
            }));
            if dead.len() > MOST_TRACKED {
                dead.drain(..dead.len() - MOST_TRACKED);
                has_overflowed = true;
            }
        }
        dead_at[block] = dead;
        changed |= has_overflowed && delete_overwritten(function, context, block);
    }
    if changed || !allocas.is_empty() {
        changed |= drop_idle_markers(function, context);
        dead_code::sweep(function, context.module);
    }
    Ok(Change::instructions_if(changed))
}

/// Deletes the stores that a later one of the same block repeats before anything reads them.
fn delete_overwritten(function: &mut Function, context: &Context, block: Block) -> bool {
    let mut reads = AccessIndex::default();
    let mut store_times = FxHashMap::default();
    let mut dead = Vec::new();
    let backwards = std::iter::successors(function.last(block), |&value| function.previous(value));
    for (value, time) in backwards.zip(1..) {
        if context.module.effects(function, value).contains(Effects::OBSERVABLE) {
            reads.add(time, &Touch::Everywhere);
            continue;
        }
        match (function[value].op, Touch::of(function, context, value)) {
            (Op::Store { .. }, Some(Touch::At { mut location, .. })) => {
                location.attachments = None;
                let later = store_times.insert((location.base, location.offset, location.size), time);
                if later.is_some_and(|later| !reads.overlaps_since(later, &location, context)) {
                    dead.push(value);
                }
            }
            (_, Some(touch)) => reads.add(time, &touch),
            (_, None) => {}
        }
    }
    for &store in &dead {
        function.unlink(store);
    }
    !dead.is_empty()
}

fn is_unread(function: &Function, context: &Context, object: Value) -> bool {
    matches!(function[object].op, Op::Alloca { .. })
        && !context.pointer_uses(function).of(object).intersects(Use::READ | Use::PASSED | Use::ORDERED)
}

fn is_never_read(function: &Function, context: &Context, ptr: Value) -> bool {
    origins(function, ptr).is_some_and(|origins| origins.iter().all(|&origin| is_unread(function, context, origin)))
}

/// Lifetime markers would keep an object that is otherwise gone.
fn drop_idle_markers(function: &mut Function, context: &Context) -> bool {
    let mut markers = function
        .collect(|node| matches!(node.op, Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. }));
    markers.retain(|&marker| is_unread(function, context, function.operands(marker)[0]));
    for &marker in &markers {
        function.unlink(marker);
    }
    !markers.is_empty()
}
