//! Spells out the indexed reads and writes of VGPRs, once no copy can come between their parts.
//!
//! RDNA adds M0 to a register of `v_movrels_b32` or `v_movreld_b32`. GFX9 has a mode instead, in which that happens to
//! every vector instruction (CDNA3 ISA, "VGPR Indexing").

use super::{Inst, MachineFunction, Mods, Physical};
use crate::isa::Opcode::{IndexedRead, IndexedWrite, SMovB32, SSetGprIdxOff, SSetGprIdxOn};
use crate::isa::{Form, Opcode};

/// The bits with which GFX9's mode picks the first source, and the destination.
const INDEXES_SOURCE: i32 = 1;
const INDEXES_DESTINATION: i32 = 1 << 3;

pub fn run(function: &mut MachineFunction) {
    let has_mode = function.subtarget.has_instruction(SSetGprIdxOn);
    let is_indexed = |inst: &Inst| matches!(inst.op, IndexedRead | IndexedWrite);
    for block in function.blocks.values_mut().filter(|block| block.insts.iter().any(is_indexed)) {
        for inst in std::mem::take(&mut block.insts) {
            let (op, mode) = match inst.op {
                IndexedRead => (Opcode::VMovrelsB32, INDEXES_SOURCE),
                IndexedWrite => (Opcode::VMovreldB32, INDEXES_DESTINATION),
                _ => {
                    block.insts.push(inst);
                    continue;
                }
            };
            // It keeps the whole tuple, so that waits and hazards allow for any of its registers.
            let moved = Inst::new(op, Mods::default(), &[inst.results()], &[inst.operand(0), inst.operand(2)]);
            let index = inst.operand(1);
            if has_mode {
                let on = Inst::new(SSetGprIdxOn, Form::Immediate(mode).into(), &[], &[index]);
                block.insts.extend([on.on(inst.line), moved, Inst::bare(SSetGprIdxOff, 0)]);
            } else {
                block.insts.extend([Inst::simple(SMovB32, Physical::M0.into(), index).on(inst.line), moved]);
            }
        }
    }
}
