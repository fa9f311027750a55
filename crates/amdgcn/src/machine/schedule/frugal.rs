//! An order that needs few registers: list scheduling from the bottom up.
//!
//! An instruction that frees registers goes at once. The rest go by rank, unless that goes past a limit and another would
//! go less far. Two rankings are tried: the program's order, and one in which each result is finished before the next is
//! begun, which is far better for unrolled code that goes stage by stage.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use warpsmith_ir::EntityRef;

use super::graph::{Graph, regions};
use super::*;

/// How many of the ready instructions are weighed at the limit.
const CANDIDATES: usize = 16;

/// Gives each node its place in the order that is kept where nothing speaks against it.
type Ranking = fn(&Graph, &[Inst]) -> Vec<u32>;

struct Scheduler<'a> {
    function: &'a MachineFunction,
    graph: Graph,
    limits: PerFile<i32>,
    /// Below the instructions placed so far.
    pressure: PerFile<i32>,
    peak: i32,
    is_live: Vec<bool>,
}

/// Each block's order, and the most vector registers that are then alive at once.
pub(super) fn orders(function: &MachineFunction, pressure: &Pressure, limits: PerFile<u32>) -> (Vec<Vec<u32>>, u32) {
    let first = attempt(function, pressure, limits, |graph, _| (0..graph.nodes.len() as u32).collect());
    let second = (first.1 > limits[1]).then(|| attempt(function, pressure, limits, depth_first));
    second.filter(|second| second.1 < first.1).unwrap_or(first)
}

fn depth_first(graph: &Graph, insts: &[Inst]) -> Vec<u32> {
    let (users, mut ranks, mut next) = (graph.user_counts(), vec![None; graph.nodes.len()], 0..);
    let is_root = |&node: &usize| users[node] == 0 || insts[graph.nodes[node].insts.start].has_effects();
    for root in (0..graph.nodes.len()).filter(is_root) {
        let mut path = vec![(root, graph.needs(root).iter())];
        while let Some((node, needs)) = path.last_mut() {
            match needs.map(|need| need.node as usize).find(|&need| ranks[need].is_none()) {
                Some(need) => path.push((need, graph.needs(need).iter())),
                None => {
                    ranks[*node] = next.next();
                    path.pop();
                }
            }
        }
    }
    ranks.into_iter().map(|rank| rank.expect("each node leads to a root")).collect()
}

fn attempt(
    function: &MachineFunction,
    given: &Pressure,
    limits: PerFile<u32>,
    ranking: Ranking,
) -> (Vec<Vec<u32>>, u32) {
    let (graph, limits, is_live) =
        (Graph::new(function), limits.map(|limit| limit as i32), vec![false; function.files.len()]);
    let mut scheduler = Scheduler { function, graph, limits, pressure: [0; 2], peak: 0, is_live };
    let order = |(label, block): (Label, &MachineBlock)| {
        let (last, mut order) = (given.liveness.end(label) - 1, Vec::with_capacity(block.insts.len()));
        scheduler.pressure = given.counts.each_ref().map(|counts| counts[last as usize] as i32);
        for reg in block.insts.iter().flat_map(Inst::words).filter_map(|word| word.reg()) {
            scheduler.is_live[reg.index()] = given.liveness.is_live_at(reg, last);
        }
        for region in regions(block).into_iter().rev() {
            scheduler.graph.build(&block.insts, region);
            scheduler.order_region(&block.insts, &ranking(&scheduler.graph, &block.insts), &mut order);
        }
        order.reverse();
        order
    };
    (function.blocks.iter().map(order).collect(), scheduler.peak as u32)
}

impl Scheduler<'_> {
    fn place(&mut self, inst: &Inst) {
        for (index, reg) in inst.words().iter().enumerate().filter_map(|(index, word)| Some((index, word.reg()?))) {
            let is_live = index >= inst.results().len();
            let was_live = std::mem::replace(&mut self.is_live[reg.index()], is_live);
            self.pressure[file_of(self.function, reg)] += i32::from(is_live) - i32::from(was_live);
        }
        self.peak = self.peak.max(self.pressure[1]);
    }

    /// What placing a node would add to the pressure.
    fn growth(&self, insts: &[Inst], node: usize) -> PerFile<i32> {
        let mut growth = [0; 2];
        for inst in &insts[self.graph.nodes[node].insts.clone()] {
            inst.defs().for_each(|reg| growth[file_of(self.function, reg)] -= i32::from(self.is_live[reg.index()]));
            inst.uses().for_each(|reg| growth[file_of(self.function, reg)] += i32::from(!self.is_live[reg.index()]));
        }
        growth
    }

    fn order_region(&mut self, insts: &[Inst], ranks: &[u32], order: &mut Vec<u32>) {
        let (mut users, mut urgent) = (self.graph.user_counts(), Vec::new());
        let mut ready: BinaryHeap<_> =
            (0..users.len()).filter(|&node| users[node] == 0).map(|node| (ranks[node], node)).collect();
        while let Some(node) = urgent.pop().or_else(|| self.choose(insts, &mut ready)) {
            for index in self.graph.nodes[node].insts.clone().rev() {
                self.place(&insts[index]);
                order.push(index as u32);
            }
            for from in self.graph.needs(node).iter().map(|need| need.node as usize) {
                users[from] -= 1;
                match (users[from] == 0).then(|| self.growth(insts, from)) {
                    Some([scalars @ ..=0, vectors @ ..=0]) if scalars + vectors < 0 => urgent.push(from),
                    Some(_) => ready.push((ranks[from], from)),
                    None => {}
                }
            }
        }
    }

    fn choose(&self, insts: &[Inst], ready: &mut BinaryHeap<(u32, usize)>) -> Option<usize> {
        let excess = |node: usize| {
            let growth = self.growth(insts, node);
            [1, 0].map(|file| (self.pressure[file] + growth[file] - self.limits[file]).max(0))
        };
        let count = if excess(ready.peek()?.1) == [0; 2] { 1 } else { CANDIDATES };
        let candidates: SmallVec<[_; CANDIDATES]> = std::iter::from_fn(|| ready.pop()).take(count).collect();
        let best = *candidates.iter().min_by_key(|&&(rank, node)| (excess(node), Reverse(rank)))?;
        ready.extend(candidates.into_iter().filter(|&other| other != best));
        Some(best.1)
    }
}
