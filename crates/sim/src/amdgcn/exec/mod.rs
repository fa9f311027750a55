//! Runs a launch: blocks one after another, and the waves of a block in turns.

mod indexing;
mod lanes;
mod matrix;
mod named_barriers;
mod residents;
mod resource;
mod scalar;
mod segments;
mod tensor;
mod transfer;
mod tuples;
mod vector;
mod wave;

use named_barriers::NamedBarriers;
use segments::Segments;

use super::check::barriers::LdsStores;
use super::check::scalar_cache::ScalarCache;
use super::code::{Code, Warnings};
use super::dispatch::{Dispatch, PRINTF_BUFFER_SIZE};
use super::host::{Messages, print_buffer};
use super::load::CodeObject;
use super::timing::compute_unit::Rounds;
use crate::launch::{Launch, LaunchError, Outcome};
use crate::runtime::{AddressWidth, FaultKind, Limits, Machine, Memory, Residency, RunError, Totals};

/// A fault and the lane that caused it, if it was one lane's doing. The wave adds the rest.
struct LaneFault {
    lane: Option<usize>,
    kind: FaultKind,
}

impl From<FaultKind> for LaneFault {
    fn from(kind: FaultKind) -> Self {
        LaneFault { lane: None, kind }
    }
}

/// What the waves of the running block share.
struct Block<'a> {
    dispatch: &'a Dispatch<'a>,
    code: Code<'a>,
    machine: &'a mut Machine,
    segments: Segments<'a>,
    lds_stores: LdsStores,
    named_barriers: NamedBarriers,
    /// When the last wave so far reached each barrier, by the parity of its number.
    arrivals: [u64; 2],
    rounds: &'a mut Rounds,
    messages: Messages,
}

/// What the blocks so far leave, besides memory.
struct Record {
    cycles: u64,
    rounds: Rounds,
    scalar_cache: ScalarCache,
    warnings: Warnings,
}

impl Record {
    fn new(rounds: Rounds) -> Record {
        Record { cycles: 0, rounds, scalar_cache: ScalarCache::default(), warnings: Warnings::default() }
    }
}

impl Totals for Record {
    fn fork(&self) -> Record {
        Record::new(self.rounds.fork())
    }

    fn join(&mut self, later: Record) {
        self.cycles += later.cycles;
        self.rounds.join(later.rounds);
        self.scalar_cache.join(later.scalar_cache);
        self.warnings.join(later.warnings);
    }
}

impl CodeObject {
    /// Simulates a launch of one of its kernels. Every run starts from freshly initialized variables.
    pub fn run(&self, launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
        Residency::least(launch.is_cooperative, |residency| self.run_with(launch, limits, residency))
    }

    fn run_with(&self, launch: &Launch, limits: Limits, residency: Residency) -> Result<Outcome, RunError> {
        let mut machine = Machine::new(launch, Memory::new(AddressWidth::Bits64), limits)?;
        let dispatch = &Dispatch::new(self, launch, &mut machine)?;
        let waves = machine.threads_per_block().div_ceil(dispatch.target.wave_size);
        let mut record = Record::new(Rounds::new(dispatch, launch.grid, waves));
        let batches = machine.batches(residency, dispatch.target.wave_size);
        if launch.is_cooperative {
            machine.check_cooperative(batches).map_err(LaunchError::Invalid)?;
        }
        machine.run_grid(batches.count(), &mut record, |machine, record, indices| {
            let mut block = Block {
                dispatch,
                code: Code::new(dispatch),
                machine,
                segments: Segments::new(dispatch, &mut record.scalar_cache),
                lds_stores: LdsStores::default(),
                named_barriers: NamedBarriers::default(),
                arrivals: [0; 2],
                rounds: &mut record.rounds,
                messages: Messages::default(),
            };
            for batch in indices {
                record.cycles += block.run_together(batches.clusters(batch))?;
            }
            record.warnings.join(block.code.into_warnings());
            Ok(())
        })?;
        if let Some(buffer) = dispatch.services.printf_buffer {
            print_buffer(&mut machine, buffer, PRINTF_BUFFER_SIZE, &self.printf_formats)
                .map_err(|kind| machine.fault(kind, 0, "the end of the launch".into()))?;
        }
        let compute_unit = record.rounds.utilization();
        let warnings = record.warnings.into_texts();
        Ok(Outcome { cycles: Some(record.cycles), compute_unit, warnings, ..machine.finish(launch) })
    }
}
