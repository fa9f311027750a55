//! A simulator for AMD's HSA code objects from any compiler, written from AMD's manuals.
//!
//! It does what the HSA runtime and a GPU would: [`load`] reads the file, [`dispatch`] lays out a launch, [`decode`]
//! turns bytes into instructions the first time that they are reached, and [`exec`] runs those a wave at a time.
//! What each opcode means is a row in [`isa`], and what sets a processor apart is a row in [`processor`].
//!
//! Hardware lets wrong code give the right answer most of the time, so [`check`] fails whatever is right only by luck:
//! a missing wait, a hazard, a register that the kernel did not declare. Meanwhile [`timing`] estimates how
//! long each wave takes.

mod check;
mod code;
mod decode;
mod dispatch;
mod exec;
mod host;
mod instruction;
mod isa;
mod load;
mod processor;
mod registers;
mod timing;

pub use load::{CodeObject, LoadError};

use crate::launch::{Launch, LaunchError, Outcome};
use crate::runtime::{Limits, RunError};

/// Loads a code object and simulates one launch. A file that cannot be loaded is a [`RunError::Launch`].
pub fn run(code_object: &[u8], launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
    let object = CodeObject::load(code_object).map_err(|cause| LaunchError::Invalid(cause.to_string()))?;
    object.run(launch, limits)
}
