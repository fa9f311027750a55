//! Runs a grid: blocks one after another, and the warps of a block in turns.

mod assembly;
mod call;
mod collective;
mod effect;
mod warp;

use warpsmith_ir::Symbol;

use self::warp::Warp;
use super::code::Program;
use super::memory::Device;
use super::word::Word;
use crate::launch::LaunchError;
use crate::ptx::Progress;
use crate::runtime::{FaultKind, RunError};

pub fn run_grid(program: &Program, kernel: Symbol, device: &mut Device) -> Result<(), RunError> {
    let kernel = program.code(kernel).map_err(LaunchError::Invalid)?;
    let warp_size = program.target.warp_size;
    let threads = device.machine.threads_per_block();
    let mut warps = Vec::from_iter((0..threads.div_ceil(warp_size)).map(|index| Warp::new(program, index, threads)));
    for block in device.machine.blocks() {
        device.begin_block(block, warp_size);
        for warp in &mut warps {
            warp.start(kernel, device)?;
        }
        while warps.iter().any(Warp::is_live) {
            let issued = device.machine.issued();
            for warp in warps.iter_mut().filter(|warp| warp.is_live()) {
                if warp.resume(device)? == Progress::Finished {
                    device.machine.barriers.exit_warp();
                }
            }
            if device.machine.issued() == issued {
                // A warp that cannot gather its own lanes is the cause; those at barriers only wait for it.
                let culprit = warps.iter().filter(|warp| warp.is_live()).min_by_key(|warp| !warp.is_gathering());
                culprit.map_or(Ok(()), |warp| Err(warp.deadlock(device)))?;
            }
        }
    }
    Ok(())
}

/// A fault and the lane that caused it. The scheduler adds the rest.
struct LaneFault {
    lane: usize,
    kind: FaultKind,
}

/// For `map_err`: blames `lane`.
fn in_lane(lane: usize) -> impl FnOnce(FaultKind) -> LaneFault {
    move |kind| LaneFault { lane, kind }
}

fn first_lane(lanes: u64) -> usize {
    lanes.trailing_zeros() as usize
}

/// The bits of a word that is used as `role`, which poison cannot be.
#[inline]
fn defined(word: Word, role: &str) -> Result<u64, FaultKind> {
    if word.is_poison() { Err(FaultKind::Poison(role.into())) } else { Ok(word.bits) }
}
