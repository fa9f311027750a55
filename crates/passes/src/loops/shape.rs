//! The parts of each loop that is in simple form.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Dominators, EntitySet, Function, SecondaryMap, Value};

use crate::Context;
use crate::analysis::{Loop, Loops, Recurrences};
use crate::edit::scopes;

/// A loop with more levels than this inside it is left alone, so that no block is in too many lists.
const MOST_LEVELS: usize = 8;

pub struct Shape<'a> {
    pub loops: &'a Loops,
    pub id: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<Block>,
    /// The edges out.
    pub exits: SmallVec<[(Block, Block); 2]>,
    pub is_innermost: bool,
    pub recurrences: Recurrences<'a>,
}

impl<'a> Shape<'a> {
    /// Inner loops come before the loops around them.
    pub fn all(function: &Function, context: &'a Context) -> Vec<Self> {
        let loops = context.loops(function);
        if loops.is_empty() {
            return Vec::new();
        }
        let mut blocks = SecondaryMap::<Loop, Vec<Block>>::new();
        let mut too_high = EntitySet::new();
        for &block in context.dominators(function).reverse_postorder() {
            let mut around = std::iter::successors(loops.of(block), |&id| loops.parent(id));
            for id in around.by_ref().take(MOST_LEVELS) {
                blocks[id].push(block);
            }
            too_high.extend(around.next());
        }
        let shape = |(id, blocks): (Loop, &mut Vec<Block>)| {
            if too_high.contains(id) {
                too_high.extend(loops.parent(id));
                return None;
            }
            let header = *blocks.first()?;
            let blocks = std::mem::take(blocks);
            let recurrences = Recurrences::of(function, context, id)?;
            let [preheader, latch] =
                [recurrences.entry, recurrences.latch].map(|edge| function.predecessors(header)[edge]);
            let edges = blocks.iter().flat_map(|&from| function.successors(from).iter().map(move |&to| (from, to)));
            let exits = edges.filter(|&(_, to)| !loops.contains(id, to)).collect();
            let is_innermost = blocks.iter().all(|&block| loops.of(block) == Some(id));
            (function.successors(preheader).len() == 1 && loops.of(latch) == Some(id)).then_some(Self {
                loops,
                id,
                preheader,
                header,
                latch,
                blocks,
                exits,
                is_innermost,
                recurrences,
            })
        };
        blocks.iter_mut().filter_map(shape).collect()
    }

    pub fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.id, block)
    }

    pub fn is_invariant(&self, function: &Function, value: Value) -> bool {
        self.loops.is_invariant(function, self.id, value)
    }

    pub fn instructions<'f>(&'f self, function: &'f Function) -> impl Iterator<Item = Value> + 'f {
        self.blocks.iter().flat_map(|&block| function.instructions(block))
    }

    /// Whether an alias scope begins anew in each iteration.
    pub fn declares_scopes(&self, function: &Function) -> bool {
        self.instructions(function).any(|value| scopes::is_declaration(&function[value]))
    }

    /// Whether every iteration that starts gets to a block, unless something in it does not return.
    pub fn always_reaches(&self, dominators: &Dominators, block: Block) -> bool {
        dominators.dominates(block, self.latch) && self.exits.iter().all(|&(from, _)| dominators.dominates(block, from))
    }

    /// Whether only the loop leads to its exits.
    pub fn has_own_exits(&self, function: &Function) -> bool {
        self.exits.iter().all(|&(_, to)| function.predecessors(to).iter().all(|&from| self.contains(from)))
    }
}
