//! Where everything has been put, in registers and in the frame.

use warpsmith_ir::SecondaryMap;

use crate::machine::{File, MachineFunction, Physical, Place, Reg};

pub struct Assignment {
    /// Of each virtual register, its number within its file.
    pub numbers: SecondaryMap<Reg, u32>,
    /// For each piece of a split live range, the value that it belongs to.
    pub originals: SecondaryMap<Reg, Option<Reg>>,
    /// Their lanes hold the SGPR slots, and then the saved SGPRs. What they have no room for is in the frame.
    pub lane_vgprs: Vec<Physical>,
    pub sgpr_slots: u32,
    pub vgpr_slots: u32,
    /// The callee-saved registers that the function clobbers.
    pub saved_sgprs: Vec<Physical>,
    pub saved_vgprs: Vec<Physical>,
    /// The first of two VGPRs that are reserved for moves.
    pub temporaries: Option<Physical>,
    pub uses_agprs: bool,
}

/// The parts of a frame, in order, after the arguments that came on the stack and the function's own objects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    VgprSlots,
    SavedVgprs,
    /// What the caller had in the lane VGPRs.
    SavedLaneVgprs,
    /// The lane VGPRs that calls clobber.
    LaneVgprsAcrossCalls,
    SgprOverflow,
    /// Only there if a move has found no free VGPR.
    Emergency,
}

impl Assignment {
    pub fn place(&self, reg: Reg, function: &MachineFunction) -> Place {
        let number = self.numbers[reg];
        match function.files[reg] {
            File::Scalar => Place::Register(Physical(0).plus(number)),
            File::Vector => Place::Register(Physical::vgpr(number)),
            File::Accumulator => Place::Register(Physical::agpr(number)),
            File::ScalarSlot => self.sgpr_slot(number, function),
            File::VectorSlot => Place::Frame(self.offset(Area::VgprSlots, function) + 4 * number),
        }
    }

    pub fn sgpr_slot(&self, slot: u32, function: &MachineFunction) -> Place {
        let lanes = function.subtarget.lanes;
        match slot.checked_sub(self.lane_count(function)) {
            None => Place::Lane(self.lane_vgprs[(slot / lanes) as usize], slot % lanes),
            Some(index) => Place::ScalarFrame(self.offset(Area::SgprOverflow, function) + 4 * index),
        }
    }

    fn lane_count(&self, function: &MachineFunction) -> u32 {
        self.lane_vgprs.len() as u32 * function.subtarget.lanes
    }

    pub fn clobbered_lane_vgprs(&self, function: &MachineFunction) -> impl Iterator<Item = Physical> {
        self.lane_vgprs.iter().copied().filter(|&register| function.call_clobbered.contains(register))
    }

    pub fn offset(&self, area: Area, function: &MachineFunction) -> u32 {
        use Area::*;
        let dwords = |area: Area| match area {
            VgprSlots => self.vgpr_slots,
            SavedVgprs => self.saved_vgprs.len() as u32,
            SavedLaneVgprs if function.is_kernel => 0,
            SavedLaneVgprs => self.lane_vgprs.len() as u32,
            LaneVgprsAcrossCalls => self.clobbered_lane_vgprs(function).count() as u32,
            SgprOverflow => (self.sgpr_slots + self.saved_sgprs.len() as u32).saturating_sub(self.lane_count(function)),
            Emergency => 0,
        };
        let before = [VgprSlots, SavedVgprs, SavedLaneVgprs, LaneVgprsAcrossCalls, SgprOverflow];
        let below: u32 = before.into_iter().take_while(|&other| other != area).map(dwords).sum();
        function.frame.bytes.next_multiple_of(4) + 4 * below
    }
}
