//! Orders each block's instructions so that loads are issued well ahead of their uses, within a number of registers.
//!
//! This is list scheduling from the bottom up, between instructions that nothing may pass. The program's order is kept
//! except that an instruction whose result is not due yet waits, which is to say that it rises; that one which frees
//! registers goes at once; and that at the limit nothing waits. The limit costs the function no occupancy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;
use warpsmith_ir::EntityRef;

use super::liveness::Liveness;
use super::merge::are_apart;
use super::*;
use crate::isa::{Opcode, Traits, Unit};
use crate::processor::Generation;

/// The vector registers that hiding latency may always take, and how many it may add to what the function needs.
const FREE_REGISTERS: u32 = 16;
const EXTRA_REGISTERS: u32 = 8;
const SCALAR_LIMIT: u32 = 72;
/// How many of the ready instructions are weighed at the limit.
const CANDIDATES: usize = 16;
/// How many stores back an access looks for the last that it conflicts with.
const MOST_STORES: usize = 16;

/// How many instructions should come between one and the use of its result.
fn latency(inst: &Inst, function: &MachineFunction) -> u32 {
    match inst.op.unit() {
        Unit::VectorMemory => 160,
        Unit::ScalarMemory => 40,
        Unit::SharedMemory => 24,
        Unit::Vector if inst.op.has(Traits::MATRIX) => 8,
        Unit::Vector if inst.op.has(Traits::TRANSCENDENTAL) => {
            if function.subtarget.is_rdna() {
                6
            } else {
                1
            }
        }
        Unit::Vector if !function.subtarget.is_rdna() && inst.defs().any(|reg| function.files[reg] == File::Scalar) => {
            2
        }
        Unit::Vector if function.subtarget.generation() == Generation::Cdna3 => {
            inst.op.result_kinds().first().is_some_and(|kind| kind.is_packed()).into()
        }
        _ => 0,
    }
}

/// Instructions that move as one: a single one, or those from the setting of SCC to its last use.
#[derive(Default)]
struct Node {
    insts: Range<usize>,
    /// What must come before it, and how far.
    needs: SmallVec<[(u32, u32); 4]>,
    users_left: u32,
    /// The step at which it is due, counted from the bottom.
    due: u32,
}

/// The order that is kept where nothing speaks against it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Priority {
    Program,
    /// Each result is finished before the next is begun. Unrolled code that goes stage by stage needs far fewer registers so.
    DepthFirst,
}

struct Scheduler<'a> {
    function: &'a MachineFunction,
    priority: Priority,
    limits: [i32; 2],
    /// Of scalar and of vector registers, below the instructions placed so far.
    pressure: [i32; 2],
    peak: i32,
    is_live: Vec<bool>,
    /// One more than the node of the region that defines each register.
    definers: Vec<u32>,
    nodes: Vec<Node>,
}

pub fn run(function: &mut MachineFunction) {
    let liveness = Liveness::of(function);
    let pressures = [File::Scalar, File::Vector].map(|file| liveness.pressure(function, file));
    let (subtarget, needed) = (function.subtarget, pressures[1].iter().copied().max().unwrap_or(0));
    // The allocator loses a few registers to alignment.
    let has_matrices = function.insts().any(|inst| inst.op.has(Traits::MATRIX));
    let budget = function.budget.vectors + if has_matrices { function.usable_accumulators() } else { 0 };
    let usable_at = |waves: u32| subtarget.registers_at(waves).min(budget) * 15 / 16;
    let attempt = |priority: Priority, limit: u32| order_blocks(function, &liveness, &pressures, priority, limit);
    // Where the program's own order leaves room for few waves, another order may leave room for more.
    let waves = subtarget.occupancy(needed);
    let better = (2 * waves).max(subtarget.most_waves() / 2);
    let frugal = (2 * waves <= subtarget.most_waves() || needed > budget).then(|| {
        let first = attempt(Priority::Program, usable_at(better));
        let second = (first.1 > usable_at(better)).then(|| attempt(Priority::DepthFirst, usable_at(better)));
        second.filter(|second| second.1 < first.1).unwrap_or(first)
    });
    let (orders, _) =
        frugal.filter(|&(_, peak)| peak < needed && (peak <= usable_at(waves + 1) || needed > budget)).unwrap_or_else(
            || attempt(Priority::Program, (needed + EXTRA_REGISTERS).max(FREE_REGISTERS).min(usable_at(waves))),
        );
    for (block, order) in function.blocks.values_mut().zip(orders) {
        if !order.is_sorted_by(|below, above| below > above) {
            let mut old: Vec<Option<Inst>> = block.insts.drain(..).map(Some).collect();
            block.insts.extend(order.iter().rev().filter_map(|&index| old[index].take()));
        }
    }
}

