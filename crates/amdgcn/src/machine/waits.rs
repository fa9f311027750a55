//! Waits for memory: the hardware only counts the accesses in flight, and the code must not touch a register that one
//! of them is going to write.
//!
//! For each such register the pass knows how many later accesses of its kind have been issued. Accesses of one kind
//! finish in order, so that is the count to wait for. Scalar loads finish in any order, and flat ones in either counter,
//! so with those about only zero will do. Where paths meet, the smaller count holds.

use std::collections::BTreeSet;

use warpsmith_ir::{EntityRef, SecondaryMap};

use super::*;
use crate::isa::Opcode::*;
use crate::isa::forms::{Counts, segment};
use crate::isa::{Traits, Unit};

bitflags::bitflags! {
    /// The immediate of a `Wait`, which asks for all of these accesses to finish if there may be any.
    #[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
    pub struct Counters: u8 {
        /// Vector memory. RDNA counts only the accesses with a result here.
        const VECTOR = 1;
        /// LDS, scalar memory and messages.
        const OTHERS = 2;
        /// RDNA's vector memory accesses with no result.
        const STORES = 4;
    }
}

const COUNTED: [Counters; 2] = [Counters::VECTOR, Counters::OTHERS];
const NO_WAIT: u32 = u32::MAX;

#[derive(Clone, PartialEq, Eq, Default)]
struct State {
    /// For each of [`COUNTED`], the registers that are awaited, in order, and how many accesses have followed each.
    awaited: [Vec<(Physical, u32)>; 2],
    in_flight: Counters,
    out_of_order: Counters,
    /// Whether the vector accesses in flight go through the sampler, which has a queue of its own.
    is_sampling: bool,
}

impl State {
    fn join(&mut self, other: &Self) {
        for (own, more) in self.awaited.iter_mut().zip(&other.awaited) {
            own.extend(more);
            own.sort_unstable();
            own.dedup_by_key(|entry| entry.0);
        }
        self.out_of_order |= other.out_of_order;
        if self.is_sampling != other.is_sampling {
            self.out_of_order |= self.in_flight & other.in_flight & Counters::VECTOR;
        }
        self.in_flight |= other.in_flight;
        self.is_sampling |= other.is_sampling;
    }

    /// The counts that must be reached before an instruction, for [`COUNTED`] and for stores.
    fn needed(&self, inst: &Inst) -> [u32; 3] {
        let asked = match inst.op {
            Wait => Counters::from_bits_truncate(inst.mods.imm as u8),
            // A callee waits at its start, but a caller does not after a call.
            SSetpcB64 => Counters::VECTOR | Counters::OTHERS,
            _ => Counters::empty(),
        };
        let mut counts = [Counters::VECTOR, Counters::OTHERS, Counters::STORES]
            .map(|own| if (asked & self.in_flight).contains(own) { 0 } else { NO_WAIT });
        for (counter, awaited) in self.awaited.iter().enumerate().filter(|entry| !entry.1.is_empty()) {
            for register in inst.words().iter().filter_map(|word| word.physical()) {
                if let Ok(index) = awaited.binary_search_by_key(&register, |entry| entry.0) {
                    counts[counter] = counts[counter].min(if self.out_of_order.contains(COUNTED[counter]) {
                        0
                    } else {
                        awaited[index].1
                    });
                }
            }
        }
        counts
    }

    fn reach(&mut self, counts: [u32; 3]) {
        for (counter, &count) in counts.iter().enumerate().filter(|entry| *entry.1 != NO_WAIT) {
            let own = Counters::from_bits_truncate(1 << counter);
            if count == 0 {
                self.in_flight -= own;
                self.out_of_order -= own;
            }
            if let Some(awaited) = self.awaited.get_mut(counter).filter(|_| !self.out_of_order.contains(own)) {
                awaited.retain(|entry| entry.1 < count);
            }
        }
    }

