//! The dependences that the hardware does not check, and the idle instructions that cover them.
//!
//! Each instruction looks back along every path that can lead to it, as far as a hazard can reach. GFX9 counts that in
//! [wait states](wait_states), which its manuals list. RDNA has [errata] instead, of which those about
//! [SGPRs](scalar_writes), and RDNA1's about [memory instructions](overwrites), reach any distance. CDNA5 counts
//! the vector instructions that [run beside](coexecution) a slow one.

mod coexecution;
mod errata;
mod overwrites;
mod scalar_writes;
mod wait_states;

use std::hash::Hash;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpsmith_ir::PrimaryMap;

use super::{Inst, Label, MachineFunction};
use crate::isa::Opcode::{SSetpcB64, SSwappcB64};
use crate::isa::overlap;
use crate::processor::Features;

struct History<'a> {
    function: &'a MachineFunction,
    sources: &'a PrimaryMap<Label, SmallVec<[Label; 2]>>,
    /// The block at hand, and what it has so far.
    label: Label,
    insts: &'a [Inst],
}

impl History<'_> {
    /// Visits the instructions before this point, nearest first on each path. `visit` is given a state of its own for
    /// the path, and returns the next, or `None` when it has seen enough.
    fn look_back<S: Copy + Eq + Hash>(&self, start: S, mut visit: impl FnMut(S, &Inst) -> Option<S>) {
        let Some(state) = self.insts.iter().rev().try_fold(start, &mut visit) else { return };
        let mut paths: SmallVec<[(Label, S); 8]> = self.sources[self.label].iter().map(|&from| (from, state)).collect();
        // Most searches end in the blocks just before, and never fill this.
        let mut seen = FxHashSet::default();
        while let Some((label, state)) = paths.pop() {
            if let Some(state) = self.function.blocks[label].insts.iter().rev().try_fold(state, &mut visit) {
                paths.extend(self.sources[label].iter().map(|&from| (from, state)).filter(|&path| seen.insert(path)));
            }
        }
    }
}

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    if subtarget.has(Features::WAIT_STATES) {
        return wait_states::run(function);
    }
    if subtarget.has(Features::COEXECUTION) {
        return coexecution::run(function);
    }
    errata::run(function);
    scalar_writes::run(function);
    if subtarget.has(Features::MEMORY_WAR_HAZARDS) {
        overwrites::run(function);
    }
    if subtarget.may_replay() {
        wait_states::break_clauses(function);
    }
}

/// Lets `cover` add what must come before each instruction.
fn cover_each(function: &mut MachineFunction, cover: impl Fn(&History, &Inst) -> SmallVec<[Inst; 1]>) {
    let sources = function.sources_of_branches();
    for label in function.blocks.keys() {
        // Most blocks need nothing, so a copy is begun only at the first that is added.
        let old = &function.blocks[label].insts;
        let mut new = Vec::new();
        for (index, inst) in old.iter().enumerate() {
            let insts = if new.is_empty() { &old[..index] } else { &new };
            let idle = cover(&History { function, sources: &sources, label, insts }, inst);
            if new.is_empty() && !idle.is_empty() {
                new.reserve(old.len() + idle.len());
                new.extend_from_slice(&old[..index]);
            }
            new.extend(idle);
            if !new.is_empty() {
                new.push(inst.clone());
            }
        }
        if !new.is_empty() {
            function.blocks[label].insts = new;
        }
    }
}

/// The other side of a call may start with any instruction.
fn is_jump_out(inst: &Inst) -> bool {
    matches!(inst.op, SSwappcB64 | SSetpcB64)
}
