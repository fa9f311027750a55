//! Brings a function into the form that folding starts from: two-way branches to two different blocks, reducible
//! loops that are entered by one jump, and one block that does nothing but return.

use warpsmith_ir::{Block, Dominators, Function, Op, Position, Types, Value};

use super::funnel::{Funnel, Phis};
use super::{irreducible, switches};
use crate::analysis::is_reducible;

/// Returns the block that returns.
pub fn run(function: &mut Function, types: &Types) -> Option<Block> {
    function.resolve_aliases();
    for block in function.blocks().collect::<Vec<_>>() {
        match function[function.terminator(block)].op {
            Op::Switch { .. } => switches::lower(function, types, block),
            Op::Branch { targets: [first, second], .. } if first == second => function.keep_only_edge(block, first),
            _ => {}
        }
    }
    function.remove_unreachable_blocks();
    rejoin_dead_ends(function);
    let mut dominators = Dominators::new(function);
    if !is_reducible(function, &dominators) {
        irreducible::give_cycles_one_entry(function, types, &dominators);
        dominators = Dominators::new(function);
    }
    add_preheaders(function, types, &dominators);
    unify_returns(function)
}

/// No thread comes back from a failed check, so it may as well lead on to the code that passed. Then a row of checks
/// does not nest, and a check in a loop is not a way out of it.
fn rejoin_dead_ends(function: &mut Function) {
    for terminator in function.collect(|node| node.op == Op::Unreachable) {
        let dead_end = function.block_at(Position::Before(terminator));
        if let [from] = *function.predecessors(dead_end)
            && let [first, second] = *function.successors(from)
            && !function.successors(if first == dead_end { second } else { first }).is_empty()
        {
            let onward = function.split_edge(from, usize::from(first == dead_end));
            function.remove_terminator(dead_end);
            function.terminate(dead_end, Op::Jump(onward));
        }
    }
}

fn add_preheaders(function: &mut Function, types: &Types, dominators: &Dominators) {
    let entries_of = |header: Block| {
        let all = function.predecessors(header);
        let entries: Vec<Block> = all.iter().copied().filter(|&from| !dominators.dominates(header, from)).collect();
        let has_preheader = matches!(entries[..], [only] if function.successors(only).len() == 1);
        (entries.len() < all.len() && !has_preheader).then_some((header, entries))
    };
    let is_join = |block: &Block| function.predecessors(*block).len() > 1;
    for (header, entries) in function.blocks().filter(is_join).filter_map(entries_of).collect::<Vec<_>>() {
        let funnels = entries.into_iter().map(|from| Funnel::of(function, [from, header])).collect();
        Funnel::merge(function, types, funnels, Phis::Exact).dispatch(function, types);
    }
}

fn unify_returns(function: &mut Function) -> Option<Block> {
    let returns = function.collect(|node| matches!(node.op, Op::Return(_) | Op::ReturnVoid));
    let location = function.location(*returns.first()?);
    let last = function.add_block(None);
    let results: Vec<Value> = returns.iter().flat_map(|&exit| function.operands(exit)).copied().collect();
    for &exit in &returns {
        let block = function.block_at(Position::Before(exit));
        function.remove_terminator(block);
        function.terminate(block, Op::Jump(last));
    }
    let result = results.first().map(|&first| function.add_phi(last, function.ty(first), &results));
    let exit = function.terminate(last, result.map_or(Op::ReturnVoid, Op::Return));
    function.set_location(exit, location);
    Some(last)
}
