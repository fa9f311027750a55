//! What a kernel can do wrong, and where it did so.

use std::fmt;

use warpsmith_ir::{Symbol, Value};

use super::Space;

/// A fault, with the thread and instruction that caused it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}\n  in thread {thread:?} of block {block:?}\n  at {instruction}")]
pub struct Fault {
    pub kind: FaultKind,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub instruction: String,
    /// The same instruction by its ids, if the code that ran was IR.
    pub origin: Option<Origin>,
    /// What the kernel printed before the fault.
    pub printed: String,
}

/// An instruction of an IR module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub function: Symbol,
    pub instruction: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// `nearest` describes the address relative to the closest allocation.
    #[error("out-of-bounds {access}: {nearest}")]
    OutOfBounds { access: Access, nearest: String },
    #[error("misaligned {access}: the address must be a multiple of {alignment}")]
    Misaligned { access: Access, alignment: u64 },
    #[error("{0}, which is read-only")]
    ReadOnly(Access),
    #[error("atomic operation on local memory")]
    LocalAtomic,
    #[error("a barrier can never complete: {0}")]
    Deadlock(String),
    #[error("the run passed its limit of {0} instructions")]
    StepLimit(u64),
    #[error("the run was interrupted")]
    Interrupted,
    /// The launch starts again with more blocks resident, so no caller sees this.
    #[error("a block keeps polling global memory")]
    Polling,
    #[error("trap")]
    Trap,
    #[error("assertion failed: {0}")]
    Assertion(String),
    #[error("stack overflow")]
    StackOverflow,
    #[error("no room for {size} bytes in {space} memory")]
    OutOfMemory { space: Space, size: u64 },
    /// Says what the poison was used as.
    #[error("poison is {0}")]
    Poison(String),
    #[error("division by zero")]
    DivisionByZero,
    #[error("`unreachable` is reached")]
    Unreachable,
    /// A register or memory is used before a wait has covered the access that fills it.
    #[error("missing wait: {0}")]
    MissingWait(String),
    /// Instructions are closer together, or share more, than the hardware can cope with.
    #[error("hazard: {0}")]
    Hazard(String),
    /// A kernel uses a register that it did not ask for.
    #[error("undeclared register: {0}")]
    UndeclaredRegister(String),
    #[error("data race: nothing orders this {access} after {}", other.deed)]
    Race { access: Access, other: Box<Witness> },
    #[error("uninitialized {0}: nothing has written there")]
    Uninitialized(Access),
    #[error("not all threads of the block reach a barrier")]
    DivergentBarrier(Box<Witness>),
    /// The code may be right, but the executor cannot run it.
    #[error("cannot run this: {0}")]
    Unsupported(String),
    /// Anything else that the instruction set leaves undefined, such as a call through a wild pointer.
    #[error("{0}")]
    Undefined(String),
}

impl FaultKind {
    /// The second thread that the fault is about.
    pub fn witness(&self) -> Option<&Witness> {
        match self {
            Self::Race { other, .. } | Self::DivergentBarrier(other) => Some(other),
            _ => None,
        }
    }
}

/// What another thread did, at the instruction that its executor numbers `site`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Witness {
    pub deed: &'static str,
    pub block: [u32; 3],
    pub thread: usize,
    pub site: u32,
}

/// A memory access, with a generic address resolved to its space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub is_write: bool,
    pub space: Space,
    pub address: u64,
    pub size: usize,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.is_write { "write" } else { "read" };
        write!(f, "{verb} of {} bytes at {:#x} in {} memory", self.size, self.address, self.space)
    }
}

/// The line of a fault's message that cites the source of its instruction. Column 0 is unknown.
pub fn source_line(file: &str, line: u64, column: u64) -> String {
    if column == 0 { format!("\n  from {file}:{line}") } else { format!("\n  from {file}:{line}:{column}") }
}
