//! RDNA3's and RDNA4's hazards between vector instructions, by the names that Mesa's `README-ISA.md` gives them.

use super::{History, cover_each, is_jump_out, overlap};
use crate::isa::Opcode::{SWaitcntDepctr, VNop};
use crate::isa::counts::alu_results;
use crate::isa::{Traits, Unit};
use crate::machine::{Inst, MachineFunction};
use crate::processor::Features;

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    let has = |traits| function.insts().any(|inst| inst.op.has(traits));
    let has_transcendentals = subtarget.has(Features::TRANSCENDENTAL_USE) && has(Traits::TRANSCENDENTAL);
    let forwards_partly = subtarget.has(Features::WAVE64_HAZARDS) && subtarget.lanes == 64;
    if has_transcendentals || forwards_partly || has(Traits::MATRIX) {
        cover_each(function, |history, inst| {
            let waits = has_transcendentals && reads_fresh_transcendental(history, inst)
                || forwards_partly && reads_across_masks(history, inst)
                || forwards_partly && is_jump_out(inst) && is_forwarding(history);
            let idles = inst.op.has(Traits::MATRIX) && follows_its_factor(history, inst);
            let wait = waits.then(|| Inst::bare(SWaitcntDepctr, alu_results::VECTOR_TO_VECTORS));
            wait.into_iter().chain(idles.then(|| Inst::bare(VNop, 0))).collect()
        });
    }
}

/// Whether an instruction waits for the vector ALU to finish what it has.
fn drains(inst: &Inst) -> bool {
    inst.op == SWaitcntDepctr && inst.mods.immediate() >> 12 == 0
        || matches!(inst.op.unit(), Unit::VectorMemory | Unit::SharedMemory) && !inst.op.has(Traits::ORDERED)
}

/// VALUPartialForwardingHazard: of two operands, one was written just before EXEC changed, and one just after.
fn reads_across_masks(history: &History, reader: &Inst) -> bool {
    let mut found = false;
    let vectors = reader.operands().iter().filter(|&&word| history.function.is_vector(word));
    if reader.op.unit() == Unit::Vector && vectors.count() > 1 {
        history.look_back((0, false, false), |(passed, wrote_after, changed), inst| {
            let is_vector = inst.op.unit() == Unit::Vector;
            let writes = is_vector && overlap(inst.results(), reader.operands());
            found |= writes && changed;
            let next =
                (passed + u32::from(is_vector), wrote_after || writes, changed || wrote_after && inst.writes_exec());
            (!drains(inst) && next.0 <= 8).then_some(next)
        });
    }
    found
}

/// Whether a vector result may still be forwarded. The other side of a call could complete that hazard with it.
fn is_forwarding(history: &History) -> bool {
    let mut found = false;
    history.look_back((), |(), inst| {
        found |= inst.op.unit() == Unit::Vector;
        (!found && !drains(inst)).then_some(())
    });
    found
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
            (!drains(inst) && next.0 < 6 && next.1 < 2).then_some(next)
        });
    }
    found
}

/// A matrix instruction cannot take the result of the one just before it as a factor.
fn follows_its_factor(history: &History, matrix: &Inst) -> bool {
    let mut found = false;
    history.look_back((), |(), inst| {
        found |= inst.op.has(Traits::MATRIX) && overlap(inst.results(), matrix.factors());
        (inst.op.unit() != Unit::Vector).then_some(())
    });
    found
}
