//! Hides latency: list scheduling from the top down, with a clock. Of the instructions that would not stall, the one with
//! the longest chain of latencies after it goes first.
//!
//! The given order is known to fit in the registers. So its first instruction can always go, and another may rise to the
//! front only if, at each place that it passes, there is room for what it adds. A window bounds the cost of finding out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use warpsmith_ir::EntityRef;

use super::costs::{Cost, Pipe};
use super::graph::{Graph, regions};
use super::*;
use crate::isa::{Opcode, Unit};

/// How many nodes past the first of the given order are looked at.
const WINDOW: usize = 256;
/// One that found no room is looked at again when the first has moved on by this many.
const RETRY: usize = 4;
/// The further registers with which a loop may interleave chains of arithmetic, on RDNA, where a result takes five cycles.
const FOR_CHAINS: i16 = 10;
/// How many loads may have their addresses computed early. More would take the registers that the loads need.
const MOST_BEGUN: u32 = 12;

#[derive(Clone, Copy, Default)]
struct Register {
    /// When its value can be used.
    ready: u32,
    /// Within the block at hand, the uses that are not placed yet, and where the last is in the given order.
    uses_left: u32,
    last_use: u32,
}

#[derive(Clone, Copy)]
struct Progress {
    cost: Cost,
    /// The longest chain of latencies from its start to the region's end.
    height: u32,
    needs_left: u32,
    /// Where its users start, and then where they end, in the list of all.
    users: [u32; 2],
    is_placed: bool,
    /// The first load from vector memory that it is, or computes the address of.
    load: Option<u32>,
    /// Of a load, whether some of its address has been computed.
    is_begun: bool,
}

/// The last place that a node could not pass, and the pressure there with which it could.
#[derive(Clone, Copy)]
struct Obstacle {
    file: usize,
    index: usize,
    most: i16,
}

struct Scheduler<'a> {
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    limits: PerFile<i16>,
    /// The higher limit on vector registers that holds for loads: outside loops, and within them.
    load_limits: [i16; 2],
    is_in_loop: bool,
    registers: Vec<Register>,
    clock: u32,
    /// When each [`Pipe`] is free.
    free: [u32; 3],
    /// The block at hand: its instructions, its last point, the pressure before each instruction, and its new order.
    insts: &'a [Inst],
    end: u32,
    profile: PerFile<Vec<i16>>,
    order: Vec<u32>,
    /// The region at hand.
    graph: Graph,
    progress: Vec<Progress>,
    users: Vec<u32>,
    /// The nodes whose needs are placed: those that would not stall, those that would, and those that found no room.
    available: BinaryHeap<(u32, Reverse<u32>)>,
    pending: BinaryHeap<(Reverse<u32>, u32, Reverse<u32>)>,
    parked: Vec<(usize, Obstacle)>,
    /// How many loads are begun and not placed.
    begun: u32,
}

pub(super) fn orders(
    function: &MachineFunction,
    pressure: &Pressure,
    limits: PerFile<u32>,
    load_limits: [u32; 2],
) -> Vec<Vec<u32>> {
    let mut scheduler = Scheduler {
        function,
        liveness: &pressure.liveness,
        limits: limits.map(|limit| limit as i16),
        load_limits: load_limits.map(|limit| limit as i16),
        is_in_loop: false,
        registers: vec![Register::default(); function.files.len()],
        clock: 0,
        free: [0; 3],
        insts: &[],
        end: 0,
        profile: Default::default(),
        order: Vec::new(),
        graph: Graph::new(function),
        progress: Vec::new(),
        users: Vec::new(),
        available: BinaryHeap::new(),
        pending: BinaryHeap::new(),
        parked: Vec::new(),
        begun: 0,
    };
    function.blocks.iter().map(|(label, block)| scheduler.order_block(label, block, &pressure.counts)).collect()
}

/// It goes by chunks, each of which is a few vector instructions.
fn last_above(counts: &[i16], most: i16) -> Option<usize> {
    let (rest, chunks) = counts.as_rchunks::<16>();
    let found = chunks.iter().rposition(|chunk| chunk.iter().fold(false, |any, &count| any | (count > most)));
    counts[..rest.len() + found.map_or(0, |index| 16 * (index + 1))].iter().rposition(|&count| count > most)
}

