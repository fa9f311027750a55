//! Stack objects whose lifetimes never overlap share one alloca.
//!
//! An object may be alive at a point if some path from a `lifetime.start` reaches it with no `lifetime.end`. Two
//! objects conflict if one starts where the other may be alive.

use warpsmith_ir::*;

use crate::lower::allocas::fixed_size;
use crate::{Change, Context};

/// A bit for each object, so only this many of the largest take part.
type Objects = u128;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let is_marker =
        |node: &Node| matches!(node.op, Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. });
    let markers = function.collect(is_marker);
    let starts = |marker: Value| matches!(function[marker].op, Op::Intrinsic { id: Intrinsic::LifetimeStart, .. });
    let object_of = |marker: Value| function.operands(marker)[0];
    if markers.iter().any(|&marker| !matches!(function[object_of(marker)].op, Op::Alloca { .. })) {
        return Ok(Change::Nothing);
    }
    let sized = |object: Value| Some((std::cmp::Reverse(fixed_size(function, context.types, object)?), object));
    let mut objects: Vec<_> =
        markers.iter().filter(|&&marker| starts(marker)).filter_map(|&marker| sized(object_of(marker))).collect();
    // Elsewhere each run of an alloca makes another object.
    objects.retain(|entry| function.block_of(entry.1) == Some(function.entry()));
    objects.sort_unstable();
    objects.dedup();
    let objects: Vec<Value> = objects.iter().take(Objects::BITS as usize).map(|entry| entry.1).collect();
    if objects.len() < 2 {
        return Ok(Change::Nothing);
    }

    let conflicts = conflicts(function, context.dominators(function), &objects);
    // Each slot: the largest object in it, and all of them.
    let mut slots = Vec::<(Value, Objects)>::new();
    for (index, &object) in objects.iter().enumerate() {
        let Some((host, guests)) =
            slots.iter_mut().find(|slot| slot.1 & conflicts[index] == 0 && function.ty(slot.0) == function.ty(object))
        else {
            slots.push((object, 1 << index));
            continue;
        };
        *guests |= 1 << index;
        if let (Op::Alloca { align: needed, .. }, Op::Alloca { align, .. }) =
            (function[object].op, &mut function[*host].op)
        {
            *align = needed.max(*align);
        }
        function.move_to(*host, function.start_of(function.entry()));
        function.replace(object, *host);
    }
    Ok(Change::instructions_if(slots.len() < objects.len()))
}

/// For each object, those that it conflicts with.
fn conflicts(function: &Function, dominators: &Dominators, objects: &[Value]) -> Vec<Objects> {
    let mut events = SecondaryMap::<Block, Vec<(usize, bool)>>::new();
    for &block in dominators.reverse_postorder() {
        for value in function.instructions(block) {
            if let Op::Intrinsic { id: id @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), .. } =
                function[value].op
            {
                let index = objects.iter().position(|&object| object == function.operands(value)[0]);
                events[block].extend(index.map(|index| (index, id == Intrinsic::LifetimeStart)));
            }
        }
    }
    let (mut conflicts, mut alive_in) = (vec![0; objects.len()], SecondaryMap::<Block, Objects>::new());
    let mut pending: Vec<Block> = dominators.reverse_postorder().iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        let mut alive = alive_in[block];
        for &(index, starts) in &events[block] {
            conflicts[index] |= if starts { alive } else { 0 };
            alive = if starts { alive | 1 << index } else { alive & !(1 << index) };
        }
        for &next in function.successors(block) {
            if alive & !alive_in[next] != 0 {
                alive_in[next] |= alive;
                pending.push(next);
            }
        }
    }
    let column = |index: usize| (0..objects.len()).fold(0, |set, other| set | (conflicts[other] >> index & 1) << other);
    (0..objects.len()).map(|index| conflicts[index] | column(index)).collect()
}
