//! How an instruction touches memory: alignment, ordering and the threads that it synchronizes with.

use crate::{Align, keywords};

keywords! {
    pub enum Ordering {
        NotAtomic = "",
        Unordered = "unordered",
        Monotonic = "monotonic",
        Acquire = "acquire",
        Release = "release",
        AcqRel = "acq_rel",
        SeqCst = "seq_cst",
    }
}

impl Ordering {
    pub fn is_atomic(self) -> bool {
        self != Self::NotAtomic
    }

    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    pub fn releases(self) -> bool {
        self >= Self::Release
    }

    /// The weakest ordering that gives both.
    pub fn join(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Acquire, Self::Release) => Self::AcqRel,
            (_, stronger) => stronger,
        }
    }
}

keywords! {
    /// A `syncscope`, by the names of all targets. AMD's `one-as` forms order only the address space accessed.
    pub enum Scope {
        System = "",
        Thread = "singlethread",
        Block = "block",
        Cluster = "cluster",
        Device = "device",
        Wavefront = "wavefront",
        Workgroup = "workgroup",
        Agent = "agent",
        SystemOneSpace = "one-as",
        ThreadOneSpace = "singlethread-one-as",
        WavefrontOneSpace = "wavefront-one-as",
        WorkgroupOneSpace = "workgroup-one-as",
        ClusterOneSpace = "cluster-one-as",
        AgentOneSpace = "agent-one-as",
    }
}

/// The terms of one memory access. Whether it is volatile is among the instruction's flags.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub align: Align,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Access {
    pub const fn plain(align: Align) -> Self {
        Self { align, ordering: Ordering::NotAtomic, scope: Scope::System }
    }

    /// The same terms for an address `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Self {
        Self { align: self.align.at_offset(offset), ..self }
    }
}

keywords! {
    /// In LLVM's order.
    pub enum RmwOp {
        Xchg = "xchg",
        Add = "add",
        Sub = "sub",
        And = "and",
        Nand = "nand",
        Or = "or",
        Xor = "xor",
        Max = "max",
        Min = "min",
        UMax = "umax",
        UMin = "umin",
        FAdd = "fadd",
        FSub = "fsub",
        FMax = "fmax",
        FMin = "fmin",
        UIncWrap = "uinc_wrap",
        UDecWrap = "udec_wrap",
        USubCond = "usub_cond",
        USubSat = "usub_sat",
        FMaximum = "fmaximum",
        FMinimum = "fminimum",
    }
}

impl RmwOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMax | Self::FMin | Self::FMaximum | Self::FMinimum)
    }
}

keywords! {
    /// An operation on a run of bytes.
    pub enum BulkOp {
        Copy = "memcpy",
        Move = "memmove",
        Set = "memset",
    }
}