    fn issue(&mut self, inst: &Inst, subtarget: Subtarget) {
        let is_store = subtarget.is_rdna() && inst.results().is_empty();
        let vector = if is_store { Counters::STORES } else { Counters::VECTOR };
        let (counters, is_in_order) = match (inst.op, inst.op.unit()) {
            (SWaitcnt, _) => {
                let (counts, most) = (Counts::unpack(inst.mods.imm, subtarget), Counts::most(subtarget));
                let count = |asked: u32, most: u32| if asked < most { asked } else { NO_WAIT };
                return self.reach([count(counts.vector, most.vector), count(counts.others, most.others), NO_WAIT]);
            }
            (SSwappcB64, _) => return *self = Self::after_call(subtarget),
            (BufferGl0Inv | BufferGl1Inv | BufferInv, _) => return,
            (SSendmsg | SSendmsgRtnB32 | SSendmsgRtnB64, _) | (_, Unit::ScalarMemory) => (Counters::OTHERS, false),
            (_, Unit::SharedMemory) => (Counters::OTHERS, true),
            (_, Unit::VectorMemory) if inst.segment() == Some(segment::FLAT) => (vector | Counters::OTHERS, false),
            (_, Unit::VectorMemory) => (vector, true),
            _ => return,
        };
        if counters.contains(Counters::VECTOR) {
            let is_sampling = matches!(inst.op, ImageSample | ImageSampleL | ImageSampleLz);
            if std::mem::replace(&mut self.is_sampling, is_sampling) != is_sampling {
                self.out_of_order |= self.in_flight & Counters::VECTOR;
            }
        }
        self.in_flight |= counters;
        self.out_of_order |= if is_in_order { Counters::empty() } else { counters };
        let most = Counts::most(subtarget);
        for ((awaited, own), most) in self.awaited.iter_mut().zip(COUNTED).zip([most.vector, most.others]) {
            if counters.contains(own) {
                awaited.iter_mut().for_each(|entry| entry.1 = (entry.1 + 1).min(most - 1));
                awaited.extend(inst.results().iter().filter_map(|word| word.physical()).map(|register| (register, 0)));
                awaited.sort();
            }
        }
    }

    fn after_call(subtarget: Subtarget) -> Self {
        Self { in_flight: if subtarget.is_rdna() { Counters::STORES } else { Counters::empty() }, ..Self::default() }
    }
}

/// Runs a block from a state, and reports each wait with the index of the instruction that it precedes.
fn walk(block: &MachineBlock, mut state: State, subtarget: Subtarget, mut wait: impl FnMut(usize, [u32; 3])) -> State {
    for (index, inst) in block.insts.iter().enumerate() {
        if !state.in_flight.is_empty() {
            let counts = state.needed(inst);
            if counts != [NO_WAIT; 3] {
                state.reach(counts);
                wait(index, counts);
            }
        }
        if inst.op.unit() != Unit::Vector && (inst.accesses_memory() || inst.op.has(Traits::ORDERED)) {
            state.issue(inst, subtarget);
        }
    }
    state
}

pub fn run(function: &mut MachineFunction) {
    let (subtarget, entry) = (function.subtarget, Label::new(0));
    let mut states = SecondaryMap::<Label, Option<State>>::new();
    states[entry] = Some(if function.is_kernel { State::default() } else { State::after_call(subtarget) });
    let mut waits = SecondaryMap::<Label, Vec<(usize, [u32; 3])>>::new();
    let mut pending = BTreeSet::from([entry]);
    while let Some(label) = pending.pop_first() {
        waits[label].clear();
        let start = states[label].clone().unwrap_or_default();
        let end = walk(&function.blocks[label], start, subtarget, |index, counts| waits[label].push((index, counts)));
        for &next in function.blocks[label].exit.targets() {
            let before = states[next].clone();
            states[next].get_or_insert_with(|| end.clone()).join(&end);
            if states[next] != before {
                pending.insert(next);
            }
        }
    }
    for (label, block) in &mut function.blocks {
        let (mut waits, most) = (waits[label].iter().peekable(), Counts::most(subtarget));
        let mut insts = Vec::with_capacity(block.insts.len() + waits.len());
        for (index, inst) in block.insts.drain(..).enumerate() {
            if let Some(&(_, [vector, others, stores])) = waits.next_if(|wait| wait.0 == index) {
                let mut counts = Counts { vector: vector.min(most.vector), others: others.min(most.others), ..most };
                if let Some(earlier) = insts.pop_if(|earlier: &mut Inst| earlier.op == SWaitcnt) {
                    let Counts { vector, exports, others } = Counts::unpack(earlier.mods.imm, subtarget);
                    counts = Counts { vector: vector.min(counts.vector), exports, others: others.min(counts.others) };
                }
                insts.extend((counts != most).then(|| Inst::bare(SWaitcnt, counts.pack(subtarget))));
                insts.extend((stores == 0).then(|| Inst::bare(SWaitcntVscnt, 0)));
            }
            insts.extend(Some(inst).filter(|inst| inst.op != Wait));
        }
        block.insts = insts;
    }
}
