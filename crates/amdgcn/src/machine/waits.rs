//! Waits for memory: the hardware only counts the accesses in flight, and the code must not touch a register that one
//! of them is going to write.
//!
//! For each such register the pass knows how many later accesses of its kind have been issued. Accesses of one kind
//! finish in order, so that is the count to wait for. Scalar loads finish in any order, and flat ones in either counter,
//! so with those about only zero will do. Where paths meet, the smaller count holds.
//!
//! The scalar and vector caches are not ordered. So a scalar load of memory that may be written is waited for before any
//! store, and before whatever lets another wave store.
//!
//! A load into LDS has no register to wait for. A `Mark` after it is awaited as if it were one.

use super::{Dword, Inst, MachineFunction, Physical, flow};
use crate::isa::Opcode::*;
use crate::isa::counts::{Counter, Counts};
use crate::isa::{Segment, Traits, Unit};
use crate::processor::{Features, Subtarget};

/// The immediate of a `Wait`, which asks for these counters to reach zero if they may not have.
pub fn asking_for(counters: &[Counter], subtarget: Subtarget) -> i32 {
    counters.iter().fold(0, |bits, counter| bits | bit(counter.on(subtarget))).into()
}

/// The immediate of a `Mark` that any access to LDS must wait for. Other marks are waited for only on request.
pub const BEFORE_SHARED_ACCESS: i32 = 1;

/// What stands for that mark, and for the latest of the others. Older ones follow, and the oldest stands for all before.
const SHARED_MARK: Physical = Physical(Physical::COUNT as u16);
const LATEST_MARK: Physical = SHARED_MARK.plus(1);
const OLDEST_MARK: Physical = LATEST_MARK.plus(15);

fn bit(counter: Counter) -> u8 {
    1 << counter as u8
}

fn members(bits: u8) -> impl Iterator<Item = Counter> {
    Counter::ALL.into_iter().filter(move |&counter| bits & bit(counter) != 0)
}

fn waits_for_mark(inst: &Inst, mark: Physical) -> bool {
    match inst.op {
        WaitForMarks => mark >= LATEST_MARK.plus(inst.mods.immediate().min(15) as u32),
        op => mark == SHARED_MARK && (matches!(op, SBarrier | Wait) || inst.memories() & 0b100 != 0),
    }
}

/// The counters of accesses with results are the first so many.
const WITH_RESULTS: usize = Counter::Stores as usize;

#[derive(Clone, PartialEq, Eq, Default)]
struct InFlight {
    /// For each counter, the registers that are awaited, in order, and how many accesses have followed each.
    awaited: [Vec<(Physical, u8)>; WITH_RESULTS],
    /// A bit for each counter that may be above zero, and for each whose accesses may finish in any order.
    counters: u8,
    out_of_order: u8,
    /// Whether the last access that `Counter::Vector` counts went through the sampler, which has a queue of its own.
    is_sampling: bool,
    /// Whether a scalar load of memory that may be written is in flight.
    reads_writable: bool,
}

/// Whether global memory may be written once this instruction has issued, by it or by a wave that it lets go on.
fn admits_stores(inst: &Inst) -> bool {
    matches!(inst.op, Wait | SBarrier | SBarrierSignal | SBarrierSignalIsfirst)
        || inst.op.has(Traits::STORES) && inst.memories() & 0b001 != 0
}

impl InFlight {
    /// A callee waits for results at its start and before it returns.
    fn after_call(subtarget: Subtarget) -> Self {
        Self {
            counters: if subtarget.has(Features::STORE_COUNTER) { bit(Counter::Stores) } else { 0 },
            ..Self::default()
        }
    }

    fn needed(&self, inst: &Inst, subtarget: Subtarget) -> Counts {
        let mut asked = match inst.op {
            Wait => inst.mods.immediate() as u8,
            SSetpcB64 => !bit(Counter::Stores),
            _ => 0,
        };
        if self.reads_writable && admits_stores(inst) {
            asked |= bit(Counter::Scalar.on(subtarget));
        }
        let mut counts = members(asked & self.counters).fold(Counts::NONE, |counts, counter| counts.and(counter, 0));
        for (awaited, counter) in self.awaited.iter().zip(Counter::ALL).filter(|(awaited, _)| !awaited.is_empty()) {
            let position =
                |dword: &Dword| awaited.binary_search_by_key(&dword.physical()?, |&(register, _)| register).ok();
            let marks = awaited
                .iter()
                .rev()
                .take_while(|&&(register, _)| register >= SHARED_MARK)
                .filter(|&&(register, _)| waits_for_mark(inst, register));
            for &(_, later) in inst.dwords().iter().filter_map(position).map(|index| &awaited[index]).chain(marks) {
                counts = counts.and(counter, if self.out_of_order & bit(counter) == 0 { later } else { 0 });
            }
        }
        counts
    }

    fn reach(&mut self, counts: Counts, subtarget: Subtarget) {
        self.reads_writable &= counts[Counter::Scalar.on(subtarget)] != 0;
        for counter in Counter::ALL.into_iter().filter(|&counter| counts[counter] != Counts::NO_WAIT) {
            if counts[counter] == 0 {
                self.counters &= !bit(counter);
                self.out_of_order &= !bit(counter);
            }
            if let Some(awaited) =
                self.awaited.get_mut(counter as usize).filter(|_| self.out_of_order & bit(counter) == 0)
            {
                awaited.retain(|&(_, age)| age < counts[counter]);
            }
        }
    }

