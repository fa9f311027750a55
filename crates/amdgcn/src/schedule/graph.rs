//! The dependence graph of a region of a block: what must come before what.

use std::ops::Range;

use smallvec::SmallVec;
use warpsmith_ir::EntityRef;

use super::classes::Classes;
use crate::isa::{Opcode, Traits, Unit};
use crate::machine::merge::are_apart;
use crate::machine::waits::BEFORE_SHARED_ACCESS;
use crate::machine::{Inst, MachineBlock, MachineFunction};

/// How many stores back a load looks for the last that it conflicts with.
const MOST_STORES: usize = 24;

/// The bits of [`Inst::memories`].
const GLOBAL: u8 = 0b001;
const LDS: u8 = 0b100;

/// Instructions that move as one: a single one, those from the setting of SCC to its last use, or a load into LDS with the
/// write of M0 before it.
pub struct Node {
    pub insts: Range<usize>,
    edges: Range<usize>,
    access: Access,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    /// On the result.
    Data,
    /// On the end of an access, which a wait or a barrier waits for.
    Completion,
    /// Only on coming later.
    Order,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub from: u32,
    pub kind: Dependence,
}

/// How a node is ordered among those that access memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    None,
    Load,
    Store,
    /// A load into LDS, or its mark. Nothing may count on it before a wait, so later loads can pass it.
    Asynchronous,
    /// No access passes it, but arithmetic may.
    Fence,
}

pub struct Graph {
    /// In the program's order.
    pub nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// Whether the program counts its accesses itself, for an `s_waitcnt` of its own.
    counts_accesses: bool,
    /// One more than the node that defines each register. All are zero between regions.
    definers: Vec<u32>,
    carried: Carried,
    /// All that are not loads stay in order among themselves.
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
        let mut carried = Self { inputs: Vec::new(), results: Vec::new(), readers: Vec::new(), read: Vec::new() };
        for (label, block) in &function.blocks {
            let Some(edge) = block.predecessors.iter().position(|&from| from >= label) else { continue };
            for (phi, input) in block.phis.iter().filter_map(|phi| Some((phi.result, phi.inputs[edge].reg()?))) {
                for (table, reg) in [(&mut carried.inputs, input), (&mut carried.results, phi)] {
                    table.resize(function.files.len(), None);
                    table[reg.index()] = Some(carried.readers.len() as u32);
                }
                carried.readers.push(SmallVec::new());
            }
        }
        carried
    }

    fn order(&mut self, inst: &Inst, node: u32, edges: &mut Vec<Edge>) {
        // A load of one dword is worth a copy, if that lets it start early.
        let is_exempt = inst.accesses_memory() && inst.results().len() == 1;
        for phi in inst.defs().filter_map(|reg| self.inputs[reg.index()]).filter(|_| !is_exempt) {
            let readers = self.readers[phi as usize].drain(..).filter(|&reader| reader != node);
            edges.extend(readers.map(|from| Edge { from, kind: Dependence::Order }));
        }
        for phi in inst.uses().filter_map(|reg| self.results[reg.index()]) {
            self.readers[phi as usize].push(node);
            self.read.push(phi);
        }
    }
}

/// Whether an instruction must directly follow another.
fn is_glued(first: &Inst, second: &Inst) -> bool {
    first.sets_m0() && second.op.has(Traits::TO_SHARED) || first.op.has(Traits::GLOBAL_SYNC)
}

/// The runs of instructions that move as one, from the last up. `reads_scc` says whether SCC is read after them all.
fn units(insts: &[Inst], region: Range<usize>, mut reads_scc: bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = region.end;
    region.clone().rev().filter_map(move |index| {
        let op = insts[index].op;
        reads_scc = reads_scc && !op.has(Traits::WRITES_SCC) || op.has(Traits::READS_SCC);
        let starts_unit = index == region.start || !reads_scc && !is_glued(&insts[index - 1], &insts[index]);
        starts_unit.then(|| index..std::mem::replace(&mut end, index))
    })
}

