//! Picks the shorter of two instructions that do the same, once registers are known.

use super::*;
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;

pub fn run(function: &mut MachineFunction) {
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts).filter(|inst| inst.mods.is_plain()) {
        let is_vector = |word: Word| word.physical().is_some_and(Physical::is_vector);
        match (inst.op, inst.words()) {
            (VFmaF32, &[result, a, b, addend]) if result == addend && (is_vector(a) || is_vector(b)) => {
                *inst = Inst::simple(VFmacF32, result, &if is_vector(b) { [a, b, addend] } else { [b, a, addend] });
            }
            (SMovB32, &[result, Word::Constant(bits)]) if !is_inline(bits) && i16::try_from(bits as i32).is_ok() => {
                *inst = Inst::new(SMovkI32, Mods::imm(bits as i32), &[&[result]], &[]);
            }
            _ => {}
        }
    }
}
