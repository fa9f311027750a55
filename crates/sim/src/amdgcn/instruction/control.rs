//! The instructions that steer a wave or make it wait.

use bitflags::bitflags;

use super::{Condition, Field, Operand};
use crate::amdgcn::registers::Span;

#[derive(Clone, Copy, Debug)]
pub enum Control {
    /// Has no effect here but to pass this many wait states.
    Idle(u32),
    /// A wait state that takes no time.
    Hint,
    /// From 0 to 3. Of the waves that could issue, one with the highest does.
    SetPriority(u8),
    /// A wait state that passes through the VALU.
    VectorNop,
    /// Waits until each counter is at most the number given.
    Wait(Counts),
    WaitAlu(AluWait),
    /// Writes a cache back or invalidates it, which is counted like an access.
    Cache(Counter),
    InvalidateScalarCache,
    /// Goes `distance` bytes past the next instruction if the condition has the given value, or if there is none.
    Branch {
        condition: Option<(Condition, bool)>,
        distance: i64,
        link: Option<Span>,
    },
    Jump {
        target: Operand,
        link: Option<Span>,
    },
    /// gfx12 has an instruction for each half.
    Barrier {
        arrives: bool,
        waits: bool,
    },
    /// Either half of the barrier of a cluster.
    ClusterBarrier,
    /// The operand has a barrier's number, and in `m0` a count of members above it.
    Named(NamedBarrier, Operand),
    /// Arrives as a scalar load does.
    BarrierState {
        barrier: Operand,
        destination: Span,
    },
    End,
    Trap,
    GetHardware {
        id: u16,
        field: Field,
        destination: Option<Span>,
    },
    SetHardware {
        id: u16,
        field: Field,
        source: Operand,
    },
    /// Adds `index` to the numbers of the operands that `operands` has a bit for, in vector instructions from here on.
    StartIndexing {
        index: Operand,
        operands: u64,
    },
    StopIndexing,
    /// Arrives as a scalar load does.
    ReadClock(Span),
    /// The same, but at once.
    ReadCycles(Span),
    /// Goes this far past the next instruction.
    Skip(Operand),
}

/// What a wave does with one of gfx1250's named barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedBarrier {
    Initialize,
    Join,
    Leave,
    /// If it asks, `scc` says whether the wave is the first.
    Signal {
        asks_if_first: bool,
    },
    Wait,
}

/// The counts of a wave's outstanding accesses, as gfx12 has them. Earlier generations merge some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// `vmcnt`.
    Load,
    /// `vscnt`.
    Store,
    /// `lgkmcnt`.
    Lds,
    Scalar,
    /// On gfx1250: copies between memory and LDS, by lanes and by tensors, and `xcnt`.
    Async,
    Tensor,
    Translation,
}

impl Counter {
    pub const COUNT: usize = 7;
    /// No counter holds more, so a wave stalls rather than leave more outstanding.
    pub const CAPACITY: usize = 63;
}

/// A number for some of the [`Counter`]s.
pub type Counts = [Option<u8>; Counter::COUNT];

bitflags! {
    /// The writes that RDNA can wait for, each as its field of the instruction.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AluWait: u64 {
        const SCALARS_FROM_SCALAR = 1;
        const VCC_FROM_VECTOR = 1 << 1;
        const MEMORY_SOURCES = 7 << 2;
        const SCALARS_FROM_VECTOR = 7 << 9;
        const VECTOR_RESULTS = 15 << 12;
    }
}

impl AluWait {
    /// Those whose field is zero, which waits for them all.
    pub fn of(fields: u64) -> AluWait {
        Self::all().iter().filter(|wait| fields & wait.bits() == 0).collect()
    }

    /// As the assembler spells it.
    pub fn field(self) -> &'static str {
        match self {
            Self::SCALARS_FROM_SCALAR => "sa_sdst(0)",
            Self::VCC_FROM_VECTOR => "va_vcc(0)",
            Self::SCALARS_FROM_VECTOR => "va_sdst(0)",
            _ => "va_vdst(0)",
        }
    }
}