impl Graph {
    pub fn new(function: &MachineFunction) -> Self {
        Self {
            nodes: Vec::new(),
            edges: Vec::new(),
            counts_accesses: function.insts().any(|inst| inst.op == Opcode::SWaitcnt),
            definers: vec![0; function.files.len()],
            carried: Carried::of(function),
            stores: Vec::new(),
            loads: Default::default(),
        }
    }

    fn memories(&self, inst: &Inst) -> u8 {
        match inst.op.unit() {
            _ if inst.op.has(Traits::TO_SHARED) => LDS,
            Unit::VectorMemory if self.counts_accesses => inst.memories() | GLOBAL,
            _ => inst.memories(),
        }
    }

    fn access(&self, inst: &Inst) -> Access {
        use Opcode::{Mark, SBarrier, SBarrierSignal, SBarrierWait, SWaitcnt, Wait, WaitForMarks};
        match inst.op {
            Wait | WaitForMarks | SWaitcnt | SBarrier | SBarrierSignal | SBarrierWait => Access::Fence,
            Mark if inst.mods.immediate() == BEFORE_SHARED_ACCESS => Access::Fence,
            op if op.has(Traits::TO_SHARED) && self.counts_accesses => Access::Fence,
            op if op.has(Traits::TO_SHARED) || op == Mark => Access::Asynchronous,
            _ if self.memories(inst) == 0 => Access::None,
            _ if inst.is_pinned() => Access::Fence,
            op if op.has(Traits::STORES) => Access::Store,
            _ => Access::Load,
        }
    }

    /// Whether nothing at all may pass a unit.
    fn is_boundary(&self, unit: &[Inst]) -> bool {
        let stops_all = |inst: &Inst| match inst.op {
            Opcode::SchedGroup => false,
            Opcode::SchedBarrier => Classes::mask_of(inst).is_empty(),
            op => inst.is_pinned() && (self.access(inst) == Access::None || op.has(Traits::GLOBAL_SYNC)),
        };
        let loads_into_lds = matches!(unit, [_, load] if load.op.has(Traits::TO_SHARED));
        !loads_into_lds && unit.iter().any(stops_all)
    }

    /// The parts of a block, in order. One that may not be reordered is a single node.
    pub fn regions(&self, block: &MachineBlock) -> Vec<Range<usize>> {
        let mut regions = Vec::new();
        let mut end = block.insts.len();
        for unit in units(&block.insts, 0..end, block.exit.reads_scc()) {
            let sets_exit = unit.end == block.insts.len() && block.exit.reads_scc();
            if sets_exit || self.is_boundary(&block.insts[unit.clone()]) {
                regions.push(unit.end..std::mem::replace(&mut end, unit.start));
                regions.extend(unit.rev().map(|index| index..index + 1));
            }
        }
        regions.push(0..end);
        regions.retain(|region| !region.is_empty());
        regions.reverse();
        regions
    }

    pub fn edges(&self, node: usize) -> &[Edge] {
        &self.edges[self.nodes[node].edges.clone()]
    }

