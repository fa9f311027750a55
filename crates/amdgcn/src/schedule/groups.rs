//! Honours `llvm.amdgcn.sched.group.barrier`, with which a kernel's author spells out an interleaving: one load, then four
//! MFMAs, and so on.
//!
//! Each group in turn takes its number of the instructions before it that match its mask, the earliest first, and they are
//! put in that order. A scheduling barrier then follows each group. It lets through the kinds of instruction that no group
//! names, so the scheduler remains free to place those.

use std::collections::BTreeSet;

use super::classes::Classes;
use super::graph::Graph;
use crate::isa::Opcode;
use crate::machine::{Inst, MachineFunction, Mods};

struct Group {
    node: usize,
    mask: Classes,
    size: u32,
}

/// A step of a new order.
#[derive(Clone, Copy)]
enum Step {
    Inst(usize),
    Barrier(Classes),
}

pub fn run(function: &mut MachineFunction) {
    let is_group = |inst: &Inst| inst.op == Opcode::SchedGroup;
    if !function.insts().any(is_group) {
        return;
    }
    let mut graph = Graph::new(function);
    for block in function.blocks.values_mut().filter(|block| block.insts.iter().any(is_group)) {
        let mut steps = Vec::new();
        for region in graph.regions(block) {
            graph.build(&block.insts, region);
            Pipeline::new(&graph, &block.insts).lay_out(&mut steps);
        }
        let make = |step: Step| match step {
            Step::Inst(index) => block.insts[index].clone(),
            Step::Barrier(mask) => Inst::ungrouped(Opcode::SchedBarrier, Mods::default(), &[], &[mask.bits().into()]),
        };
        block.insts = steps.into_iter().map(make).filter(|inst| !is_group(inst)).collect();
    }
}

struct Pipeline<'a> {
    graph: &'a Graph,
    insts: &'a [Inst],
    groups: Vec<Group>,
    /// All that the groups name.
    named: Classes,
    users: Vec<Vec<u32>>,
    /// For each node, its dependences on named nodes that are not placed, be they direct or through unnamed ones.
    blockers: Vec<u32>,
    /// The named nodes that are not placed: all of them, and those with no blocker.
    waiting: BTreeSet<usize>,
    ready: BTreeSet<usize>,
    is_placed: Vec<bool>,
}

impl<'a> Pipeline<'a> {
    fn new(graph: &'a Graph, insts: &'a [Inst]) -> Self {
        let count = graph.nodes.len();
        let group_at = |node: usize| {
            let inst = Some(graph.leader(insts, node)).filter(|inst| inst.op == Opcode::SchedGroup)?;
            Some(Group { node, mask: Classes::mask_of(inst), size: inst.operands()[1].constant()? })
        };
        let groups: Vec<Group> = (0..count).filter_map(group_at).collect();
        let named = groups.iter().fold(Classes::empty(), |named, group| named | group.mask);
        let mut users = vec![Vec::new(); count];
        for node in 0..count {
            for edge in graph.edges(node) {
                users[edge.from as usize].push(node as u32);
            }
        }
        let blockers = (0..count).map(|node| graph.edges(node).len() as u32).collect();
        let mut pipeline = Self {
            graph,
            insts,
            groups,
            named,
            users,
            blockers,
            waiting: BTreeSet::new(),
            ready: BTreeSet::new(),
            is_placed: vec![false; count],
        };
        pipeline.waiting = (0..count).filter(|&node| pipeline.matches(node, named)).collect();
        pipeline.unblock((0..count).filter(|&node| graph.edges(node).is_empty()).collect());
        pipeline
    }

    fn matches(&self, node: usize, mask: Classes) -> bool {
        mask.intersects(Classes::of(self.graph.leader(self.insts, node)))
    }

    /// Takes nodes that have just lost their last blocker, or named ones that have been placed.
    fn unblock(&mut self, mut nodes: Vec<usize>) {
        while let Some(node) = nodes.pop() {
            if self.waiting.contains(&node) {
                self.ready.insert(node);
                continue;
            }
            for user in std::mem::take(&mut self.users[node]).into_iter().map(|user| user as usize) {
                self.blockers[user] -= 1;
                if self.blockers[user] == 0 {
                    nodes.push(user);
                }
            }
        }
    }

    fn lay_out(mut self, steps: &mut Vec<Step>) {
        for group in std::mem::take(&mut self.groups) {
            for _ in 0..group.size {
                let earliest = |nodes: &BTreeSet<usize>| {
                    nodes.range(..group.node).copied().find(|&node| self.matches(node, group.mask))
                };
                let Some(member) = earliest(&self.ready).or_else(|| earliest(&self.waiting)) else { break };
                self.place(member, steps);
            }
            steps.push(Step::Barrier(self.named.others()));
        }
        for node in 0..self.graph.nodes.len() {
            self.place(node, steps);
        }
    }

    /// After all that it depends on.
    fn place(&mut self, node: usize, steps: &mut Vec<Step>) {
        let mut missing = Vec::new();
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut self.is_placed[node], true) {
                missing.push(node);
                pending.extend(self.graph.edges(node).iter().map(|edge| edge.from as usize));
            }
        }
        missing.sort_unstable();
        for node in missing {
            steps.extend(self.graph.nodes[node].insts.clone().map(Step::Inst));
            if self.waiting.remove(&node) {
                self.ready.remove(&node);
                self.unblock(vec![node]);
            }
        }
    }
}
