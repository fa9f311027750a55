//! What must come before what, within a region of a block.

use std::ops::Range;

use warpsmith_ir::EntityRef;

use crate::isa::Opcode::*;
use crate::isa::Traits;
use crate::machine::merge::are_apart;
use crate::machine::*;

/// How many stores back a load looks for the last that it conflicts with.
const MOST_STORES: usize = 16;

/// Instructions that move as one: a single one, or those from the setting of SCC to its last use.
pub struct Node {
    pub insts: Range<usize>,
    needs: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Need {
    pub node: u32,
    /// Whether it needs the result, and not only to come later.
    pub is_data: bool,
}

pub struct Graph {
    /// In the program's order.
    pub nodes: Vec<Node>,
    needs: Vec<Need>,
    /// One more than the node that defines each register. All are zero between regions.
    definers: Vec<u32>,
    carried: Carried,
    stores: Vec<u32>,
    /// For each kind of memory, the loads since the last store to it.
    loads: [Vec<u32>; 3],
}

/// The values that loops carry. If each is computed after the last use of the one that it replaces, one register will do.
struct Carried {
    /// For a phi's input along a back edge, the index of the phi in `readers`; and the same for its result.
    inputs: Vec<Option<u32>>,
    results: Vec<Option<u32>>,
    /// The nodes of the region that have read each phi so far, and the phis that have any.
    readers: Vec<SmallVec<[u32; 4]>>,
    read: Vec<u32>,
}

impl Carried {
    fn of(function: &MachineFunction) -> Self {
        let mut this = Self { inputs: Vec::new(), results: Vec::new(), readers: Vec::new(), read: Vec::new() };
        for (label, block) in &function.blocks {
            let Some(edge) = block.predecessors.iter().position(|&from| from >= label) else { continue };
            for (phi, input) in block.phis.iter().filter_map(|phi| Some((phi.result, phi.inputs[edge].reg()?))) {
                for (table, reg) in [(&mut this.inputs, input), (&mut this.results, phi)] {
                    table.resize(function.files.len(), None);
                    table[reg.index()] = Some(this.readers.len() as u32);
                }
                this.readers.push(SmallVec::new());
            }
        }
        this
    }

    /// A load is worth a copy, if that lets it start early.
    fn order(&mut self, inst: &Inst, node: u32, needs: &mut Vec<Need>) {
        for phi in inst.defs().filter_map(|reg| self.inputs[reg.index()]).filter(|_| !inst.accesses_memory()) {
            let readers = self.readers[phi as usize].drain(..).filter(|&reader| reader != node);
            needs.extend(readers.map(|node| Need { node, is_data: false }));
        }
        for phi in inst.uses().filter_map(|reg| self.results[reg.index()]) {
            self.readers[phi as usize].push(node);
            self.read.push(phi);
        }
    }
}

/// Whether it keeps only accesses to memory in their order, and arithmetic may pass it.
fn orders_memory(inst: &Inst) -> bool {
    matches!(inst.op, Wait | SBarrier | SBarrierSignal | SBarrierWait)
        || inst.memories() != 0 && inst.is_pinned() && !inst.op.has(Traits::TO_SHARED)
}

/// The parts of a block, in order. One that may not be reordered is a single instruction.
pub fn regions(block: &MachineBlock) -> Vec<Range<usize>> {
    let (mut regions, mut end, mut reads_scc) = (Vec::new(), block.insts.len(), block.exit.reads_scc());
    for (index, inst) in block.insts.iter().enumerate().rev() {
        if reads_scc || inst.is_pinned() && !orders_memory(inst) {
            regions.extend([index + 1..std::mem::replace(&mut end, index), index..index + 1]);
            reads_scc = reads_scc && !inst.op.has(Traits::WRITES_SCC) || inst.op.has(Traits::READS_SCC);
        }
    }
    regions.push(0..end);
    regions.retain(|region| !region.is_empty());
    regions.reverse();
    regions
}

impl Graph {
    pub fn new(function: &MachineFunction) -> Self {
        let (definers, carried) = (vec![0; function.files.len()], Carried::of(function));
        Self { nodes: Vec::new(), needs: Vec::new(), definers, carried, stores: Vec::new(), loads: Default::default() }
    }

    pub fn needs(&self, node: usize) -> &[Need] {
        &self.needs[self.nodes[node].needs.clone()]
    }

    /// How many needs each node is the object of.
    pub fn user_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.nodes.len()];
        self.needs.iter().for_each(|need| counts[need.node as usize] += 1);
        counts
    }

    pub fn build(&mut self, insts: &[Inst], region: Range<usize>) {
        self.nodes.clear();
        self.needs.clear();
        self.loads.iter_mut().chain([&mut self.stores]).for_each(Vec::clear);
        let (mut end, mut reads_scc) = (region.end, false);
        for index in region.clone().rev() {
            reads_scc = reads_scc && !insts[index].op.has(Traits::WRITES_SCC) || insts[index].op.has(Traits::READS_SCC);
            if !reads_scc || index == region.start {
                self.nodes.push(Node { insts: index..std::mem::replace(&mut end, index), needs: 0..0 });
            }
        }
        self.nodes.reverse();
        for node in 0..self.nodes.len() as u32 {
            let (own, start) = (&insts[self.nodes[node as usize].insts.clone()], self.needs.len());
            for inst in own {
                for from in
                    inst.uses().filter_map(|reg| self.definers[reg.index()].checked_sub(1)).filter(|&from| from != node)
                {
                    let need = Need { node: from, is_data: true };
                    if self.needs[start..].last() != Some(&need) {
                        self.needs.push(need);
                    }
                }
                inst.defs().for_each(|reg| self.definers[reg.index()] = node + 1);
                if !self.carried.readers.is_empty() {
                    self.carried.order(inst, node, &mut self.needs);
                }
            }
            if own[0].memories() != 0 || orders_memory(&own[0]) {
                self.order_access(insts, node);
            }
            self.nodes[node as usize].needs = start..self.needs.len();
        }
        self.carried.read.drain(..).for_each(|phi| self.carried.readers[phi as usize].clear());
        insts[region].iter().flat_map(Inst::defs).for_each(|reg| self.definers[reg.index()] = 0);
    }

    /// Stores stay in order among themselves, so the last that conflicts with a load stands for all before it.
    fn order_access(&mut self, insts: &[Inst], node: u32) {
        let first = |node: u32| &insts[self.nodes[node as usize].insts.start];
        let (own, after) = (first(node), |node: u32| Need { node, is_data: false });
        let (is_store, memories) =
            if orders_memory(own) { (true, !0) } else { (own.op.has(Traits::STORES), own.memories()) };
        let conflicts = |other: &Inst| orders_memory(other) || own.conflicts_with(other) && !are_apart(own, other);
        let blocker = self
            .stores
            .iter()
            .rev()
            .enumerate()
            .find(|&(back, &other)| is_store || back >= MOST_STORES || conflicts(first(other)));
        self.needs.extend(blocker.map(|(_, &other)| after(other)));
        for (_, loads) in self.loads.iter_mut().enumerate().filter(|(kind, _)| memories >> kind & 1 == 1) {
            if is_store { self.needs.extend(loads.drain(..).map(after)) } else { loads.push(node) }
        }
        self.stores.extend(is_store.then_some(node));
    }
}
