//! Deletes what folding has left unused, cycles of phis included.

use warpsmith_ir::{EntityRef, SecondaryMap};

use super::{Inst, Label, MachineFunction, Reg};
use crate::isa::Traits;

pub fn run(function: &mut MachineFunction) {
    let mut is_live = vec![false; function.files.len()];
    let is_needed = |inst: &Inst, is_live: &[bool], reads_scc: &mut bool| {
        let writes_scc = inst.op.has(Traits::WRITES_SCC);
        let needed = inst.has_effects() || *reads_scc && writes_scc || inst.defs().any(|reg| is_live[reg.index()]);
        if needed {
            *reads_scc = *reads_scc && !writes_scc || inst.op.has(Traits::READS_SCC);
        }
        needed
    };
    // Uses follow their definitions except along back edges, so a block is scanned again only if one of those has
    // brought it news.
    let mut homes = SecondaryMap::<Reg, u32>::with_capacity(function.files.len());
    for (label, block) in &function.blocks {
        let defs = block.insts.iter().flat_map(Inst::defs).chain(block.phis.iter().map(|phi| phi.result));
        defs.for_each(|reg| homes[reg] = label.as_u32());
    }
    let mut pending: std::collections::BTreeSet<Label> = function.blocks.keys().collect();
    while let Some(label) = pending.pop_last() {
        let block = &function.blocks[label];
        let mut reads_scc = function.blocks[label].exit.reads_scc();
        let mut revive = |is_live: &mut [bool], reg: Reg, first_unscanned: u32| {
            if !std::mem::replace(&mut is_live[reg.index()], true) && homes[reg] != first_unscanned {
                pending.insert(Label::from_u32(homes[reg]));
            }
        };
        for inst in block.insts.iter().rev() {
            if is_needed(inst, &is_live, &mut reads_scc) {
                inst.uses().for_each(|reg| revive(&mut is_live, reg, label.as_u32()));
            }
        }
        for phi in &block.phis {
            if is_live[phi.result.index()] {
                phi.inputs.iter().filter_map(|input| input.reg()).for_each(|reg| revive(&mut is_live, reg, u32::MAX));
            }
        }
    }
    let mut kept = Vec::new();
    for block in function.blocks.values_mut() {
        let mut reads_scc = block.exit.reads_scc();
        kept.extend(block.insts.iter().rev().map(|inst| is_needed(inst, &is_live, &mut reads_scc)));
        block.insts.retain(|_| kept.pop() == Some(true));
        block.phis.retain(|phi| is_live[phi.result.index()]);
    }
}
