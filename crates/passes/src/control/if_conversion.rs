//! Replaces a small branch by doing the work of both sides. A divergent warp runs both anyway, and a uniform one saves
//! the jumps. Only instructions that are pure, and so not convergent, ever move.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, EntitySet, Function, Op, Position, Type, Value};

use super::{MOST_EDGES, after_arm, edge_inputs, has_hints, jump_instead, pass_hints};
use crate::Context;
use crate::analysis::is_speculatable;

/// The most that both arms and their selects may cost together.
const BUDGET: u32 = 7;
/// The most that a second test may cost to be done along with the first.
const TEST_BUDGET: u32 = 3;

pub(super) fn convert(function: &mut Function, context: &Context, headers: &EntitySet<Block>, block: Block) -> bool {
    let Op::Branch { cond, targets } = function[function.terminator(block)].op else { return false };
    to_selects(function, context, block, cond, targets).is_some()
        || (0..2).any(|side| join_tests(function, context, headers, block, side).is_some())
}

/// What running a block's instructions on every path would cost, if that is safe and within the budget.
fn speculation_cost(function: &Function, context: &Context, block: Block, budget: u32) -> Option<u32> {
    let end = function.terminator(block);
    let mut instructions = function.instructions(block).take_while(|&value| value != end).enumerate();
    instructions.try_fold(0, |spent, (count, value)| {
        let spent = spent + context.costs().latency(function, value);
        (spent <= budget && count < MOST_EDGES && is_speculatable(function, context, value)).then_some(spent)
    })
}

fn select_cost(function: &Function, a: &[Value], b: &[Value]) -> u32 {
    let differing = a.iter().zip(b).filter(|(a, b)| a != b);
    differing.map(|(&a, _)| if function.ty(a).is_aggregate() { BUDGET } else { function.ty(a).lanes() }).sum()
}

/// Moves a block's instructions up before `position`. What held of a result only below the branch is dropped.
fn hoist(function: &mut Function, block: Block, position: Position) {
    while let Some(value) = function.first(block).filter(|&value| !function[value].op.is_terminator()) {
        function.resolve_operands(value);
        function.move_to(value, position);
        if matches!(function[value].op, Op::Load { .. }) {
            function.set_attachments(value, None);
        }
    }
}

/// A triangle or a diamond.
fn to_selects(
    function: &mut Function,
    context: &Context,
    block: Block,
    cond: Value,
    targets: [Block; 2],
) -> Option<()> {
    let (join, arms) = match targets.map(|target| after_arm(function, target)) {
        [Some(a), Some(b)] if a == b => (a, targets.map(Some)),
        [Some(a), _] if a == targets[1] => (a, [Some(targets[0]), None]),
        [_, Some(b)] if b == targets[0] => (b, [None, Some(targets[1])]),
        _ => return None,
    };
    (function.predecessors(join).len() <= MOST_EDGES).then_some(())?;
    let [then, otherwise] = arms.map(|arm| edge_inputs(function, arm.unwrap_or(block), join));
    let budget = BUDGET.checked_sub(select_cost(function, &then, &otherwise))?;
    arms.iter()
        .flatten()
        .try_fold(budget, |left, &arm| Some(left - speculation_cost(function, context, arm, left)?))?;

    let branch = function.terminator(block);
    for &arm in arms.iter().flatten() {
        hoist(function, arm, Position::Before(branch));
    }
    let mut b = Builder::before(function, context.types, branch);
    let inputs: SmallVec<[Value; 8]> =
        then.iter().zip(otherwise).map(|(&then, otherwise)| b.select(cond, then, otherwise)).collect();
    let jump = jump_instead(function, block, join, &inputs);
    pass_hints(function, branch, jump);
    for arm in arms.into_iter().flatten() {
        pass_hints(function, function.terminator(arm), jump);
        function.delete_block(arm);
    }
    Some(())
}

/// `if (a) { if (b) goto X; } goto Y;` is one test of `a && b`.
fn join_tests(
    function: &mut Function,
    context: &Context,
    headers: &EntitySet<Block>,
    block: Block,
    side: usize,
) -> Option<()> {
    let outer = function.terminator(block);
    let Op::Branch { cond: first, targets } = function[outer].op else { return None };
    let second_block = targets[side];
    let shared = targets[1 - side];
    let inner = function.terminator(second_block);
    let Op::Branch { cond: second, targets: inner_targets } = function[inner].op else { return None };
    let shared_side = inner_targets.iter().position(|&target| target == shared)?;
    let is_private =
        function.predecessors(second_block).len() == 1 && second_block != block && inner_targets[0] != inner_targets[1];
    // A loop's first test is kept apart, since it is the one that counts the trips.
    let is_loop_test = headers.contains(block) && !inner_targets.contains(&block)
        || has_hints(function, outer) && headers.contains(shared);
    (is_private && !is_loop_test && function.predecessors(shared).len() <= MOST_EDGES).then_some(())?;
    let [direct, indirect] = [block, second_block].map(|from| edge_inputs(function, from, shared));
    speculation_cost(
        function,
        context,
        second_block,
        TEST_BUDGET.checked_sub(select_cost(function, &direct, &indirect))?,
    )?;

    hoist(function, second_block, Position::Before(outer));
    let mut b = Builder::before(function, context.types, outer);
    let choose = |b: &mut Builder, passed: Value, skipped: Value| {
        if side == 0 { b.select(first, passed, skipped) } else { b.select(first, skipped, passed) }
    };
    let second = b.function.resolve(second);
    let to_shared = b.constant(Type::I1, (shared_side == 0).into());
    let cond = choose(&mut b, second, to_shared);
    let inputs: SmallVec<[Value; 8]> =
        indirect.iter().zip(direct).map(|(&passed, skipped)| choose(&mut b, passed, skipped)).collect();
    function.keep_only_edge(block, second_block);
    let edge = function.edge_index(second_block, shared);
    for (phi, input) in function.phis(shared).zip(inputs).collect::<SmallVec<[_; 8]>>() {
        function.operands_mut(phi)[edge] = input;
    }
    function.operands_mut(inner)[0] = cond;
    function.merge_successor(block);
    Some(())
}
