//! Removes the phis and copies that selection, which sees whole values, cannot tell are needless.
//!
//! A phi of a vector is a phi for each dword, and often most of those have the same input on every edge. A scalar counter
//! and its extension are two phis of one dword. And where the
//! second arm of a branch is empty, its phis' inputs are copied before the branch, which is a waste if the original dies
//! there and could itself be in the phi's register.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{EntityRef, SecondaryMap};

use super::{Dword, Inst, Label, MachineFunction, Reg};
use crate::isa::Opcode;

pub fn run(function: &mut MachineFunction) {
    if function.blocks.values().all(|block| block.phis.is_empty()) {
        return;
    }
    let mut homes = vec![Label::new(0); function.files.len()];
    let mut last_uses = vec![Label::new(0); function.files.len()];
    let mut originals = SecondaryMap::<Reg, Option<Reg>>::new();
    for (label, block) in &function.blocks {
        for phi in &block.phis {
            homes[phi.result.index()] = label;
            for (reg, &from) in
                phi.inputs.iter().zip(&block.predecessors).filter_map(|(input, from)| Some((input.reg()?, from)))
            {
                last_uses[reg.index()] = last_uses[reg.index()].max(from);
            }
        }
        for inst in &block.insts {
            for reg in inst.defs() {
                homes[reg.index()] = label;
            }
            for reg in inst.uses() {
                last_uses[reg.index()] = last_uses[reg.index()].max(label);
            }
            if let (Opcode::Copy, &[Dword::Virtual(copy), Dword::Virtual(original)]) = (inst.op, inst.dwords()) {
                originals[copy] = Some(original).filter(|&original| function.files[original] == function.files[copy]);
            }
        }
    }
    let mut replacements = SecondaryMap::<Reg, Option<Reg>>::new();
    for label in function.blocks.keys() {
        if function.blocks[label].phis.is_empty() {
            continue;
        }
        let mut phis = std::mem::take(&mut function.blocks[label].phis);
        let block = &function.blocks[label];
        let resolved = |replacements: &SecondaryMap<Reg, Option<Reg>>, reg: Reg| replacements[reg].unwrap_or(reg);
        let mut seen = FxHashMap::default();
        phis.retain_mut(|phi| {
            let source = |input: &Dword| input.reg().map(|reg| resolved(&replacements, originals[reg].unwrap_or(reg)));
            let mut sources = phi.inputs.iter().map(source).filter(|&source| source != Some(phi.result));
            if let Some(Some(only)) = sources.next()
                && sources.all(|other| other == Some(only))
                && function.files[only] == function.files[phi.result]
            {
                replacements[phi.result] = Some(only);
                return false;
            }
            let key = phi.inputs.iter().map(|input| source(input).map_or(*input, Dword::Virtual));
            let first = *seen
                .entry((function.files[phi.result] as u8, key.collect::<SmallVec<[Dword; 2]>>()))
                .or_insert(phi.result);
            if first != phi.result && !function.files[first].is_per_lane() && block.depth > 0 {
                replacements[phi.result] = Some(first);
                return false;
            }
            for (input, &from) in phi.inputs.iter_mut().zip(&block.predecessors) {
                let dies = |original: &Reg| {
                    last_uses[original.index()] <= from && function.blocks[homes[original.index()]].depth >= block.depth
                };
                *input = input.reg().and_then(|copy| originals[copy]).filter(dies).map_or(*input, Dword::Virtual);
            }
            true
        });
        function.blocks[label].phis = phis;
    }
    if replacements.is_empty() {
        return;
    }
    for block in function.blocks.values_mut() {
        let inputs = block.phis.iter_mut().flat_map(|phi| &mut phi.inputs);
        for dword in inputs.chain(block.insts.iter_mut().flat_map(Inst::operands_mut)) {
            while let Some(replacement) = dword.reg().and_then(|reg| replacements[reg]) {
                *dword = replacement.into();
            }
        }
    }
}
