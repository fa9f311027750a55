//! Orders each block's instructions, between those that nothing may pass.
//!
//! Occupancy comes first: where the program's order needs so many registers that few waves fit, a [frugal] order is
//! sought. The registers that are then free at that occupancy go to hiding [latency].

mod costs;
mod frugal;
mod graph;
mod latency;

use super::liveness::Liveness;
use super::*;
use crate::isa::Traits;

/// The vector registers that hiding latency may always take.
const FREE_REGISTERS: u32 = 24;
/// How many more it may take for loads: outside loops, and within them.
const FOR_LOADS: [u32; 2] = [16, 56];
const MANY_WAVES: u32 = 6;
const SCALAR_LIMIT: u32 = 80;

/// A number for the scalar file, and one for the vector file.
type PerFile<T> = [T; 2];

struct Pressure {
    liveness: Liveness,
    /// At each point.
    counts: PerFile<Vec<u32>>,
}

impl Pressure {
    fn of(function: &MachineFunction) -> Self {
        let liveness = Liveness::of(function);
        Self { counts: [File::Scalar, File::Vector].map(|file| liveness.pressure(function, file)), liveness }
    }

    fn peak(&self) -> u32 {
        self.counts[1].iter().copied().max().unwrap_or(0)
    }
}

fn file_of(function: &MachineFunction, reg: Reg) -> usize {
    function.files[reg].is_per_lane().into()
}

pub fn run(function: &mut MachineFunction) {
    let (subtarget, has_matrices) = (function.subtarget, function.insts().any(|inst| inst.op.has(Traits::MATRIX)));
    let budget = function.budget.vectors + if has_matrices { function.budget.accumulators } else { 0 };
    // The allocator loses a few registers to alignment.
    let usable_at = |waves: u32| subtarget.registers_at(waves).min(budget);
    let scalars = SCALAR_LIMIT.min(function.budget.scalars - 8);

    let mut pressure = Pressure::of(function);
    let (needed, waves) = (pressure.peak(), subtarget.occupancy(pressure.peak()));
    let mut wanted = needed + needed / 4 + 4;
    if 2 * waves <= subtarget.most_waves() || needed > budget {
        let goal = usable_at((2 * waves).max(subtarget.most_waves() / 2));
        let (orders, peak) = frugal::orders(function, &pressure, [scalars, goal]);
        if peak < needed && (peak <= usable_at(waves + 1) || needed > usable_at(1)) {
            apply(function, orders);
            (pressure, wanted) = (Pressure::of(function), needed);
        }
    }
    let liveness = crate::allocate::lower_pressure(function, pressure.liveness, 0);
    pressure =
        Pressure { counts: [File::Scalar, File::Vector].map(|file| liveness.pressure(function, file)), liveness };
    let waves = subtarget.occupancy(pressure.peak());
    // A loop of matrix products gains more from having its factors in flight than from one more wave among many.
    let is_cramped = has_matrices && waves >= MANY_WAVES && usable_at(waves) < pressure.peak() + FREE_REGISTERS;
    let free = usable_at(waves - u32::from(is_cramped)).min(function.budget.vectors) - 4;
    let vectors = wanted.max(FREE_REGISTERS).min(free);
    let for_loads = FOR_LOADS.map(|more| (vectors + more).min(free));
    let orders = latency::orders(function, &pressure, [scalars, vectors], for_loads);
    apply(function, orders);
}

fn apply(function: &mut MachineFunction, orders: Vec<Vec<u32>>) {
    for (block, order) in function.blocks.values_mut().zip(orders).filter(|entry| !entry.1.is_sorted()) {
        let mut old: Vec<Option<Inst>> = block.insts.drain(..).map(Some).collect();
        block.insts.extend(order.iter().filter_map(|&index| old[index as usize].take()));
    }
}
