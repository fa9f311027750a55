//! Runs a launch: clusters one after another, and the warps of their blocks in turns.

mod access;
mod call;
mod collective;
mod frame;
mod products;
mod step;
mod warp;

pub(super) use step::{Stall, Step};
pub use warp::Progress;
pub(super) use warp::Warp;

use super::program::{Function, Kernel, Program, WARP_SIZE};
use super::units::Units;
use crate::bits::low_mask;
use crate::launch::{Launch, LaunchError, Outcome, check_arg_sizes};
use crate::runtime::{Fault, FaultKind, Limits, Machine, Residency, RunError, Space, coordinates};

/// The most that Hopper and Blackwell allow, and that shared addresses can tell apart.
const MAX_CLUSTER_BLOCKS: u64 = 16;
/// After so many rounds in which warps only fail their waits, they are taken to wait for ever.
const IDLE_ROUNDS: u32 = 4096;

/// A fault and the lane that caused it. The scheduler adds the rest.
struct LaneFault {
    lane: usize,
    kind: FaultKind,
}

/// For `map_err`: blames `lane`.
fn in_lane(lane: usize) -> impl FnOnce(FaultKind) -> LaneFault {
    move |kind| LaneFault { lane, kind }
}

fn undefined<T>(lane: usize, message: String) -> Result<T, LaneFault> {
    Err(LaneFault { lane, kind: FaultKind::Undefined(message) })
}

fn first_lane(lanes: u32) -> usize {
    lanes.trailing_zeros() as usize
}

/// The blocks of the `index`th cluster of the grid, in order of rank.
fn cluster_blocks(machine: &Machine, index: u64) -> impl Iterator<Item = [u32; 3]> + use<> {
    let size = machine.cluster_size;
    let cluster = coordinates(index, [0, 1, 2].map(|axis| machine.grid_size[axis] / size[axis]));
    (0..machine.cluster().len() as u64).map(move |rank| {
        let within = coordinates(rank, size);
        [0, 1, 2].map(|axis| cluster[axis] * size[axis] + within[axis])
    })
}

impl Program {
    /// Simulates a launch of one of the module's kernels. Variables start afresh, unless the launch gives their contents.
    pub fn run(&self, launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
        Residency::least(launch.is_cooperative, |residency| self.run_with(launch, limits, residency))
    }

    fn run_with(&self, launch: &Launch, limits: Limits, residency: Residency) -> Result<Outcome, RunError> {
        let mut machine = Machine::new(launch, self.image.clone(), limits)?;
        let (function, kernel) = self.kernel_for(launch).map_err(LaunchError::Invalid)?;
        machine.cluster_size = cluster_size(kernel, launch).map_err(LaunchError::Invalid)?;
        let args = machine.arg_bytes(launch);
        let sizes: Vec<usize> = kernel.params.iter().map(|&(_, size)| size).collect();
        check_arg_sizes(&launch.kernel, &args, &sizes)?;
        for (&(address, _), bytes) in kernel.params.iter().zip(&args) {
            machine.memory.initialize(Space::Param, address, bytes).expect("the argument has its parameter's size");
        }
        self.set_variables(launch, &mut machine)?;

        let batches = machine.batches(residency, WARP_SIZE);
        if launch.is_cooperative {
            machine.check_cooperative(batches).map_err(LaunchError::Invalid)?;
        }
        machine.run_grid(batches.count(), &mut (), |machine, (), mut indices| {
            indices.try_for_each(|batch| {
                let blocks = Vec::from_iter(batches.clusters(batch).flat_map(|index| cluster_blocks(machine, index)));
                self.run_together(function, machine, &blocks)
            })
        })?;

        let wanted = self.variables.iter().filter(|_| launch.variables.is_some());
        let variables = wanted.map(|(name, variable)| {
            let bytes = machine.memory.read(0, variable.space, variable.address, variable.size, 1);
            (name.clone(), bytes.expect("variables are never freed").to_vec())
        });
        Ok(Outcome { variables: variables.collect(), ..machine.finish(launch) })
    }

