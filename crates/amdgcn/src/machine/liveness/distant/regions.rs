//! The stretches of the layout that a live range either covers whole or not at all, unless it is mentioned there.
//!
//! Such a *region* is entered only from the block before it and left only for the block after it, which each of its
//! blocks can reach. The arms of an `if` are one, and so is a loop. Tracing steps over them, so a nest of depth `n`
//! does not cost `n` blocks for each of its `n` masks.

use warpsmith_ir::EntityRef;

use crate::machine::{File, MachineFunction};

/// A shorter region is walked sooner than it is checked for mentions.
const SHORTEST: usize = 8;

/// Consecutive blocks, and the bounds that a region around them must have.
#[derive(Clone, Copy)]
struct Stretch {
    last: usize,
    /// The block before the region is no later than this.
    before: usize,
    /// The block after it is no earlier than this.
    after: usize,
}

/// For each block that follows a region and is entered only from there or by back edges, the block before the region.
pub fn find(function: &MachineFunction) -> Vec<Option<usize>> {
    let count = function.blocks.len();
    let single = |index: usize| Stretch { last: index, before: index.saturating_sub(1), after: index + 1 };
    let mut singles: Vec<Stretch> = (0..count).map(single).collect();
    let mut first_predecessors: Vec<usize> = (0..count).collect();
    for (label, block) in &function.blocks {
        let to = label.index();
        for from in block.predecessors.iter().chain(&block.linear_predecessor).map(|from| from.index()) {
            first_predecessors[to] = first_predecessors[to].min(from);
            singles[to].before = singles[to].before.min(from);
            singles[to].after = singles[to].after.max(from + 1);
            singles[from].before = singles[from].before.min(to.saturating_sub(1));
            singles[from].after = singles[from].after.max(to);
        }
    }
    for file in [File::Scalar, File::Vector] {
        for (single, reaches_end) in singles.iter_mut().zip(reaching_end(function, file)) {
            if !reaches_end {
                single.after = usize::MAX;
            }
        }
    }

    let mut regions = vec![None; count];
    let mut stretches = Vec::<Stretch>::new();
    for index in 1..count {
        let mut merged = Stretch { last: index - 1, before: first_predecessors[index].min(index - 1), after: index };
        while let Some(stretch) = stretches.pop_if(|stretch| stretch.last > merged.before) {
            merged.before = merged.before.min(stretch.before);
            merged.after = merged.after.max(stretch.after);
        }
        if merged.before < merged.last {
            stretches.push(merged);
            let is_closed = merged.after == index;
            regions[index] = (is_closed && merged.last - merged.before >= SHORTEST).then_some(merged.before);
        }
        stretches.push(singles[index]);
    }
    regions
}

/// Whether each block leads to the last one, in the graph that a file follows.
fn reaching_end(function: &MachineFunction, file: File) -> Vec<bool> {
    let mut reaches = vec![false; function.blocks.len()];
    let mut pending = Vec::from_iter(function.blocks.keys().next_back());
    while let Some(label) = pending.pop() {
        if !std::mem::replace(&mut reaches[label.index()], true) {
            pending.extend(function.blocks[label].predecessors_for(file));
        }
    }
    reaches
}
