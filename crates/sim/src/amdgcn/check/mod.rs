//! The rules that hardware leaves to the compiler.
//!
//! Those that concern one instruction are checked once, by [`examine`]. [`waits`], [`hazards`], [`clauses`] and
//! [`barriers`] concern sequences, and follow each wave as it runs. Most see an instruction only as a list of [`Use`]s
//! of registers.

pub mod barriers;
pub mod clauses;
pub mod hazards;
mod limits;
mod uses;
pub mod waits;

pub use uses::{Role, Use};

use super::instruction::Instruction;
use super::processor::Processor;
use super::registers::Budget;
use crate::runtime::FaultKind;

/// An instruction that is legal in itself, with what the checks on sequences need to know about it.
#[derive(Clone, Debug)]
pub struct Examined {
    pub instruction: Instruction,
    uses: Vec<Use>,
    exposure: hazards::Exposure,
}

pub fn examine(instruction: Instruction, processor: &Processor, budget: Budget) -> Result<Examined, FaultKind> {
    let uses = uses::list(&instruction.kind, processor);
    limits::check_budget(&uses, budget)?;
    limits::check_operands(&instruction.kind, processor)?;
    let exposure = hazards::Exposure::new(processor.hazards, &instruction.kind, &uses);
    Ok(Examined { instruction, uses, exposure })
}

/// An instruction breaks a rule because of an earlier one, whose name goes where `message` has `{}`.
pub struct Conflict {
    pub kind: fn(String) -> FaultKind,
    pub message: String,
    pub earlier: u64,
}
