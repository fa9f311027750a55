//! The registers that each file may allocate, and those that are reserved beside them.

use crate::abi;
use crate::machine::{Clobbers, File, MachineFunction, Physical, Registers};
use crate::processor::Features;

/// Arguments are passed in the VGPRs below this one, and the calling convention lets any function clobber it and the next.
const FIRST_TEMPORARY_VGPR: u32 = 32;
/// A function that makes or takes calls may reserve VGPRs up to here, whatever its budget.
const LEAST_VGPRS_WITH_CALLS: u32 = 40;
/// At most one VGPR in this many holds spilled SGPRs. Further spills go to scratch, which costs five instructions each.
const LANE_VGPR_SHARE: u32 = 4;

/// The registers of one file.
#[derive(Clone, Copy)]
pub struct Palette {
    pub file: File,
    pub allowed: Registers,
    pub call_clobbered: Registers,
    /// Those that the function must save if it uses them.
    pub callee_saved: Registers,
}

impl Palette {
    pub fn sgprs(function: &MachineFunction) -> Self {
        let reserved = function.reserved_sgprs();
        Self {
            file: File::Scalar,
            allowed: Registers::below(function.budget.scalars) - reserved,
            call_clobbered: function.call_clobbered.scalars,
            callee_saved: callee_saved(function).scalars - reserved,
        }
    }

    pub fn vgprs(function: &MachineFunction, reserved: &ReservedVgprs) -> Self {
        Self {
            file: File::Vector,
            allowed: Registers::below(function.budget.vectors) - reserved.all(),
            call_clobbered: function.call_clobbered.vectors,
            callee_saved: callee_saved(function).vectors,
        }
    }

    /// Only kernels use AGPRs, and only those whose callees are all ours, so no call clobbers any.
    pub fn agprs(function: &MachineFunction) -> Self {
        Self {
            file: File::Accumulator,
            allowed: Registers::below(function.budget.accumulators),
            call_clobbered: Registers::default(),
            callee_saved: Registers::default(),
        }
    }

    pub fn size(&self) -> u32 {
        self.allowed.len()
    }

    /// The registers that keep their values across a call.
    pub fn preserved(&self) -> Registers {
        self.allowed - self.call_clobbered
    }
}

fn callee_saved(function: &MachineFunction) -> Clobbers {
    if !function.preserves_registers {
        return Clobbers::default();
    }
    let Clobbers { scalars, vectors } = abi::call_clobbered();
    Clobbers { scalars: Registers::ALL - scalars, vectors: Registers::ALL - vectors }
}

/// The VGPRs that hold no value of their own file.
#[derive(Clone, Copy, Default)]
pub struct ReservedVgprs {
    /// Their lanes hold spilled SGPRs.
    pub for_lanes: Registers,
    /// The first of two that moves may use at any point. Without them, a move looks for a free register.
    pub temporaries: Option<Physical>,
}

impl ReservedVgprs {
    /// For a function that keeps so many SGPRs in slots. The lanes are the highest that can serve, to be out of the way
    /// until [`Self::packed`] moves them down.
    pub fn new(function: &MachineFunction, sgpr_slots: u32) -> Self {
        let wanted = sgpr_slots.div_ceil(function.subtarget.lanes);
        let most = (function.budget.vectors / LANE_VGPR_SHARE).min(Self::default().candidates(function).len() - 2);
        let temporaries = match function.is_leaf_kernel() {
            false => Some(FIRST_TEMPORARY_VGPR),
            true => (wanted > most).then(|| FIRST_TEMPORARY_VGPR.min(function.budget.vectors - 2)),
        };
        let mut reserved = Self { for_lanes: Registers::default(), temporaries: temporaries.map(Physical::vgpr) };
        if wanted == 0 {
            return reserved;
        }
        let mut candidates: Vec<u32> = reserved.candidates(function).numbers().collect();
        candidates.sort_by_key(|&number| !function.call_clobbered.vectors.contains(number));
        reserved.for_lanes = Registers::of(candidates.into_iter().rev().take(wanted.min(most) as usize));
        reserved
    }

    /// With the lanes in the lowest registers that the values have left. One that calls clobber is saved around each.
    pub fn packed(self, function: &MachineFunction, used: Registers) -> Self {
        if self.for_lanes == Registers::default() {
            return self;
        }
        let mut free: Vec<u32> = (self.candidates(function) - used).numbers().collect();
        free.sort_by_key(|&number| function.call_clobbered.vectors.contains(number));
        Self { for_lanes: Registers::of(free.into_iter().take(self.for_lanes.len() as usize)), ..self }
    }

    fn all(&self) -> Registers {
        self.for_lanes | self.temporary_set()
    }

    fn temporary_set(&self) -> Registers {
        Registers::of(self.temporaries.into_iter().flat_map(|first| first.number()..first.number() + 2))
    }

    /// The registers that can hold lanes: not those in which a kernel's ids or a function's arguments arrive.
    fn candidates(&self, function: &MachineFunction) -> Registers {
        let range = match function.is_leaf_kernel() {
            true if function.subtarget.has(Features::PACKED_THREAD_IDS) => 1..function.budget.vectors,
            true => 3..function.budget.vectors,
            false => FIRST_TEMPORARY_VGPR..function.budget.vectors.max(LEAST_VGPRS_WITH_CALLS),
        };
        Registers::below(range.end) - Registers::below(range.start) - self.temporary_set() - function.verbatim_vgprs
    }
}
