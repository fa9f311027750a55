//! Finds the calls on the way to a trap, such as those that print a failed assertion. They run once at most, so inlining
//! them buys nothing.

use warpsmith_ir::{Block, Dominators, EntitySet, Function, Intrinsic, Module, Op, Value};

use crate::analysis::Loops;

/// Those of `calls` that are in no loop, and from which the function cannot return.
pub(super) fn among(module: &Module, function: &Function, calls: impl Iterator<Item = Value>) -> EntitySet<Value> {
    let mut rare = EntitySet::new();
    let mut calls = calls.peekable();
    let ends_with = |block: Block| function[function.terminator(block)].op;
    if calls.peek().is_none() {
        return rare;
    }
    // clang leaves the ends of lifetimes and a `ret` after a trap in a function that is not `noreturn`.
    let traps = function.collect(|node| matches!(node.op, Op::Intrinsic { id: Intrinsic::Trap, .. }));
    let mut trapping = EntitySet::new();
    trapping.extend(traps.into_iter().filter_map(|trap| function.block_of(trap)));
    if trapping.is_empty() && !function.blocks().any(|block| ends_with(block) == Op::Unreachable) {
        return rare;
    }
    let mut may_return = EntitySet::new();
    let mut pending: Vec<Block> = function
        .blocks()
        .filter(|&block| matches!(ends_with(block), Op::Return(_) | Op::ReturnVoid) && !trapping.contains(block))
        .collect();
    // A kernel with no return ends by an instruction of its target's.
    if pending.is_empty() && module.prototype(function.symbol).is_kernel() {
        return rare;
    }
    while let Some(block) = pending.pop() {
        if may_return.insert(block) {
            pending.extend(function.predecessors(block));
        }
    }
    let loops = std::cell::LazyCell::new(|| Loops::new(function, &Dominators::new(function)));
    let is_rare = |block: Block| !may_return.contains(block) && loops.of(block).is_none();
    rare.extend(calls.filter(|&call| function.block_of(call).is_some_and(is_rare)));
    rare
}
