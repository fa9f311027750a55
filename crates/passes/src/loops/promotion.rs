//! Scalar promotion: a location that a loop reads and writes through one fixed address is loaded before the loop and
//! stored after it. The accesses go to a new stack object, which SROA then turns into phis.
//!
//! No store may appear on a path that had none, since another thread may own the location there.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Effects, EntitySet, Flags, Function, Op, Position, Value};

use super::shape::Shape;
use crate::Context;
use crate::analysis::may_not_return;
use crate::analysis::{Location, Touch, is_dereferenceable};

/// A loop with more accesses, or more exits, than this is left alone.
const MOST_ACCESSES: usize = 256;
const MOST_EXITS: usize = 8;

pub(super) fn run(function: &mut Function, context: &Context, shape: &Shape, temporaries: &mut EntitySet<Value>) {
    let is_candidate = |value: Value| match function[value].op {
        Op::Store { args: [_, ptr], .. } => shape.is_invariant(function, ptr) && !temporaries.contains(ptr),
        _ => false,
    };
    let stores: Vec<Value> =
        shape.instructions(function).filter(|&value| is_candidate(value)).take(MOST_ACCESSES).collect();
    if stores.is_empty() || shape.exits.len() > MOST_EXITS || !shape.has_own_exits(function) {
        return;
    }
    let is_real = |&value: &Value| function.address(value).is_none_or(|ptr| !temporaries.contains(ptr));
    let touch = |value: Value| Some((value, Touch::of(function, context, value)?));
    let mut touches: Vec<(Value, Touch)> =
        shape.instructions(function).filter(is_real).filter_map(touch).take(MOST_ACCESSES + 1).collect();
    if touches.len() > MOST_ACCESSES
        || shape.instructions(function).any(|value| may_not_return(function, context, value))
    {
        return;
    }
    if !shape.declares_scopes(function) {
        for (_, touch) in &mut touches {
            if let Touch::At { location, .. } = touch {
                *location = location.in_one_trip();
            }
        }
    }
    for store in stores {
        if let Some(accesses) =
            promotable(function, context, shape, &touches, store).filter(|accesses| accesses.contains(&store))
        {
            touches.retain(|&(value, _)| !accesses.contains(&value));
            temporaries.insert(promote(function, context, shape, &accesses, store));
        }
    }
}

/// All the loop's accesses of what a store writes, if they are plain and of the same bytes.
fn promotable(
    function: &Function,
    context: &Context,
    shape: &Shape,
    touches: &[(Value, Touch)],
    store: Value,
) -> Option<SmallVec<[Value; 4]>> {
    let Op::Store { access, args: [stored, ptr] } = function[store].op else { return None };
    let mut location = Location::of(function, context, store)?;
    location.attachments = None;
    let mut accesses = SmallVec::<[Value; 4]>::new();
    let is_same = |value: Value| {
        let moved = if let Op::Store { args, .. } = function[value].op { args[0] } else { value };
        !context.module.effects(function, value).contains(Effects::OBSERVABLE)
            && function[value].op.access().is_some_and(|access| !access.ordering.is_atomic())
            && function.address(value) == Some(ptr)
            && function.ty(moved) == function.ty(stored)
    };
    accesses.extend(touches.iter().map(|&(value, _)| value).filter(|&value| is_same(value)));
    if accesses.iter().all(|&value| function.attachments(value) == function.attachments(store)) {
        location.attachments = function.attachments(store);
    }
    let is_alone = touches.iter().all(|(value, touch)| accesses.contains(value) || !touch.reaches(&location, context));
    let is_always_written = shape.always_reaches(context.dominators(function), function.block_of(store)?);
    let is_private =
        location.private_object().is_some() && is_dereferenceable(function, context, ptr, location.size, access.align);
    (is_alone && (is_always_written || is_private) && !function.ty(stored).is_aggregate()).then_some(accesses)
}

/// Returns the stack object.
fn promote(function: &mut Function, context: &Context, shape: &Shape, accesses: &[Value], store: Value) -> Value {
    let Op::Store { access, args: [stored, ptr] } = function[store].op else { unreachable!("it is a store") };
    let ty = function.ty(stored);
    let start = function.start_of(function.entry());
    let attachments = function
        .attachments(store)
        .filter(|&list| accesses.iter().all(|&value| function.attachments(value) == Some(list)));
    let mut b = Builder::at(function, context.types, start);
    let temporary = b.alloca(ty, access.align);
    b.location = b.function.location(store);
    let mut exits: SmallVec<[Block; 2]> = shape.exits.iter().map(|&(_, to)| to).collect();
    exits.sort_unstable();
    exits.dedup();
    let before = (Position::Before(b.function.terminator(shape.preheader)), ptr, temporary);
    let after = SmallVec::<[_; 2]>::from_iter(exits.iter().map(|&exit| (b.function.start_of(exit), temporary, ptr)));
    for (position, from, to) in after.into_iter().chain([before]) {
        b.position = position;
        let value = b.load(ty, from, access, Flags::empty());
        let store = b.store(value, to, access, Flags::empty());
        for made in [value, store] {
            b.function.set_attachments(made, attachments);
        }
    }
    for &value in accesses {
        let operand = function[value].op.address_operand().expect("it is an access");
        function.operands_mut(value)[operand] = temporary;
    }
    temporary
}
