//! RDNA1 can let a write overtake an earlier memory instruction's read. The three hazards reach any distance, and go by
//! their names in Mesa's `README-ISA.md`.
//!
//! | Hazard | First | Then | What must come between |
//! |---|---|---|---|
//! | VMEMtoScalarWriteHazard | VMEM or LDS reads an SGPR or EXEC | SALU or SMEM writes it | A VALU instruction, or a wait |
//! | SMEMtoVectorWriteHazard | SMEM reads an SGPR | VALU writes it | A SALU instruction |
//! | LdsBranchVmemWARHazard | LDS or VMEM, and a branch | The other of the two | `s_waitcnt_vscnt null, 0` |

use smallvec::SmallVec;

use super::is_jump_out;
use crate::isa::counts::alu_results;
use crate::isa::{Format, Opcode, Segment, Traits, Unit};
use crate::machine::{Dword, Inst, MachineFunction, Physical, flow};
use crate::processor::Subtarget;

const EXEC: u128 = 0b11 << Physical::EXEC.0;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Default)]
    struct Memories: u8 {
        const LDS = 1;
        const VMEM = 1 << 1;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Reads {
    /// A bit for each SGPR that may still be read.
    by_vector_memory: u128,
    by_scalar_memory: u128,
    /// What the latest access may have been to, if a branch has followed it and if none has.
    before_branch: Memories,
    since_branch: Memories,
}

fn scalars(dwords: &[Dword]) -> u128 {
    let registers =
        dwords.iter().filter_map(|dword| dword.physical()).filter(|&register| register <= Physical::EXEC_HIGH);
    registers.filter(|&register| register != Physical::NULL).fold(0, |bits, register| bits | 1 << register.0)
}

impl Reads {
    /// The other side of a call may have left anything.
    const UNKNOWN: Self = Self {
        by_vector_memory: u128::MAX,
        by_scalar_memory: u128::MAX,
        before_branch: Memories::all(),
        since_branch: Memories::empty(),
    };

    fn scalar_write(&mut self, inst: &Inst) -> Option<Inst> {
        let written = scalars(inst.results()) | if inst.writes_exec() { EXEC } else { 0 };
        let is_exposed = inst.op.unit() != Unit::Vector && written & self.by_vector_memory != 0;
        let waits = match inst.op {
            Opcode::SWaitcnt => inst.mods.immediate() == 0,
            Opcode::SWaitcntDepctr => {
                inst.mods.immediate() | alu_results::MEMORY_SOURCES == alu_results::MEMORY_SOURCES
            }
            op => op.unit() == Unit::Vector,
        };
        if is_exposed || waits {
            self.by_vector_memory = 0;
        }
        if matches!(inst.op.unit(), Unit::VectorMemory | Unit::SharedMemory) {
            self.by_vector_memory |= scalars(inst.operands()) | EXEC | 1 << Physical::M0.0;
        }
        is_exposed.then(|| Inst::bare(Opcode::SWaitcntDepctr, alu_results::MEMORY_SOURCES))
    }

    fn vector_write(&mut self, inst: &Inst) -> Option<Inst> {
        let is_exposed = inst.op.unit() == Unit::Vector && scalars(inst.results()) & self.by_scalar_memory != 0;
        let is_arithmetic = matches!(inst.op.format(), Format::Sop1 | Format::Sop2 | Format::Sopc);
        if is_exposed || is_arithmetic {
            self.by_scalar_memory = 0;
        }
        if inst.op.unit() == Unit::ScalarMemory {
            self.by_scalar_memory |= scalars(inst.operands());
        }
        is_exposed.then(|| Inst::simple(Opcode::SMovB32, Physical::NULL.into(), &[Dword::ZERO]))
    }

    fn access_after_branch(&mut self, inst: &Inst) -> Option<Inst> {
        let memories = match inst.op.unit() {
            Unit::SharedMemory => Memories::LDS,
            Unit::VectorMemory if inst.segment() == Some(Segment::Flat) => return None,
            Unit::VectorMemory => Memories::VMEM,
            _ if inst.op == Opcode::SWaitcntVscnt && inst.mods.immediate() == 0 => Memories::empty(),
            _ => return None,
        };
        let is_exposed = !memories.is_empty() && !memories.contains(self.before_branch);
        self.before_branch = Memories::empty();
        // An invalidate moves no data, so it is not trusted to end the hazard.
        let controls_cache = inst.accesses_memory() && inst.op.has(Traits::ORDERED);
        self.since_branch = if controls_cache { self.since_branch | memories } else { memories };
        is_exposed.then(|| Inst::bare(Opcode::SWaitcntVscnt, 0))
    }
}

impl flow::State for Reads {
    type Wait = SmallVec<[Inst; 1]>;

    /// Any edge between blocks may become a branch.
    fn join(&mut self, other: &Self) {
        self.by_vector_memory |= other.by_vector_memory;
        self.by_scalar_memory |= other.by_scalar_memory;
        self.before_branch |= other.before_branch | other.since_branch;
        self.since_branch = Memories::empty();
    }

    fn step(&mut self, inst: &Inst, _: Subtarget) -> Option<Self::Wait> {
        let remedies = [self.scalar_write(inst), self.vector_write(inst), self.access_after_branch(inst)];
        if is_jump_out(inst) {
            *self = Self::UNKNOWN;
        }
        Some(remedies.into_iter().flatten().collect()).filter(|remedies: &Self::Wait| !remedies.is_empty())
    }
}

pub fn run(function: &mut MachineFunction) {
    let mut remedies = flow::waits(function, if function.is_kernel { Reads::default() } else { Reads::UNKNOWN });
    for (label, block) in &mut function.blocks {
        let additions = std::mem::take(&mut remedies[label]);
        block.insert_all(
            additions.into_iter().flat_map(|(index, insts)| insts.into_iter().map(move |inst| (index, inst))),
        );
    }
}
