//! Two hints to RDNA's sequencer, which change no result.
//!
//! `s_clause` has a run of loads issued with no other wave's between them, so that neighbours share cache lines. And from
//! RDNA3 on, a vector instruction that needs a recent result stalls the ALU for all waves, unless an `s_delay_alu` has
//! told the sequencer to run another wave meanwhile.

use super::{Inst, MachineFunction};
use crate::isa::Opcode::{SClause, SDelayAlu};
use crate::isa::counts::Counts;
use crate::isa::{Form, Traits, Unit};
use crate::processor::Subtarget;

const LONGEST_CLAUSE: usize = 32;
/// Within how many instructions the use of an ordinary and of a transcendental result stalls enough to be worth a hint.
const STALLS: [usize; 2] = [2, 8];
/// A delay's number for the nearest earlier instruction of each of those kinds, and how far back it can count.
const DEPENDENCES: [(i32, usize); 2] = [(1, 4), (5, 3)];
/// A delay can cover a second instruction, this far after its first.
const MOST_SKIPPED: usize = 5;

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    for block in function.blocks.values_mut().filter(|_| subtarget.has_instruction(SClause)) {
        let mut hints = clauses(&block.insts);
        if subtarget.has_instruction(SDelayAlu) {
            hints.extend(delays(&block.insts, subtarget));
            hints.sort_by_key(|&(place, _)| place);
        }
        if !hints.is_empty() {
            let mut insts = Vec::with_capacity(block.insts.len() + hints.len());
            let mut hints = hints.into_iter().peekable();
            for (index, inst) in block.insts.drain(..).enumerate() {
                insts.extend(hints.next_if(|&(place, _)| place == index).map(|(_, hint)| hint));
                insts.push(inst);
            }
            block.insts = insts;
        }
    }
}

/// Each hint, with the index of the instruction that it precedes.
fn clauses(insts: &[Inst]) -> Vec<(usize, Inst)> {
    let kind = |inst: &Inst| {
        let is_load =
            inst.op.unit() == Unit::VectorMemory && !inst.op.has(Traits::STORES | Traits::ORDERED | Traits::PREFETCHES);
        is_load.then(|| (inst.op.format(), inst.segment(), inst.op.has(Traits::SAMPLES)))
    };
    let mut hints = Vec::new();
    let mut start = 0;
    for run in insts.chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b)).flat_map(|run| run.chunks(LONGEST_CLAUSE))
    {
        if run.len() > 1 {
            hints.push((start, Inst::bare(SClause, run.len() as i32 - 1)));
        }
        start += run.len();
    }
    hints
}

fn delays(insts: &[Inst], subtarget: Subtarget) -> Vec<(usize, Inst)> {
    let mut hints = Vec::<(usize, Inst)>::new();
    let mut is_open = false;
    for (index, inst) in insts.iter().enumerate() {
        // A clause's hint would come between the two instructions of a delay.
        is_open &= inst.op.unit() != Unit::VectorMemory;
        let Some(dependence) = dependence(&insts[..index], inst, subtarget) else { continue };
        match hints.last_mut().filter(|&&mut (place, _)| is_open && index - place <= MOST_SKIPPED) {
            Some((first, delay)) => {
                let skipped = (index - *first) as i32;
                delay.mods.form = Form::Immediate(delay.mods.immediate() | dependence << 7 | skipped << 4);
                is_open = false;
            }
            None => {
                hints.push((index, Inst::bare(SDelayAlu, dependence)));
                is_open = true;
            }
        }
    }
    hints
}

/// The number of the nearest result that an instruction would stall for.
fn dependence(before: &[Inst], reader: &Inst, subtarget: Subtarget) -> Option<i32> {
    if reader.op.unit() != Unit::Vector || reader.op.has(Traits::MATRIX) {
        return None;
    }
    let mut passed = [0; 2];
    for (distance, inst) in before.iter().rev().take(STALLS[1]).enumerate() {
        if inst.op.unit() != Unit::Vector {
            // A wait for memory is longer than any of these.
            if inst.op.has(Traits::ORDERED) && Counts::of(inst, subtarget).is_some() { return None } else { continue }
        }
        let kind = usize::from(inst.op.has(Traits::TRANSCENDENTAL));
        let (first, most) = DEPENDENCES[kind];
        if distance < STALLS[kind]
            && passed[kind] < most
            && inst.results().iter().any(|dword| reader.operands().contains(dword))
        {
            return Some(first + passed[kind] as i32);
        }
        passed[kind] += 1;
    }
    None
}
