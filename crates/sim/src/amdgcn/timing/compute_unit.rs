//! The waves of a compute unit, run together: what one wave waits for, another can fill.
//!
//! Each wave's path is recorded as it executes, and replayed here in order of time. The waves of a SIMD share its scalar,
//! vector and matrix units, and the SIMDs of a compute unit share LDS and the path to memory. Of the waves that could
//! issue, the one with the highest `s_setprio` goes first, and then the oldest (CDNA4 ISA, `S_SETPRIO`).
//!
//! The grid runs on one compute unit, or on one of RDNA's work-group processors, in *rounds* of as many blocks as fit.
//! The first block of a round stands for all of it, so the replay takes time in step with the execution.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Timeline;
use super::speeds::{Claim, Unit};
use crate::amdgcn::check::Examined;
use crate::amdgcn::code::Code;
use crate::amdgcn::dispatch::Dispatch;
use crate::amdgcn::instruction::{Control, Kind};
use crate::amdgcn::registers::Banks;
use crate::launch::Utilization;

/// In a compute unit of GCN or CDNA, and in a work-group processor of RDNA.
const SIMDS: usize = 4;

/// Bounds the memory that a launch which never ends can take: 4 MiB a wave.
const MOST_JUMPS: usize = 1 << 18;

/// What limits the waves that are resident at once, and what they share.
///
/// From ROCm Compute Profiler's "Pipeline descriptions", the RDNA manuals' "Work-groups" and "VGPR Allocation and
/// Alignment", and the occupancy that llc reports.
#[derive(Debug)]
pub struct Capacity {
    /// For each SIMD.
    pub wave_slots: usize,
    /// For each SIMD, in registers of 64 lanes, and how many of those are given out at a time.
    pub vgprs: usize,
    pub vgpr_granule: usize,
    pub lds_bytes: u64,
    /// How many SIMDs share the ports of LDS and of vector memory.
    pub simds_per_port: usize,
}

pub const VEGA: Capacity =
    Capacity { wave_slots: 10, vgprs: 256, vgpr_granule: 4, lds_bytes: 64 << 10, simds_per_port: SIMDS };
pub const CDNA2: Capacity = Capacity { wave_slots: 8, vgprs: 512, vgpr_granule: 8, ..VEGA };
pub const CDNA4: Capacity = Capacity { lds_bytes: 160 << 10, ..CDNA2 };
pub const RDNA: Capacity =
    Capacity { wave_slots: 16, vgprs: 512, vgpr_granule: 8, lds_bytes: 128 << 10, simds_per_port: 2 };
/// LLVM's `Feature1_5xVGPRs`.
pub const LARGE_RDNA: Capacity = Capacity { vgprs: 768, vgpr_granule: 12, ..RDNA };
/// CDNA5 ISA, "Work-groups" and "VGPR Allocation and Alignment".
pub const CDNA5: Capacity = Capacity { lds_bytes: 320 << 10, ..RDNA };

/// The jumps that a wave took. Between them it ran straight on.
#[derive(Clone, Default)]
pub struct Path(Vec<Jump>);

#[derive(Clone, Copy)]
struct Jump {
    from: u64,
    to: u64,
}

impl Path {
    pub fn record(&mut self, from: u64, to: u64) {
        if self.is_whole() {
            self.0.push(Jump { from, to });
        }
    }

    fn is_whole(&self) -> bool {
        self.0.len() < MOST_JUMPS
    }
}

/// The rounds of a launch so far.
pub struct Rounds {
    blocks_per_round: u64,
    blocks: u64,
    waves_per_simd: u64,
    /// `None` once a path was too long to keep.
    totals: Option<Totals>,
}

#[derive(Default)]
struct Totals {
    cycles: u64,
    /// Summed over the SIMDs that have waves: all their cycles, and those of their matrix instructions.
    simd_cycles: u64,
    matrix_cycles: u64,
}

