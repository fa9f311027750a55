//! How long instructions take, in *issue slots*: the times at which one wave could issue an instruction. That is every
//! cycle on RDNA, and every fourth on GFX9.
//!
//! The latencies of the ALUs and of vector memory are those of LLVM's `SISchedule.td`, whose models are named at each table.
//! For LDS and scalar memory it has the best case, 20 cycles, and says that LDS can take up to 64 slots. A load that is
//! early costs little and one that is late stalls, so the figures here are two to four times that best case.

use crate::isa::{Kind, Opcode, Traits, Unit};
use crate::machine::{File, Inst, MachineFunction};
use crate::processor::{Features, Generation, Subtarget};

/// What works on one instruction at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    /// Never the cause of a stall.
    Other,
    Valu,
    Transcendental,
    Matrix,
    /// These two queue what they cannot start, so the wave goes on.
    Lds,
    Vmem,
}

impl Pipe {
    pub const COUNT: usize = Self::Vmem as usize + 1;

    pub fn queues(self) -> bool {
        matches!(self, Self::Lds | Self::Vmem)
    }
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub pipe: Pipe,
    /// Until its pipe can take another.
    pub busy: u16,
    /// Until its result can be used.
    pub latency: u16,
}

const fn cost(pipe: Pipe, busy: u16, latency: u16) -> Cost {
    Cost { pipe, busy, latency }
}

/// One generation's figures. Those of the VALU are for its native wave.
pub struct Model {
    cycles_per_slot: u16,
    native_lanes: u32,
    salu: u16,
    smem: u16,
    pub lds: u16,
    vmem: u16,
    valu: Cost,
    integer_multiply: Cost,
    double: Cost,
    transcendental: Cost,
    /// A WMMA runs on the VALU. An MFMA has its own pipe, and carries its passes.
    wmma: Option<Cost>,
}

/// `SIQuarterSpeedModel`, with the doubles of `SIFullSpeedModel`.
const VEGA: Model = Model {
    cycles_per_slot: 4,
    native_lanes: 64,
    salu: 1,
    smem: 16,
    lds: 20,
    vmem: 80,
    valu: cost(Pipe::Valu, 1, 1),
    integer_multiply: cost(Pipe::Valu, 4, 4),
    double: cost(Pipe::Valu, 4, 4),
    transcendental: cost(Pipe::Valu, 4, 4),
    wmma: None,
};

/// `SIDPFullSpeedModel` and its successors for gfx942 and gfx950.
const CDNA: Model = Model { integer_multiply: VEGA.valu, double: VEGA.valu, ..VEGA };

/// `GFX10SpeedModel`.
const RDNA2: Model = Model {
    cycles_per_slot: 1,
    native_lanes: 32,
    salu: 2,
    smem: 48,
    lds: 72,
    vmem: 320,
    valu: cost(Pipe::Valu, 1, 5),
    integer_multiply: cost(Pipe::Valu, 4, 8),
    double: cost(Pipe::Valu, 16, 22),
    transcendental: cost(Pipe::Transcendental, 4, 10),
    wmma: None,
};

/// `GFX11SpeedModel`. It has no figure for a WMMA, so this is the simulator's for 16-bit operands.
const RDNA3: Model = Model { double: cost(Pipe::Valu, 32, 38), wmma: Some(cost(Pipe::Valu, 32, 32)), ..RDNA2 };

/// `GFX12SpeedModel`, and likewise.
const RDNA4: Model =
    Model { transcendental: cost(Pipe::Transcendental, 4, 9), wmma: Some(cost(Pipe::Valu, 16, 16)), ..RDNA3 };

/// `GFX1250SpeedModel`. A WMMA has its own pipe.
const CDNA5: Model = Model { transcendental: cost(Pipe::Transcendental, 2, 7), wmma: None, ..RDNA4 };

/// LDS has 32 banks of a dword each (CDNA3 ISA, 11.1), and vector memory is taken to be half as fast.
const LDS_DWORDS_PER_CYCLE: u32 = 32;
const VMEM_DWORDS_PER_CYCLE: u32 = 16;

