//! Once the VALU has read an SGPR, the hardware can lose track of writes to it, and a reader must wait
//! for them itself. On RDNA4 that is so after any read, and for good (VALUReadSGPRHazard). On RDNA3 it is so in waves of
//! 64 lanes, from a read as a mask until the SALU's next write (LLVM 22's `fixVALUMaskWriteHazard`).

use super::is_jump_out;
use crate::isa::Opcode::SWaitcntDepctr;
use crate::isa::counts::alu_results::{NONE, SCALAR, VECTOR_TO_SCALARS, VECTOR_TO_VCC};
use crate::isa::{Format, Unit};
use crate::machine::{Dword, Inst, MachineFunction, Physical, flow};
use crate::processor::{Features, Subtarget};

const VCC: u128 = 0b11 << Physical::VCC.0;
const ALL: u128 = (1 << (Physical::VCC_HIGH.0 + 1)) - 1;

/// Each is a bit for each SGPR.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Exposure {
    exposed: u128,
    written_by_scalar: u128,
    written_by_vector: u128,
}

fn scalars(dwords: &[Dword]) -> u128 {
    let registers =
        dwords.iter().filter_map(|dword| dword.physical()).filter(|&register| register <= Physical::VCC_HIGH);
    registers.fold(0, |bits, register| bits | 1 << register.0)
}

/// The hardware tracks registers in aligned pairs.
fn with_partners(bits: u128) -> u128 {
    const EVEN: u128 = u128::MAX / 3;
    bits | (bits & EVEN) << 1 | bits >> 1 & EVEN
}

impl Exposure {
    fn needed(&self, read: u128, by_vector: bool) -> i32 {
        let after_vector = if by_vector { read & self.written_by_vector } else { 0 };
        [
            (read & self.written_by_scalar, SCALAR),
            (after_vector & !VCC, VECTOR_TO_SCALARS),
            (after_vector & VCC, VECTOR_TO_VCC),
        ]
        .into_iter()
        .fold(NONE, |wait, (registers, field)| if registers == 0 { wait } else { wait & field })
    }

    fn wait(&mut self, wait: i32) {
        let unless = |field: i32, registers: u128| if wait | field == field { 0 } else { registers };
        self.written_by_scalar &= unless(SCALAR, ALL);
        self.written_by_vector &= unless(VECTOR_TO_SCALARS, !VCC) | unless(VECTOR_TO_VCC, VCC);
    }
}

impl flow::State for Exposure {
    type Wait = i32;

    fn join(&mut self, other: &Self) {
        self.exposed |= other.exposed;
        self.written_by_scalar |= other.written_by_scalar;
        self.written_by_vector |= other.written_by_vector;
    }

    fn step(&mut self, inst: &Inst, subtarget: Subtarget) -> Option<i32> {
        let is_lasting = subtarget.has(Features::SGPR_READ_HAZARD);
        let is_vector = inst.op.unit() == Unit::Vector;
        if inst.accesses_memory() {
            // Those that take descriptors or scalar bases of their own wait for all.
            if is_lasting && matches!(inst.op.format(), Format::Smem | Format::Buffer | Format::Image) {
                self.wait(0);
            }
            return None;
        }
        let read = scalars(inst.operands());
        let written = scalars(inst.results());
        let wait = if is_jump_out(inst) { self.needed(ALL, true) } else { self.needed(read, is_vector) };
        self.wait(if inst.op == SWaitcntDepctr { inst.mods.immediate() } else { wait });
        let mut masks = 0;
        if is_vector && is_lasting {
            self.exposed |= with_partners(read);
        } else if is_vector {
            let groups = inst.op.operand_kinds().iter().zip(inst.operand_groups());
            masks = groups.filter(|&(kind, _)| kind.is_mask()).fold(0, |bits, (_, dwords)| bits | scalars(dwords));
        } else if is_lasting && read & self.exposed != 0 {
            // The SALU waits for the VALU's writes by itself.
            self.wait(if read & VCC == 0 { VECTOR_TO_SCALARS } else { VECTOR_TO_VCC });
        }
        let at_risk = written & with_partners(self.exposed & written);
        if is_vector {
            self.written_by_vector |= at_risk;
        } else {
            self.written_by_scalar |= at_risk;
        }
        if !is_lasting {
            self.exposed = if is_vector { self.exposed | masks } else { self.exposed & !written };
        }
        if is_jump_out(inst) {
            self.exposed = ALL;
        }

        (wait != NONE).then_some(wait)
    }
}

pub fn run(function: &mut MachineFunction) {
    if !function.subtarget.loses_scalar_writes() {
        return;
    }
    let waits =
        flow::waits(function, Exposure { exposed: if function.is_kernel { 0 } else { ALL }, ..Exposure::default() });
    for (label, block) in function.blocks.iter_mut().filter(|(label, _)| !waits[*label].is_empty()) {
        let mut waits = waits[label].iter().peekable();
        let mut insts = Vec::with_capacity(block.insts.len() + waits.len());
        for (index, inst) in block.insts.drain(..).enumerate() {
            if let Some(&(_, wait)) = waits.next_if(|&&(place, _)| place == index) {
                let earlier = insts
                    .pop_if(|last: &mut Inst| last.op == SWaitcntDepctr)
                    .map_or(NONE, |last| last.mods.immediate());
                insts.push(Inst::bare(SWaitcntDepctr, wait & earlier));
            }
            insts.push(inst);
        }
        block.insts = insts;
    }
}
