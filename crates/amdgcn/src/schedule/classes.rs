//! The kinds of instruction that the masks of `llvm.amdgcn.sched.barrier` and `sched.group.barrier` name. The bits are
//! those of LLVM's "User Guide for AMDGPU Backend", under "LLVM IR Intrinsics".

use crate::isa::{Opcode, Traits, Unit};
use crate::machine::Inst;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Classes: u32 {
        const ALU = 1;
        const VALU = 1 << 1;
        const SALU = 1 << 2;
        const MATRIX = 1 << 3;
        const VMEM = 1 << 4;
        const VMEM_READ = 1 << 5;
        const VMEM_WRITE = 1 << 6;
        const DS = 1 << 7;
        const DS_READ = 1 << 8;
        const DS_WRITE = 1 << 9;
        const TRANSCENDENTAL = 1 << 10;
    }
}

impl Classes {
    /// All that an instruction belongs to. One with side effects belongs to none, so no mask lets it pass.
    pub fn of(inst: &Inst) -> Self {
        let is_store = inst.op.has(Traits::STORES) && !inst.op.has(Traits::TO_SHARED);
        match inst.op.unit() {
            _ if inst.op.has(Traits::ORDERED) && !inst.op.has(Traits::TO_SHARED) => Self::empty(),
            Unit::Vector if inst.op.has(Traits::MATRIX) => Self::ALU | Self::MATRIX,
            Unit::Vector if inst.op.has(Traits::TRANSCENDENTAL) => Self::ALU | Self::TRANSCENDENTAL,
            Unit::Vector => Self::ALU | Self::VALU,
            Unit::Scalar => Self::ALU | Self::SALU,
            Unit::VectorMemory => Self::VMEM | if is_store { Self::VMEM_WRITE } else { Self::VMEM_READ },
            Unit::SharedMemory => Self::DS | if is_store { Self::DS_WRITE } else { Self::DS_READ },
            Unit::ScalarMemory | Unit::Pseudo => Self::empty(),
        }
    }

    /// The mask of a scheduling barrier or group.
    pub fn mask_of(inst: &Inst) -> Self {
        Self::from_bits_truncate(inst.operands()[0].constant().unwrap_or(0))
    }

    /// Whether a barrier with this mask holds an instruction back. Copies, spills and reloads are the compiler's own.
    pub fn blocks(self, inst: &Inst) -> bool {
        !matches!(inst.op, Opcode::Copy | Opcode::Undefined) && !self.intersects(Self::of(inst))
    }

    /// The mask that lets all pass but the members of these.
    pub fn others(self) -> Self {
        let families = [
            (Self::ALU, Self::VALU | Self::SALU | Self::MATRIX | Self::TRANSCENDENTAL),
            (Self::VMEM, Self::VMEM_READ | Self::VMEM_WRITE),
            (Self::DS, Self::DS_READ | Self::DS_WRITE),
        ];
        let unnamed = families.into_iter().filter(|&(whole, _)| !self.contains(whole));
        unnamed.fold(Self::empty(), |others, (_, members)| others | (members - self))
    }
}
