//! The stretches of the layout that a live range either covers whole or not at all, unless it is mentioned there.
//!
//! Such a *region* is entered only from the block before it and left only for the block after it, which each of its
//! blocks can reach. The arms of an `if` are one, and so is a loop. Tracing steps over them, so a nest of depth `n`
//! does not cost `n` blocks for each of its `n` masks.
//!
//! Regions in a row make a longer one, with the blocks between them. Jump pointers find the longest that a live range
//! may step over in logarithmic time (Myers, "An applicative random-access stack").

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

/// The shortest region that ends before some block. It may be empty.
#[derive(Clone, Copy)]
struct Region {
    before: usize,
    /// How many regions come before it in its row.
    place: usize,
    /// The block after one of those, or after this one if it is the first.
    jump: usize,
}

/// By the block that follows each, which is entered only from there or by back edges.
#[derive(Default)]
pub struct Regions(Vec<Option<Region>>);

impl Regions {
    pub fn of(function: &MachineFunction) -> Self {
        let (singles, first_predecessors) = single_blocks(function);
        let mut this = Self(vec![None; singles.len()]);
        let mut stretches = Vec::<Stretch>::new();
        for after in 1..singles.len() {
            let mut merged = Stretch { last: after - 1, before: first_predecessors[after].min(after - 1), after };
            while let Some(stretch) = stretches.pop_if(|stretch| stretch.last > merged.before) {
                merged.before = merged.before.min(stretch.before);
                merged.after = merged.after.max(stretch.after);
            }
            if merged.before < merged.last {
                stretches.push(merged);
            }
            if merged.after == after {
                this.0[after] = Some(this.continue_row(singles[merged.before], after));
            }
            stretches.push(singles[after]);
        }
        this
    }

    /// The region between a single block and a later one.
    fn continue_row(&self, single: Stretch, after: usize) -> Region {
        let before = single.last;
        let is_enclosed = |previous: &Region| single.before >= previous.before && single.after <= after;
        let Some(previous) = self.0[before].filter(is_enclosed) else {
            return Region { before, place: 0, jump: after };
        };
        let near = self.ending_at(previous.jump);
        let far = self.ending_at(near.jump);
        let jump = if previous.place - near.place == near.place - far.place { near.jump } else { before };
        Region { before, place: previous.place + 1, jump }
    }

    fn ending_at(&self, after: usize) -> Region {
        self.0[after].expect("a row has only regions")
    }

    /// The block before the longest region that ends before `after`, and has none of the sorted `mentions`.
    pub fn unmentioned(&self, after: usize, mentions: &[usize]) -> Option<usize> {
        let is_long = |before: usize| after - before > SHORTEST;
        let mut region = (*self.0.get(after)?).filter(|region| region.place > 0 || is_long(region.before))?;
        let last_mention = mentions[..mentions.partition_point(|&mention| mention < after)].last();
        let is_unmentioned = |region: &Region| last_mention.is_none_or(|&mention| mention <= region.before);
        if !is_unmentioned(&region) {
            return None;
        }
        while region.place > 0 {
            let mut earlier = [region.jump, region.before].into_iter().map(|after| self.ending_at(after));
            let Some(earlier) = earlier.find(is_unmentioned) else { break };
            region = earlier;
        }
        is_long(region.before).then_some(region.before)
    }
}

/// Each block as a stretch, and the first of each block's predecessors.
fn single_blocks(function: &MachineFunction) -> (Vec<Stretch>, Vec<usize>) {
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
    (singles, first_predecessors)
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
