//! Orders each block's instructions, between those that nothing may pass.
//!
//! Registers come first. Where the program's order needs so many that few waves fit, an order of lower
//! [pressure] is sought, and what still does not fit is spilled. The registers that are then free at that occupancy go to
//! hiding [latency], that of the reloads included. So a spill is never traded for latency.

mod classes;
mod costs;
mod graph;
mod groups;
mod hot_loops;
mod latency;
mod pressure;

pub use self::hot_loops::{HotLoop, hot_loops};
use self::latency::Limits;
use crate::allocate;
use crate::allocate::rematerialize;
use crate::isa::Traits;
use crate::machine::liveness::Liveness;
use crate::machine::{File, Inst, Label, MachineBlock, MachineFunction, Reg};

/// The VGPRs that hiding latency may always take. No processor loses a wave below this.
const FREE_VGPRS: u32 = 24;
/// How many more it may take for loads, outside loops and within them. Larger values gained no cycles on ordinary kernels.
const VGPRS_FOR_LOADS: u32 = 16;
const VGPRS_FOR_LOADS_IN_LOOPS: u32 = 56;
/// A matrix loop gains more from having its next A and B operands in flight than from one more wave. Twice as many
/// cost three production kernels a wave, and gained no cycles.
const MATRIX_HEADROOM: u32 = 16;
/// What code that spills anyway keeps free for its reloads: two of the widest.
const SPILL_HEADROOM: u32 = 8;
/// Loads that rise into the last registers of a file fragment it, and the allocator would have to move their tuples.
const FRAGMENTATION: u32 = 4;
/// Scalar loads may rise until this many SGPRs are live. The rest are for masks and for aligning tuples.
const SGPR_LIMIT: u32 = 80;
/// No instruction needs more registers than this beyond its live values, but for a copy of a whole accumulator.
const USUAL_OVERHEAD: u32 = 16;

/// A number for each file that has registers.
type PerFile<T> = [T; 3];

const SGPRS: usize = File::Scalar as usize;
const VGPRS: usize = File::Vector as usize;
const AGPRS: usize = File::Accumulator as usize;

/// The index of a register's file in a [`PerFile`]. A slot has none.
fn file_of(function: &MachineFunction, reg: Reg) -> Option<usize> {
    Some(function.files[reg]).filter(|file| !file.is_slot()).map(|file| file as usize)
}

fn has_matrices(insts: &[Inst]) -> bool {
    insts.iter().any(|inst| inst.op.has(Traits::MATRIX))
}

struct Pressure {
    liveness: Liveness,
    /// At each point.
    counts: PerFile<Vec<u32>>,
}

impl Pressure {
    fn new(function: &MachineFunction, liveness: Liveness) -> Self {
        let counts = [File::Scalar, File::Vector, File::Accumulator].map(|file| liveness.pressure(function, file));
        Self { liveness, counts }
    }

    fn peak(&self, file: usize) -> u32 {
        self.counts[file].iter().copied().max().unwrap_or(0)
    }

    fn peak_in(&self, label: Label, file: usize) -> u32 {
        let points = self.liveness.start(label) as usize..self.liveness.end(label) as usize;
        self.counts[file][points].iter().copied().max().unwrap_or(0)
    }
}

pub fn run(function: &mut MachineFunction) {
    groups::run(function);
    let headroom = if function.blocks.values().any(|block| has_matrices(&block.insts)) { MATRIX_HEADROOM } else { 0 };
    let mut pressure = Pressure::new(function, Liveness::of(function));
    let given_peak = pressure.peak(VGPRS);
    let is_reordered = lower_pressure(function, &pressure, headroom);
    if is_reordered {
        pressure = Pressure::new(function, Liveness::of(function));
    }

    if let Some(goal) = rematerialization_goal(function, pressure.peak(VGPRS), headroom) {
        let liveness = rematerialize::run(function, pressure.liveness, goal);
        pressure = Pressure::new(function, liveness);
    }

    let budget = function.budget;
    let may_spill = pressure.peak(VGPRS) + USUAL_OVERHEAD > budget.vectors
        || pressure.peak(SGPRS) + USUAL_OVERHEAD > budget.scalars
        || function.frame.makes_calls;
    if may_spill {
        let liveness = allocate::lower_pressure(function, pressure.liveness, SPILL_HEADROOM.min(budget.vectors / 8));
        pressure = Pressure::new(function, liveness);
    }

    let free = vgprs_at_occupancy(function, pressure.peak(VGPRS) + pressure.peak(AGPRS) + headroom);
    let free = free.min(budget.vectors).saturating_sub(FRAGMENTATION.min(free / 16));
    let wanted = match (headroom, is_reordered) {
        (1.., _) => free,
        (0, true) => given_peak,
        (0, false) => given_peak + given_peak / 4 + 4,
    };
    let vgprs = wanted.max(FREE_VGPRS).min(free);
    let limits = Limits {
        sgprs: sgpr_limit(function),
        vgprs,
        agprs: budget.accumulators.saturating_sub(FRAGMENTATION),
        for_loads: (vgprs + VGPRS_FOR_LOADS).min(free),
        for_loads_in_loops: (vgprs + VGPRS_FOR_LOADS_IN_LOOPS).min(free),
    };
    let orders = latency::orders(function, &pressure, limits);
    for (block, order) in function.blocks.values_mut().zip(orders) {
        reorder(block, &order);
    }
}

