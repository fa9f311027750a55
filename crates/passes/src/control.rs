//! The passes that simplify control flow.

pub mod common_code;
pub mod constants;
mod if_conversion;
pub mod simplify;
pub mod switch_tables;
mod switches;
pub mod threading;

use smallvec::SmallVec;
use warpsmith_ir::{Block, EntitySet, Flags, Function, Intrinsic, Op, Value};

use crate::Context;
use crate::analysis::is_speculatable;

/// Finding an edge among more predecessors than this would cost too much.
const MOST_EDGES: usize = 64;

/// The blocks at which cycles are entered, given a reverse postorder.
pub(crate) fn cycle_entries(function: &Function, order: &[Block]) -> EntitySet<Block> {
    let mut seen = EntitySet::with_capacity(function.block_count());
    let mut entries = EntitySet::new();
    for &block in order {
        seen.insert(block);
        entries.extend(function.successors(block).iter().copied().filter(|&next| seen.contains(next)));
    }
    entries
}

/// What the phis of `to` take on the edge from `from`.
pub(crate) fn edge_inputs(function: &Function, from: Block, to: Block) -> SmallVec<[Value; 8]> {
    let mut edge = None;
    let input = |phi: Value| function.operands(phi)[*edge.get_or_insert_with(|| function.edge_index(from, to))];
    function.phis(to).map(input).map(|input| function.resolve(input)).collect()
}

/// Gives the phis of a block their inputs for the edge that it has just got.
pub(crate) fn push_inputs(function: &mut Function, block: Block, inputs: &[Value]) {
    let phis: SmallVec<[Value; 8]> = function.phis(block).collect();
    for (&phi, &input) in phis.iter().zip(inputs) {
        function.push_phi_input(phi, input);
    }
}

/// Ends a block with a jump in place of its terminator.
pub(crate) fn jump_instead(function: &mut Function, block: Block, target: Block, inputs: &[Value]) -> Value {
    let location = function.location(function.terminator(block));
    function.remove_terminator(block);
    let jump = function.terminate(block, Op::Jump(target));
    function.set_location(jump, location);
    push_inputs(function, target, inputs);
    jump
}

/// The block that an arm of a branch jumps to, if nothing else leads into the arm.
fn after_arm(function: &Function, arm: Block) -> Option<Block> {
    match function[function.terminator(arm)].op {
        Op::Jump(next) if function.predecessors(arm).len() == 1 && function.phis(arm).next().is_none() => Some(next),
        _ => None,
    }
}

/// Whether a terminator carries what is known of a loop.
fn has_hints(function: &Function, terminator: Value) -> bool {
    function.attachments(terminator).is_some() || function[terminator].flags.contains(Flags::ROLLED)
}

/// Hands a terminator's loop hints to the one that closes the loop now.
pub(crate) fn pass_hints(function: &mut Function, from: Value, to: Value) {
    if has_hints(function, from) {
        function.set_attachments(to, function.attachments(from));
        function[to].flags = function[from].flags;
    }
}

/// Whether no run of the program enters a block.
fn is_dead_end(function: &Function, context: &Context, block: Block) -> bool {
    let end = function.terminator(block);
    let always_goes_on = |value: Value| {
        value == end
            || function[value].op.is_phi()
            || is_speculatable(function, context, value)
            || matches!(function[value].op, Op::Intrinsic { id: Intrinsic::Assume | Intrinsic::LifetimeEnd, .. })
    };
    function[end].op == Op::Unreachable
        && function.instructions(block).take(MOST_EDGES).all(always_goes_on)
        && function.instructions(block).nth(MOST_EDGES).is_none()
}
