//! Makes loops of the cycles that have several entries.
//!
//! All edges to the entries, from within the cycle as well, go to a new header that sends each thread on. The cycles
//! that remain among the other blocks are then treated alike.
//!
//! In a generated state machine that would nest about as many loops as there are states. So a *tangle*, a cycle through
//! many siblings of the dominator tree, first becomes one loop whose header leads to each of them. No sibling dominates
//! another, so every definition still dominates its uses, and the loops and branches below each sibling stay whole.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Dominators, Function, SecondaryMap, Types, reverse_postorder};

use super::funnel::{Funnel, MOST_FLAGS, Phis};

pub fn give_cycles_one_entry(function: &mut Function, types: &Types, dominators: &Dominators) {
    for edges in edges_into_tangles(function, dominators) {
        let funnels = edges.into_iter().map(|edge| Funnel::of(function, edge)).collect();
        Funnel::merge(function, types, funnels, Phis::Exact).dispatch(function, types);
    }

    let mut regions = vec![reverse_postorder(function)];
    let mut search = Search::default();
    while let Some(region) = regions.pop() {
        let cycles = search.cycles(&region, |block| function.successors(block), |block| function.predecessors(block));
        for mut cycle in cycles {
            let members = search.enclose(&cycle);
            let is_entry =
                |block: &Block| function.predecessors(*block).iter().any(|&from| search.set[from] != members);
            let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
            if let [header] = entries[..] {
                cycle.retain(|&block| block != header);
            } else {
                let mut funnels = Vec::new();
                for &entry in &entries {
                    while let Some(&from) = function.predecessors(entry).last() {
                        funnels.push(Funnel::of(function, [from, entry]));
                    }
                }
                Funnel::merge(function, types, funnels, Phis::Exact).dispatch(function, types);
            }
            regions.push(cycle);
        }
    }
}

/// For each tangle, the edges into its siblings, but for those that close a loop.
fn edges_into_tangles(function: &Function, dominators: &Dominators) -> Vec<Vec<[Block; 2]>> {
    // The graph in which a block stands for all that it dominates, and leads to its siblings.
    let mut successors = SecondaryMap::<Block, SmallVec<[Block; 4]>>::new();
    let mut predecessors = SecondaryMap::<Block, SmallVec<[Block; 4]>>::new();
    let mut depths = SecondaryMap::<Block, usize>::new();
    for &block in dominators.preorder() {
        depths[block] = dominators.parent(block).map_or(0, |parent| depths[parent] + 1);
    }
    let mut ancestors = Vec::new();
    for &block in dominators.preorder() {
        ancestors.truncate(depths[block]);
        ancestors.push(block);
        for &next in function.successors(block) {
            if let Some(&sibling) = ancestors.get(depths[next]).filter(|&&sibling| sibling != next) {
                successors[sibling].push(next);
                predecessors[next].push(sibling);
            }
        }
    }

    let edges_into = |&to: &Block| {
        let outside = function.predecessors(to).iter().rev().filter(move |&&from| !dominators.dominates(to, from));
        outside.map(move |&from| [from, to])
    };
    let cycles = Search::default().cycles(dominators.preorder(), |at| &successors[at][..], |at| &predecessors[at][..]);
    let tangles = cycles.iter().filter(|siblings| siblings.len() > MOST_FLAGS);
    tangles.map(|siblings| siblings.iter().flat_map(edges_into).collect()).collect()
}

/// Kosaraju's search for strongly connected components, within one set of blocks at a time.
#[derive(Default)]
struct Search {
    /// The number of the last set that each block was put in.
    set: SecondaryMap<Block, u32>,
    sets: u32,
}

impl Search {
    fn enclose(&mut self, blocks: &[Block]) -> u32 {
        self.sets += 1;
        for &block in blocks {
            self.set[block] = self.sets;
        }
        self.sets
    }

    /// Moves a block from one set to another, if it is in the first.
    fn take(&mut self, block: Block, from: u32, to: u32) -> bool {
        let found = self.set[block] == from;
        if found {
            self.set[block] = to;
        }
        found
    }

    /// The components of more than one block.
    fn cycles<'a>(
        &mut self,
        region: &[Block],
        successors: impl Fn(Block) -> &'a [Block],
        predecessors: impl Fn(Block) -> &'a [Block],
    ) -> Vec<Vec<Block>> {
        let unseen = self.enclose(region);
        let seen = self.enclose(&[]);
        let mut postorder = Vec::new();
        let mut path = Vec::new();
        for &root in region {
            if self.take(root, unseen, seen) {
                path.push((root, successors(root).iter()));
            }
            while let Some((block, untried)) = path.last_mut() {
                let block = *block;
                if let Some(&next) = untried.find(|&&next| self.take(next, unseen, seen)) {
                    path.push((next, successors(next).iter()));
                } else {
                    postorder.push(block);
                    path.pop();
                }
            }
        }
        let mut cycles = Vec::new();
        for &root in postorder.iter().rev() {
            let mut component = Vec::from_iter(self.take(root, seen, 0).then_some(root));
            let mut visited = 0;
            while let Some(&block) = component.get(visited) {
                component.extend(predecessors(block).iter().filter(|&&from| self.take(from, seen, 0)));
                visited += 1;
            }
            if component.len() > 1 {
                cycles.push(component);
            }
        }
        cycles
    }
}
