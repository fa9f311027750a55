//! The dominator tree of the graph that one register file follows. The layout is a topological order but for back
//! edges, so one pass builds it.

use warpsmith_ir::SecondaryMap;

use super::{File, Label, MachineFunction};

pub struct Dominators {
    parents: SecondaryMap<Label, Option<Label>>,
    /// Each block's number in a preorder walk of the tree, and the size of its subtree.
    preorder: SecondaryMap<Label, u32>,
    sizes: SecondaryMap<Label, u32>,
}

impl Dominators {
    pub fn of(function: &MachineFunction, file: File) -> Self {
        let mut parents = SecondaryMap::<Label, Option<Label>>::new();
        for (label, block) in &function.blocks {
            let forward = block.predecessors_for(file).iter().copied().filter(|&from| from < label);
            parents[label] = forward.reduce(|mut a, mut b| {
                while a != b {
                    let later = if a > b { &mut a } else { &mut b };
                    *later = parents[*later].expect("only the entry has no dominator");
                }
                a
            });
        }
        let mut sizes = SecondaryMap::<Label, u32>::with_default(1);
        for label in function.blocks.keys().rev() {
            if let Some(parent) = parents[label] {
                sizes[parent] += sizes[label];
            }
        }
        let mut preorder = SecondaryMap::<Label, u32>::new();
        let mut next_child = SecondaryMap::<Label, u32>::new();
        for label in function.blocks.keys() {
            if let Some(parent) = parents[label] {
                preorder[label] = next_child[parent];
                next_child[parent] += sizes[label];
            }
            next_child[label] = preorder[label] + 1;
        }
        Self { parents, preorder, sizes }
    }

    pub fn parent(&self, label: Label) -> Option<Label> {
        self.parents[label]
    }

    pub fn dominates(&self, a: Label, b: Label) -> bool {
        self.preorder[b].wrapping_sub(self.preorder[a]) < self.sizes[a]
    }

    /// The nearest block that dominates both. It takes as many steps as that block is above `a`.
    pub fn common(&self, mut a: Label, b: Label) -> Label {
        while !self.dominates(a, b) {
            a = self.parents[a].expect("the entry dominates every block");
        }
        a
    }
}