/// Computing values again is worth it against a spill to scratch, or for one more wave where there are few.
fn rematerialization_goal(function: &MachineFunction, peak: u32, headroom: u32) -> Option<rematerialize::Goal> {
    let subtarget = function.subtarget;
    let budget = function.budget;
    let margin = headroom + FRAGMENTATION;
    if peak + margin > budget.vectors {
        let required = (budget.accumulators == 0).then(|| budget.vectors - SPILL_HEADROOM.min(margin));
        return Some(rematerialize::Goal { wanted: budget.vectors.saturating_sub(margin), required });
    }
    let useful = budget.useful_waves;
    let waves = useful.of(subtarget.occupancy(peak + headroom));
    let more = useful.of(waves + useful.step);
    let wanted = subtarget.registers_at(more).saturating_sub(margin);
    (more > waves && 2 * waves < subtarget.most_waves()).then_some(rematerialize::Goal { wanted, required: None })
}

fn sgpr_limit(function: &MachineFunction) -> u32 {
    SGPR_LIMIT.min(function.budget.scalars - 8)
}

/// The most VGPRs and AGPRs that leave as many waves as `needed` would.
fn vgprs_at_occupancy(function: &MachineFunction, needed: u32) -> u32 {
    let budget = function.budget;
    let waves = budget.useful_waves.of(function.subtarget.occupancy(needed));
    function.subtarget.registers_at(waves).min(budget.vectors + budget.accumulators)
}

/// Reorders the blocks whose pressure costs a wave or a spill, if that helps. Returns whether it has.
fn lower_pressure(function: &mut MachineFunction, given: &Pressure, headroom: u32) -> bool {
    let subtarget = function.subtarget;
    let needed = given.peak(VGPRS) + headroom;
    let waves = subtarget.occupancy(needed);
    let spills_sgprs = given.peak(SGPRS) > function.budget.scalars;
    let spills_vgprs = needed > function.budget.vectors;
    if 2 * waves > subtarget.most_waves() && !spills_sgprs && !spills_vgprs {
        return false;
    }

    let goal = subtarget.registers_at((2 * waves).max(subtarget.most_waves() / 2)).min(function.budget.vectors);
    let limits = [sgpr_limit(function), goal.saturating_sub(headroom + FRAGMENTATION), 0];
    let lowest = pressure::orders(function, given, limits);
    let peak = lowest.iter().map(|found| found.peaks[VGPRS]).max().unwrap_or(0);
    let vgpr_limit = vgprs_at_occupancy(function, peak + headroom).min(function.budget.vectors);
    let mut has_changed = false;
    for (label, found) in function.blocks.keys().zip(lowest) {
        let helps = |file: usize, limit: u32| given.peak_in(label, file) > limit.max(found.peaks[file]);
        let frees_vgprs = helps(VGPRS, vgpr_limit.saturating_sub(headroom + FRAGMENTATION.min(vgpr_limit / 16)));
        let frees_sgprs = helps(SGPRS, function.budget.scalars) && found.peaks[VGPRS] <= vgpr_limit;
        if frees_vgprs || frees_sgprs {
            reorder(&mut function.blocks[label], &found.order);
            has_changed = true;
        }
    }
    has_changed
}

fn reorder(block: &mut MachineBlock, order: &[u32]) {
    if !order.is_sorted() {
        let mut old: Vec<Option<Inst>> = block.insts.drain(..).map(Some).collect();
        block.insts.extend(order.iter().filter_map(|&index| old[index as usize].take()));
    }
}
