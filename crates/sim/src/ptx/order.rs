//! Decides where divergent lanes reconverge.
//!
//! Of the groups that a warp has split into, the one at the lowest *rank* runs. Ranks follow a weak topological order
//! of the blocks, however the text is laid out.

use std::ops::Range;

use super::program::{Control, Function, Op};
use crate::runtime::weak_topological_order;

pub(super) fn assign_ranks(function: &mut Function) {
    for &target in &function.targets {
        function.code[target as usize].is_join = true;
    }
    let blocks = split_blocks(function);
    let successors: Vec<_> = blocks.iter().map(|block| successors(function, &blocks, block)).collect();
    let in_order = weak_topological_order(&successors).into_iter().flat_map(|block| blocks[block].clone());
    for (rank, index) in in_order.enumerate() {
        function.code[index].rank = rank as u32;
    }
}

fn split_blocks(function: &Function) -> Vec<Range<usize>> {
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for run in function.code.chunk_by(|last, next| !matches!(last.op, Op::Control(_)) && !next.is_join) {
        let start = blocks.last().map_or(0, |block| block.end);
        blocks.push(start..start + run.len());
    }
    blocks
}

fn successors(function: &Function, blocks: &[Range<usize>], block: &Range<usize>) -> Vec<usize> {
    let last = &function.code[block.end - 1];
    let (targets, continues) = match &last.op {
        Op::Control(Control::Branch(target)) => (*target..target + 1, false),
        Op::Control(Control::BranchIndexed { targets, .. }) => (targets.clone(), false),
        Op::Control(Control::Return | Control::Exit | Control::Trap) => (0..0, false),
        _ => (0..0, true),
    };
    let next = (continues || last.guard.is_some()).then_some(block.end);
    let starts = function.targets[targets].iter().map(|&target| target as usize).chain(next);
    starts.map(|start| blocks.partition_point(|block| block.start < start)).collect()
}
