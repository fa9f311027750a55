//! Makes loops of the cycles that have several entries.
//!
//! All edges to the entries, from within the cycle as well, go to a new header that sends each thread on. The cycles
//! that remain among the other blocks are then treated alike.

use warpsmith_ir::{Block, Function, SecondaryMap, Types, reverse_postorder};

use super::funnel::{Funnel, Phis};

pub fn give_cycles_one_entry(function: &mut Function, types: &Types) {
    let mut regions = vec![reverse_postorder(function)];
    let mut search = Search::default();
    while let Some(region) = regions.pop() {
        for mut cycle in search.cycles(function, &region) {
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
                Funnel::merge(function, types, funnels, Phis::Exact).dispatch(function);
            }
            regions.push(cycle);
        }
    }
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
        blocks.iter().for_each(|&block| self.set[block] = self.sets);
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
    fn cycles(&mut self, function: &Function, region: &[Block]) -> Vec<Vec<Block>> {
        let unseen = self.enclose(region);
        let seen = self.enclose(&[]);
        let mut postorder = Vec::new();
        let mut path = Vec::new();
        for &root in region {
            if self.take(root, unseen, seen) {
                path.push((root, function.successors(root).iter()));
            }
            while let Some((block, successors)) = path.last_mut() {
                let block = *block;
                if let Some(&next) = successors.find(|&&next| self.take(next, unseen, seen)) {
                    path.push((next, function.successors(next).iter()));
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
                component.extend(function.predecessors(block).iter().filter(|&&from| self.take(from, seen, 0)));
                visited += 1;
            }
            if component.len() > 1 {
                cycles.push(component);
            }
        }
        cycles
    }
}
