//! The NVIDIA target: its passes, machine IR and PTX emitter.
//!
//! PTX is not the machine's code: ptxas allocates its registers and schedules it. So this back end selects directly,
//! keeps virtual registers to the end, and spends its effort on what ptxas cannot recover, such as address spaces.

mod abi;
mod annotations;
mod bounds;
mod emit;
mod inspect;
mod kernel_info;
mod legality;
mod machine;
mod passes;
mod pipeline;
mod resources;
mod select;
mod space;
mod target;
mod triple;

pub use warpsmith_nvptx_isa::{Processor, PtxVersion};

pub use crate::emit::Ptx;
pub use crate::inspect::inspect;
pub use crate::kernel_info::KernelInfo;
pub use crate::passes::reflect::on_import as reflect_on_import;
pub use crate::pipeline::{MACHINE_PIPELINE, OPTIMIZER_START, PIPELINE, generate};
pub use crate::resources::{Extent, Kernel, estimate};
pub use crate::target::{Division, Nvptx, Options};
pub use crate::triple::{data_layout, is_nvptx};
