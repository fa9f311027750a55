//! The checker of machine code in SSA form: each register is defined once, before its uses on the graph of its file, and
//! each operand is one that its instruction can take.

use warpsmith_ir::{EntitySet, Result, ensure};

use super::liveness::Liveness;
use super::{Dword, Inst, MachineFunction, Physical};
use crate::isa::constants::{Immediate, is_inline};
use crate::isa::forms::immediate_of;
use crate::isa::{Format, Kind, Traits, Unit};
use crate::processor::Features;

pub fn run(function: &MachineFunction) -> Result<()> {
    if function.is_allocated {
        return function.insts().try_for_each(|inst| {
            check_operands(function, inst).map_err(|error| error.explained(format_args!("{inst:?}")))
        });
    }
    let mut defined = EntitySet::new();
    for (label, block) in &function.blocks {
        for reg in block.phis.iter().map(|phi| phi.result).chain(block.insts.iter().flat_map(Inst::defs)) {
            ensure!(defined.insert(reg), "{reg} is defined twice");
        }
        let mut has_scc = false;
        for inst in &block.insts {
            ensure!(
                has_scc || !inst.op.has(Traits::READS_SCC),
                "{:?} in {label} reads an SCC that nothing has set",
                inst.op
            );
            has_scc |= inst.op.has(Traits::WRITES_SCC);
            check_operands(function, inst)
                .map_err(|error| error.explained(format_args!("{:?} in {label}", inst.op)))?;
        }
        ensure!(has_scc || !block.exit.reads_scc(), "{label} branches on an SCC that nothing has set");
    }
    let liveness = Liveness::of(function);
    for block in function.blocks.values() {
        let inputs = block.phis.iter().flat_map(|phi| &phi.inputs).filter_map(|input| input.reg());
        for reg in inputs.chain(block.insts.iter().flat_map(Inst::uses)) {
            ensure!(defined.contains(reg) && !liveness.is_live_at(reg, 0), "{reg} may be used before it is defined");
        }
    }
    Ok(())
}

pub fn check_operands(function: &MachineFunction, inst: &Inst) -> Result<()> {
    let subtarget = function.subtarget;
    ensure!(
        subtarget.has_instruction(inst.op) || super::substitute::covers(inst.op),
        "the processor has no such instruction"
    );
    ensure!(!inst.is_grouped() || !inst.operands().contains(&Dword::Undefined), "an operand is undefined");
    if !matches!(inst.op.unit(), Unit::Scalar | Unit::Vector) {
        return check_access(function, inst);
    }
    for (&kind, dwords) in inst.op.result_kinds().iter().zip(inst.groups()) {
        let is_vector = inst.op.unit() == Unit::Vector && !kind.is_mask() && kind != Kind::Scalar;
        ensure!(dwords.iter().all(|&dword| function.is_vector(dword) == is_vector), "a result is in the wrong file");
    }
    // Assembly with fixed registers can have the other forms.
    let can_move_lanes = || inst.mods.is_plain() && inst.operands().iter().all(|&dword| function.is_vector(dword));
    let is_fixed = || inst.dwords().iter().all(|dword| dword.reg().is_none());
    ensure!(!inst.is_dpp() || can_move_lanes() || is_fixed(), "a movement between lanes takes only VGPRs, as they are");
    let mut bus = Vec::new();
    let mut literals = Vec::new();
    for (kind, dwords) in inst.sources() {
        let is_vector = dwords.iter().all(|&dword| function.is_vector(dword));
        match immediate_of(kind, dwords) {
            Some(Immediate::Literal(bits)) => literals.push(bits),
            Some(_) => {}
            None if is_vector => {
                ensure!(
                    inst.op.unit() == Unit::Vector && !kind.is_mask() && kind != Kind::Scalar,
                    "an operand must be scalar"
                )
            }
            None => {
                let is_scalar = |dword: &Dword| dword.constant().is_none() && !function.is_vector(*dword);
                ensure!(
                    dwords.iter().all(is_scalar) && !matches!(kind, Kind::Vector | Kind::Tuple),
                    "an operand is in the wrong file"
                );
                let is_free = matches!(dwords[0].physical(), Some(Physical::M0 | Physical::NULL));
                bus.extend(Some(dwords).filter(|dwords| !bus.contains(dwords) && !is_free));
            }
        }
    }
    literals.dedup();
    let room = subtarget.constant_bus(inst.op);
    ensure!(literals.len() <= 1, "it has two literals");
    ensure!(literals.is_empty() || !inst.is_sdwa(), "sub-dword addressing takes no literal");
    ensure!(inst.op.unit() == Unit::Scalar || bus.len() + literals.len() <= room, "it reads too many scalars");
    Ok(())
}

fn check_access(function: &MachineFunction, inst: &Inst) -> Result<()> {
    let scalars = match inst.op.format() {
        Format::Pseudo => return Ok(()),
        Format::Smem => 0..4,
        Format::Ds => 0..0,
        Format::Tensor => 1..5,
        _ => 3..5,
    };
    let groups = [inst.result(0)].into_iter().chain(inst.operand_groups()).enumerate();
    let fits = |index: usize, dword: Dword| match dword.constant() {
        Some(_) if inst.op.has(Traits::PREFETCHES) => inst.op.format() == Format::Smem && index == 3,
        Some(bits) => {
            inst.op.format() == Format::Buffer
                && index == 4
                && is_inline(bits)
                && !function.subtarget.has(Features::RESTRICTED_SOFFSET)
        }
        None => function.is_vector(dword) != scalars.contains(&index),
    };
    ensure!(
        groups.into_iter().all(|(index, dwords)| dwords.iter().all(|&dword| fits(index, dword))),
        "an operand is in the wrong file"
    );
    Ok(())
}
