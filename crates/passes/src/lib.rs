//! The pass driver, analyses, and the passes that targets share.
//!
//! A pass is a plain function. A target lists the ones it wants in a table of [`Pass`]es, and a shared pass learns
//! about the machine only by asking the [`Target`].

pub mod analysis;
pub mod codegen;
pub mod combine;
mod context;
pub mod control;
pub mod dead_code;
mod driver;
pub mod dwarf;
pub mod edit;
pub mod image;
pub mod interprocedural;
pub mod legalize;
pub mod link;
pub mod loops;
pub mod lower;
pub mod memory;
mod optimizer;
mod options;
mod order;
mod pass;
pub mod prepare;
pub mod propagate;
pub mod remarks;
pub mod structurize;
pub mod support;
pub mod symbols;
mod target;

pub use crate::context::{Context, FloatMode};
pub use crate::driver::{
    Debugging, Driver, History, MachinePass, MachinePipeline, MachineUnit, Printer, Stage, Step, Timeline,
};
pub use crate::optimizer::Optimizer;
pub use crate::options::CommonOptions;
pub use crate::pass::{Change, Level, Nested, Pass};
pub use crate::target::Target;
