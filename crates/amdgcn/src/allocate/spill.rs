//! Moves values to slots. An instruction that needs one in a register gets a copy of it, which lives only as far as that
//! instruction; phis, copies and calls work on the slots themselves. A constant is made again instead.

use smallvec::SmallVec;
use warpsmith_ir::{EntitySet, SecondaryMap};

use crate::isa::Opcode;
use crate::machine::*;

pub fn run(function: &mut MachineFunction, victims: &[Reg], unspillable: &mut EntitySet<Reg>) {
    // What stands for each victim: itself in a slot, or the constant that it is.
    let mut spilled = SecondaryMap::<Reg, Option<Word>>::new();
    victims.iter().for_each(|&victim| spilled[victim] = Some(victim.into()));
    for inst in function.insts().filter(|inst| !inst.is_dpp()) {
        let constants = match inst.op {
            Opcode::Undefined => &[Word::Undefined],
            Opcode::SMovB32 | Opcode::SMovB64 | Opcode::VMovB32 | Opcode::Copy => inst.operands(),
            _ => continue,
        };
        for (reg, &constant) in
            inst.defs().zip(constants).filter(|(_, word)| matches!(word, Word::Constant(_) | Word::Undefined))
        {
            spilled[reg] = spilled[reg].map(|_| constant);
        }
    }
    let stand_in = |word: Word| word.reg().and_then(|reg| spilled[reg]);
    let is_remade = |word: &Word| stand_in(*word).is_some_and(|constant| constant.reg().is_none());
    for block in function.blocks.values_mut() {
        block
            .phis
            .iter_mut()
            .flat_map(|phi| &mut phi.inputs)
            .for_each(|input| *input = stand_in(*input).unwrap_or(*input));
        let mut insts = Vec::with_capacity(block.insts.len());
        for mut inst in
            block.insts.drain(..).filter(|inst| inst.results().is_empty() || !inst.results().iter().all(is_remade))
        {
            if !inst.is_grouped() {
                inst.operands_mut().iter_mut().for_each(|word| *word = stand_in(*word).unwrap_or(*word));
                insts.push(inst);
                continue;
            }
            let (results, mut copies) = (inst.results().len(), SmallVec::<[(Word, Word); 4]>::new());
            let mut stores = SmallVec::<[Inst; 1]>::new();
            for (index, word) in inst.words_mut().iter_mut().enumerate() {
                let (Some(reg), Some(source)) = (word.reg(), stand_in(*word)) else { continue };
                if let Some(&(_, copy)) = copies.iter().find(|made| made.0 == *word) {
                    *word = copy;
                    continue;
                }
                let copy = function.files.push(function.files[reg]);
                unspillable.insert(copy);
                copies.push((std::mem::replace(word, copy.into()), copy.into()));
                match source {
                    _ if index >= results => insts.push(Inst::copy(copy.into(), source)),
                    Word::Virtual(_) => stores.push(Inst::copy(source, copy.into())),
                    _ => {}
                }
            }
            insts.push(inst);
            insts.extend(stores);
        }
        block.insts = insts;
    }
    for &victim in victims.iter().filter(|&&victim| !is_remade(&victim.into())) {
        let is_vector = function.files[victim].is_per_lane();
        function.files[victim] = if is_vector { File::VectorSlot } else { File::ScalarSlot };
        function.spills[usize::from(is_vector)] += 1;
    }
}
