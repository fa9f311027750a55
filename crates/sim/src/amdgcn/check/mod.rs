//! The rules that hardware leaves to the compiler.
//!
//! Those that concern one instruction are checked once, by [`examine`] and [`errata`]. [`waits`], [`hazards`], [`matrix`],
//! [`forwarding`], [`overwrites`], [`clauses`], [`translations`], [`barriers`] and [`scalar_cache`] concern sequences, and follow each wave as it runs.
//! Most see an instruction only as a list of [`Use`]s of registers.

pub mod barriers;
mod clauses;
pub mod errata;
mod forwarding;
mod hazards;
mod limits;
pub mod matrix;
mod overwrites;
pub mod rules;
pub mod scalar_cache;
mod translations;
mod uses;
mod waits;

pub use uses::{Role, Use};

use super::instruction::{Instruction, Kind};
use super::processor::{Features, Target};
use super::registers::{Banks, Budget, Mode};
use super::timing::speeds::Cost;
use crate::runtime::FaultKind;

/// An instruction that is legal in itself, with what the checks on sequences and the model of time need to know.
#[derive(Clone, Debug)]
pub struct Examined {
    pub instruction: Instruction,
    /// What it was decoded with.
    pub banks: Banks,
    pub uses: Vec<Use>,
    pub queues: waits::Queues,
    pub cost: Cost,
    exposure: hazards::Exposure,
    scalars: forwarding::ScalarUses,
}

pub fn examine(instruction: Instruction, banks: Banks, target: Target, budget: Budget) -> Result<Examined, FaultKind> {
    let kind = &instruction.kind;
    let processor = target.processor;
    let uses = uses::list(kind, target);
    limits::check_budget(&uses, budget)?;
    limits::check_operands(kind, processor)?;
    Ok(Examined {
        queues: waits::Queues::new(kind, processor),
        cost: Cost::new(kind, target),
        exposure: hazards::Exposure::new(processor.hazards, kind, &uses),
        scalars: forwarding::ScalarUses::new(kind, &uses),
        instruction,
        banks,
        uses,
    })
}

/// What the checks on sequences remember of one wave.
#[derive(Debug, Default)]
pub struct History {
    pub waits: waits::Waits,
    hazards: hazards::Hazards,
    matrix_unit: matrix::MatrixUnit,
    forwarding: forwarding::Forwarding,
    clause: clauses::Clause,
    overwrites: overwrites::Overwrites,
    translations: translations::Translations,
}

impl History {
    /// Checks the instruction at `position` against those before it, and then records it.
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64, target: Target, mode: Mode) -> Result<(), Conflict> {
        let processor = target.processor;
        self.waits.issue(examined, position, processor)?;
        self.hazards.issue(examined, position, processor.hazards)?;
        processor.matrix_hazards.map_or(Ok(()), |rules| self.matrix_unit.issue(examined, position, rules))?;
        self.forwarding.issue(examined, position, target)?;
        if processor.has(Features::WRITES_OVERTAKE_READS) {
            self.overwrites.issue(examined, position)?;
        }
        if processor.has(Features::TRANSLATION_COUNTER) {
            let is_exposed = target.may_replay && mode.has(Mode::REPLAYS_GROUPS);
            return if is_exposed { self.translations.issue(examined, position, &self.waits) } else { Ok(()) };
        }
        // On RDNA, LLVM keeps only clauses of scalar loads fit for a replay.
        if processor.generation().is_rdna() && matches!(examined.instruction.kind, Kind::Transfer(_)) {
            self.clause = clauses::Clause::default();
            return Ok(());
        }
        if target.may_replay { self.clause.issue(examined, position) } else { Ok(()) }
    }
}

/// An instruction breaks a rule because of an earlier one, whose name goes where `message` has `{}`.
pub struct Conflict {
    pub kind: fn(String) -> FaultKind,
    pub message: String,
    pub earlier: u64,
}
