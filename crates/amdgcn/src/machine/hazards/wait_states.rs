//! GFX9's hazards, in *wait states*: one to an instruction, and up to eight to an `s_nop`. The rules are the sections
//! "Manually Inserted Wait States" and "Dependency Resolution" of the manuals for CDNA2 and CDNA3.

use super::{History, cover_each, is_jump_out, overlap};
use crate::abi::RETURN_ADDRESS;
use crate::isa::Opcode::*;
use crate::isa::matrices::{Engine, Timing};
use crate::isa::sdwa::Part;
use crate::isa::{Form, Kind, Traits, Unit};
use crate::machine::{Dword, Inst, MachineFunction, Physical};
use crate::processor::{Features, Subtarget};

/// The most wait states of any rule, without and with matrix instructions.
const REACH: u32 = 5;
const MATRIX_REACH: u32 = 20;
const LONGEST_NOP: u32 = 8;

pub fn run(function: &mut MachineFunction) {
    let has_matrices = function.insts().any(|inst| inst.op.has(Traits::MATRIX));
    let reach = if has_matrices { MATRIX_REACH } else { REACH };
    cover_each(function, |history, inst| {
        let missing = missing_wait_states(history, inst, reach);
        let nop = |covered: u32| Inst::bare(SNop, (missing - covered).min(LONGEST_NOP) as i32 - 1);
        (0..missing).step_by(LONGEST_NOP as usize).map(nop).collect()
    });
}

/// The one rule that RDNA1 shares.
pub fn break_clauses(function: &mut MachineFunction) {
    cover_each(function, |history, inst| {
        spoils_its_clause(history, inst).then(|| Inst::bare(SNop, 0)).into_iter().collect()
    });
}

fn missing_wait_states(history: &History, second: &Inst, reach: u32) -> u32 {
    let subtarget = history.function.subtarget;
    let mut missing = u32::from(subtarget.may_replay() && spoils_its_clause(history, second));
    if second.op.unit() != Unit::Scalar || second.op.has(Traits::ORDERED) {
        history.look_back(0, |passed, first| {
            missing = missing.max(wait_states(first, second, subtarget).saturating_sub(passed));
            let states = if first.op == SNop { first.mods.immediate() as u32 % LONGEST_NOP + 1 } else { 1 };
            Some(passed + states).filter(|&passed| passed < reach)
        });
    }
    missing
}

