//! CDNA5 goes on issuing vector instructions while a transcendental one or a WMMA runs, and does not check that they
//! keep out of its registers. Only other vector instructions and `v_nop`s count as distance.
//!
//! The rules are the sections "Specific Dependency Cases" and "Requirements for WMMA data hazards" of the CDNA5 ISA, with
//! the numbers of LLVM's `checkWMMACoexecutionHazards`.

use smallvec::{SmallVec, smallvec};

use super::{History, cover_each, is_jump_out, overlap};
use crate::isa::Opcode::*;
use crate::isa::matrices::{Engine, Timing};
use crate::isa::{Traits, Unit};
use crate::machine::{Dword, Inst, MachineFunction, Physical};
use crate::processor::{Features, Subtarget};

/// The longest distance of any rule, without and with matrix instructions.
const REACH: u32 = 1;
const MATRIX_REACH: u32 = 17;

/// Hardware registers, by their numbers in `s_getreg_b32`.
const MODE: i32 = 1;
const STATUSES: [i32; 6] = [2, 4, 17, 18, 20, 21];

pub fn run(function: &mut MachineFunction) {
    // LLVM's `fixVPermPk16Hazard`: only a quick vector instruction may come next.
    for block in function.blocks.values_mut() {
        let permutes = |&index: &usize| matches!(block.insts[index].op, VPermPk16B4U4 | VPermPk16B6U4 | VPermPk16B8U4);
        let nops: Vec<_> =
            (0..block.insts.len()).filter(permutes).map(|index| (index + 1, Inst::bare(VNop, 0))).collect();
        block.insert_all(nops);
    }
    let has_matrices = function.insts().any(|inst| inst.op.has(Traits::MATRIX));
    let reach = if has_matrices { MATRIX_REACH } else { REACH };
    cover_each(function, |history, inst| match (inst.op, inst.mods.immediate() & 0x3F) {
        // LLVM's `fixSetRegMode` and `fixGetRegWaitIdle`.
        (SSetregB32 | SSetregImm32B32, MODE) => idle(2),
        (SGetregB32, register) if STATUSES.contains(&register) => smallvec![Inst::bare(SWaitcntDepctr, 0)],
        (op, _) if op.unit() == Unit::Vector || is_jump_out(inst) => idle(missing_distance(history, inst, reach)),
        _ => SmallVec::new(),
    });
}

fn idle(count: u32) -> SmallVec<[Inst; 1]> {
    (0..count).map(|_| Inst::bare(VNop, 0)).collect()
}

fn missing_distance(history: &History, second: &Inst, reach: u32) -> u32 {
    let mut missing = 0;
    history.look_back(0, |passed, first| {
        missing = missing.max(distance(first, second, history.function.subtarget).saturating_sub(passed));
        Some(passed + u32::from(first.op.unit() == Unit::Vector)).filter(|&passed| passed < reach)
    });
    missing
}

/// How many vector instructions must separate two.
fn distance(first: &Inst, second: &Inst, subtarget: Subtarget) -> u32 {
    let overwrites = |dwords: &[Dword]| second.results().iter().any(|dword| is_vgpr(*dword) && dwords.contains(dword));
    if first.op.has(Traits::TRANSCENDENTAL) {
        let conflicts = overlap(first.results(), second.operands()) || overwrites(first.operands());
        return u32::from(is_jump_out(second) || conflicts && !second.op.has(Traits::TRANSCENDENTAL));
    }
    if !first.op.has(Traits::MATRIX) {
        return 0;
    }
    let slots = slots_beside(first, subtarget);
    let is_matrix = second.op.has(Traits::MATRIX);
    if is_jump_out(second) || is_matrix && overlap(first.results(), second.multiplicands()) {
        return slots + 1;
    }
    let conflicts = overlap(first.results(), second.dwords()) || overwrites(first.operands());
    if conflicts && !is_matrix { slots } else { 0 }
}

fn is_vgpr(dword: Dword) -> bool {
    dword.physical().is_some_and(Physical::is_vector)
}

/// How many vector instructions can issue while a WMMA runs. One on `float`s runs alone.
fn slots_beside(matrix: &Inst, subtarget: Subtarget) -> u32 {
    let Timing { passes, engine } = matrix.mods.mfma().timing;
    let passes = u32::from(passes) << u32::from(subtarget.has(Features::SLOW_MATRIX_RESULTS));
    match engine {
        Engine::Core if matrix.op.has(Traits::SPARSE) => passes,
        Engine::Core => 2 * passes,
        Engine::Floats | Engine::Doubles => 0,
    }
}