    fn mark(&mut self, imm: i32) {
        let awaited = &mut self.awaited[Counter::Vector as usize];
        if imm != BEFORE_SHARED_ACCESS {
            awaited
                .iter_mut()
                .filter(|&&mut (register, _)| register >= LATEST_MARK)
                .for_each(|entry| entry.0 = entry.0.plus(1).min(OLDEST_MARK));
        }
        if self.counters & bit(Counter::Vector) != 0 {
            awaited.push((if imm == BEFORE_SHARED_ACCESS { SHARED_MARK } else { LATEST_MARK }, 0));
        }
        awaited.sort_unstable();
        awaited.dedup_by_key(|&mut (register, _)| register);
    }

    fn issue(&mut self, inst: &Inst, subtarget: Subtarget) {
        let on = |counter: Counter| bit(counter.on(subtarget));
        let samples = inst.op.has(Traits::SAMPLES);
        let vector = match inst.op {
            _ if samples => on(Counter::Samples),
            _ => on(if inst.results().is_empty() { Counter::Stores } else { Counter::Vector }),
        };
        let (counters, is_in_order) = match (inst.op, inst.op.unit()) {
            (Mark, _) => return self.mark(inst.mods.immediate()),
            (SSwappcB64, _) => return *self = Self::after_call(subtarget),
            (op, _) if op.has(Traits::ASYNC | Traits::PREFETCHES) => return,
            // Nothing needs these to finish, and to leave them out of a count only waits longer.
            (GlobalInv | DsNop, _) => return,
            (BufferGl0Inv | BufferGl1Inv | BufferInv | BufferInvl2 | BufferWbinvl1Vol | BufferWbinvl1, _) => return,
            (SSendmsg | SSendmsghalt | SSendmsgRtnB32 | SSendmsgRtnB64 | SGetBarrierState, _)
            | (_, Unit::ScalarMemory) => (on(Counter::Scalar), false),
            (_, Unit::SharedMemory) => (on(Counter::Shared), true),
            (_, Unit::VectorMemory) if inst.segment() == Some(Segment::Flat) => (vector | on(Counter::Shared), false),
            (_, Unit::VectorMemory) => (vector, true),
            _ => {
                if let Some(counts) = Counts::of(inst, subtarget) {
                    self.reach(counts, subtarget);
                }
                return;
            }
        };
        if counters & bit(Counter::Vector) != 0 && std::mem::replace(&mut self.is_sampling, samples) != samples {
            self.out_of_order |= self.counters & bit(Counter::Vector);
        }
        self.counters |= counters;
        self.reads_writable |= inst.op.unit() == Unit::ScalarMemory && inst.memories() != 0;
        self.out_of_order |= if is_in_order { 0 } else { counters };
        for counter in members(counters).take_while(|&counter| (counter as usize) < WITH_RESULTS) {
            let awaited = &mut self.awaited[counter as usize];
            let most = counter.most(subtarget);
            for entry in awaited.iter_mut() {
                entry.1 = (entry.1 + 1).min(most - 1);
            }
            awaited.extend(inst.results().iter().filter_map(|dword| dword.physical()).map(|register| (register, 0)));
            awaited.sort();
        }
    }
}

impl flow::State for InFlight {
    type Wait = Counts;

    fn join(&mut self, other: &Self) {
        for (awaited, more) in self.awaited.iter_mut().zip(&other.awaited) {
            awaited.extend(more);
            awaited.sort_unstable();
            awaited.dedup_by_key(|&mut (register, _)| register);
        }
        self.out_of_order |= other.out_of_order;
        let is_counting = |state: &Self| state.counters & bit(Counter::Vector) != 0;
        if self.is_sampling != other.is_sampling && is_counting(other) {
            self.out_of_order |= self.counters & bit(Counter::Vector);
            self.is_sampling = other.is_sampling || is_counting(self);
        }
        self.counters |= other.counters;
        self.reads_writable |= other.reads_writable;
    }

    fn step(&mut self, inst: &Inst, subtarget: Subtarget) -> Option<Counts> {
        let wait = (self.counters != 0).then(|| self.needed(inst, subtarget)).filter(|&counts| counts != Counts::NONE);
        if let Some(counts) = wait {
            self.reach(counts, subtarget);
        }
        if inst.op.unit() != Unit::Vector && (inst.accesses_memory() || inst.op.has(Traits::ORDERED)) {
            self.issue(inst, subtarget);
        }
        wait
    }
}

fn wait_after_each_access(function: &mut MachineFunction) {
    let wait = Inst::bare(Wait, asking_for(&Counter::ALL, function.subtarget));
    for block in function.blocks.values_mut() {
        for inst in std::mem::take(&mut block.insts) {
            let accesses_memory = inst.accesses_memory();
            block.insts.push(inst);
            if accesses_memory {
                block.insts.push(wait.clone());
            }
        }
    }
}

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    if subtarget.precise_memory {
        wait_after_each_access(function);
    }
    let waits =
        flow::waits(function, if function.is_kernel { InFlight::default() } else { InFlight::after_call(subtarget) });
    for (label, block) in &mut function.blocks {
        let mut waits = waits[label].iter().peekable();
        let mut insts = Vec::with_capacity(block.insts.len() + waits.len());
        for (index, inst) in block.insts.drain(..).enumerate() {
            if let Some(&(_, mut counts)) = waits.next_if(|&&(place, _)| place == index) {
                while let Some(earlier) = insts.last().and_then(|last| Counts::of(last, subtarget)) {
                    counts = counts.min(earlier);
                    insts.pop();
                }
                insts.extend(counts.instructions(subtarget));
            }
            insts.extend(Some(inst).filter(|inst| !matches!(inst.op, Wait | Mark | WaitForMarks)));
        }
        block.insts = insts;
    }
}
