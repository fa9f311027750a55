//! Picks the shorter of two ways to do the same, once registers are known.

use super::{Dword, Inst, MachineFunction, Mods, Physical};
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;
use crate::isa::forms::immediate_of;
use crate::isa::{Form, Kind, Opcode};
use crate::processor::Subtarget;

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    for block in function.blocks.values_mut() {
        block.insts.dedup_by(|second, first| {
            joined_moves(first, second, subtarget).map(|joined| *first = joined.on(first.line)).is_some()
        });
        for inst in block.insts.iter_mut().filter(|inst| is_unmodified(inst)) {
            match (inst.op, inst.dwords()) {
                (VFmaF32, _) if subtarget.has_instruction(VFmacF32) => accumulate_in_place(inst, VFmacF32),
                (VFmaF64, _) if subtarget.has_instruction(VFmacF64) => accumulate_in_place(inst, VFmacF64),
                (SMovB32, &[result, Dword::Constant(bits)])
                    if !is_inline(bits) && i16::try_from(bits as i32).is_ok() =>
                {
                    *inst = Inst::new(SMovkI32, Form::Immediate(bits as i32).into(), &[&[result]], &[]).on(inst.line);
                }
                _ => {}
            }
        }
    }
}

fn is_unmodified(inst: &Inst) -> bool {
    inst.mods.is_plain() && !inst.is_dpp()
}

fn accumulate_in_place(inst: &mut Inst, op: Opcode) {
    let is_vector = |dwords: &[Dword]| dwords[0].physical().is_some_and(Physical::is_vector);
    let [a, b, addend] = [0, 1, 2].map(|index| inst.operand(index));
    if inst.results() == addend && (is_vector(a) || is_vector(b)) {
        *inst = Inst::new(op, Mods::default(), &[addend], &if is_vector(b) { [a, b, addend] } else { [b, a, addend] })
            .on(inst.line);
    }
}

/// Two moves that fill an aligned pair, as one.
fn joined_moves(first: &Inst, second: &Inst, subtarget: Subtarget) -> Option<Inst> {
    let op = match (first.op, second.op) {
        (SMovB32, SMovB32) => SMovB64,
        (VMovB32, VMovB32) if subtarget.has_instruction(VMovB64) => VMovB64,
        (VMovB32, VMovB32) if subtarget.has_instruction(VPkMovB32) => VPkMovB32,
        _ => return None,
    };
    let (&[a, from_a], &[b, from_b]) = (first.dwords(), second.dwords()) else { return None };
    let (to, from) = if a.physical() < b.physical() { ([a, b], [from_a, from_b]) } else { ([b, a], [from_b, from_a]) };
    let is_pair = |dwords: [Dword; 2]| {
        dwords[0].physical().is_some_and(|low| low.0 % 2 == 0 && dwords == low.pair() && low != Physical::NULL)
    };
    let is_constant =
        if op == VPkMovB32 { from == [Dword::ZERO; 2] } else { immediate_of(Kind::Bits64, &from).is_some() };
    let can = from_b != a
        && is_pair(to)
        && (is_pair(from) || is_constant)
        && [first, second].into_iter().all(is_unmodified)
        && !first.reads_flag();
    can.then(|| match op {
        // Each half of the result has an operand of its own.
        VPkMovB32 => Inst::new(op, Mods { high: 0b10, ..Mods::default() }, &[&to], &[&from, &from]),
        _ => Inst::new(op, Mods::default(), &[&to], &[&from]),
    })
}
