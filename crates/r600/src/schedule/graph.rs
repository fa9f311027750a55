//! The dependence graph of a block. Kinds of memory are treated as variables that accesses read and write.

use std::ops::Range;

use smallvec::SmallVec;
use warpsmith_ir::EntityRef;

use super::has_second_half;
use crate::isa::AluOp;
use crate::machine::{Inst, MachineFunction, Op, Order};

/// What a fetch adds to the length of a path, in bundles: its own issue and two changes of clause.
const FETCH_LATENCY: u32 = 3;

const GLOBAL: usize = 0;
const SHARED: usize = 1;
const FIRST_ARRAY: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Alu,
    Memory,
    /// Leaves no code.
    Empty,
}

pub struct Node {
    pub kind: Kind,
    /// The longest path from here to the end of the block.
    pub height: u32,
    /// How many batches of memory instructions must come before this one's, or for arithmetic, before it.
    pub level: u32,
    /// For arithmetic, the lowest level that waits for it.
    pub feeds_level: u32,
    pub leads_to_fetch: bool,
    pub is_done: bool,
    has_started: bool,
    predecessors_left: u32,
    successors: SmallVec<[Edge; 4]>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: u32,
    /// An anti-dependence: the successor only overwrites what this reads, so they can share a bundle.
    may_share: bool,
}

#[derive(Default)]
struct Accesses {
    writer: Option<u32>,
    readers: SmallVec<[u32; 4]>,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    /// A bit for each node that waits for nothing and has not been taken.
    ready: Vec<u64>,
    /// For the kinds of memory, and then the variables.
    accesses: Vec<Accesses>,
    first_var: usize,
}

/// Visits each kind of memory that an instruction touches, saying whether it counts as a write.
fn for_each_memory(inst: &Inst, mut visit: impl FnMut(usize, bool)) {
    match inst.op {
        Op::Alu(AluOp::Barrier) | Op::Fence => {
            for memory in [GLOBAL, SHARED] {
                visit(memory, true);
            }
        }
        Op::Fetch { order: Order::Free, .. } => {}
        Op::Fetch { order, .. } => visit(GLOBAL, order == Order::Fixed),
        Op::Lds(_, order) => visit(SHARED, order == Order::Fixed),
        Op::ReadArray(element) => visit(FIRST_ARRAY + usize::from(element.array), false),
        Op::WriteArray(element) => visit(FIRST_ARRAY + usize::from(element.array), true),
        Op::Alu(AluOp::KillIfGreater)
        | Op::Write { .. }
        | Op::WaitForWrites
        | Op::Export { .. }
        | Op::StreamOut { .. } => {
            visit(GLOBAL, true);
        }
        Op::Alu(_) | Op::Texture { .. } | Op::Undefine => {}
    }
}

impl Graph {
    pub fn new(function: &MachineFunction) -> Self {
        let first_var = FIRST_ARRAY + function.arrays.len();
        Self {
            nodes: Vec::new(),
            ready: Vec::new(),
            accesses: std::iter::repeat_with(Accesses::default).take(first_var + function.vars.len()).collect(),
            first_var,
        }
    }

    pub fn build(&mut self, insts: &[Inst]) {
        self.nodes.clear();
        let mut touched = Vec::new();
        for (inst, node) in insts.iter().zip(0..) {
            let kind = match inst.op {
                Op::Alu(_) | Op::Lds(..) | Op::ReadArray(_) | Op::WriteArray(_) => Kind::Alu,
                Op::Fence | Op::Undefine => Kind::Empty,
                _ => Kind::Memory,
            };
            self.nodes.push(Node {
                kind,
                height: 0,
                level: 0,
                feeds_level: u32::MAX,
                leads_to_fetch: kind == Kind::Memory && !inst.results.is_empty(),
                is_done: false,
                has_started: false,
                predecessors_left: 0,
                successors: SmallVec::new(),
            });
            let first_var = self.first_var;
            let mut touch = |resource: usize, writes: bool| {
                touched.push(resource);
                self.touch(node, resource, writes);
            };
            for var in inst.reads() {
                touch(first_var + var.index(), false);
            }
            for var in &inst.results {
                touch(first_var + var.index(), true);
            }
            for_each_memory(inst, touch);
        }
        for resource in touched {
            self.accesses[resource] = Accesses::default();
        }
        self.measure(insts);
        let word =
            |nodes: &[Node]| nodes.iter().rfold(0, |bits, node| bits << 1 | u64::from(node.predecessors_left == 0));
        self.ready.clear();
        self.ready.extend(self.nodes.chunks(64).map(word));
    }

