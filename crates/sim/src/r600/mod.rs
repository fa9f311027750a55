//! A simulator for the compute kernels of Evergreen, Northern Islands and Cayman, from any compiler.
//!
//! A kernel is a short *control-flow* program whose instructions start *clauses* of arithmetic or of fetches. [`load`]
//! reads the file, [`control`] and [`bundle`] decode a whole kernel before it starts, and [`wave`] runs it under a
//! mask of lanes. No tool disassembles this code, so the evidence for each encoding is llc's bytes beside its listing;
//! what llc never emits is as Mesa's driver encodes it.
//!
//! Hardware gives junk, not a fault, for a bundle that asks too much of it, so [`rules`] refuses those.

mod arithmetic;
mod bundle;
mod control;
mod dispatch;
mod load;
mod memory;
mod opcodes;
mod rules;
mod wave;

pub use load::{LoadError, Object, is_object};

use crate::launch::{Launch, LaunchError, Outcome};
use crate::runtime::{Limits, RunError};

/// Loads an object and simulates one launch. A file that cannot be loaded is a [`RunError::Launch`].
pub fn run(object: &[u8], launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
    Object::load(object).map_err(|cause| LaunchError::Invalid(cause.to_string()))?.run(launch, limits)
}
