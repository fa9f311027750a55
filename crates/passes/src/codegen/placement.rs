//! Orders the blocks so that control mostly falls through: each after its predecessors, loops in one piece, and the
//! ways out to a trap last.
//!
//! It also puts a block on each edge whose phi copies should not run before the branch: those out of a loop or a
//! switch. If coalescing leaves such a block empty, it goes again.

use smallvec::SmallVec;
use warpsmith_ir::{Block, EntitySet, Function, Op, Result, SecondaryMap};

use crate::analysis::{Loop, Loops};
use crate::{Change, Context};

/// Finding an edge among more predecessors than this would cost too much.
const MOST_PREDECESSORS: usize = 256;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    if function.next_block(function.entry()).is_none() {
        return Ok(Change::Nothing);
    }
    let loops = context.loops(function);
    let order = grouped_by_loop(loops, in_source_order(function));
    let (warm, cold): (Vec<Block>, Vec<Block>) = order
        .iter()
        .partition(|&&block| block == order[0] || function[function.terminator(block)].op != Op::Unreachable);
    for &block in warm.iter().chain(&cold) {
        function.unlink_block(block);
        function.place_block(block, None);
    }
    for &block in &order {
        for index in 0..function.successors(block).len() {
            let targets = function.successors(block).len();
            let target = function.successors(block)[index];
            let leaves_loop = loops.of(block).is_some_and(|innermost| !loops.contains(innermost, target));
            if (targets > 2 || targets == 2 && leaves_loop)
                && function.phis(target).next().is_some()
                && (2..=MOST_PREDECESSORS).contains(&function.predecessors(target).len())
                && loops
                    .of(target)
                    .is_none_or(|innermost| loops.header(innermost) != target || !loops.contains(innermost, block))
            {
                let middle = function.split_edge(block, index);
                function.unlink_block(middle);
                function.place_block(middle, Some(target));
            }
        }
    }
    Ok(Change::ControlFlow)
}

/// A reverse postorder that keeps the front end's order wherever it has the choice.
fn in_source_order(function: &Function) -> Vec<Block> {
    let mut place = SecondaryMap::<Block, u32>::with_capacity(function.block_count());
    for (block, number) in function.blocks().zip(0..) {
        place[block] = number;
    }
    let sorted_successors = |block: Block| {
        let mut successors = SmallVec::<[Block; 4]>::from_slice(function.successors(block));
        successors.sort_unstable_by_key(|&next| place[next]);
        (block, successors)
    };
    let mut order = Vec::with_capacity(function.block_count());
    let mut seen = EntitySet::with_capacity(function.block_count());
    let mut path = vec![sorted_successors(function.entry())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => path.push(sorted_successors(next)),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Pulls each loop's blocks up to its header.
fn grouped_by_loop(loops: &Loops, order: Vec<Block>) -> Vec<Block> {
    if loops.is_empty() {
        return order;
    }
    // A header stands for its whole loop among the members of the loop around it.
    let mut pending = Vec::new();
    let mut members = SecondaryMap::<Loop, Vec<Block>>::new();
    let headed_by = |block: Block| loops.of(block).filter(|&innermost| loops.header(innermost) == block);
    for &block in order.iter().rev() {
        headed_by(block)
            .map_or(loops.of(block), |headed| loops.parent(headed))
            .map_or(&mut pending, |outer| &mut members[outer])
            .push(block);
    }
    let mut grouped = Vec::with_capacity(order.len());
    while let Some(block) = pending.pop() {
        grouped.push(block);
        if let Some(headed) = headed_by(block) {
            pending.append(&mut members[headed]);
        }
    }
    grouped
}
