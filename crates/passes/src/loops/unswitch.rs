//! Loop unswitching: a branch on a condition that a loop does not change is decided once, before a copy of the loop for
//! each outcome.
//!
//! The condition must be the same in all the threads of a block. Otherwise a warp would run both copies in turn, and
//! threads that met at a barrier would wait at different ones.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Function, Op, Pointee, Result, Value};

use super::shape::Shape;
use super::unroll::size_limit;
use crate::analysis::{Location, Use, is_never_poison};
use crate::control::push_inputs;
use crate::control::threading::is_unique;
use crate::edit::Cloner;
use crate::{Change, Context};

/// What both copies have in common may take this share of the size that unrolling may reach. A longer loop would not
/// notice one branch.
const SIZE_DIVISOR: u32 = 10;
/// How far the search for a source of divergence goes.
const DEPTH: u32 = 5;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let shapes = Shape::all(function, context);
    if !context.prototype.is_kernel() || shapes.is_empty() || !context.is_reducible(function) {
        return Ok(Change::Nothing);
    }
    let innermost = shapes.iter().filter(|shape| shape.is_innermost);
    let chosen: Vec<(&Shape, Block)> =
        innermost.filter_map(|shape| Some((shape, choose(function, context, shape)?))).collect();
    if chosen.is_empty() {
        return Ok(Change::Nothing);
    }
    let mut cloner = Cloner::within(context.types);
    for (shape, block) in chosen {
        unswitch(function, context, &mut cloner, shape, block);
    }
    cloner.versions.repair(function, context.types);
    Ok(Change::ControlFlow)
}

/// A block whose branch is worth deciding before the loop.
fn choose(function: &Function, context: &Context, shape: &Shape) -> Option<Block> {
    let (block, targets) = shape.blocks.iter().find_map(|&block| {
        let Op::Branch { cond, targets } = function[function.terminator(block)].op else { return None };
        let is_fixed = shape.is_invariant(function, cond) && !function[cond].op.is_constant();
        (is_fixed && targets[0] != targets[1] && is_uniform(function, context, cond, DEPTH)).then_some((block, targets))
    })?;
    let dominators = context.dominators(function);
    let is_in_arm = |member: Block| {
        targets.iter().any(|&arm| function.predecessors(arm) == [block] && dominators.dominates(arm, member))
    };
    let common =
        context.costs().size_of_blocks(function, shape.blocks.iter().copied().filter(|&member| !is_in_arm(member)));
    let can_copy = !shape.instructions(function).any(|value| is_unique(function, context.module, value));
    (can_copy && common <= size_limit(context) / SIZE_DIVISOR).then_some(block)
}

/// Whether a value in a kernel is the same in all the threads of a block.
fn is_uniform(function: &Function, context: &Context, value: Value, depth: u32) -> bool {
    let is_copy = |index: u32| context.prototype.attributes.param(index as usize).pointee(Pointee::ByVal).is_some();
    let operands_are_uniform = || {
        depth > 0 && function.operands(value).iter().all(|&operand| is_uniform(function, context, operand, depth - 1))
    };
    match function[value].op {
        Op::Param(index) => !is_copy(index),
        Op::Call { .. } => function
            .callee(value)
            .is_some_and(|callee| context.target.is_uniform_in_block(&context.module.symbols[callee].name)),
        Op::Load { .. } if !context.module.effects(function, value).must_stay() => {
            let Some(location) = Location::of(function, context, value) else { return false };
            match function[location.base].op {
                Op::Param(index) if is_copy(index) => {
                    !context.pointer_uses(function).of(location.base).contains(Use::WRITTEN)
                }
                _ => location.invariant && operands_are_uniform(),
            }
        }
        Op::Phi(_) => false,
        _ => context.module.effects(function, value).is_empty() && operands_are_uniform(),
    }
}

/// The copy runs where the condition holds, and the original where it does not.
fn unswitch(function: &mut Function, context: &Context, cloner: &mut Cloner, shape: &Shape, block: Block) {
    let Op::Branch { mut cond, targets } = function[function.terminator(block)].op else {
        unreachable!("it was chosen")
    };
    let entry = function.terminator(shape.preheader);
    // The loop may never have reached the branch.
    if !is_never_poison(function, context, cond) {
        let frozen = Builder::before(function, context.types, entry).freeze(cond);
        for value in shape.instructions(function).collect::<Vec<_>>() {
            function.replace_operand(value, cond, frozen);
        }
        cond = frozen;
    }

    cloner.restart();
    let inputs = cloner.inputs(function, shape.preheader, shape.header);
    let header = cloner.open_like(function, shape.header, Some(shape.header));
    function.remove_terminator(shape.preheader);
    let decision = function.terminate(shape.preheader, Op::Branch { cond, targets: [header, shape.header] });
    function.set_location(decision, function.location(function.terminator(block)));
    push_inputs(function, header, &inputs);
    push_inputs(function, shape.header, &inputs);

    let phis: SmallVec<[Value; 8]> = function.phis(header).collect();
    cloner.decided = Some((block, targets[0]));
    cloner.enter(function, shape.header, header, &phis);
    cloner.copy_region(function, &shape.blocks, header, |_| false);
    function.keep_only_edge(block, targets[1]);
}
