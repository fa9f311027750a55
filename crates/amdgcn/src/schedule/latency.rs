//! Hides latency: list scheduling from the top down, with a clock. Of the instructions that would not stall, the one with
//! the longest chain of latencies after it goes first.
//!
//! The given order is known to fit in the registers. So its first instruction can always go, and another may rise to the
//! front only if, at each place that it passes, there is room for what it adds. A window bounds the cost of finding out.
//!
//! A region with matrix instructions is scheduled for the matrix pipe. Those instructions count as one chain, so a height
//! says how soon the pipe will need a node. The nodes that are *due* go first, and may take the last registers. The slots
//! that are left in the shadow of each matrix instruction go to loads from vector memory, and then to anything else.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use warpsmith_ir::EntityRef;

use super::costs::{Cost, Model, Pipe};
use super::graph::{Dependence, Graph};
use super::{PerFile, Pressure, VGPRS, file_of, has_matrices};
use crate::isa::{Opcode, Traits, Unit};
use crate::machine::{Inst, Label, MachineBlock, MachineFunction, Reg};

/// How many nodes past the first of the given order are looked at. A softmax between two products needs the wider view.
const WINDOW: usize = 256;
const MATRIX_WINDOW: usize = 768;
/// One that found no room is looked at again when the first has moved on by this many.
const RETRY: usize = 4;
/// The further registers with which a loop may interleave chains of arithmetic, on RDNA, where a result takes five cycles.
const VGPRS_FOR_CHAINS: i16 = 10;
/// The registers that are kept for the nodes that are due: the A and B operands of two matrix instructions.
const VGPRS_FOR_DUE: i16 = 16;
/// How many loads may have their addresses computed early. More would take the registers that the loads need.
const MOST_BEGUN: u32 = 12;

/// The most registers that may be live where an instruction has risen.
#[derive(Clone, Copy)]
pub struct Limits {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// Loads may take more VGPRs.
    pub for_loads: u32,
    pub for_loads_in_loops: u32,
}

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
    edges_left: u32,
    /// Where its users start, and then where they end, in the list of all.
    users: [u32; 2],
    state: State,
    /// The first load from vector memory that it is, or computes the address of.
    load: Option<u32>,
    /// Of a load, whether some of its address has been computed.
    is_begun: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It waits for other nodes, for the clock or for room.
    Waiting,
    Available,
    Placed,
}

/// The last place that a node could not pass, and the pressure there with which it could.
#[derive(Clone, Copy)]
struct Obstacle {
    file: usize,
    index: usize,
    most: i16,
    /// Whether the node will have more room once it is due.
    was_early: bool,
}

/// Nodes, the highest first, and among those the earliest. Each is one number, which is quick to compare.
#[derive(Default)]
struct Queue(BinaryHeap<u64>);

impl Queue {
    fn push(&mut self, node: usize, height: u32) {
        self.0.push(u64::from(height) << 32 | u64::from(!(node as u32)));
    }

