//! Runs a launch: blocks one after another, and the waves of a block in turns.

mod indexing;
mod lanes;
mod matrix;
mod resource;
mod scalar;
mod segments;
mod transfer;
mod tuples;
mod vector;
mod wave;

use segments::Segments;
use wave::{Progress, Wave};

use super::check::barriers::LdsStores;
use super::code::Code;
use super::dispatch::Dispatch;
use super::load::CodeObject;
use super::timing::compute_unit::{Path, Rounds};
use crate::launch::{Launch, Outcome};
use crate::runtime::{AddressWidth, Fault, FaultKind, Limits, Machine, Memory, RunError};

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
    machine: Machine,
    segments: Segments<'a>,
    lds_stores: LdsStores,
    /// When the last wave so far reached each barrier, by the parity of its number.
    arrivals: [u64; 2],
    rounds: Rounds,
}

impl CodeObject {
    /// Simulates a launch of one of its kernels. Every run starts from freshly initialized variables.
    pub fn run(&self, launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
        let mut machine = Machine::new(launch, Memory::new(AddressWidth::Bits64), limits)?;
        let dispatch = &Dispatch::new(self, launch, &mut machine)?;
        let code = Code::new(dispatch);
        let segments = Segments::new(dispatch);
        let rounds =
            Rounds::new(dispatch, launch.grid, machine.threads_per_block().div_ceil(dispatch.target.wave_size));
        let lds_stores = LdsStores::default();
        let mut block = Block { dispatch, code, machine, segments, lds_stores, arrivals: [0; 2], rounds };
        let cycles = block.machine.blocks().map(|id| block.run(id)).sum::<Result<_, _>>()?;
        let compute_unit = block.rounds.utilization();
        let warnings = block.code.into_warnings();
        Ok(Outcome { cycles: Some(cycles), compute_unit, warnings, ..block.machine.finish(launch) })
    }
}

impl Block<'_> {
    /// Returns the cycles that its slowest wave took.
    fn run(&mut self, id: [u32; 3]) -> Result<u64, Box<Fault>> {
        let threads = self.machine.threads_per_block();
        let wave_size = self.dispatch.target.wave_size;
        self.machine.begin_block(id, wave_size);
        self.segments.begin_block(threads.next_multiple_of(wave_size));
        let mut waves = Vec::from_iter((0..threads.div_ceil(wave_size)).map(|index| Wave::new(self, index)));
        self.lds_stores = LdsStores::new(waves.len());
        self.arrivals = [0; 2];
        let mut cycles = 0;
        let mut paths = vec![Path::default(); waves.len()];
        // The barrier counts only waves that have not ended, so some wave can always go on.
        while !waves.is_empty() {
            let mut turn = 0;
            while let Some(wave) = waves.get_mut(turn) {
                if wave.resume(self)? == Progress::Finished {
                    let finished = waves.remove(turn);
                    cycles = finished.alone.timeline.now().max(cycles);
                    paths[finished.index] = finished.path;
                    self.machine.barriers.exit_warp();
                } else {
                    turn += 1;
                }
            }
        }
        self.rounds.add_block(&paths, &self.code, self.dispatch);
        Ok(cycles)
    }
}
