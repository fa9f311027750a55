//! The dependences that the hardware does not check, and the idle instructions that cover them.
//!
//! Each instruction looks back along every path that can lead to it, as far as a hazard can reach. CDNA3 counts that in
//! *wait states*, one to an instruction: the rules are sections 4.5 and 7.5 of its manual. RDNA3's rules are the errata
//! that Mesa's `README-ISA.md` lists.

use warpsmith_ir::PrimaryMap;

use super::*;
use crate::abi::CALL_TARGET;
use crate::isa::Opcode::{self, *};
use crate::isa::{Kind, Traits, Unit};
use crate::processor::Quirks;

/// The most wait states of any rule, without and with matrix instructions.
const REACH: [u32; 2] = [5, 20];
/// The most that one `s_nop` gives.
const LONGEST_NOP: u32 = 8;
/// The `s_waitcnt_depctr` that waits for all vector results.
const ALL_VECTOR_RESULTS: i32 = 0x0FFF;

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
    fn look_back<S: std::marker::Copy + PartialEq>(&self, start: S, mut visit: impl FnMut(S, &Inst) -> Option<S>) {
        let Some(state) = self.insts.iter().rev().try_fold(start, &mut visit) else { return };
        let mut seen: SmallVec<[(Label, S); 8]> = self.sources[self.label].iter().map(|&from| (from, state)).collect();
        let mut next = 0;
        while let Some(&(label, state)) = seen.get(next) {
            if let Some(state) = self.function.blocks[label].insts.iter().rev().try_fold(state, &mut visit) {
                for &from in &self.sources[label] {
                    if !seen.contains(&(from, state)) {
                        seen.push((from, state));
                    }
                }
            }
            next += 1;
        }
    }
}

pub fn run(function: &mut MachineFunction) {
    let (sources, subtarget) = (function.sources_of_branches(), function.subtarget);
    let has_matrices = function.insts().any(|inst| inst.op.has(Traits::MATRIX));
    let has_transcendentals =
        subtarget.has(Quirks::TRANSCENDENTAL_USE) && function.insts().any(|inst| inst.op.has(Traits::TRANSCENDENTAL));
    if subtarget.is_rdna() && !has_matrices && !has_transcendentals {
        return;
    }
    for label in function.blocks.keys() {
        let mut insts = Vec::with_capacity(function.blocks[label].insts.len() + 4);
        for inst in &function.blocks[label].insts {
            let history = History { function, sources: &sources, label, insts: &insts };
            if subtarget.is_rdna() {
                let waits = has_transcendentals && reads_fresh_transcendental(&history, inst);
                let idles = inst.op.has(Traits::MATRIX) && follows_its_factor(&history, inst);
                insts.extend(waits.then(|| Inst::bare(SWaitcntDepctr, ALL_VECTOR_RESULTS)));
                insts.extend(idles.then(|| Inst::bare(VNop, 0)));
            } else {
                let mut missing = missing_wait_states(&history, inst, REACH[usize::from(has_matrices)]);
                while missing > 0 {
                    insts.push(Inst::bare(SNop, missing.min(LONGEST_NOP) as i32 - 1));
                    missing -= missing.min(LONGEST_NOP);
                }
            }
            insts.push(inst.clone());
        }
        function.blocks[label].insts = insts;
    }
}

fn overlap(a: &[Word], b: &[Word]) -> bool {
    a.iter().any(|word| b.contains(word))
}

fn is_jump_out(inst: &Inst) -> bool {
    matches!(inst.op, SSwappcB64 | SSetpcB64)
}

/// VALUTransUseHazard: fewer than six vector instructions, and two transcendental ones, have passed.
fn reads_fresh_transcendental(history: &History, reader: &Inst) -> bool {
    let mut found = false;
    if reader.op.unit() == Unit::Vector || is_jump_out(reader) {
        history.look_back((0, 0), |(vectors, transcendentals), inst| {
            let is_transcendental = inst.op.has(Traits::TRANSCENDENTAL);
            found |= is_transcendental && (is_jump_out(reader) || overlap(inst.results(), reader.operands()));
            let next = (
                vectors + u32::from(inst.op.unit() == Unit::Vector && !is_transcendental),
                transcendentals + u32::from(is_transcendental),
            );
            let has_waited =
                inst.op == SWaitcntDepctr || matches!(inst.op.unit(), Unit::VectorMemory | Unit::SharedMemory);
            (!has_waited && next.0 < 6 && next.1 < 2).then_some(next)
        });
    }
    found
}

/// A matrix instruction cannot take the result of the one just before it as a factor.
fn follows_its_factor(history: &History, matrix: &Inst) -> bool {
    let mut found = false;
    history.look_back((), |(), inst| {
        found |= inst.op.has(Traits::MATRIX) && (0..2).any(|factor| overlap(inst.results(), matrix.operand(factor)));
        (inst.op.unit() != Unit::Vector).then_some(())
    });
    found
}

fn missing_wait_states(history: &History, second: &Inst, reach: u32) -> u32 {
    let subtarget = history.function.subtarget;
    let mut missing = u32::from(subtarget.may_replay() && spoils_its_clause(history, second));
    if second.op.unit() != Unit::Scalar || second.op.has(Traits::ORDERED) {
        history.look_back(0, |passed, first| {
            missing = missing.max(wait_states(first, second, subtarget).saturating_sub(passed));
            Some(passed + if first.op == SNop { (first.mods.imm as u32 & 7) + 1 } else { 1 })
                .filter(|&passed| passed < reach)
        });
    }
    missing
}