    /// The instruction that decides what a node costs, and how it is ordered.
    pub fn leader<'a>(&self, insts: &'a [Inst], node: usize) -> &'a Inst {
        match &insts[self.nodes[node].insts.clone()] {
            [only] => only,
            unit => unit.iter().find(|inst| inst.accesses_memory()).unwrap_or(&unit[0]),
        }
    }

    /// How many edges leave each node.
    pub fn user_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.nodes.len()];
        for edge in &self.edges {
            counts[edge.from as usize] += 1;
        }
        counts
    }

    pub fn build(&mut self, insts: &[Inst], region: Range<usize>) {
        self.edges.clear();
        self.stores.clear();
        self.loads.iter_mut().for_each(Vec::clear);
        self.nodes.clear();
        let node_of = |insts| Node { insts, edges: 0..0, access: Access::None };
        self.nodes.extend(units(insts, region.clone(), false).map(node_of));
        self.nodes.reverse();

        let mut barriers = Barriers::default();
        let has_barriers = insts[region.clone()].iter().any(|inst| inst.op == Opcode::SchedBarrier);
        for node in 0..self.nodes.len() {
            let start = self.edges.len();
            let unit = &insts[self.nodes[node].insts.clone()];
            for inst in unit {
                self.add_data_edges(inst, node as u32, start);
            }
            // A node that hides an access among other instructions is ordered against all.
            self.nodes[node].access = match unit {
                [only] => self.access(only),
                [_, load] if load.op.has(Traits::TO_SHARED) => self.access(load),
                _ if unit.iter().any(|inst| self.access(inst) != Access::None) => Access::Fence,
                _ => Access::None,
            };
            self.add_memory_edges(insts, node);
            if has_barriers {
                barriers.order(self.leader(insts, node), node as u32, &mut self.edges);
            }
            self.nodes[node].edges = start..self.edges.len();
        }
        for phi in self.carried.read.drain(..) {
            self.carried.readers[phi as usize].clear();
        }
        for reg in insts[region].iter().flat_map(Inst::defs) {
            self.definers[reg.index()] = 0;
        }
    }

    fn add_data_edges(&mut self, inst: &Inst, node: u32, start: usize) {
        let definers = inst.uses().filter_map(|reg| self.definers[reg.index()].checked_sub(1));
        for edge in definers.filter(|&from| from != node).map(|from| Edge { from, kind: Dependence::Data }) {
            if self.edges[start..].last() != Some(&edge) {
                self.edges.push(edge);
            }
        }
        for reg in inst.defs() {
            self.definers[reg.index()] = node + 1;
        }
        if !self.carried.readers.is_empty() {
            self.carried.order(inst, node, &mut self.edges);
        }
    }

    /// The last store that conflicts with a load stands for all before it.
    fn add_memory_edges(&mut self, insts: &[Inst], node: usize) {
        let access = self.nodes[node].access;
        let inst = self.leader(insts, node);
        let memories = match access {
            Access::None => return,
            Access::Fence => !0,
            _ => self.memories(inst),
        };
        let blocks = |store: usize| match self.nodes[store].access {
            _ if access != Access::Load => true,
            Access::Asynchronous => false,
            Access::Store => {
                let store = self.leader(insts, store);
                memories & self.memories(store) != 0 && !are_apart(inst, store)
            }
            _ => true,
        };
        let mut earlier = self.stores.iter().rev().enumerate();
        let blocker = earlier.find(|&(back, &store)| back >= MOST_STORES || blocks(store as usize));
        let kind = if inst.op == Opcode::Wait { Dependence::Completion } else { Dependence::Order };
        self.edges.extend(blocker.map(|(_, &from)| Edge { from, kind }));
        for (_, loads) in self.loads.iter_mut().enumerate().filter(|(memory, _)| memories >> memory & 1 == 1) {
            if access == Access::Load {
                loads.push(node as u32);
            } else {
                self.edges.extend(loads.drain(..).map(|from| Edge { from, kind }));
            }
        }
        if access != Access::Load {
            self.stores.push(node as u32);
        }
    }
}

/// The scheduling barriers of a region so far. They stay in order, so a node needs edges only to the nearest that block it.
#[derive(Default)]
struct Barriers {
    /// The last barrier with each mask, the latest last.
    latest: Vec<(Classes, u32)>,
    /// For each kind of instruction, those that no barrier has yet been put after.
    unfenced: Vec<(Classes, Vec<u32>)>,
}

impl Barriers {
    fn order(&mut self, inst: &Inst, node: u32, edges: &mut Vec<Edge>) {
        let after = |from: u32| Edge { from, kind: Dependence::Order };
        let blocker = self.latest.iter().rev().find(|(mask, _)| mask.blocks(inst));
        edges.extend(blocker.map(|&(_, barrier)| after(barrier)));
        if inst.op == Opcode::SchedBarrier {
            let mask = Classes::mask_of(inst);
            for (_, nodes) in self.unfenced.iter_mut().filter(|(classes, _)| !mask.intersects(*classes)) {
                edges.extend(nodes.drain(..).map(after));
            }
            self.latest.retain(|&(other, _)| other != mask);
            self.latest.push((mask, node));
        } else if Classes::empty().blocks(inst) {
            let classes = Classes::of(inst);
            match self.unfenced.iter_mut().find(|(other, _)| *other == classes) {
                Some((_, nodes)) => nodes.push(node),
                None => self.unfenced.push((classes, vec![node])),
            }
        }
    }
}