/// After a page fault, a whole run of memory instructions is issued again. So none may write what any of them reads,
/// and no store may follow a load.
fn spoils_its_clause(history: &History, last: &Inst) -> bool {
    let mut spoils = false;
    let unit = last.op.unit();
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

/// The wait states after a matrix instruction until an ALU, a memory instruction, and another matrix instruction's
/// accumulator that is not simply the same, can use its result.
fn matrix_latencies(Timing { passes, engine }: Timing, subtarget: Subtarget) -> [u32; 3] {
    let passes = u32::from(passes);
    let slower = u32::from(subtarget.has(Features::SLOW_MATRIX_RESULTS));
    match engine {
        Engine::Doubles if passes == 4 => [6, 9, 4],
        Engine::Doubles if slower == 1 => [19, 19, 17],
        Engine::Doubles => [11, 18, 9],
        Engine::Floats => [passes + 2, passes + 2, passes],
        Engine::Core => [passes + 3, passes + 3, passes + 1].map(|states| states + slower),
    }
}

fn after_matrix(first: &Inst, second: &Inst, subtarget: Subtarget) -> u32 {
    let timing = first.mods.mfma().timing;
    let [for_alu, for_memory, for_accumulator] = matrix_latencies(timing, subtarget);
    if second.op.has(Traits::MATRIX) {
        return match second.accumulator() {
            _ if overlap(first.results(), second.multiplicands()) => for_alu,
            // Forwarding needs equal passes, which an opcode's formats may change. The shortest are done too soon for it.
            same if same == first.results() && first.op == second.op && timing == second.mods.mfma().timing => {
                match timing {
                    Timing { passes: 2, .. } | Timing { passes: 4, engine: Engine::Doubles } => timing.passes.into(),
                    _ => 0,
                }
            }
            _ if overlap(second.dwords(), first.results()) => for_accumulator,
            _ => 0,
        };
    }
    match second.op.unit() {
        _ if is_jump_out(second) => for_memory,
        Unit::Vector if overlap(first.results(), second.dwords()) => for_alu,
        _ if overlap(first.results(), second.dwords()) => for_memory,
        // An instruction on doubles holds up the next that needs their unit, or the registers' ports.
        _ if timing.engine == Engine::Doubles
            && (second.accesses_memory() || matches!(second.op, VFmaF64 | VFmacF64)) =>
        {
            2
        }
        _ => 0,
    }
}

/// How many wait states must separate two instructions. Unless it says otherwise, a rule is a row of the CDNA3 ISA's table
/// "Required Software-inserted Wait States".
fn wait_states(first: &Inst, second: &Inst, subtarget: Subtarget) -> u32 {
    let writes = |dwords: &[Dword]| overlap(first.results(), dwords);
    let forwards_little = subtarget.has(Features::FORWARDING_HAZARDS);
    match (first.op.unit(), second.op.unit()) {
        (Unit::Vector, _) if first.op.has(Traits::MATRIX) => after_matrix(first, second, subtarget),
        // "Dependency Resolution": a dot product writes a VGPR. Only the same opcode can take it at once, as its addend.
        (Unit::Vector, _)
            if first.op.has(Traits::DOT)
                && subtarget.has(Features::UNIFIED_AGPRS)
                && overlap(first.results(), second.dwords()) =>
        {
            if first.op == second.op && !(0..2).any(|multiplicand| writes(second.operand(multiplicand))) {
                0
            } else {
                3
            }
        }
        // A VALU writes an SGPR, then VMEM reads it.
        (Unit::Vector, Unit::VectorMemory)
            if second.operands().iter().any(|&dword| is_scalar(dword) && writes(&[dword])) =>
        {
            5
        }
        // CDNA1 ISA, "Dependency Resolution: Required NOPs": gfx908 moves AGPRs through the matrix unit, which forwards nothing.
        (Unit::Vector, _) if !subtarget.has(Features::UNIFIED_AGPRS) && waits_for_agpr_move(first, second) => 2,
        // A VALU writes VCC, then a VALU has VCCZ as an operand.
        (Unit::Vector, Unit::Vector)
            if writes(&Physical::VCC.pair()) && second.operands().contains(&Physical::VCCZ.into()) =>
        {
            5
        }
        // A VALU writes EXEC, then DPP. LLVM's `GCNHazardRecognizer` also has 4 before an MFMA or an access to one lane.
        (Unit::Vector, Unit::Vector) if first.writes_exec() && second.is_dpp() => 5,
        (Unit::Vector, Unit::Vector) if first.writes_exec() && second.op.has(Traits::MATRIX | Traits::CROSS_LANE) => 4,
        (Unit::Vector, Unit::Vector) if writes(second.operands()) => {
            let kinds = second.op.operand_kinds().iter().chain([&Kind::Tied]);
            kinds
                .zip(second.operand_groups())
                .filter(|&(_, dwords)| writes(dwords))
                .map(|(&kind, dwords)| forwarding(first, second, kind, dwords[0], forwards_little))
                .max()
                .unwrap_or(0)
        }
        // A VALU writes an SGPR argument, which the callee may give to VMEM after its first wait.
        (Unit::Vector, _)
            if second.op == SSwappcB64
                && first
                    .results()
                    .iter()
                    .any(|dword| dword.physical() < Some(RETURN_ADDRESS) && !second.operands().contains(dword)) =>
        {
            3
        }
        // The callee may have written a VGPR just before its return, and DPP or an MFMA reads it.
        (Unit::Scalar, Unit::Vector)
            if first.op == SSwappcB64 && (second.is_dpp() || second.op.has(Traits::MATRIX)) =>
        {
            1
        }
        // A store of more than two dwords reads its data late, then something writes those VGPRs.
        (Unit::VectorMemory, _) if first.operand(1).len() > 2 && overlap(first.operand(1), second.results()) => {
            1 + u32::from(forwards_little)
        }
        // `s_setreg`, then `s_setreg` or `s_getreg`.
        (Unit::Scalar, _) if is_setreg(first) && (is_setreg(second) || second.op == SGetregB32) => 2,
        // A SALU writes M0, then a message, GDS, `ds_*_addtid` or a load into LDS reads it.
        (Unit::Scalar, _)
            if (matches!(second.op, SSendmsg | SSendmsghalt)
                || second.op.has(Traits::TO_SHARED | Traits::GLOBAL_SYNC | Traits::READS_M0)
                || second.mods.form == Form::Gds)
                && writes(&[Physical::M0.into()]) =>
        {
            1
        }
        _ => 0,
    }
}

fn waits_for_agpr_move(first: &Inst, second: &Inst) -> bool {
    matches!(first.op, VAccvgprRead | VAccvgprWrite)
        && matches!(second.op.unit(), Unit::VectorMemory | Unit::SharedMemory)
        || second.op == VAccvgprWrite && overlap(first.results(), second.operands())
}

fn is_setreg(inst: &Inst) -> bool {
    matches!(inst.op, SSetregB32 | SSetregImm32B32)
}

fn is_scalar(dword: Dword) -> bool {
    dword.physical().is_some_and(|register| !register.is_vector())
}

/// Between a vector instruction and another that reads its result as one operand.
fn forwarding(first: &Inst, second: &Inst, kind: Kind, dword: Dword, forwards_little: bool) -> u32 {
    let selects_lane = matches!(second.op, VReadlaneB32 | VWritelaneB32) && second.operand(1) == [dword];
    match kind {
        // A VALU writes VCC, then `v_div_fmas`; or an SGPR that then selects a lane.
        _ if is_scalar(dword) && (kind == Kind::ImpliedMask || selects_lane) => 4,
        // A VALU writes an SGPR, then a VALU reads it.
        _ if is_scalar(dword) => 2 * u32::from(forwards_little),
        // A VALU writes a VGPR, then DPP reads it, or by "Dependency Resolution" an MFMA, or on CDNA4 a swap of lanes.
        _ if second.is_dpp() || second.op.has(Traits::MATRIX) || second.op.swaps_lanes() => 2,
        _ if !forwards_little => 0,
        // A VALU writes a VGPR, then one lane of it is read.
        _ if matches!(second.op, VReadlaneB32 | VReadfirstlaneB32) => 1,
        // A transcendental writes a VGPR, then another kind of VALU reads it.
        _ if first.op.has(Traits::TRANSCENDENTAL) && !second.op.has(Traits::TRANSCENDENTAL) => 1,
        // `op_sel` or SDWA has moved the bits of a result, then a VALU reads it.
        _ if matches!(first.op, VFmaMixloF16 | VFmaMixhiF16) => 1,
        _ if matches!(first.mods.form, Form::Sdwa(sdwa, _) if sdwa.result != Part::Dword) => 1,
        _ if first.writes_part() => 1,
        _ => u32::from(first.op.result_kinds()[0].is_packed() || first.op.has(Traits::PARTIAL)),
    }
}
