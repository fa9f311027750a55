//! Deletes what folding has left unused, cycles of phis included.
//!
//! Mark and sweep over SSA: instructions with effects are the roots, and each marked one marks the definitions of what
//! it reads. SCC has no virtual register, so its definition is the nearest writer above in the block.

use warpsmith_ir::SecondaryMap;

use super::{Inst, MachineFunction, Phi, Reg};
use crate::isa::Traits;

pub fn run(function: &mut MachineFunction) {
    let mut marks = Graph::of(function).mark().into_iter();
    let mut is_next_live = || marks.next() == Some(true);
    for block in function.blocks.values_mut() {
        block.phis.retain(|_| is_next_live());
        block.insts.retain(|_| is_next_live());
    }
}

enum Node<'a> {
    Phi(&'a Phi),
    Inst { inst: &'a Inst, scc_definition: Option<u32> },
}

/// Nodes are numbered block by block, with each block's phis first.
struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    definitions: SecondaryMap<Reg, Option<u32>>,
    roots: Vec<u32>,
}

impl<'a> Graph<'a> {
    fn of(function: &'a MachineFunction) -> Self {
        let count = function.blocks.values().map(|block| block.phis.len() + block.insts.len()).sum();
        let mut nodes = Vec::with_capacity(count);
        let mut definitions = SecondaryMap::with_capacity(function.files.len());
        let mut roots = Vec::new();
        for block in function.blocks.values() {
            for phi in &block.phis {
                definitions[phi.result] = Some(nodes.len() as u32);
                nodes.push(Node::Phi(phi));
            }
            let mut scc_writer = None;
            for inst in &block.insts {
                let number = nodes.len() as u32;
                let scc_definition = scc_writer.filter(|_| inst.op.has(Traits::READS_SCC));
                nodes.push(Node::Inst { inst, scc_definition });
                for reg in inst.defs() {
                    definitions[reg] = Some(number);
                }
                if inst.op.has(Traits::WRITES_SCC) {
                    scc_writer = Some(number);
                }
                if inst.has_effects() {
                    roots.push(number);
                }
            }
            if block.exit.reads_scc() {
                roots.extend(scc_writer);
            }
        }
        Self { nodes, definitions, roots }
    }

    /// Whether each node is live.
    fn mark(self) -> Vec<bool> {
        let mut is_live = vec![false; self.nodes.len()];
        let mut pending = self.roots;
        while let Some(number) = pending.pop() {
            if std::mem::replace(&mut is_live[number as usize], true) {
                continue;
            }
            let definition = |reg| self.definitions[reg];
            match self.nodes[number as usize] {
                Node::Phi(phi) => {
                    pending.extend(phi.inputs.iter().filter_map(|input| input.reg()).filter_map(definition))
                }
                Node::Inst { inst, scc_definition } => {
                    pending.extend(inst.uses().filter_map(definition));
                    pending.extend(scc_definition);
                }
            }
        }
        is_live
    }
}