impl Rounds {
    pub fn new(dispatch: &Dispatch, grid: [u32; 3], waves_per_block: usize) -> Self {
        let capacity = dispatch.target.processor.capacity;
        let budget = dispatch.descriptor.budget;
        let vgprs = usize::from(budget.vectors + budget.accumulators) * dispatch.target.wave_size / 64;
        let slots = capacity.wave_slots.min(capacity.vgprs / vgprs.next_multiple_of(capacity.vgpr_granule));
        let by_slots = (slots * SIMDS / waves_per_block) as u64;
        let by_lds = capacity.lds_bytes.checked_div(dispatch.lds_size).unwrap_or(u64::MAX);
        let blocks = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let blocks_per_round = by_slots.min(by_lds).min(blocks).max(1);
        let waves_per_simd = (blocks_per_round * waves_per_block as u64).div_ceil(SIMDS as u64);
        Rounds { blocks_per_round, blocks, waves_per_simd, totals: Some(Totals::default()) }
    }

    /// Takes the paths of the waves of the grid's `index`th block.
    pub fn add_block(&mut self, index: u64, paths: &[Path], code: &Code, dispatch: &Dispatch) {
        let starts_round = index.is_multiple_of(self.blocks_per_round);
        let copies = self.blocks_per_round.min(self.blocks - index) as usize;
        if !starts_round {
            return;
        }
        self.totals.take_if(|_| !paths.iter().all(Path::is_whole));
        let Some(totals) = &mut self.totals else { return };
        let mut unit = ComputeUnit::new(paths, copies, dispatch);
        unit.run(code);
        totals.cycles += unit.end;
        totals.simd_cycles += unit.end * unit.waves.len().min(SIMDS) as u64;
        totals.matrix_cycles += unit.matrix_cycles;
    }

    /// The same launch, with no rounds yet.
    pub fn fork(&self) -> Rounds {
        Rounds { totals: Some(Totals::default()), ..*self }
    }

    pub fn join(&mut self, later: Rounds) {
        self.totals = self.totals.take().zip(later.totals).map(|(first, second)| Totals {
            cycles: first.cycles + second.cycles,
            simd_cycles: first.simd_cycles + second.simd_cycles,
            matrix_cycles: first.matrix_cycles + second.matrix_cycles,
        });
    }

    pub fn utilization(&self) -> Option<Utilization> {
        let totals = self.totals.as_ref()?;
        let matrix_busy = totals.matrix_cycles as f64 / totals.simd_cycles.max(1) as f64;
        Some(Utilization { cycles: totals.cycles, waves_per_simd: self.waves_per_simd, matrix_busy })
    }
}

struct Wave<'a> {
    position: u64,
    jumps: &'a [Jump],
    timeline: Timeline,
    priority: u8,
    block: usize,
    /// How many of its block's barriers must have completed before it gets past a wait for one.
    awaited_barriers: u64,
}

#[derive(Clone, Default)]
struct Barrier {
    live_waves: usize,
    arrived: usize,
    completed: u64,
    waiting: Vec<usize>,
}

/// A wave that may be able to issue. The least goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    time: u64,
    priority: Reverse<u8>,
    wave: usize,
}

struct ComputeUnit<'a> {
    /// The oldest first. They are dealt out to the SIMDs in turn.
    waves: Vec<Wave<'a>>,
    candidates: BinaryHeap<Reverse<Candidate>>,
    /// One for each block.
    barriers: Vec<Barrier>,
    /// When each SIMD's units are free. A shared port is kept by the first SIMD that has it.
    free: [[u64; Unit::COUNT]; SIMDS],
    simds_per_port: usize,
    branch_cycles: u64,
    matrix_cycles: u64,
    end: u64,
}

impl<'a> ComputeUnit<'a> {
    fn new(paths: &'a [Path], blocks: usize, dispatch: &Dispatch) -> Self {
        let processor = dispatch.target.processor;
        let waves = (0..blocks * paths.len()).map(|index| Wave {
            position: dispatch.descriptor.entry,
            jumps: &paths[index % paths.len()].0,
            timeline: Timeline::default(),
            priority: 0,
            block: index / paths.len(),
            awaited_barriers: 0,
        });
        ComputeUnit {
            waves: waves.collect(),
            candidates: BinaryHeap::new(),
            barriers: vec![Barrier { live_waves: paths.len(), ..Barrier::default() }; blocks],
            free: Default::default(),
            simds_per_port: processor.capacity.simds_per_port,
            branch_cycles: processor.speeds.branch,
            matrix_cycles: 0,
            end: 0,
        }
    }