    /// The first node that passes a test. Those before it are dropped.
    fn first(&mut self, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        loop {
            let node = !(*self.0.peek()? as u32) as usize;
            if is_wanted(node) {
                return Some(node);
            }
            self.0.pop();
        }
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

struct Scheduler<'a> {
    function: &'a MachineFunction,
    pressure: &'a Pressure,
    model: &'static Model,
    limits: Limits,
    registers: Vec<Register>,
    clock: u32,
    /// When each pipe is free.
    free: [u32; Pipe::COUNT],
    /// When the last access to LDS is done.
    lds_done: u32,

    /// The block at hand: its instructions, its last point, the pressure before each instruction, and its new order.
    insts: &'a [Inst],
    end: u32,
    is_in_loop: bool,
    profile: PerFile<Vec<i16>>,
    order: Vec<u32>,

    /// The region at hand.
    graph: Graph,
    progress: Vec<Progress>,
    users: Vec<u32>,
    /// Its matrix instructions from the last up, as far as the first that is not placed.
    matrices: Vec<usize>,
    /// The nodes whose dependences are placed: those that would not stall, those that would, and those that found no room.
    available: Queue,
    pending: BinaryHeap<(Reverse<u32>, u32, Reverse<u32>)>,
    parked: Vec<(usize, Obstacle)>,
    /// Among matrix instructions, the available nodes that lead to a load from vector memory, once more.
    available_loads: Queue,
    /// How many loads are begun and not placed.
    begun: u32,
}

pub(super) fn orders(function: &MachineFunction, pressure: &Pressure, limits: Limits) -> Vec<Vec<u32>> {
    let mut scheduler = Scheduler {
        function,
        pressure,
        model: Model::of(function.subtarget),
        limits,
        registers: vec![Register::default(); function.files.len()],
        clock: 0,
        free: [0; Pipe::COUNT],
        lds_done: 0,
        insts: &[],
        end: 0,
        is_in_loop: false,
        profile: Default::default(),
        order: Vec::new(),
        graph: Graph::new(function),
        progress: Vec::new(),
        users: Vec::new(),
        matrices: Vec::new(),
        available: Queue::default(),
        pending: BinaryHeap::new(),
        parked: Vec::new(),
        available_loads: Queue::default(),
        begun: 0,
    };
    function.blocks.iter().map(|(label, block)| scheduler.order_block(label, block)).collect()
}

/// It goes by chunks, each of which is a few vector instructions.
fn last_above(counts: &[i16], most: i16) -> Option<usize> {
    let (rest, chunks) = counts.as_rchunks::<16>();
    let found = chunks.iter().rposition(|chunk| chunk.iter().fold(false, |any, &count| any | (count > most)));
    counts[..rest.len() + found.map_or(0, |index| 16 * (index + 1))].iter().rposition(|&count| count > most)
}

impl<'a> Scheduler<'a> {
    fn order_block(&mut self, label: Label, block: &'a MachineBlock) -> Vec<u32> {
        let liveness = &self.pressure.liveness;
        self.insts = &block.insts;
        self.end = liveness.end(label) - 1;
        self.is_in_loop = block.depth > 0;
        for (profile, counts) in self.profile.iter_mut().zip(&self.pressure.counts) {
            let points = counts[liveness.point(label, 0) as usize..][..2 * block.insts.len()].iter().step_by(2);
            profile.clear();
            profile.extend(points.map(|&count| count.min(1 << 14) as i16));
        }
        for (inst, index) in block.insts.iter().zip(0..) {
            for reg in inst.uses() {
                let register = &mut self.registers[reg.index()];
                register.uses_left += 1;
                register.last_use = index;
            }
        }
        self.order.reserve(block.insts.len());
        for region in self.graph.regions(block) {
            if region.len() == 1 {
                self.issue(region.start, self.model.cost(&block.insts[region.start], self.function));
            } else {
                let is_for_matrices = has_matrices(&block.insts[region.clone()]);
                self.graph.build(&block.insts, region);
                self.survey(is_for_matrices);
                self.order_region(if is_for_matrices { MATRIX_WINDOW } else { WINDOW });
            }
        }
        std::mem::take(&mut self.order)
    }

    fn insts_of(&self, node: usize) -> &'a [Inst] {
        &self.insts[self.graph.nodes[node].insts.clone()]
    }