impl Model {
    pub fn of(subtarget: Subtarget) -> &'static Self {
        match subtarget.generation() {
            Generation::Gcn3 | Generation::Vega => &VEGA,
            Generation::Cdna2 | Generation::Cdna3 => &CDNA,
            Generation::Rdna2 => &RDNA2,
            Generation::Rdna3 => &RDNA3,
            Generation::Rdna4 => &RDNA4,
            Generation::Cdna5 => &CDNA5,
        }
    }

    pub fn cost(&self, inst: &Inst, function: &MachineFunction) -> Cost {
        let subtarget = function.subtarget;
        let dwords = || inst.results().len() + inst.operand(1).len();
        match inst.op.unit() {
            Unit::Pseudo if inst.op == Opcode::Copy => self.copy(inst, function),
            Unit::Pseudo if matches!(inst.op, Opcode::Undefined | Opcode::Entry) => cost(Pipe::Other, 0, 0),
            Unit::Pseudo | Unit::Scalar => cost(Pipe::Other, 0, self.salu),
            Unit::ScalarMemory => cost(Pipe::Other, 0, self.smem),
            Unit::SharedMemory => self.access(Pipe::Lds, dwords(), subtarget),
            Unit::VectorMemory => self.access(Pipe::Vmem, dwords(), subtarget),
            Unit::Vector => self.vector(inst, subtarget),
        }
    }

    fn access(&self, pipe: Pipe, dwords: usize, subtarget: Subtarget) -> Cost {
        let (latency, rate) = match pipe {
            Pipe::Lds => (self.lds, LDS_DWORDS_PER_CYCLE),
            _ => (self.vmem, VMEM_DWORDS_PER_CYCLE),
        };
        let cycles = dwords.max(1) as u32 * subtarget.lanes / rate;
        let busy = (cycles as u16).div_ceil(self.cycles_per_slot);
        cost(pipe, busy, latency + busy)
    }

    /// A copy within a file is mostly coalesced. One between files is a spill, a reload or a VALU instruction.
    fn copy(&self, inst: &Inst, function: &MachineFunction) -> Cost {
        let to = function.file_of_group(inst.results());
        let from = function.file_of_group(inst.operands());
        let count = inst.results().len();
        match (to, from) {
            _ if to == from => cost(Pipe::Other, 0, self.salu),
            (Some(File::VectorSlot), _) | (_, Some(File::VectorSlot)) => {
                self.access(Pipe::Vmem, count, function.subtarget)
            }
            (Some(File::Scalar), None) => cost(Pipe::Other, 0, self.salu),
            // With the wait states before an MFMA or another VALU instruction reads it.
            _ => cost(Pipe::Valu, count as u16, count as u16 + self.valu.latency + 1),
        }
    }

    fn vector(&self, inst: &Inst, subtarget: Subtarget) -> Cost {
        let Cost { pipe, busy, latency } = match inst.op {
            op if op.has(Traits::MATRIX) => self.wmma.unwrap_or_else(|| {
                let passes = u16::from(inst.mods.mfma().timing.passes);
                let slots = 4 * passes / self.cycles_per_slot;
                cost(Pipe::Matrix, slots, slots + 4)
            }),
            op if op.has(Traits::TRANSCENDENTAL) && !is_double(op) => self.transcendental,
            op if is_double(op) => self.double,
            op if is_integer_multiply(op) => self.integer_multiply,
            _ => self.valu,
        };
        let second_half = if subtarget.lanes > self.native_lanes { busy } else { 0 };
        cost(pipe, busy + second_half, latency + second_half + usual_wait_states(inst.op, subtarget))
    }
}

/// The [wait states](crate::machine::hazards) that most readers of a GFX9 instruction's result need.
fn usual_wait_states(op: Opcode, subtarget: Subtarget) -> u16 {
    let forwards_little = subtarget.has(Features::FORWARDING_HAZARDS);
    match op.result_kinds() {
        _ if !subtarget.has(Features::WAIT_STATES) || op.has(Traits::MATRIX) => 0,
        _ if op.has(Traits::DOT) => 3,
        [Kind::Mask | Kind::Scalar] if forwards_little => 2,
        [_, Kind::Mask] if forwards_little && !is_integer_multiply(op) => 2,
        [kind] => u16::from(forwards_little && kind.is_packed()),
        _ => 0,
    }
}

fn is_double(op: Opcode) -> bool {
    [op.result_kinds(), op.operand_kinds()].iter().any(|kinds| kinds.first() == Some(&Kind::Double))
}

fn is_integer_multiply(op: Opcode) -> bool {
    use Opcode::{VMadI64I32, VMadU64U32, VMulHiI32, VMulHiU32, VMulLoU32};
    matches!(op, VMulLoU32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32)
}
