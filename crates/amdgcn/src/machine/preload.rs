//! The prologue of a kernel whose arguments are preloaded. Firmware that preloads them skips it, and with older firmware
//! it loads them. See "Preloaded Kernel Arguments" in LLVM's "User Guide for AMDGPU Backend".

use super::{Dword, Inst, MachineFunction, Mods};
use crate::abi::Inputs;
use crate::isa::Opcode;
use crate::isa::counts::{Counter, Counts};
use crate::processor::Features;

/// What the firmware skips.
const PROLOGUE_DWORDS: usize = 64;
const LOADS: [(Opcode, u32); 4] =
    [(Opcode::SLoadB256, 8), (Opcode::SLoadB128, 4), (Opcode::SLoadB64, 2), (Opcode::SLoadB32, 1)];

pub fn run(function: &mut MachineFunction) {
    let Some(state) = function.initial_state.filter(|state| state.preloaded_dwords > 0) else { return };
    if function.subtarget.has(Features::ALWAYS_PRELOADS) {
        return;
    }
    let (_, segment, _) = state
        .places()
        .into_iter()
        .find(|&(input, ..)| input == Inputs::ARGUMENTS)
        .expect("preloading needs the pointer");
    let mut prologue = Vec::new();
    let mut loaded = 0;
    while loaded < state.preloaded_dwords {
        let first = state.first_preloaded().plus(loaded);
        let fits =
            |dwords: u32| loaded + dwords <= state.preloaded_dwords && first.number().is_multiple_of(dwords.min(4));
        let (op, dwords) = LOADS.into_iter().find(|&(_, dwords)| fits(dwords)).expect("one dword always fits");
        let results: Vec<Dword> = (0..dwords).map(|index| first.plus(index).into()).collect();
        prologue.push(Inst::new(op, Mods::at_offset(4 * loaded as i32), &[&results], &[&segment.pair(), &[]]));
        loaded += dwords;
    }
    let padding = PROLOGUE_DWORDS - 2 * prologue.len() - 2;
    let mut counts = Counts::NONE;
    counts[Counter::Shared] = 0;
    prologue.push(Inst::bare(Opcode::SWaitcnt, counts.pack(function.subtarget)));
    prologue.push(Inst::bare(Opcode::SBranch, padding as i32));
    prologue.extend(std::iter::repeat_n(Inst::bare(Opcode::SNop, 0), padding));
    let entry = function.blocks.values_mut().next().expect("a function has a block");
    entry.insts.splice(..0, prologue);
}
