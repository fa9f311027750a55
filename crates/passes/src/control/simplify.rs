//! Simplifies the control-flow graph: folds decided branches, merges and bypasses blocks, and turns small branches
//! into selects.
//!
//! A round first follows the decided branches forward, which leaves no unreachable block. Then it goes backward, so
//! that nested branches collapse from the inside out, and removes no edge that another block depends on.

use smallvec::SmallVec;
use warpsmith_ir::{Block, EntitySet, Function, Op, Position, Result, Value, reverse_postorder};

use super::is_dead_end;
use super::{MOST_EDGES, cycle_entries, edge_inputs, has_hints, if_conversion, pass_hints, push_inputs, switches};
use crate::{Change, Context, propagate};

const MOST_ROUNDS: usize = 4;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut changed = share_returns(function);
    for _ in 0..MOST_ROUNDS {
        if function.next_block(function.entry()).is_none() {
            break;
        }
        let mut progress = fold_decided(function, context);
        let mut order = reverse_postorder(function);
        if order.len() != function.blocks().count() {
            progress |= function.remove_unreachable_blocks();
            order = reverse_postorder(function);
        }
        let mut headers = cycle_entries(function, &order);
        for &block in order.iter().rev() {
            let mut next = Some(block).filter(|&block| function.is_placed(block));
            while let Some(block) = next.and_then(|block| simplify_block(function, context, &mut headers, block)) {
                progress = true;
                next = Some(block).filter(|&block| function.is_placed(block));
            }
        }
        function.resolve_aliases();
        changed |= progress;
        if !progress {
            break;
        }
    }
    Ok(Change::control_flow_if(changed))
}

/// Sends the branches to blocks that only return to one of those, so that tests which leave early can be joined.
fn share_returns(function: &mut Function) -> bool {
    let only_returns = |&block: &Block| function.first(block).is_some_and(|first| function[first].op == Op::ReturnVoid);
    let blocks: SmallVec<[Block; 4]> =
        function.blocks().filter(only_returns).filter(|&block| block != function.entry()).collect();
    let Some((&shared, others)) = blocks.split_last() else { return false };
    for &block in others {
        function.remove_terminator(block);
        function.terminate(block, Op::Jump(shared));
    }
    !others.is_empty()
}

fn fold_decided(function: &mut Function, context: &Context) -> bool {
    let mut pruned = false;
    let mut is_decided = false;
    for block in function.blocks().collect::<Vec<_>>() {
        pruned |= switches::prune(function, context, block);
        is_decided |= propagate::taken_target(function, &function[function.terminator(block)]).is_some();
    }
    if is_decided {
        function.remove_unreachable_blocks();
        propagate::replacements(function, context.types);
        function.resolve_aliases();
    }
    pruned || is_decided
}

/// Makes one change at a block's end, and returns the block to look at next.
fn simplify_block(
    function: &mut Function,
    context: &Context,
    headers: &mut EntitySet<Block>,
    block: Block,
) -> Option<Block> {
    let terminator = function.terminator(block);
    function.resolve_operands(terminator);
    match function[terminator].op {
        // The successor was seen first and may have grown long, so it is this block that moves.
        Op::Jump(next) if next != block && function.predecessors(next).len() == 1 => {
            function.merge_predecessor(next);
            if headers.contains(block) {
                headers.insert(next);
            }
            return Some(next);
        }
        Op::Jump(next) => bypass(function, headers, block, next)?,
        Op::Branch { targets, .. } if let Some(only) = only_way(function, context, targets) => {
            function.keep_only_edge(block, only);
            for dropped in targets {
                if function.predecessors(dropped).is_empty() {
                    function.delete_block(dropped);
                }
            }
        }
        Op::Branch { .. } => if_conversion::convert(function, context, headers, block).then_some(())?,
        Op::Switch { .. } => switches::convert(function, context, block).then_some(())?,
        _ => return None,
    }
    Some(block)
}

fn only_way(function: &Function, context: &Context, [a, b]: [Block; 2]) -> Option<Block> {
    if a == b || is_dead_end(function, context, b) { Some(a) } else { is_dead_end(function, context, a).then_some(b) }
}

/// Sends the edges into a block with nothing but phis straight to its successor.
fn bypass(function: &mut Function, headers: &EntitySet<Block>, block: Block, next: Block) -> Option<()> {
    let jump = function.terminator(block);
    let edges = function.predecessors(block);
    let is_empty = function.start_of(block) == Position::Before(jump);
    let has_phis = function.phis(next).next().is_some();
    let is_cheap = edges.len() <= MOST_EDGES
        && function.predecessors(next).len() <= if has_phis { MOST_EDGES } else { usize::MAX };
    (is_empty && is_cheap && !edges.is_empty() && !headers.contains(block)).then_some(())?;
    // Loops keep one way in and one way back, and no two of them are closed by one branch.
    if headers.contains(next) {
        let &[from] = edges else { return None };
        let is_free = !has_hints(function, function.terminator(from))
            && !function.successors(from).iter().any(|&other| headers.contains(other));
        (is_free && function.phis(block).next().is_none()).then_some(())?;
    }
    let edges = SmallVec::<[Block; 4]>::from_slice(edges);
    let inputs_from = |function: &Function, from: Block| {
        let incoming = |input: Value| {
            if function.block_of(input) == Some(block) {
                function.resolve(function.phi_input(input, from))
            } else {
                input
            }
        };
        edge_inputs(function, block, next).into_iter().map(incoming).collect::<SmallVec<[Value; 8]>>()
    };
    let agrees = |&from: &Block| {
        !has_phis
            || !function.predecessors(next).contains(&from)
            || edge_inputs(function, from, next) == inputs_from(function, from)
    };
    edges.iter().all(agrees).then_some(())?;
    for from in edges {
        let inputs = inputs_from(function, from);
        let index = function.successors(from).iter().position(|&target| target == block)?;
        function.redirect_edge(from, index, next);
        push_inputs(function, next, &inputs);
        pass_hints(function, jump, function.terminator(from));
    }
    function.delete_block(block);
    Some(())
}
