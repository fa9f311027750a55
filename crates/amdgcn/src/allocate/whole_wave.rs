//! The start and the end of a [function that runs in all lanes](crate::passes::whole_wave).
//!
//! In the lanes that were not running, its VGPRs may hold the values of other paths. So it saves those lanes of each VGPR
//! that it writes, and restores them before it returns.

use warpsmith_ir::{Result, error};

use super::moves::{Mover, Source};
use crate::abi::{RETURN_ADDRESS, STACK_POINTER};
use crate::isa::Opcode::*;
use crate::isa::counts::Counts;
use crate::machine::{Inst, Label, MachineFunction, Mods, Physical, Place, Registers, Word};

pub fn run(function: &mut MachineFunction) -> Result<()> {
    let subtarget = function.subtarget;
    let named = function.insts().flat_map(Inst::words).filter_map(|word| word.physical());
    let named = Registers::of(named.filter(|register| !register.is_vector()).map(Physical::number));
    // The convention preserves none of these.
    let free = Registers::below(RETURN_ADDRESS.number()) - Registers::below(4) - named;
    let first = free.windows(2, 2).lowest().ok_or_else(|| error!("a whole-wave value takes too many SGPRs"))?;
    let words = subtarget.mask_words();
    let saved = &Physical(0).plus(first).pair()[..words];
    let exec = &Physical::EXEC.pair()[..words];
    let [copy, invert] = [[SMovB32, SNotB32], [SMovB64, SNotB64]][words - 1];
    let unary = |op, to: &[Word], from: &[Word]| Inst::new(op, Mods::default(), &[to], &[from]);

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
    mover.insts.push(unary(copy, exec, &[Word::ONES; 2][..words]));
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
