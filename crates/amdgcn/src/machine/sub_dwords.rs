//! Folds the shift or mask that cuts a byte or a half out of a VGPR into its user, as sub-dword addressing (SDWA).

use super::definitions::Definitions;
use super::{Dword, Inst, MachineFunction, Mods, dead_code};
use crate::isa::sdwa::{Part, Sdwa};
use crate::isa::{Form, Opcode};
use crate::processor::Features;

pub fn run(function: &mut MachineFunction) {
    if !function.subtarget.has(Features::SDWA) || !function.insts().any(|inst| extracted(inst).is_some()) {
        return;
    }
    let definitions = Definitions::of(function);
    let mut folded = Vec::new();
    for (site, inst) in function.sites().filter(|(_, inst)| can_take_parts(function, inst)) {
        let part_of = |dword: Dword| {
            let inner = definitions.sole_site(dword).filter(|inner| inner.label == site.label)?;
            extracted(function.at(inner)).filter(|&(whole, _)| function.is_vector(whole))
        };
        if inst.operands().iter().any(|&dword| part_of(dword).is_some()) {
            let (dwords, parts): (Vec<_>, Vec<_>) =
                inst.operands().iter().map(|&dword| part_of(dword).unwrap_or((dword, Part::Dword))).unzip();
            let mut fused = Inst::simple(inst.op, inst.results()[0], &dwords);
            fused.mods = Mods { form: Form::Sdwa(Sdwa::reading(&parts), 0), ..inst.mods };
            folded.push((site, fused));
        }
    }
    if !folded.is_empty() {
        for (site, inst) in folded {
            function.replace(site, inst);
        }
        dead_code::run(function);
    }
}

/// The dword that an instruction takes a part of, and which part.
fn extracted(inst: &Inst) -> Option<(Dword, Part)> {
    use Dword::Constant;
    match (inst.op, inst.operands()) {
        _ if inst.mods.form != Form::Plain || inst.is_pinned() => None,
        (Opcode::VAndB32, &[Constant(0xFF), whole]) => Some((whole, Part::Byte0)),
        (Opcode::VBfeU32, &[whole, Constant(offset @ (8 | 16)), Constant(8)]) => {
            Some((whole, Part::BYTES[offset as usize / 8]))
        }
        (Opcode::VLshrrevB32, &[Constant(24), whole]) => Some((whole, Part::Byte3)),
        (Opcode::VAndB32, &[Constant(0xFFFF), whole]) => Some((whole, Part::Word0)),
        (Opcode::VLshrrevB32, &[Constant(16), whole]) => Some((whole, Part::Word1)),
        _ => None,
    }
}

/// LLVM's `verifyInstruction` allows only registers in that form, though its assembler takes inline constants.
fn can_take_parts(function: &MachineFunction, inst: &Inst) -> bool {
    inst.mods.form == Form::Plain
        && !inst.is_pinned()
        && inst.op.can_pick_parts(function.subtarget)
        && inst.operands().iter().all(|dword| dword.constant().is_none())
}