    fn leader(&self, node: usize) -> &'a Inst {
        self.graph.leader(self.insts, node)
    }

    /// Works out each node's height, and turns the edges round.
    fn survey(&mut self, is_for_matrices: bool) {
        let mut total = 0;
        self.progress.clear();
        for (node, count) in self.graph.user_counts().into_iter().enumerate() {
            let inst = self.leader(node);
            let cost = self.model.cost(inst, self.function);
            let fills_register = inst.defs().any(|reg| file_of(self.function, reg).is_some());
            let is_awaited = fills_register || inst.op.has(Traits::TO_SHARED);
            self.progress.push(Progress {
                cost,
                height: if is_awaited { cost.latency.into() } else { 0 },
                edges_left: self.graph.edges(node).len() as u32,
                users: [total; 2],
                state: State::Waiting,
                load: (is_awaited && cost.pipe == Pipe::Vmem).then_some(node as u32),
                is_begun: false,
            });
            total += count;
        }
        self.users.resize(total as usize, 0);

        // The heights of the next matrix instruction and the next access to LDS.
        let mut matrix_chain = 0;
        let mut lds_chain = 0;
        for node in (0..self.progress.len()).rev() {
            let is_matrix = self.leader(node).op.has(Traits::MATRIX);
            let progress = &mut self.progress[node];
            if is_matrix || is_for_matrices && progress.cost.pipe == Pipe::Lds {
                let chain = if is_matrix { &mut matrix_chain } else { &mut lds_chain };
                progress.height = progress.height.max(*chain + u32::from(progress.cost.busy));
                *chain = progress.height;
            }
            if is_matrix {
                self.matrices.push(node);
            }
            let Progress { height, load, .. } = *progress;
            for edge in self.graph.edges(node) {
                let from = &mut self.progress[edge.from as usize];
                let latency = match edge.kind {
                    // An accumulator passes from one matrix instruction to the next as soon as the pipe is free.
                    Dependence::Data if is_matrix && from.cost.pipe == Pipe::Matrix => from.cost.busy,
                    Dependence::Data => from.cost.latency,
                    Dependence::Completion if from.cost.pipe == Pipe::Lds => from.cost.latency,
                    Dependence::Completion | Dependence::Order => 1,
                };
                from.height = from.height.max(height + u32::from(latency));
                from.load = from.load.into_iter().chain(load.filter(|_| edge.kind == Dependence::Data)).min();
                self.users[from.users[1] as usize] = node as u32;
                from.users[1] += 1;
            }
        }
    }

    /// When a pipe lets the wave issue to it.
    fn accepts_at(&self, pipe: Pipe) -> u32 {
        if pipe.queues() { 0 } else { self.free[pipe as usize] }
    }

    fn start_of(&self, inst: &Inst, pipe: Pipe) -> u32 {
        let chained = if pipe == Pipe::Matrix { inst.accumulator().len() } else { 0 };
        let operands = &inst.operands()[..inst.operands().len() - chained];
        let ready = operands.iter().filter_map(|dword| Some(self.registers[dword.reg()?.index()].ready));
        let awaited = if inst.op == Opcode::Wait && inst.mods.immediate() != 0 { self.lds_done } else { 0 };
        ready.fold(self.accepts_at(pipe).max(awaited), u32::max)
    }

    fn earliest(&self, node: usize) -> u32 {
        self.insts_of(node).iter().map(|inst| self.start_of(inst, self.progress[node].cost.pipe)).max().unwrap_or(0)
    }

    fn issue(&mut self, index: usize, cost: Cost) {
        let inst = &self.insts[index];
        let issued = self.clock.max(self.start_of(inst, cost.pipe));
        let started = issued.max(self.free[cost.pipe as usize]);
        let done = started + u32::from(cost.latency);
        for reg in inst.uses() {
            self.registers[reg.index()].uses_left -= 1;
        }
        for reg in inst.defs() {
            self.registers[reg.index()].ready = done;
        }
        if cost.pipe != Pipe::Other {
            self.free[cost.pipe as usize] = started + u32::from(cost.busy);
        }
        if cost.pipe == Pipe::Lds {
            self.lds_done = done;
        }
        let takes_slot = !matches!(inst.op, Opcode::Undefined | Opcode::SchedBarrier | Opcode::Mark);
        self.clock = issued + u32::from(takes_slot);
        self.order.push(index as u32);
    }

    fn make_available(&mut self, node: usize) {
        let progress = &mut self.progress[node];
        if progress.state == State::Waiting {
            progress.state = State::Available;
            self.available.push(node, progress.height);
            if progress.load.is_some() && !self.matrices.is_empty() {
                self.available_loads.push(node, progress.height);
            }
        }
    }

    fn offer(&mut self, node: usize) {
        match self.earliest(node) {
            start if start <= self.clock => self.make_available(node),
            start => self.pending.push((Reverse(start), self.progress[node].height, Reverse(node as u32))),
        }
    }

    /// Whether the matrix pipe will need a node within the time that a load from LDS takes.
    fn is_due(&self, node: usize) -> bool {
        let horizon = self.matrices.last().map_or(0, |&next| self.progress[next].height);
        self.progress[node].height + u32::from(self.model.lds) >= horizon
    }

    /// The limits that hold for a node that rises. Without matrices, loads from LDS need not rise far, but the last few
    /// registers are theirs, or the slower loads would take all.
    fn limits_for(&self, node: usize, first: usize) -> PerFile<i16> {
        let Limits { sgprs, vgprs, agprs, for_loads, for_loads_in_loops } = self.limits;
        let most = if self.is_in_loop { for_loads_in_loops } else { for_loads } as i16;
        let [sgprs, vgprs, agprs] = [sgprs, vgprs, agprs].map(|limit| limit as i16);
        let Progress { cost, load, .. } = self.progress[node];
        let has_begun_enough = self.begun >= MOST_BEGUN && load.is_some_and(|load| self.would_begin(node, load));
        if !self.matrices.is_empty() {
            let kept = if self.is_due(node) { 0 } else { VGPRS_FOR_DUE };
            return [sgprs, if has_begun_enough { 0 } else { most - kept }, agprs - kept];
        }
        let vgprs = match cost.pipe {
            Pipe::Lds if node - first <= cost.latency.into() => most,
            _ if has_begun_enough => 0,
            _ if load.is_some() => vgprs.max(most - (most - vgprs) / 4),
            _ if self.is_in_loop && self.function.subtarget.generation().is_rdna() => {
                most.min(vgprs + VGPRS_FOR_CHAINS)
            }
            _ => vgprs,
        };
        [sgprs, vgprs, agprs]
    }

    fn would_begin(&self, node: usize, load: u32) -> bool {
        load as usize != node && !self.progress[load as usize].is_begun && self.leader(node).op.unit() == Unit::Vector
    }

    /// Takes the registers that a node needs to rise to the first, if they are there.
    fn make_room(&mut self, node: usize, first: usize) -> Result<(), Obstacle> {
        let [from, to] = [first, node].map(|node| self.graph.nodes[node].insts.start);
        let mut growth = [0; 3];
        let mut freed = SmallVec::<[(Reg, usize); 16]>::new();
        for inst in self.insts_of(node) {
            for file in inst.defs().filter_map(|reg| file_of(self.function, reg)) {
                growth[file] += 1;
            }
            for (reg, file) in inst.uses().filter_map(|reg| Some((reg, file_of(self.function, reg)?))) {
                let is_last = match self.registers[reg.index()].uses_left {
                    1 => true,
                    left @ ..=3 => {
                        inst.uses().filter(|&other| other == reg).count() == left as usize
                            && !freed.contains(&(reg, file))
                    }
                    _ => false,
                };
                if is_last && !self.pressure.liveness.is_live_at(reg, self.end) {
                    growth[file] -= 1;
                    freed.push((reg, file));
                }
            }
        }
        let limits = self.limits_for(node, first);
        for file in (0..growth.len()).filter(|&file| growth[file] > 0) {
            let most = limits[file] - growth[file];
            // One that may not grow at all is held back by other nodes, and not by any place.
            let is_held = file == VGPRS && limits[file] == 0;
            if let Some(last) = if is_held { Some(0) } else { last_above(&self.profile[file][from..=to], most) } {
                return Err(Obstacle { file, index: from + last, most, was_early: !self.is_due(node) });
            }
        }
        for (profile, growth) in self.profile.iter_mut().zip(growth).filter(|&(_, growth)| growth != 0) {
            for count in &mut profile[from..=to] {
                *count += growth;
            }
        }
        for (reg, file) in freed {
            let last = (self.registers[reg.index()].last_use as usize).clamp(to, to + WINDOW);
            for count in &mut self.profile[file][to + 1..last + 1] {
                *count -= 1;
            }
        }
        Ok(())
    }

    /// The best of the available nodes, which stays in its queues.
    fn best_available(&mut self) -> Option<usize> {
        let progress = &self.progress;
        let is_available = |node: usize| progress[node].state == State::Available;
        let highest = self.available.first(is_available);
        let load = self.available_loads.first(is_available);
        // A WMMA casts no shadow on the VALU, so the address of a load may as well be computed before it.
        let can_wait = |&node: &usize| {
            !self.is_due(node) || self.leader(node).op.has(Traits::MATRIX) && progress[node].cost.pipe == Pipe::Valu
        };
        load.filter(|_| highest.as_ref().is_some_and(can_wait)).or(highest)
    }

    fn choose(&mut self, first: usize) -> usize {
        let first_start = self.earliest(first).max(self.clock);
        // Nothing can start before this.
        let mut now = self.clock;
        loop {
            while let Some(&(Reverse(start), _, Reverse(node))) = self.pending.peek()
                && start <= now
            {
                self.pending.pop();
                self.make_available(node as usize);
            }
            let Some(node) = self.best_available() else {
                match self.pending.peek() {
                    Some(&(Reverse(start), ..)) if start < first_start => now = start,
                    _ => return first,
                }
                continue;
            };
            self.progress[node].state = State::Waiting;
            let Progress { cost, height, .. } = self.progress[node];
            let free = self.accepts_at(cost.pipe);
            if free > now {
                // Its pipe has been taken since it was offered.
                self.pending.push((Reverse(free), height, Reverse(node as u32)));
            } else if node != first
                && let Err(obstacle) = self.make_room(node, first)
            {
                self.parked.push((node, obstacle));
            } else {
                return node;
            }
        }
    }

    /// Offers again the nodes whose obstacles have gone.
    fn retry_parked(&mut self, first: usize) {
        let front = self.graph.nodes[first].insts.start;
        let mut parked = std::mem::take(&mut self.parked);
        parked.retain(|&(node, Obstacle { file, index, most, was_early })| {
            let is_clear = index < front || self.profile[file][index] <= most || was_early && self.is_due(node);
            if is_clear {
                self.make_available(node);
            }
            !is_clear
        });
        self.parked = parked;
    }

    fn order_region(&mut self, window: usize) {
        let count = self.progress.len();
        let mut first = 0;
        let mut admitted = 0;
        let mut retried = 0;
        while first < count {
            let end = count.min(first + window);
            for node in std::mem::replace(&mut admitted, end)..end {
                if self.progress[node].edges_left == 0 {
                    self.offer(node);
                }
            }
            let node = self.choose(first);
            self.place(node, admitted);
            first += self.progress[first..].iter().take_while(|next| next.state == State::Placed).count();
            if first < count && (first >= retried + RETRY || self.leader(node).op.has(Traits::MATRIX)) {
                retried = first;
                self.retry_parked(first);
            }
        }
        self.available.clear();
        self.available_loads.clear();
        self.pending.clear();
        self.parked.clear();
    }

    fn place(&mut self, node: usize, admitted: usize) {
        let Progress { cost, users: [start, end], load, is_begun, .. } = self.progress[node];
        if let Some(load) = load.filter(|&load| self.would_begin(node, load)) {
            self.progress[load as usize].is_begun = true;
            self.begun += 1;
        }
        self.begun -= u32::from(is_begun);
        match self.graph.nodes[node].insts.clone() {
            only if only.len() == 1 => self.issue(only.start, cost),
            unit => {
                for index in unit {
                    self.issue(index, self.model.cost(&self.insts[index], self.function));
                }
            }
        }
        self.progress[node].state = State::Placed;
        while self.matrices.pop_if(|&mut next| self.progress[next].state == State::Placed).is_some() {}
        for index in start..end {
            let user = self.users[index as usize] as usize;
            self.progress[user].edges_left -= 1;
            if self.progress[user].edges_left == 0 && user < admitted {
                self.offer(user);
            }
        }
    }
}
