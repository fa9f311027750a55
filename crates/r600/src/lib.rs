//! The R600 target: AMD's VLIW processors, from the Radeon HD 2000 to Cayman.
//!
//! A program is a short list of control-flow instructions that start *clauses* of arithmetic or of fetches. Arithmetic
//! comes in VLIW *bundles* of up to five operations: one in each vector slot (x, y, z and w), and one in the trans slot.
//! A register has four *channels*, and a vector slot writes the channel of its name. So this back end keeps every value a
//! scalar, lets the scheduler choose its channel while filling a bundle, and only then numbers the registers.
//!
//! No manual of the family was at hand. Hardware facts come from Mesa's driver and from what llc emits.

mod allocate;
mod builtin;
mod emit;
mod isa;
mod legality;
mod machine;
mod passes;
mod pipeline;
mod predicate;
mod processor;
mod program;
mod schedule;
mod select;
mod space;
mod target;

pub use crate::emit::{Code, Form, Kernel};
pub use crate::pipeline::{MACHINE_PIPELINE, OPTIMIZER_START, PIPELINE, generate};
pub use crate::processor::Processor;
pub use crate::target::{R600, TRIPLE, data_layout, is_r600};
