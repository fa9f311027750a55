//! Runs a launch: blocks one after another, and the warps of a block in turns.

mod access;
mod call;
mod collective;
mod frame;
mod warp;

pub use warp::Progress;
pub(super) use warp::Warp;

use super::program::{Function, Kernel, Program, WARP_SIZE};
use crate::bits::low_mask;
use crate::launch::{Launch, LaunchError, Outcome, check_arg_sizes};
use crate::runtime::{Fault, FaultKind, Limits, Machine, RunError, Space};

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

impl Program {
    /// Simulates a launch of one of the module's kernels. Every run starts from freshly initialized variables.
    pub fn run(&self, launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
        let mut machine = Machine::new(launch, self.image.clone(), limits)?;
        let (function, kernel) = self.kernel_for(launch).map_err(LaunchError::Invalid)?;
        let args = machine.arg_bytes(launch);
        let sizes: Vec<usize> = kernel.params.iter().map(|&(_, size)| size).collect();
        check_arg_sizes(&launch.kernel, &args, &sizes)?;
        for (&(address, _), bytes) in kernel.params.iter().zip(&args) {
            machine.memory.initialize(Space::Param, address, bytes).expect("the argument has its parameter's size");
        }
        for block in machine.blocks() {
            machine.begin_block(block, WARP_SIZE);
            self.run_block(function, &mut machine)?;
        }
        Ok(machine.finish(launch))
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

    fn run_block(&self, kernel: &Function, machine: &mut Machine) -> Result<(), Box<Fault>> {
        let threads = machine.threads_per_block();
        let mut warps = Vec::new();
        for index in 0..threads.div_ceil(WARP_SIZE) {
            let lanes = low_mask((threads - index * WARP_SIZE) as u32) as u32;
            warps.push(Warp::start(self, kernel, machine, index, lanes)?);
        }
        while !warps.is_empty() {
            let issued = machine.issued();
            let mut turn = 0;
            while let Some(warp) = warps.get_mut(turn) {
                if warp.resume(machine)? == Progress::Finished {
                    warps.remove(turn);
                    machine.barriers.exit_warp();
                } else {
                    turn += 1;
                }
            }
            if machine.issued() == issued && !warps.is_empty() {
                // A warp that cannot gather its own lanes is the cause; those at barriers only wait for it.
                let culprit = warps.iter().find(|warp| warp.is_gathering()).unwrap_or(&warps[0]);
                return Err(culprit.deadlock(machine));
            }
        }
        Ok(())
    }
}
