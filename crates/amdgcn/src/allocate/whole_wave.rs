//! The start and the end of a [function that runs in all lanes](crate::passes::whole_wave).
//!
//! In the lanes that were not running, its VGPRs may hold the values of other paths. So it saves those lanes of each VGPR
//! that it writes, and restores them before it returns.

use warpsmith_ir::{Result, error};

use super::moves::{Mover, Source};
use crate::abi::{RETURN_ADDRESS, STACK_POINTER};
use crate::isa::Opcode::*;
use crate::isa::counts::Counts;
use crate::machine::{Dword, Inst, Label, MachineFunction, Mods, Physical, Place, Registers};

pub fn run(function: &mut MachineFunction) -> Result<()> {
    let subtarget = function.subtarget;
    let named = function.insts().flat_map(Inst::dwords).filter_map(|dword| dword.physical());
    let named = Registers::of(named.filter(|register| !register.is_vector()).map(Physical::number));
    // The convention preserves none of these.
    let free = Registers::below(RETURN_ADDRESS.number()) - Registers::below(4) - named;
    let first = free.windows(2, 2).lowest().ok_or_else(|| error!("a whole-wave value takes too many SGPRs"))?;
    let dwords = subtarget.mask_dwords();
    let saved = &Physical(0).plus(first).pair()[..dwords];
    let exec = &Physical::EXEC.pair()[..dwords];
    let [copy, invert] = [[SMovB32, SNotB32], [SMovB64, SNotB64]][dwords - 1];
    let unary = |op, to: &[Dword], from: &[Dword]| Inst::new(op, Mods::default(), &[to], &[from]);

    let vgprs = function.clobbers().vectors;
    let slots = (function.frame.bytes..).step_by(4).map(Place::Frame);
    let homes = Vec::from_iter(vgprs.numbers().map(|number| Place::Register(Physical::vgpr(number))).zip(slots));
    function.frame.bytes += 4 * vgprs.len();
    let mut mover = Mover {
        subtarget,
        insts: Counts::all_results(subtarget).instructions(subtarget).into_iter().collect(),
        temporary: function.scalar_temporaries(),
        carrier: function.scalar_temporaries().plus(1),
        base: Some(STACK_POINTER),
        callee_offset: None,
        free_vgprs: Registers::default(),
        emergency_offset: 0,
        has_used_emergency: false,
    };

    mover.insts.extend([unary(copy, saved, exec), unary(invert, exec, saved)]);
    mover.independent(homes.iter().map(|&(register, slot)| (slot, Source::At(register))));
    mover.insts.push(unary(copy, exec, &[Dword::ONES; 2][..dwords]));
    function.blocks[Label::from_u32(0)].insts.splice(0..0, mover.insts.drain(..));

    mover.insts.push(unary(invert, exec, saved));
    mover.independent(homes.iter().map(|&(register, slot)| (register, Source::At(slot))));
    mover.insts.push(unary(copy, exec, saved));
    for block in function.blocks.values_mut() {
        if let Some(end) = block.insts.iter().position(|inst| inst.op == SSetpcB64) {
            block.insts.splice(end..end, mover.insts.iter().cloned());
        }
    }
    Ok(())
}
