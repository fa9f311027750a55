//! RDNA3's and RDNA4's hazards between VALU instructions, by the names that Mesa's `README-ISA.md` gives them.

use smallvec::SmallVec;

use super::{History, cover_each, is_jump_out, overlap};
use crate::isa::Opcode::{SWaitcntDepctr, VNop};
use crate::isa::counts::alu_results::VECTOR_TO_VECTORS;
use crate::isa::{Traits, Unit};
use crate::machine::{Inst, MachineFunction};
use crate::processor::Features;

/// VALUPartialForwardingHazard allows under three VALU instructions between its two writes, and under five after them.
/// This bounds the whole, which is on the safe side.
const FORWARDING_REACH: u32 = 8;
/// VALUTransUseHazard ends after this many other VALU instructions, or this many transcendental ones.
const VALUS_AFTER_TRANSCENDENTAL: u32 = 6;
const TRANSCENDENTALS_AFTER_TRANSCENDENTAL: u32 = 2;

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    let has = |traits| function.insts().any(|inst| inst.op.has(traits));
    let has_transcendentals = subtarget.has(Features::TRANSCENDENTAL_USE) && has(Traits::TRANSCENDENTAL);
    let forwards_partly = subtarget.has(Features::WAVE64_HAZARDS) && subtarget.lanes == 64;
    if !has_transcendentals && !forwards_partly && !has(Traits::MATRIX) {
        return;
    }
    cover_each(function, |history, inst| {
        let mut remedies = SmallVec::new();
        if has_transcendentals && reads_fresh_transcendental(history, inst)
            || forwards_partly && reads_across_exec_write(history, inst)
            || forwards_partly && is_jump_out(inst) && is_forwarding(history)
        {
            remedies.push(Inst::bare(SWaitcntDepctr, VECTOR_TO_VECTORS));
        }
        if inst.op.has(Traits::MATRIX) && follows_its_multiplicand(history, inst) {
            remedies.push(Inst::bare(VNop, 0));
        }
        remedies
    });
}

/// Whether an instruction waits for the VALU to finish what it has.
fn drains(inst: &Inst) -> bool {
    match inst.op.unit() {
        Unit::VectorMemory | Unit::SharedMemory => !inst.op.has(Traits::ORDERED),
        _ => inst.op == SWaitcntDepctr && inst.mods.immediate() & !VECTOR_TO_VECTORS == 0,
    }
}

/// VALUPartialForwardingHazard: of two VGPR operands, one was written just before EXEC changed, and one just after.
fn reads_across_exec_write(history: &History, reader: &Inst) -> bool {
    /// What lies between an earlier instruction and the reader.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
    struct Between {
        valus: u32,
        has_later_write: bool,
        /// Before that write.
        has_exec_write: bool,
    }

    let vgprs = reader.operands().iter().filter(|&&dword| history.function.is_vector(dword));
    if reader.op.unit() != Unit::Vector || vgprs.count() < 2 {
        return false;
    }
    let mut found = false;
    history.look_back(Between::default(), |mut between, inst| {
        let is_valu = inst.op.unit() == Unit::Vector;
        let writes_operand = is_valu && overlap(inst.results(), reader.operands());
        found |= writes_operand && between.has_exec_write;
        between.valus += u32::from(is_valu);
        between.has_exec_write |= between.has_later_write && inst.writes_exec();
        between.has_later_write |= writes_operand;
        (!drains(inst) && between.valus <= FORWARDING_REACH).then_some(between)
    });
    found
}

/// Whether a VALU result may still be forwarded. The other side of a call could complete that hazard with it.
fn is_forwarding(history: &History) -> bool {
    let mut found = false;
    history.look_back((), |(), inst| {
        found |= inst.op.unit() == Unit::Vector;
        (!found && !drains(inst)).then_some(())
    });
    found
}

/// VALUTransUseHazard: a transcendental instruction writes a VGPR, then a VALU instruction reads it.
fn reads_fresh_transcendental(history: &History, reader: &Inst) -> bool {
    if reader.op.unit() != Unit::Vector && !is_jump_out(reader) {
        return false;
    }
    let mut found = false;
    history.look_back((0, 0), |(mut valus, mut transcendentals), inst| {
        if inst.op.has(Traits::TRANSCENDENTAL) {
            found |= is_jump_out(reader) || overlap(inst.results(), reader.operands());
            transcendentals += 1;
        } else if inst.op.unit() == Unit::Vector {
            valus += 1;
        }
        let is_in_reach = valus < VALUS_AFTER_TRANSCENDENTAL && transcendentals < TRANSCENDENTALS_AFTER_TRANSCENDENTAL;
        (is_in_reach && !drains(inst)).then_some((valus, transcendentals))
    });
    found
}

/// LLVM's `fixWMMAHazards`: a WMMA cannot take the result of the one just before it as its A or B operand.
fn follows_its_multiplicand(history: &History, matrix: &Inst) -> bool {
    let mut found = false;
    history.look_back((), |(), inst| {
        found |= inst.op.has(Traits::MATRIX) && overlap(inst.results(), matrix.multiplicands());
        (inst.op.unit() != Unit::Vector).then_some(())
    });
    found
}
