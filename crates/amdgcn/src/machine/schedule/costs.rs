//! Roughly how long instructions take, counted in the times at which a wave could issue one: every cycle on RDNA, and
//! every fourth on GFX9.

use crate::isa::Opcode::*;
use crate::isa::matrices::Timing;
use crate::isa::{Kind, Traits, Unit};
use crate::machine::Inst;
use crate::processor::{Generation, Subtarget};

/// What works on one instruction at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    /// Never the cause of a stall.
    Other,
    Vector,
    /// RDNA's transcendental unit, or CDNA's matrix core.
    Side,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub pipe: Pipe,
    /// Until its pipe can take another, and until its result can be used.
    pub busy: u16,
    pub latency: u16,
}

impl Cost {
    pub fn of(inst: &Inst, subtarget: Subtarget) -> Self {
        let (op, rdna) = (inst.op, subtarget.is_rdna());
        let other = |[on_gfx9, on_rdna]: [u16; 2]| Self {
            pipe: Pipe::Other,
            busy: 0,
            latency: if rdna { on_rdna } else { on_gfx9 },
        };
        match op.unit() {
            Unit::Pseudo if matches!(op, Undefined | Entry) => other([0, 0]),
            Unit::Pseudo | Unit::Scalar => other([1, 2]),
            Unit::ScalarMemory => other([16, 48]),
            Unit::SharedMemory => other([24, 72]),
            Unit::VectorMemory => other([100, 340]),
            Unit::Vector if rdna => Self::on_rdna(inst, subtarget),
            Unit::Vector => Self::on_gfx9(inst, subtarget),
        }
    }

    fn on_rdna(inst: &Inst, subtarget: Subtarget) -> Self {
        let (pipe, busy, latency) = match inst.op {
            op if op.has(Traits::MATRIX) => (Pipe::Vector, 16, 32),
            _ if is_double(inst) => (Pipe::Vector, 16, 22),
            op if op.has(Traits::TRANSCENDENTAL) => (Pipe::Side, 4, 10),
            _ if is_wide_product(inst) => (Pipe::Vector, 4, 8),
            _ => (Pipe::Vector, 1, 5),
        };
        let more = if subtarget.lanes == 64 { busy } else { 0 };
        Self { pipe, busy: busy + more, latency: latency + more }
    }

    /// A result is ready when its pipe is, but for the wait states of [hazards](crate::machine::hazards).
    fn on_gfx9(inst: &Inst, subtarget: Subtarget) -> Self {
        let (op, is_cdna3) = (inst.op, subtarget.generation() == Generation::Cdna3);
        if op.has(Traits::MATRIX) {
            let passes = Timing::from_code(inst.mods.code).passes as u16;
            return Self { pipe: Pipe::Side, busy: passes, latency: passes + 4 };
        }
        let is_slow =
            op.has(Traits::TRANSCENDENTAL) || !subtarget.is_cdna() && (is_double(inst) || is_wide_product(inst));
        let busy = if is_slow { 4 } else { 1 };
        let wait_states = match op.result_kinds() {
            _ if op.has(Traits::DOT) => 3,
            [Kind::Mask | Kind::Scalar] if is_cdna3 => 2,
            [_, Kind::Mask] if is_cdna3 && !is_wide_product(inst) => 2,
            [kind] => u16::from(is_cdna3 && kind.is_packed()),
            _ => 0,
        };
        Self { pipe: Pipe::Vector, busy, latency: busy + wait_states }
    }
}

fn is_double(inst: &Inst) -> bool {
    [inst.op.result_kinds(), inst.op.operand_kinds()].iter().any(|kinds| kinds.first() == Some(&Kind::Double))
}

fn is_wide_product(inst: &Inst) -> bool {
    matches!(inst.op, VMulLoU32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32)
}