    fn touch(&mut self, node: u32, resource: usize, writes: bool) {
        let accesses = &mut self.accesses[resource];
        let nodes = &mut self.nodes;
        let mut link = |from: u32, may_share: bool| {
            let source = &nodes[from as usize];
            let target = &nodes[node as usize];
            let level = source.level + u32::from(target.kind == Kind::Memory && source.kind != Kind::Memory);
            nodes[from as usize].successors.push(Edge { to: node, may_share });
            let target = &mut nodes[node as usize];
            target.predecessors_left += 1;
            target.level = target.level.max(level);
        };
        if let Some(writer) = accesses.writer {
            link(writer, false);
        }
        if writes {
            for reader in accesses.readers.drain(..).filter(|&reader| reader != node) {
                link(reader, true);
            }
            accesses.writer = Some(node);
        } else {
            accesses.readers.push(node);
        }
    }

    fn measure(&mut self, insts: &[Inst]) {
        for (index, inst) in insts.iter().enumerate().rev() {
            let (node, later) = self.nodes[index..].split_first_mut().expect("there is a node for each instruction");
            let latency = match node.kind {
                Kind::Alu => 1 + u32::from(has_second_half(inst)),
                _ if node.leads_to_fetch => FETCH_LATENCY,
                _ => 0,
            };
            node.height = latency;
            for edge in &node.successors {
                let next = &later[edge.to as usize - index - 1];
                node.height = node.height.max(next.height + if edge.may_share { 0 } else { latency });
                node.feeds_level =
                    node.feeds_level.min(if next.kind == Kind::Memory { next.level } else { next.feeds_level });
                node.leads_to_fetch |=
                    next.leads_to_fetch || node.kind == Kind::Memory && next.kind == Kind::Alu && !edge.may_share;
            }
        }
    }

    #[inline]
    pub fn is_ready(&self, node: usize) -> bool {
        self.ready[node / 64] >> (node % 64) & 1 == 1
    }

    #[inline]
    pub fn first_ready(&self, Range { mut start, end }: Range<usize>) -> Option<usize> {
        while start < end {
            match self.ready[start / 64] >> (start % 64) {
                0 => start = (start + 1).next_multiple_of(64),
                bits => return Some(start + bits.trailing_zeros() as usize).filter(|&node| node < end),
            }
        }
        None
    }

    /// Takes a node that needs another bundle yet, and frees nothing.
    pub fn claim(&mut self, node: usize) {
        self.ready[node / 64] &= !(1 << (node % 64));
    }

    /// Notes that a node has read its sources, and reports the arithmetic that can now join its bundle.
    pub fn start(&mut self, node: usize, freed: impl FnMut(usize)) {
        self.claim(node);
        if !std::mem::replace(&mut self.nodes[node].has_started, true) {
            self.release(node, true, freed);
        }
    }

    pub fn finish(&mut self, node: usize) {
        self.nodes[node].is_done = true;
        self.release(node, false, |_| {});
    }

    fn release(&mut self, node: usize, sharers: bool, mut freed: impl FnMut(usize)) {
        let (released, later) = self.nodes[node..].split_first_mut().expect("the node exists");
        for edge in released.successors.iter().filter(|edge| edge.may_share == sharers) {
            let to = edge.to as usize;
            let next = &mut later[to - node - 1];
            next.predecessors_left -= 1;
            self.ready[to / 64] |= u64::from(next.predecessors_left == 0) << (to % 64);
            if next.predecessors_left == 0 && next.kind == Kind::Alu {
                freed(to);
            }
        }
    }
}