    fn set_variables(&self, launch: &Launch, machine: &mut Machine) -> Result<(), LaunchError> {
        for (name, bytes) in launch.variables.iter().flatten() {
            let Some(variable) = self.variables.get(name).filter(|variable| variable.size == bytes.len()) else {
                return Err(LaunchError::Invalid(format!("there is no variable `{name}` of {} bytes", bytes.len())));
            };
            machine.memory.initialize(variable.space, variable.address, bytes).expect("the size is the variable's");
        }
        Ok(())
    }

    /// Finds the launch's kernel, and makes the checks that a driver would.
    fn kernel_for(&self, launch: &Launch) -> Result<(&Function, &Kernel), String> {
        let Launch { kernel: name, block, .. } = launch;
        let found = self.functions.iter().find(|function| function.is_runnable_kernel() && function.name == *name);
        let Some(function @ Function { kernel: Some(kernel), .. }) = found else {
            return Err(format!("there is no kernel `{name}`; the module has {:?}", Vec::from_iter(self.kernels())));
        };
        if let Some(variable) = self.missing_variables.first() {
            return Err(format!("variable `{variable}` is used but not defined"));
        }
        let extents = block.map(u64::from);
        match (kernel.required_block, kernel.max_threads) {
            (Some(required), _) if required != extents => {
                Err(format!("kernel `{name}` requires block {required:?}, not {block:?}"))
            }
            (_, Some(most)) if extents.iter().product::<u64>() > most => {
                Err(format!("kernel `{name}` takes at most {most} threads, which block {block:?} exceeds"))
            }
            _ => Ok((function, kernel)),
        }
    }

    /// Runs blocks that are resident at once.
    fn run_together(&self, kernel: &Function, machine: &mut Machine, blocks: &[[u32; 3]]) -> Result<(), Box<Fault>> {
        machine.begin_clusters(blocks, WARP_SIZE);
        let threads = machine.threads_per_block();
        let mut warps = Vec::new();
        for resident in 0..blocks.len() {
            machine.switch_to(resident);
            for index in 0..threads.div_ceil(WARP_SIZE) {
                let lanes = low_mask((threads - index * WARP_SIZE) as u32) as u32;
                warps.push((resident, Warp::start(self, kernel, machine, index, lanes)?));
            }
        }
        let units = &mut Units::default();
        let mut idle_rounds = 0;
        while !warps.is_empty() {
            let issued = machine.issued();
            let phases = units.phases;
            let mut is_idle = true;
            let mut live = Vec::with_capacity(warps.len());
            for (resident, mut warp) in warps {
                if resident != machine.resident() {
                    machine.switch_to(resident);
                }
                let turn_start = machine.issued();
                let progress = warp.resume(machine, units)?;
                is_idle &= warp.is_stalled() || machine.issued() == turn_start;
                if progress == Progress::Finished {
                    warp.retire(machine, units)?;
                } else {
                    live.push((resident, warp));
                }
            }
            warps = live;
            idle_rounds = if is_idle && units.phases == phases { idle_rounds + 1 } else { 0 };
            if (machine.issued() == issued || idle_rounds > IDLE_ROUNDS) && !warps.is_empty() {
                // Warps at numbered barriers only wait for the others.
                let is_cause = |(_, warp): &&(usize, Warp)| warp.is_gathering() || warp.is_stalled();
                let (resident, culprit) = warps.iter().find(is_cause).unwrap_or(&warps[0]);
                machine.switch_to(*resident);
                return Err(culprit.deadlock(machine));
            }
        }
        Ok(())
    }
}

fn cluster_size(kernel: &Kernel, launch: &Launch) -> Result<[u32; 3], String> {
    let Launch { kernel: name, grid, .. } = launch;
    let size = kernel.cluster_size.unwrap_or([1; 3]);
    if !(1..=MAX_CLUSTER_BLOCKS).contains(&size.into_iter().fold(1, u64::saturating_mul)) {
        Err(format!("kernel `{name}` has clusters of {size:?}, and a cluster has 1 to {MAX_CLUSTER_BLOCKS} blocks"))
    } else if (0..3).any(|axis| !u64::from(grid[axis]).is_multiple_of(size[axis])) {
        Err(format!("kernel `{name}` has clusters of {size:?}, which do not divide grid {grid:?}"))
    } else {
        Ok(size.map(|extent| extent as u32))
    }
}
