//! The dominator tree, with whatever follows a loop lifted out to the loop's header.
//!
//! Its preorder is the order in which a structured program would be written: each block after its predecessors but
//! for back edges, and each loop and each arm of a branch in one piece.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Dominators, EntitySet, Function, PrimaryMap, SecondaryMap};

use super::{Loop, Loops};

/// A block's children, each list in reverse postorder.
#[derive(Clone, Default)]
pub struct Children {
    /// Those that stay in the block's loop.
    pub inside: SmallVec<[Block; 4]>,
    /// For a header, those that come after its loop.
    pub after: SmallVec<[Block; 4]>,
}

pub struct Nesting {
    children: PrimaryMap<Block, Children>,
    order: Vec<Block>,
    positions: SecondaryMap<Block, u32>,
    last_positions: SecondaryMap<Loop, u32>,
}

impl Nesting {
    pub fn new(function: &Function, dominators: &Dominators, loops: &Loops) -> Self {
        let mut children =
            PrimaryMap::<Block, _>::from_iter(std::iter::repeat_with(Children::default).take(function.block_count()));
        for &block in dominators.reverse_postorder() {
            let Some(parent) = dominators.parent(block) else { continue };
            let around = std::iter::successors(loops.of(parent), |&inner| loops.parent(inner));
            match around.take_while(|&outer| !loops.contains(outer, block)).last() {
                Some(left) => children[loops.header(left)].after.push(block),
                None => children[parent].inside.push(block),
            }
        }
        let mut order = Vec::with_capacity(dominators.preorder().len());
        let mut positions = SecondaryMap::with_default(u32::MAX);
        positions.resize(function.block_count());
        let mut pending = vec![function.entry()];
        while let Some(block) = pending.pop() {
            positions[block] = order.len() as u32;
            order.push(block);
            pending.extend(children[block].inside.iter().chain(&children[block].after).rev());
        }
        let mut last_positions = SecondaryMap::<Loop, u32>::new();
        for &block in order.iter().rev() {
            for enclosing in std::iter::successors(loops.of(block), |&inner| loops.parent(inner)) {
                if last_positions[enclosing] != 0 {
                    break;
                }
                last_positions[enclosing] = positions[block];
            }
        }
        Self { children, order, positions, last_positions }
    }

    pub fn children(&self, block: Block) -> &Children {
        &self.children[block]
    }

    /// The reachable blocks.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A block's index in [`Self::order`]; past all others if it is unreachable.
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block]
    }

    /// The position of a loop's last block.
    pub fn last_position(&self, of: Loop) -> u32 {
        self.last_positions[of]
    }
}

/// Whether every cycle has one entry.
pub fn is_reducible(function: &Function, dominators: &Dominators) -> bool {
    let mut seen = EntitySet::with_capacity(function.block_count());
    dominators.reverse_postorder().iter().all(|&block| {
        seen.insert(block);
        function.successors(block).iter().all(|&next| !seen.contains(next) || dominators.dominates(next, block))
    })
}
