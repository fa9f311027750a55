//! A register-pressure schedule: list scheduling from the bottom up.
//!
//! An instruction that frees registers goes at once. The rest go by rank, unless that goes past a limit and another would
//! go less far. Two rankings are tried: the program's order, and one in which each result is finished before the next is
//! begun, which is far better for unrolled code that goes stage by stage.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use warpsmith_ir::EntityRef;

use super::graph::Graph;
use super::{PerFile, Pressure, SGPRS, VGPRS, file_of};
use crate::machine::{Inst, Label, MachineFunction};

/// How many of the ready instructions are weighed at the limit.
const CANDIDATES: usize = 16;

/// Gives each node its place in the order that is kept where nothing speaks against it.
type Ranking = fn(&Graph, &[Inst]) -> Vec<u32>;

pub struct Schedule {
    pub order: Vec<u32>,
    pub peaks: PerFile<u32>,
}

struct Scheduler<'a> {
    function: &'a MachineFunction,
    given: &'a Pressure,
    graph: Graph,
    limits: PerFile<i32>,
    /// Below the instructions placed so far.
    pressure: PerFile<i32>,
    peaks: PerFile<i32>,
    is_live: Vec<bool>,
}

/// For each block, the order with the lowest peak that is found. The search ends once the limits are met.
pub(super) fn orders(function: &MachineFunction, given: &Pressure, limits: PerFile<u32>) -> Vec<Schedule> {
    let mut scheduler = Scheduler {
        function,
        given,
        graph: Graph::new(function),
        limits: limits.map(|limit| limit as i32),
        pressure: [0; 3],
        peaks: [0; 3],
        is_live: vec![false; function.files.len()],
    };
    let cost = |schedule: &Schedule| [VGPRS, SGPRS].map(|file| schedule.peaks[file].saturating_sub(limits[file]));
    let lowest = |label: Label| {
        let order = (0..function.blocks[label].insts.len() as u32).collect();
        let mut best = Schedule { order, peaks: std::array::from_fn(|file| given.peak_in(label, file)) };
        for ranking in [program_order, depth_first] {
            if cost(&best) != [0; 2] {
                best = std::cmp::min_by_key(best, scheduler.order_block(label, ranking), cost);
            }
        }
        best
    };
    function.blocks.keys().map(lowest).collect()
}

fn program_order(graph: &Graph, _: &[Inst]) -> Vec<u32> {
    (0..graph.nodes.len() as u32).collect()
}

fn depth_first(graph: &Graph, insts: &[Inst]) -> Vec<u32> {
    let users = graph.user_counts();
    let mut ranks = vec![None; graph.nodes.len()];
    let mut next = 0..;
    let is_root = |&node: &usize| users[node] == 0 || graph.leader(insts, node).has_effects();
    for root in (0..graph.nodes.len()).filter(is_root) {
        let mut path = vec![(root, graph.edges(root).iter())];
        while let Some((node, edges)) = path.last_mut() {
            match edges.map(|edge| edge.from as usize).find(|&from| ranks[from].is_none()) {
                Some(from) => path.push((from, graph.edges(from).iter())),
                None => {
                    ranks[*node] = next.next();
                    path.pop();
                }
            }
        }
    }
    ranks.into_iter().map(|rank| rank.expect("each node leads to a root")).collect()
}

impl Scheduler<'_> {
    fn order_block(&mut self, label: Label, ranking: Ranking) -> Schedule {
        let block = &self.function.blocks[label];
        let last = self.given.liveness.end(label) - 1;
        self.pressure = self.given.counts.each_ref().map(|counts| counts[last as usize] as i32);
        self.peaks = self.pressure;
        for reg in block.insts.iter().flat_map(Inst::dwords).filter_map(|dword| dword.reg()) {
            self.is_live[reg.index()] = self.given.liveness.is_live_at(reg, last);
        }
        let mut order = Vec::with_capacity(block.insts.len());
        for region in self.graph.regions(block).into_iter().rev() {
            self.graph.build(&block.insts, region);
            self.order_region(&block.insts, &ranking(&self.graph, &block.insts), &mut order);
        }
        order.reverse();
        Schedule { order, peaks: self.peaks.map(|peak| peak as u32) }
    }

    fn place(&mut self, inst: &Inst) {
        for (index, reg) in inst.dwords().iter().enumerate().filter_map(|(index, dword)| Some((index, dword.reg()?))) {
            let is_live = index >= inst.results().len();
            let was_live = std::mem::replace(&mut self.is_live[reg.index()], is_live);
            if let Some(file) = file_of(self.function, reg) {
                self.pressure[file] += i32::from(is_live) - i32::from(was_live);
            }
        }
        self.peaks = std::array::from_fn(|file| self.peaks[file].max(self.pressure[file]));
    }

    /// What placing a node would add to the pressure.
    fn growth(&self, insts: &[Inst], node: usize) -> PerFile<i32> {
        let mut growth = [0; 3];
        for inst in &insts[self.graph.nodes[node].insts.clone()] {
            let ended = inst.defs().filter(|reg| self.is_live[reg.index()]);
            for file in ended.filter_map(|reg| file_of(self.function, reg)) {
                growth[file] -= 1;
            }
            let begun = inst.uses().filter(|reg| !self.is_live[reg.index()]);
            for file in begun.filter_map(|reg| file_of(self.function, reg)) {
                growth[file] += 1;
            }
        }
        growth
    }

    fn order_region(&mut self, insts: &[Inst], ranks: &[u32], order: &mut Vec<u32>) {
        let mut users = self.graph.user_counts();
        let mut urgent = Vec::new();
        let mut ready: BinaryHeap<_> =
            (0..users.len()).filter(|&node| users[node] == 0).map(|node| (ranks[node], node)).collect();
        while let Some(node) = urgent.pop().or_else(|| self.choose(insts, &mut ready)) {
            for index in self.graph.nodes[node].insts.clone().rev() {
                self.place(&insts[index]);
                order.push(index as u32);
            }
            for from in self.graph.edges(node).iter().map(|edge| edge.from as usize) {
                users[from] -= 1;
                if users[from] > 0 {
                    continue;
                }
                let growth = self.growth(insts, from);
                if growth.iter().all(|&more| more <= 0) && growth != [0; 3] {
                    urgent.push(from);
                } else {
                    ready.push((ranks[from], from));
                }
            }
        }
    }

    fn choose(&self, insts: &[Inst], ready: &mut BinaryHeap<(u32, usize)>) -> Option<usize> {
        let excess = |node: usize| {
            let growth = self.growth(insts, node);
            [VGPRS, SGPRS].map(|file| (self.pressure[file] + growth[file] - self.limits[file]).max(0))
        };
        let count = if excess(ready.peek()?.1) == [0; 2] { 1 } else { CANDIDATES };
        let candidates: SmallVec<[_; CANDIDATES]> = std::iter::from_fn(|| ready.pop()).take(count).collect();
        let best = *candidates.iter().min_by_key(|&&(rank, node)| (excess(node), Reverse(rank)))?;
        ready.extend(candidates.into_iter().filter(|&other| other != best));
        Some(best.1)
    }
}
