//! The registers that a function keeps from its allocator, and those that it leaves to its callers.

use super::{MachineFunction, Physical, Registers};
use crate::abi::{FRAME_POINTER, InitialState, STACK_POINTER, is_callee_saved, scratch_descriptor};
use crate::bounds::Bounds;

/// The last pair of SGPRs that is call-clobbered.
const LAST_CLOBBERED_PAIR: u32 = 94;

impl MachineFunction {
    /// A pair that is never allocated, for long branches and for moves that need a register. Where there are calls, it is
    /// the last that is call-clobbered.
    pub fn scalar_temporaries(&self) -> Physical {
        let past_allocated = self.subtarget.allocatable_sgprs();
        Physical(0).plus(if self.is_leaf_kernel() { past_allocated } else { past_allocated.min(LAST_CLOBBERED_PAIR) })
    }

    /// The SGPRs that hold no value.
    pub fn reserved_sgprs(&self) -> Registers {
        let temporaries = self.scalar_temporaries().number();
        let mut reserved = Registers::of([temporaries, temporaries + 1]);
        if !self.is_leaf_kernel() || self.frame.is_dynamic {
            reserved |= Registers::of([STACK_POINTER, FRAME_POINTER].map(Physical::number));
        }
        if self.initial_state.map_or(self.subtarget.has_scratch_descriptor(), InitialState::has_scratch_descriptor) {
            reserved |= scratch_descriptor();
        }
        reserved
    }
}

/// Whether a function that saves nothing leaves its callers half of the callee-saved registers that any kernel has.
pub fn leaves_enough(function: &MachineFunction) -> bool {
    let changed = function.clobbers();
    let mut scalars = (0..function.subtarget.allocatable_sgprs()).map(|number| Physical(0).plus(number));
    let mut vectors = (0..Bounds::default_limit(function.subtarget)).map(Physical::vgpr);
    let leaves_half = |registers: &mut dyn Iterator<Item = Physical>| {
        let callee_saved: Vec<Physical> = registers.filter(|&register| is_callee_saved(register)).collect();
        2 * callee_saved.iter().filter(|&&register| changed.contains(register)).count() <= callee_saved.len()
    };
    leaves_half(&mut scalars) && leaves_half(&mut vectors)
}
