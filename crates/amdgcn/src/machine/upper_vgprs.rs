//! CDNA5's VGPRs from 256 on. An instruction holds eight bits of each register's number, and `s_set_vgpr_msb` sets two more
//! for each of its four fields (CDNA5 ISA, "Waves with up to 1024 VGPRs").
//!
//! The allocator gives out 256 of them as if they were AGPRs, so only matrix instructions, moves and the data of accesses
//! are ever there. The mode is zero between blocks, across calls, and for every other instruction.

use super::{Dword, Inst, MachineFunction, Physical};
use crate::isa::Opcode::*;
use crate::isa::{Format, Traits};
use crate::processor::Features;

/// The mode that an instruction needs, if it needs any.
fn mode_for(inst: &Inst) -> Option<i32> {
    if matches!(inst.op, SSwappcB64 | SSetpcB64 | SSetregB32 | SSetregImm32B32 | SGetregB32) {
        return Some(0);
    }
    inst.dwords().iter().find(|dword| dword.physical().is_some_and(Physical::is_vector))?;
    let [first, second, third] = [0, 1, 2].map(|index| inst.operand(index));
    let result = inst.result(0);
    // The three sources, and the result.
    let fields: [&[Dword]; 4] = match inst.op.format() {
        _ if inst.op.has(Traits::MATRIX) && !inst.op.has(Traits::SPARSE) => [first, second, inst.accumulator(), result],
        Format::Buffer => [first, &[], &[], if result.is_empty() { second } else { result }],
        _ => [first, second, third, result],
    };
    let is_upper = |dwords: &[Dword]| dwords.first().and_then(|dword| dword.physical()).is_some_and(Physical::is_agpr);
    Some(fields.into_iter().zip(0..).map(|(dwords, index)| i32::from(is_upper(dwords)) << (2 * index)).sum())
}

/// Its upper byte tells a trap handler the mode before.
fn change_mode(mode: &mut i32, wanted: i32, insts: &mut Vec<Inst>) {
    if *mode == wanted {
        return;
    }
    // A write of `MODE` just before could undo it.
    if insts.last().is_none_or(|last| matches!(last.op, SSetregB32 | SSetregImm32B32)) {
        insts.push(Inst::bare(SNop, 0));
    }
    insts.push(Inst::bare(SSetVgprMsb, std::mem::replace(mode, wanted) << 8 | wanted));
}

pub fn run(function: &mut MachineFunction) {
    if !function.subtarget.has(Features::UPPER_VGPRS) || function.budget.accumulators == 0 {
        return;
    }
    for block in function.blocks.values_mut() {
        let mut mode = 0;
        let mut insts = Vec::with_capacity(block.insts.len());
        for inst in block.insts.drain(..) {
            let wanted = mode_for(&inst).unwrap_or(mode);
            change_mode(&mut mode, wanted, &mut insts);
            insts.push(inst);
        }
        if insts.last().is_some_and(|last| last.op != SEndpgm) {
            change_mode(&mut mode, 0, &mut insts);
        }
        block.insts = insts;
    }
}