impl<'a> Scheduler<'a> {
    fn order_block(&mut self, label: Label, block: &'a MachineBlock, counts: &PerFile<Vec<u32>>) -> Vec<u32> {
        (self.insts, self.end, self.is_in_loop) = (&block.insts, self.liveness.end(label) - 1, block.depth > 0);
        for (profile, counts) in self.profile.iter_mut().zip(counts) {
            let points = counts[self.liveness.point(label, 0) as usize..][..2 * block.insts.len()].iter().step_by(2);
            profile.clear();
            profile.extend(points.map(|&count| count.min(1 << 14) as i16));
        }
        for (inst, index) in block.insts.iter().zip(0..) {
            for reg in inst.uses() {
                let register = &mut self.registers[reg.index()];
                (register.uses_left, register.last_use) = (register.uses_left + 1, index);
            }
        }
        self.order.reserve(block.insts.len());
        for region in regions(block) {
            if region.len() == 1 {
                self.issue(region.start, Cost::of(&block.insts[region.start], self.function.subtarget));
            } else {
                self.graph.build(&block.insts, region);
                self.survey();
                self.order_region();
            }
        }
        std::mem::take(&mut self.order)
    }

    fn insts_of(&self, node: usize) -> &'a [Inst] {
        &self.insts[self.graph.nodes[node].insts.clone()]
    }

    /// Works out each node's height, and turns the needs round.
    fn survey(&mut self) {
        let mut total = 0;
        self.progress.clear();
        for (node, count) in self.graph.user_counts().into_iter().enumerate() {
            let (cost, needs_left) =
                (Cost::of(&self.insts_of(node)[0], self.function.subtarget), self.graph.needs(node).len() as u32);
            let height = if self.insts_of(node)[0].results().is_empty() { 0 } else { cost.latency.into() };
            let is_load = height > 0 && self.insts_of(node)[0].op.unit() == Unit::VectorMemory;
            self.progress.push(Progress {
                cost,
                height,
                needs_left,
                users: [total; 2],
                is_placed: false,
                load: is_load.then_some(node as u32),
                is_begun: false,
            });
            total += count;
        }
        self.users.resize(total as usize, 0);
        for node in (0..self.progress.len()).rev() {
            let Progress { height, load, .. } = self.progress[node];
            for need in self.graph.needs(node) {
                let needed = &mut self.progress[need.node as usize];
                needed.height = needed.height.max(height + if need.is_data { needed.cost.latency.into() } else { 1 });
                needed.load = needed.load.into_iter().chain(load.filter(|_| need.is_data)).min();
                self.users[needed.users[1] as usize] = node as u32;
                needed.users[1] += 1;
            }
        }
    }

    fn start_of(&self, inst: &Inst, cost: Cost) -> u32 {
        // An accumulator passes from one matrix instruction to the next as soon as the pipe is free.
        let is_chained = cost.pipe == Pipe::Side && inst.op.has(Traits::MATRIX);
        let operands =
            &inst.operands()[..inst.operands().len() - if is_chained { inst.accumulator().len() } else { 0 }];
        let ready = operands.iter().filter_map(|word| Some(self.registers[word.reg()?.index()].ready));
        ready.fold(self.free[cost.pipe as usize], u32::max)
    }

    fn earliest(&self, node: usize) -> u32 {
        self.insts_of(node).iter().map(|inst| self.start_of(inst, self.progress[node].cost)).max().unwrap_or(0)
    }

    fn issue(&mut self, index: usize, cost: Cost) {
        let inst = &self.insts[index];
        let start = self.clock.max(self.start_of(inst, cost));
        inst.uses().for_each(|reg| self.registers[reg.index()].uses_left -= 1);
        inst.defs().for_each(|reg| self.registers[reg.index()].ready = start + u32::from(cost.latency));
        if cost.pipe != Pipe::Other {
            self.free[cost.pipe as usize] = start + u32::from(cost.busy);
        }
        self.clock = start + u32::from(inst.op != Opcode::Undefined);
        self.order.push(index as u32);
    }

    fn offer(&mut self, node: usize) {
        let (start, height, rank) = (self.earliest(node), self.progress[node].height, Reverse(node as u32));
        if start <= self.clock {
            self.available.push((height, rank))
        } else {
            self.pending.push((Reverse(start), height, rank))
        }
    }

    /// Loads from LDS need not rise far, but the last few registers are theirs, or the slower loads would take all.
    fn vector_limit(&self, node: usize, first: usize) -> i16 {
        let (own, most) = (&self.progress[node], self.load_limits[usize::from(self.is_in_loop)]);
        match self.insts_of(node)[0].op.unit() {
            Unit::SharedMemory if node - first <= own.cost.latency.into() => most,
            _ if own.load.is_some_and(|load| self.would_begin(node, load)) && self.begun >= MOST_BEGUN => 0,
            _ if own.load.is_some() => self.limits[1].max(most - (most - self.limits[1]) / 4),
            _ if self.is_in_loop && self.function.subtarget.is_rdna() => most.min(self.limits[1] + FOR_CHAINS),
            _ => self.limits[1],
        }
    }

    fn would_begin(&self, node: usize, load: u32) -> bool {
        load as usize != node
            && !self.progress[load as usize].is_begun
            && self.insts_of(node)[0].op.unit() == Unit::Vector
    }

    /// Takes the registers that a node needs to rise to the first, if they are there.
    fn make_room(&mut self, node: usize, first: usize) -> Result<(), Obstacle> {
        let [from, to] = [first, node].map(|node| self.graph.nodes[node].insts.start);
        let (mut growth, mut freed) = ([0; 2], SmallVec::<[Reg; 8]>::new());
        for inst in self.insts_of(node) {
            inst.defs().for_each(|reg| growth[file_of(self.function, reg)] += 1);
            for reg in inst.uses() {
                let uses_left = self.registers[reg.index()].uses_left;
                let is_last = uses_left <= 3 && inst.uses().filter(|&other| other == reg).count() == uses_left as usize;
                if is_last && !freed.contains(&reg) && !self.liveness.is_live_at(reg, self.end) {
                    growth[file_of(self.function, reg)] -= 1;
                    freed.push(reg);
                }
            }
        }
        let limits = [self.limits[0], self.vector_limit(node, first)];
        for file in (0..2).filter(|&file| growth[file] > 0) {
            let (passed, most) = (&self.profile[file][from..=to], limits[file] - growth[file]);
            // One that may not grow at all is held back by other nodes, and not by any place.
            if let Some(last) = if limits[file] == 0 { Some(0) } else { last_above(passed, most) } {
                return Err(Obstacle { file, index: from + last, most });
            }
        }
        for (profile, growth) in self.profile.iter_mut().zip(growth).filter(|entry| entry.1 != 0) {
            profile[from..=to].iter_mut().for_each(|count| *count += growth);
        }
        for reg in freed {
            let last = (self.registers[reg.index()].last_use as usize).clamp(to, to + WINDOW);
            self.profile[file_of(self.function, reg)][to + 1..last + 1].iter_mut().for_each(|count| *count -= 1);
        }
        Ok(())
    }

    fn choose(&mut self, first: usize) -> usize {
        let first_start = self.earliest(first).max(self.clock);
        loop {
            while let Some(&(Reverse(start), _, Reverse(node))) = self.pending.peek()
                && (start <= self.clock || self.available.is_empty() && start < first_start)
            {
                self.pending.pop();
                if !self.progress[node as usize].is_placed {
                    self.available.push((self.progress[node as usize].height, Reverse(node)));
                }
            }
            let Some((height, Reverse(node))) = self.available.pop() else { return first };
            let node = node as usize;
            if self.progress[node].is_placed {
                continue;
            }
            match self.free[self.progress[node].cost.pipe as usize] {
                // Its pipe has been taken since it was offered.
                free if free > self.clock + 1 && (free >= first_start || !self.available.is_empty()) => {
                    self.pending.push((Reverse(free), height, Reverse(node as u32)))
                }
                _ if node != first
                    && let Err(obstacle) = self.make_room(node, first) =>
                {
                    self.parked.push((node, obstacle))
                }
                _ => return node,
            }
        }
    }

    fn order_region(&mut self) {
        let (count, mut first, mut admitted, mut retried) = (self.progress.len(), 0, 0, 0);
        while first < count {
            let end = count.min(first + WINDOW);
            for node in std::mem::replace(&mut admitted, end)..end {
                if self.progress[node].needs_left == 0 {
                    self.offer(node);
                }
            }
            if first >= retried + RETRY {
                retried = first;
                let (front, profile) = (self.graph.nodes[first].insts.start, &self.profile);
                let is_clear =
                    |(_, at): &mut (usize, Obstacle)| at.index < front || profile[at.file][at.index] <= at.most;
                let cleared = self.parked.extract_if(.., is_clear);
                self.available.extend(cleared.map(|(node, _)| (self.progress[node].height, Reverse(node as u32))));
            }
            let node = self.choose(first);
            let Progress { cost, users: [start, end], load, is_begun, .. } = self.progress[node];
            if let Some(load) = load.filter(|&load| self.would_begin(node, load)) {
                (self.progress[load as usize].is_begun, self.begun) = (true, self.begun + 1);
            }
            self.begun -= u32::from(is_begun);
            self.graph.nodes[node].insts.clone().for_each(|index| self.issue(index, cost));
            self.progress[node].is_placed = true;
            for index in start..end {
                let user = self.users[index as usize] as usize;
                self.progress[user].needs_left -= 1;
                if self.progress[user].needs_left == 0 && user < admitted {
                    self.offer(user);
                }
            }
            first += self.progress[first..].iter().take_while(|own| own.is_placed).count();
        }
        self.available.clear();
        self.pending.clear();
        self.parked.clear();
    }
}
