//! Runs a launch: blocks one after another, and the waves of a block in turns.

mod indexing;
mod lanes;
mod matrix;
mod named_barriers;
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
use wave::{Progress, Wave};

use super::check::barriers::LdsStores;
use super::check::scalar_cache::ScalarCache;
use super::code::{Code, Warnings};
use super::dispatch::{Dispatch, PRINTF_BUFFER_SIZE};
use super::host::{Messages, print_buffer};
use super::load::CodeObject;
use super::timing::compute_unit::{Path, Rounds};
use crate::launch::{Launch, Outcome};
use crate::runtime::{AddressWidth, Fault, FaultKind, Limits, Machine, Memory, RunError, Totals, coordinates};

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

/// What the waves of a block share.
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
        let mut machine = Machine::new(launch, Memory::new(AddressWidth::Bits64), limits)?;
        let dispatch = &Dispatch::new(self, launch, &mut machine)?;
        let waves = machine.threads_per_block().div_ceil(dispatch.target.wave_size);
        let mut record = Record::new(Rounds::new(dispatch, launch.grid, waves));
        machine.run_grid(machine.block_count(), &mut record, |machine, record, indices| {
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
            for index in indices {
                record.cycles += block.run(index)?;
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

impl Block<'_> {
    /// Runs the grid's `index`th block, and returns the cycles that its slowest wave took.
    fn run(&mut self, index: u64) -> Result<u64, Box<Fault>> {
        let threads = self.machine.threads_per_block();
        let wave_size = self.dispatch.target.wave_size;
        self.machine.begin_block(coordinates(index, self.machine.grid_size), wave_size);
        self.segments.begin_block(threads.next_multiple_of(wave_size));
        let mut waves = Vec::from_iter((0..threads.div_ceil(wave_size)).map(|index| Wave::new(self, index)));
        self.lds_stores = LdsStores::new(waves.len());
        self.named_barriers = NamedBarriers::new(self.dispatch.descriptor.named_barriers, waves.len());
        self.arrivals = [0; 2];
        let mut cycles = 0;
        let mut paths = vec![Path::default(); waves.len()];
        while !waves.is_empty() {
            let clock = self.machine.issued();
            let mut turn = 0;
            while let Some(wave) = waves.get_mut(turn) {
                let progress = wave.resume(self)?;
                if let Some(calls) = self.dispatch.services.host_calls {
                    let served = calls.serve(self.machine, &mut self.messages);
                    served.map_err(|kind| self.machine.fault(kind, wave.first_thread(), "a host call".into()))?;
                }
                if progress == Progress::Finished {
                    let finished = waves.remove(turn);
                    cycles = finished.alone.timeline.now().max(cycles);
                    paths[finished.index] = finished.path;
                    self.machine.barriers.exit_warp();
                } else {
                    turn += 1;
                }
            }
            if let Some(stuck) = waves.first().filter(|_| self.machine.issued() == clock) {
                let kind = FaultKind::Deadlock("every wave waits at a barrier that cannot complete".into());
                return Err(self.machine.fault(kind, stuck.first_thread(), "a barrier".into()));
            }
        }
        self.rounds.add_block(index, &paths, &self.code, self.dispatch);
        Ok(cycles)
    }
}
