//! Gives each loop one edge in, from a block that leads nowhere else; one edge back; and exits that only it reaches.
//! Then there is a place for code that runs before it, between iterations, and after it.

use smallvec::SmallVec;
use warpsmith_ir::{Block, EntityRef, Function, Result, SecondaryMap, Value};

use crate::analysis::Loop;
use crate::control::pass_hints;
use crate::{Change, Context};

/// An exit with more edges into it than this is left shared.
const MOST_EDGES: usize = 256;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let loops = context.loops(function);
    let count = function.block_count();
    if loops.is_empty() {
        return Ok(Change::Nothing);
    }
    // The innermost loop of each block, new ones too.
    let mut homes = SecondaryMap::<Block, Option<Loop>>::new();
    for &block in dominators.preorder() {
        homes[block] = loops.of(block);
    }
    for &block in dominators.reverse_postorder() {
        let innermost = loops.of(block);
        if let Some(id) = innermost.filter(|&id| loops.header(id) == block) {
            let is_inside = |from: Block| homes[from].is_some_and(|home| loops.contains(id, loops.header(home)));
            let (latches, entries): (SmallVec<[Block; 2]>, SmallVec<[Block; 2]>) =
                function.predecessors(block).iter().copied().partition(|&from| is_inside(from));
            let preheader = (entries.len() > 1 || function.successors(entries[0]).len() > 1)
                .then(|| function.split_predecessors(block, |from| !is_inside(from)));
            let latch = (latches.len() > 1 || homes[latches[0]] != innermost)
                .then(|| function.split_predecessors(block, |from| Some(from) != preheader && is_inside(from)));
            if let Some(latch) = latch {
                for &from in latches.iter().filter(|&&from| homes[from] == innermost) {
                    pass_hints(function, function.terminator(from), function.terminator(latch));
                }
                homes[latch] = innermost;
            }
            if let Some(preheader) = preheader {
                homes[preheader] = loops.parent(id);
            }
        }
    }
    for block in function.blocks().collect::<Vec<_>>() {
        let edges = function.predecessors(block);
        if !(2..=MOST_EDGES).contains(&edges.len()) {
            continue;
        }
        let encloses = |outer: Loop| homes[block].is_some_and(|inner| loops.contains(outer, loops.header(inner)));
        let mut left: SmallVec<[Loop; 2]> =
            edges.iter().filter_map(|&from| homes[from]).filter(|&home| !encloses(home)).collect();
        left.sort_unstable();
        left.dedup();
        // Inner loops come first, and the block made for one lies in the loop around it or further out.
        for id in left {
            let is_inside = |from: Block| homes[from].is_some_and(|home| loops.contains(id, loops.header(home)));
            let inside = function.predecessors(block).iter().filter(|&&from| is_inside(from)).count();
            if inside > 0 && inside < function.predecessors(block).len() {
                let exit = function.split_predecessors(block, is_inside);
                homes[exit] = homes[block];
            }
        }
    }
    if function.block_count() == count {
        return Ok(Change::Nothing);
    }
    for block in (count..function.block_count()).map(Block::new) {
        for phi in function.phis(block).collect::<SmallVec<[Value; 8]>>() {
            if let Some(only) = crate::propagate::simplify(function, context.types, phi) {
                function.replace(phi, only);
            }
        }
    }
    Ok(Change::ControlFlow)
}