/// Each block's order, last instruction first, and the most vector registers that are then alive at once.
fn order_blocks(
    function: &MachineFunction,
    liveness: &Liveness,
    pressures: &[Vec<u32>; 2],
    priority: Priority,
    limit: u32,
) -> (Vec<Vec<usize>>, u32) {
    let mut scheduler = Scheduler {
        function,
        priority,
        limits: [SCALAR_LIMIT.min(function.budget.scalars - 8), limit].map(|limit| limit as i32),
        pressure: [0; 2],
        peak: 0,
        is_live: vec![false; function.files.len()],
        definers: vec![0; function.files.len()],
        nodes: Vec::new(),
    };
    let order = |(label, block): (Label, &MachineBlock)| {
        let last = liveness.end(label) - 1;
        scheduler.pressure = pressures.each_ref().map(|counts| counts[last as usize] as i32);
        let regs = block.insts.iter().flat_map(Inst::words).filter_map(|word| word.reg());
        regs.for_each(|reg| scheduler.is_live[reg.index()] = liveness.is_live_at(reg, last));
        scheduler.order(block)
    };
    (function.blocks.iter().map(order).collect(), scheduler.peak as u32)
}

impl Scheduler<'_> {
    /// The block's instructions, last first.
    fn order(&mut self, block: &MachineBlock) -> Vec<usize> {
        let (insts, mut order, mut end) = (&block.insts, Vec::with_capacity(block.insts.len()), block.insts.len());
        let mut reads_scc = block.exit.reads_scc();
        for (index, inst) in insts.iter().enumerate().rev() {
            let is_pinned = inst.is_pinned() || reads_scc;
            reads_scc &= !inst.op.has(Traits::WRITES_SCC);
            if is_pinned {
                self.order_region(insts, index + 1..end, &mut order);
                self.place(inst);
                order.push(index);
                end = index;
            }
        }
        self.order_region(insts, 0..end, &mut order);
        order
    }

    fn place(&mut self, inst: &Inst) {
        for (index, reg) in inst.words().iter().enumerate().filter_map(|(index, word)| Some((index, word.reg()?))) {
            let is_live = index >= inst.results().len();
            let was_live = std::mem::replace(&mut self.is_live[reg.index()], is_live);
            self.pressure[usize::from(self.function.files[reg].is_per_lane())] +=
                i32::from(is_live) - i32::from(was_live);
        }
        self.peak = self.peak.max(self.pressure[1]);
    }

    /// What placing a node would add to the pressure on each file.
    fn growth(&self, insts: &[Inst], node: u32) -> [i32; 2] {
        let mut growth = [0; 2];
        for inst in &insts[self.nodes[node as usize].insts.clone()] {
            let file = |reg: Reg| usize::from(self.function.files[reg].is_per_lane());
            inst.defs().for_each(|reg| growth[file(reg)] -= i32::from(self.is_live[reg.index()]));
            inst.uses().for_each(|reg| growth[file(reg)] += i32::from(!self.is_live[reg.index()]));
        }
        growth
    }

    fn build_nodes(&mut self, insts: &[Inst], region: Range<usize>) {
        self.nodes.clear();
        let (mut end, mut reads_scc) = (region.end, false);
        for index in region.rev() {
            reads_scc = reads_scc && !insts[index].op.has(Traits::WRITES_SCC) || insts[index].op.has(Traits::READS_SCC);
            if !reads_scc {
                self.nodes.push(Node { insts: index..std::mem::replace(&mut end, index), ..Node::default() });
            }
        }
        self.nodes.reverse();
        let (mut stores, mut loads) = (Vec::<u32>::new(), Vec::<u32>::new());
        for node in 0..self.nodes.len() as u32 {
            let (own, mut needs) =
                (&insts[self.nodes[node as usize].insts.clone()], SmallVec::<[(u32, u32); 4]>::new());
            let first = |node: u32| &insts[self.nodes[node as usize].insts.start];
            for inst in own {
                let definers = inst
                    .uses()
                    .filter_map(|reg| self.definers[reg.index()].checked_sub(1))
                    .filter(|&from| from != node);
                // The same accumulator passes from one matrix instruction to the next without a wait.
                needs.extend(definers.map(|from| {
                    (
                        from,
                        if first(from).op == inst.op && inst.is_tied() {
                            0
                        } else {
                            latency(first(from), self.function)
                        },
                    )
                }));
                inst.defs().for_each(|reg| self.definers[reg.index()] = node + 1);
            }
            if own[0].memories() != 0 {
                // Stores stay in order among themselves, so the last that conflicts stands for all before it.
                let is_store = own[0].op.has(Traits::STORES);
                let conflicts = |other: u32| own[0].conflicts_with(first(other)) && !are_apart(&own[0], first(other));
                let blocker = stores
                    .iter()
                    .rev()
                    .enumerate()
                    .find(|&(back, &other)| is_store || back >= MOST_STORES || conflicts(other));
                needs.extend(blocker.map(|(_, &other)| (other, 0)));
                if is_store {
                    needs.extend(
                        loads.extract_if(.., |&mut load| own[0].conflicts_with(first(load))).map(|load| (load, 0)),
                    );
                }
                if is_store { stores.push(node) } else { loads.push(node) }
            }
            needs.dedup();
            needs.iter().for_each(|&(from, _)| self.nodes[from as usize].users_left += 1);
            self.nodes[node as usize].needs = needs;
        }
    }

    fn renumber_depth_first(&mut self, insts: &[Inst]) {
        let is_root = |node: &Node| node.users_left == 0 || insts[node.insts.start].op.has(Traits::STORES);
        let (mut numbers, mut sorted) = (vec![None; self.nodes.len()], Vec::with_capacity(self.nodes.len()));
        for root in (0..self.nodes.len()).filter(|&root| is_root(&self.nodes[root])) {
            let mut path = vec![(root, self.nodes[root].needs.iter())];
            while let Some((node, needs)) = path.last_mut() {
                match needs.map(|need| need.0 as usize).find(|&need| numbers[need].is_none()) {
                    Some(need) => path.push((need, self.nodes[need].needs.iter())),
                    None => {
                        numbers[*node] = Some(sorted.len() as u32);
                        sorted.push(*node);
                        path.pop();
                    }
                }
            }
        }
        self.nodes = sorted.into_iter().map(|node| std::mem::take(&mut self.nodes[node])).collect();
        for need in self.nodes.iter_mut().flat_map(|node| &mut node.needs) {
            need.0 = numbers[need.0 as usize].expect("each node leads to a root");
        }
    }

    fn order_region(&mut self, insts: &[Inst], region: Range<usize>, order: &mut Vec<usize>) {
        if region.len() < 2 {
            region.clone().for_each(|index| self.place(&insts[index]));
            return order.extend(region);
        }
        self.build_nodes(insts, region.clone());
        if self.priority == Priority::DepthFirst {
            self.renumber_depth_first(insts);
        }
        insts[region].iter().flat_map(Inst::defs).for_each(|reg| self.definers[reg.index()] = 0);
        let mut ready: BinaryHeap<u32> =
            (0..self.nodes.len() as u32).filter(|&node| self.nodes[node as usize].users_left == 0).collect();
        let (mut urgent, mut waiting, mut step) = (Vec::new(), BinaryHeap::<(Reverse<u32>, u32)>::new(), 0);
        loop {
            while let Some(&(Reverse(due), node)) = waiting.peek()
                && (due <= step || ready.is_empty() && urgent.is_empty())
            {
                waiting.pop();
                step = step.max(due);
                // LDS answers soon, so a load from it that is any earlier only holds registers.
                let is_brief = insts[self.nodes[node as usize].insts.start].op.unit() == Unit::SharedMemory;
                if is_brief { urgent.push(node) } else { ready.push(node) }
            }
            let Some(node) = urgent.pop().or_else(|| self.choose(insts, &mut ready, &mut waiting)) else { return };
            for index in self.nodes[node as usize].insts.clone().rev() {
                self.place(&insts[index]);
                order.push(index);
                step += 1;
            }
            for (from, distance) in std::mem::take(&mut self.nodes[node as usize].needs) {
                let needed = &mut self.nodes[from as usize];
                (needed.users_left, needed.due) = (needed.users_left - 1, needed.due.max(step + distance));
                let (first, due, users_left) = (&insts[needed.insts.start], needed.due, needed.users_left);
                match users_left {
                    1.. => {}
                    _ if due > step => waiting.push((Reverse(due), from)),
                    _ if first.op == Opcode::Undefined
                        || !first.accesses_memory() && self.frees_registers(insts, from) =>
                    {
                        urgent.push(from)
                    }
                    _ => ready.push(from),
                }
            }
        }
    }

    fn frees_registers(&self, insts: &[Inst], node: u32) -> bool {
        let [scalars, vectors] = self.growth(insts, node);
        scalars <= 0 && vectors <= 0 && scalars + vectors < 0
    }

    /// The last in the program's order, unless that goes past a limit and another would go less far.
    fn choose(
        &self,
        insts: &[Inst],
        ready: &mut BinaryHeap<u32>,
        waiting: &mut BinaryHeap<(Reverse<u32>, u32)>,
    ) -> Option<u32> {
        let excess = |node: u32| {
            let growth = self.growth(insts, node);
            [1, 0].map(|file| (self.pressure[file] + growth[file] - self.limits[file]).max(0))
        };
        let last = ready.pop()?;
        if excess(last) == [0; 2] {
            return Some(last);
        }
        let others: SmallVec<[u32; CANDIDATES]> = std::iter::from_fn(|| ready.pop()).take(CANDIDATES).collect();
        let early: SmallVec<[_; CANDIDATES]> = std::iter::from_fn(|| waiting.pop()).take(CANDIDATES).collect();
        let candidates = || [last].into_iter().chain(others.iter().copied());
        let best =
            candidates().chain(early.iter().map(|entry| entry.1)).min_by_key(|&node| (excess(node), Reverse(node)))?;
        ready.extend(candidates().filter(|&node| node != best));
        waiting.extend(early.into_iter().filter(|entry| entry.1 != best));
        Some(best)
    }
}
