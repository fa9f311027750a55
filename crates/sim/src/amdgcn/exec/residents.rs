//! Runs the blocks that are resident at once: each in turn, and within it each wave in turn.
//!
//! [`Block`] holds the state of the block whose turn it is. That of the others is parked in their [`Resident`]s.

use std::mem::swap;
use std::ops::Range;

use super::Block;
use super::named_barriers::NamedBarriers;
use super::segments::OnChip;
use super::wave::{Progress, Wave};
use crate::amdgcn::check::barriers::LdsStores;
use crate::amdgcn::check::scalar_cache::LoadsInFlight;
use crate::amdgcn::timing::compute_unit::Path;
use crate::runtime::{Fault, FaultKind, coordinates};

struct Resident {
    /// Those that have not ended.
    waves: Vec<Wave>,
    paths: Vec<Path>,
    /// The time of the slowest wave that has ended.
    cycles: u64,
    on_chip: OnChip,
    scalar_loads: LoadsInFlight,
    lds_stores: LdsStores,
    named_barriers: NamedBarriers,
    arrivals: [u64; 2],
}

impl Block<'_> {
    /// Runs these blocks of the grid, and returns the sum of the cycles that each one's slowest wave took.
    pub(super) fn run_together(&mut self, indices: Range<u64>) -> Result<u64, Box<Fault>> {
        let blocks = Vec::from_iter(indices.clone().map(|index| coordinates(index, self.machine.grid_size)));
        self.machine.begin_blocks(&blocks, self.dispatch.target.wave_size);
        let mut residents = Vec::from_iter((0..blocks.len()).map(|position| self.start(position)));
        while let Some(oldest) = residents.iter().position(|resident| !resident.waves.is_empty()) {
            let clock = self.machine.issued();
            for (position, resident) in residents.iter_mut().enumerate().filter(|(_, it)| !it.waves.is_empty()) {
                self.machine.switch_to(position);
                self.exchange(resident);
                self.give_turns(resident)?;
                self.exchange(resident);
            }
            if self.machine.issued() == clock {
                self.machine.switch_to(oldest);
                let kind = FaultKind::Deadlock("every wave waits at a barrier that cannot complete".into());
                return Err(self.machine.fault(kind, residents[oldest].waves[0].first_thread(), "a barrier".into()));
            }
        }
        for (index, resident) in indices.zip(&residents) {
            self.rounds.add_block(index, &resident.paths, &self.code, self.dispatch);
        }
        Ok(residents.iter().map(|resident| resident.cycles).sum())
    }

    fn start(&mut self, position: usize) -> Resident {
        self.machine.switch_to(position);
        let wave_size = self.dispatch.target.wave_size;
        let waves = self.machine.threads_per_block().div_ceil(wave_size);
        Resident {
            waves: Vec::from_iter((0..waves).map(|index| Wave::new(self, index))),
            paths: vec![Path::default(); waves],
            cycles: 0,
            on_chip: OnChip::new(self.dispatch, waves * wave_size),
            scalar_loads: LoadsInFlight::new(),
            lds_stores: LdsStores::new(waves),
            named_barriers: NamedBarriers::new(self.dispatch.descriptor.named_barriers, waves),
            arrivals: [0; 2],
        }
    }

    fn exchange(&mut self, resident: &mut Resident) {
        swap(&mut self.segments.on_chip, &mut resident.on_chip);
        swap(&mut self.segments.scalar_cache.in_flight, &mut resident.scalar_loads);
        swap(&mut self.lds_stores, &mut resident.lds_stores);
        swap(&mut self.named_barriers, &mut resident.named_barriers);
        swap(&mut self.arrivals, &mut resident.arrivals);
    }

    fn give_turns(&mut self, resident: &mut Resident) -> Result<(), Box<Fault>> {
        let mut turn = 0;
        while let Some(wave) = resident.waves.get_mut(turn) {
            let progress = wave.resume(self)?;
            if let Some(calls) = self.dispatch.services.host_calls {
                let served = calls.serve(self.machine, &mut self.messages);
                served.map_err(|kind| self.machine.fault(kind, wave.first_thread(), "a host call".into()))?;
            }
            if progress == Progress::Finished {
                let finished = resident.waves.remove(turn);
                resident.cycles = finished.alone.timeline.now().max(resident.cycles);
                resident.paths[finished.index] = finished.path;
                self.machine.barriers.exit_warp();
            } else {
                turn += 1;
            }
        }
        Ok(())
    }
}
