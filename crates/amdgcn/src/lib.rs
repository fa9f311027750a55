//! The target for AMD's GCN and RDNA processors: everything from optimized IR to a code object.
//!
//! [`PIPELINE`] lowers the IR and gives it structured control flow. [`generate`] then takes each function through
//! selection, scheduling, register allocation, waits and hazards, and writes the result in one of three [`Form`]s.

mod abi;
mod allocate;
mod bounds;
mod builtin;
mod constraint;
mod denormals;
mod emit;
#[cfg(test)]
mod file_tests;
mod isa;
mod legality;
mod machine;
mod passes;
mod pipeline;
mod processor;
mod program;
mod schedule;
mod select;
mod space;
mod target;

pub use crate::builtin::variation;
pub use crate::emit::{Form, Kernel, Output, name_of};
pub use crate::isa::parse::plain_mnemonic;
pub use crate::isa::samples::{reassemble, sample_instructions};
pub use crate::machine::Spills;
pub use crate::pipeline::{MACHINE_PIPELINE, OPTIMIZER_START, PIPELINE, generate};
pub use crate::processor::{PROCESSORS, Processor, Subtarget};
pub use crate::schedule::HotLoop;
pub use crate::target::{Amdgcn, Options, TRIPLE, data_layout};
