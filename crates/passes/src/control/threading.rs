//! Jump threading: where the edge into a small block decides which way that block leaves, the edge gets its own copy,
//! which goes straight there.
//!
//! A block with a convergent instruction is never copied, since the threads that met at it would no longer meet. Nor
//! is the header of a loop, which would give the loop a second entry.
//!
//! Threading a loop's exit takes the blocks that lead only to it out of the loop. Threads then run them after the loop
//! has ended for all, not in their own trip: a ballot there sees other lanes, and a lock is never released for those
//! that still spin. So in a loop where threads communicate, no block with an effect is allowed to leave.

mod exits;

use smallvec::SmallVec;
use warpsmith_ir::{Block, Effects, EntitySet, Function, Marker, Module, Op, Position, Result, Type, Value, fold};

use self::exits::Exits;
use super::{MOST_EDGES, cycle_entries};
use crate::edit::Cloner;
use crate::{Change, Context, propagate};

/// The most that may be left of a block in each copy, and the most instructions looked at.
const BUDGET: u32 = 4;
const LONGEST: usize = 32;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let order = context.dominators(function).reverse_postorder();
    let headers = cycle_entries(function, order);
    let mut cloner = Cloner::within(context.types);
    let mut changed = false;
    // A block that has got an edge from a copy waits for the next run, when its phis' inputs have been mended.
    let mut waiting = EntitySet::new();
    let mut exits = Exits::new(function, context, !headers.is_empty());
    for &block in order {
        if headers.contains(block) || waiting.contains(block) || !is_candidate(function, context, block) {
            continue;
        }
        let outcomes: SmallVec<[Outcome; 4]> = function
            .predecessors(block)
            .to_vec()
            .into_iter()
            .filter_map(|from| outcome(function, context, from, block))
            .collect();
        if outcomes.is_empty() || !exits.may_thread(function, block, &outcomes) {
            continue;
        }
        let affordable = outcomes.iter().filter(|outcome| outcome.size <= BUDGET);
        let mut edges: SmallVec<[(Block, Block); 4]> = affordable.map(|outcome| (outcome.to, outcome.from)).collect();
        edges.sort_unstable();
        for group in edges.chunk_by(|&(to, _), &(next, _)| to == next) {
            let copy = function.split_predecessors(block, |from| group.iter().any(|&(_, source)| source == from));
            let phis: SmallVec<[Value; 8]> = function.phis(copy).collect();
            function.remove_terminator(copy);
            cloner.restart();
            cloner.decided = Some((block, group[0].0));
            cloner.enter(function, block, copy, &phis);
            cloner.copy_instructions(function, block, Position::End(copy));
            cloner.copy_terminator(function, block, copy, |_, _, target| target);
            waiting.insert(group[0].0);
            changed = true;
        }
    }
    if changed {
        cloner.versions.repair(function, context.types);
    }
    Ok(Change::control_flow_if(changed))
}

/// Whether a thread that runs a copy of an instruction does the same as one that runs the original.
pub(crate) fn can_copy(function: &Function, context: &Context, value: Value) -> bool {
    !context.module.effects(function, value).contains(Effects::CONVERGENT)
        && !is_unique(function, context.module, value)
}

/// Whether an instruction must not be copied even where all threads go the same way.
pub(crate) fn is_unique(function: &Function, module: &Module, value: Value) -> bool {
    match function[value].op {
        Op::Alloca { .. } => true,
        Op::Call { site, .. } => {
            let callee = function.callee(value).and_then(|callee| module.symbols[callee].prototype());
            module.call_sites[site].attributes.function.has(Marker::NoDuplicate)
                || callee.is_some_and(|prototype| prototype.has(Marker::NoDuplicate))
        }
        _ => function.ty(value) == Type::TOKEN,
    }
}

fn is_candidate(function: &Function, context: &Context, block: Block) -> bool {
    (2..=MOST_EDGES).contains(&function.predecessors(block).len())
        && function.successors(block).len() > 1
        && function.instructions(block).nth(LONGEST).is_none()
        && function.instructions(block).all(|value| can_copy(function, context, value))
}

/// Where a block goes when it is entered by one edge.
struct Outcome {
    from: Block,
    to: Block,
    /// What is left of the block on that way.
    size: u32,
}

fn outcome(function: &mut Function, context: &Context, from: Block, block: Block) -> Option<Outcome> {
    let mut known = SmallVec::<[(Value, Value); 8]>::from_iter(established(function, from, block));
    let mut left = 0;
    let edge = function.edge_index(from, block);
    let mut cursor = function.first(block);
    while let Some(value) = cursor {
        cursor = function.next(value);
        let look_up = |known: &[(Value, Value)], value: Value| {
            known.iter().find(|&&(key, _)| key == value).map_or(value, |&(_, replacement)| replacement)
        };
        if function[value].op.is_phi() {
            let input = look_up(&known, function.operands(value)[edge]);
            if function[input].op.is_constant() {
                known.push((value, input));
            }
            continue;
        }
        if !function.operands(value).iter().any(|&operand| look_up(&known, operand) != operand) {
            left += context.costs().size(function, value);
            continue;
        }
        let mut node = function.duplicate(value);
        for operand in function.operands_of_mut(&mut node).iter_mut() {
            *operand = look_up(&known, *operand);
        }
        if node.op.is_terminator() {
            return propagate::taken_target(function, &node).map(|to| Outcome { from, to, size: left });
        }
        match fold::simplify(function, context.types, &node) {
            Some(simpler) => known.push((value, simpler)),
            None => left += context.costs().size(function, value),
        }
    }
    None
}

/// The condition of the nearest branch on the way to an edge, and its outcome there.
fn established(function: &mut Function, mut from: Block, mut to: Block) -> Option<(Value, Value)> {
    for _ in 0..2 {
        match (function[function.terminator(from)].op, function.predecessors(from)) {
            (Op::Branch { cond, targets }, _) if targets[0] != targets[1] => {
                return Some((cond, function.constant(Type::I1, (targets[0] == to).into())));
            }
            (_, &[only]) => (from, to) = (only, from),
            _ => break,
        }
    }
    None
}