    fn run(&mut self, code: &Code) {
        for wave in 0..self.waves.len() {
            self.offer(wave);
        }
        while let Some(Reverse(Candidate { time, wave, .. })) = self.candidates.pop() {
            let examined = code
                .fetch(self.waves[wave].position, Banks::default())
                .expect("the wave has executed this instruction");
            let goes_on = self.stall(wave, examined) > time || self.issue(wave, examined);
            if goes_on {
                self.offer(wave);
            }
        }
    }

    fn offer(&mut self, wave: usize) {
        let Wave { timeline, priority, .. } = &self.waves[wave];
        self.candidates.push(Reverse(Candidate { time: timeline.now(), priority: Reverse(*priority), wave }));
    }

    /// Holds a wave until its next instruction has its operands and its units, and returns that time.
    fn stall(&mut self, wave: usize, examined: &Examined) -> u64 {
        let Claim { unit, vector_issue, awaits_matrix, .. } = examined.cost.claim;
        let free = &self.free[wave % SIMDS];
        let needed = [
            unit.filter(|unit| !unit.is_port()),
            (vector_issue > 0).then_some(Unit::Vector),
            awaits_matrix.then_some(Unit::Matrix),
        ];
        let timeline = &mut self.waves[wave].timeline;
        timeline.await_operands(examined);
        for unit in needed.into_iter().flatten() {
            timeline.stall_until(free[unit as usize]);
        }
        timeline.now()
    }

    /// Returns whether the wave goes on, rather than ending or waiting at a barrier.
    fn issue(&mut self, index: usize, examined: &Examined) -> bool {
        let Claim { unit, pace, vector_issue, .. } = examined.cost.claim;
        let wave = &mut self.waves[index];
        let simd = index % SIMDS;
        let now = wave.timeline.now();
        let mut start = now;
        if let Some(unit) = unit {
            let owner = if unit.is_port() { simd - simd % self.simds_per_port } else { simd };
            let free = &mut self.free[owner][unit as usize];
            start = now.max(*free);
            *free = start + pace.busy;
        }
        if vector_issue > 0 {
            self.free[simd][Unit::Vector as usize] = now + vector_issue;
        }
        wave.timeline.start(examined, start + pace.latency);
        match wave.jumps {
            [Jump { from, to }, later @ ..] if *from == wave.position => {
                wave.position = *to;
                wave.jumps = later;
                wave.timeline.stall_for(self.branch_cycles);
            }
            _ => wave.position += examined.instruction.size,
        }
        match examined.instruction.kind {
            Kind::Matrix(_) => {
                self.matrix_cycles += pace.busy;
                self.end = self.end.max(start + pace.busy);
            }
            Kind::Control(Control::SetPriority(priority)) => wave.priority = priority,
            Kind::Control(Control::Barrier { arrives, waits }) => return self.meet_barrier(index, arrives, waits),
            Kind::Control(Control::End) => {
                self.end = self.end.max(wave.timeline.now());
                self.barriers[wave.block].live_waves -= 1;
                self.release_if_complete(index);
                return false;
            }
            _ => {}
        }
        true
    }

    fn meet_barrier(&mut self, index: usize, arrives: bool, waits: bool) -> bool {
        let block = self.waves[index].block;
        if arrives {
            self.barriers[block].arrived += 1;
            self.waves[index].awaited_barriers = self.barriers[block].completed + 1;
            self.release_if_complete(index);
        }
        let is_held = waits && self.barriers[block].completed < self.waves[index].awaited_barriers;
        if is_held {
            self.barriers[block].waiting.push(index);
        }
        !is_held
    }

    /// Lets the block go on if all its live waves have arrived, now that `latest` has arrived or ended.
    fn release_if_complete(&mut self, latest: usize) {
        let now = self.waves[latest].timeline.now();
        let barrier = &mut self.barriers[self.waves[latest].block];
        if barrier.arrived < barrier.live_waves {
            return;
        }
        barrier.arrived = 0;
        barrier.completed += 1;
        for wave in std::mem::take(&mut barrier.waiting) {
            self.waves[wave].timeline.stall_until(now);
            self.offer(wave);
        }
    }
}