/// After a page fault, a whole run of memory instructions is issued again. So none may write what any of them reads,
/// and no store may follow a load.
fn spoils_its_clause(history: &History, last: &Inst) -> bool {
    let (mut spoils, unit) = (false, last.op.unit());
    if matches!(unit, Unit::ScalarMemory | Unit::VectorMemory) {
        history.look_back(0, |length, inst| {
            let is_in_clause = inst.op.unit() == unit;
            let writes_its_own = |inst: &Inst| overlap(inst.results(), inst.operands());
            spoils |= is_in_clause
                && (overlap(last.results(), inst.operands())
                    || overlap(inst.results(), last.operands())
                    || writes_its_own(inst)
                    || writes_its_own(last)
                    || last.op.has(Traits::STORES) && !inst.results().is_empty());
            (is_in_clause && length < 64).then_some(length + 1)
        });
    }
    spoils
}

/// The passes that a matrix instruction takes, and whether the matrix core runs it rather than the `float` unit.
fn passes(op: Opcode, inst: &Inst) -> (u32, bool) {
    let is_single = matches!(op, VMfmaF3232x32x2F32 | VMfmaF3216x16x4F32);
    (if inst.result(0).len() == 16 { 8 } else { 4 } << u32::from(is_single), !is_single)
}

fn after_matrix(first: &Inst, second: &Inst, subtarget: Subtarget) -> u32 {
    let (passes, is_on_core) = passes(first.op, first);
    let slower = u32::from(is_on_core && subtarget.has(Quirks::CDNA4));
    let until_written = passes + 2 + u32::from(is_on_core) + slower;
    if second.op.has(Traits::MATRIX) {
        return match second.operand(2) {
            _ if (0..2).any(|factor| overlap(first.results(), second.operand(factor))) => until_written,
            accumulator if accumulator == first.results() && first.op == second.op => 0,
            accumulator if overlap(accumulator, first.results()) => until_written - 2,
            _ => 0,
        };
    }
    if is_jump_out(second) || overlap(first.results(), second.words()) { until_written } else { 0 }
}

/// How many wait states must separate two instructions on CDNA3.
fn wait_states(first: &Inst, second: &Inst, subtarget: Subtarget) -> u32 {
    let writes = |words: &[Word]| overlap(first.results(), words);
    match (first.op.unit(), second.op.unit()) {
        (Unit::Vector, _) if first.op.has(Traits::MATRIX) => after_matrix(first, second, subtarget),
        (Unit::Vector, _) if first.op.has(Traits::DOT) && overlap(first.results(), second.words()) => {
            if first.op == second.op && !(0..2).any(|factor| writes(second.operand(factor))) { 0 } else { 3 }
        }
        (Unit::Vector, Unit::VectorMemory)
            if second.operands().iter().any(|&word| is_scalar(word) && writes(&[word])) =>
        {
            5
        }
        (Unit::Vector, Unit::Vector) if writes(second.operands()) => {
            let kinds = second.op.operand_kinds().iter().chain([&Kind::Tied]);
            kinds
                .zip(second.operand_groups())
                .filter(|group| writes(group.1))
                .map(|(&kind, words)| forwarding(first, second, kind, words[0]))
                .max()
                .unwrap_or(0)
        }
        // The other side of a call may start with any instruction.
        (Unit::Vector, _)
            if second.op == SSwappcB64 && first.results().iter().any(|word| word.physical() < Some(CALL_TARGET)) =>
        {
            3
        }
        (Unit::Scalar, Unit::Vector)
            if first.op == SSwappcB64 && (second.is_dpp() || second.op.has(Traits::MATRIX)) =>
        {
            1
        }
        // The data of a wide store is read late.
        (Unit::VectorMemory, _) if first.operand(1).len() > 2 && overlap(first.operand(1), second.results()) => 2,
        (Unit::Scalar, _) if first.op == SSetregB32 && matches!(second.op, SSetregB32 | SGetregB32) => 2,
        (Unit::Scalar, _) if second.op == SSendmsg && writes(&[Physical::M0.into()]) => 1,
        _ => 0,
    }
}

fn is_scalar(word: Word) -> bool {
    word.physical().is_some_and(|register| !register.is_vector())
}

/// Between a vector instruction and another that reads its result as one operand.
fn forwarding(first: &Inst, second: &Inst, kind: Kind, word: Word) -> u32 {
    let selects_lane = matches!(second.op, VReadlaneB32 | VWritelaneB32) && second.operand(1) == [word];
    match kind {
        _ if is_scalar(word) => {
            if kind == Kind::ImpliedMask || selects_lane {
                4
            } else {
                2
            }
        }
        _ if second.is_dpp() || second.op.has(Traits::MATRIX) => 2,
        _ if matches!(second.op, VReadlaneB32 | VReadfirstlaneB32) => 1,
        _ if first.op.has(Traits::TRANSCENDENTAL) && !second.op.has(Traits::TRANSCENDENTAL) => 1,
        // A packed result may have been put together from halves.
        _ => u32::from(first.op.result_kinds()[0].is_packed()),
    }
}
