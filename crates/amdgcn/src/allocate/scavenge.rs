//! Which VGPRs are free at each parallel copy, for the moves that must pass through one.

use warpsmith_ir::SecondaryMap;

use super::assignment::Assignment;
use crate::isa::Opcode;
use crate::machine::{Dword, File, Label, MachineFunction, Registers};

/// For each block, the VGPRs that are free at the moves on its outgoing edge, and at each of its copies from the last up.
pub fn free_vgprs(function: &MachineFunction, assignment: &Assignment) -> SecondaryMap<Label, Vec<Registers>> {
    let vgprs = |dwords: &[Dword]| {
        let regs = dwords.iter().filter_map(|dword| dword.reg()).filter(|&reg| function.files[reg] == File::Vector);
        Registers::of(regs.map(|reg| assignment.numbers[reg]))
    };
    let lanes = Registers::of(assignment.lane_vgprs.iter().map(|register| register.number()));
    let usable = Registers::below(function.budget.vectors) - lanes;

    let mut live_out = SecondaryMap::<Label, Registers>::new();
    let mut written_on_edge = SecondaryMap::<Label, Registers>::new();
    let mut free = SecondaryMap::<Label, Vec<Registers>>::new();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (label, block) in function.blocks.iter().rev() {
            let mut live = live_out[label];
            free[label] = vec![usable - live - written_on_edge[label]];
            for inst in block.insts.iter().rev() {
                if inst.op == Opcode::Copy {
                    free[label].push(usable - live - vgprs(inst.dwords()));
                }
                live = (live - vgprs(inst.results())) | vgprs(inst.operands());
            }
            let results = block.phis.iter().fold(Registers::default(), |all, phi| all | vgprs(&[phi.result.into()]));
            for (edge, &from) in block.predecessors.iter().enumerate() {
                let read = block.phis.iter().fold(live - results, |all, phi| all | vgprs(&[phi.inputs[edge]]));
                has_changed |= from >= label && (read - live_out[from] != Registers::default());
                has_changed |= from >= label && results != written_on_edge[from];
                live_out[from] |= read;
                written_on_edge[from] |= results;
            }
        }
    }
    free
}
