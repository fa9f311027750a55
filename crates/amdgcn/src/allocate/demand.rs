//! How many registers of a file each instruction needs: those of the live values, and those that it takes to arrange its
//! operands in tuples.
//!
//! This is the contract between the spiller and the [splitter](super::split). Where the demand is within the file, the
//! splitter always finds an arrangement.

use smallvec::SmallVec;

use super::palette::Palette;
use crate::isa::Opcode;
use crate::machine::liveness::{Liveness, reads_late};
use crate::machine::{Dword, File, Inst, MachineFunction, Reg};

/// The registers that an instruction needs beyond its live values.
#[derive(Clone, Copy, Default)]
pub struct Overhead {
    /// While it reads its operands.
    pub reading: u32,
    /// Once it has written its results.
    pub writing: u32,
}

impl Overhead {
    pub fn of(function: &MachineFunction, liveness: &Liveness, file: File, inst: &Inst, point: u32) -> Self {
        let is_in_file = |group: &&[Dword]| function.file_of_group(group) == Some(file);
        let tied = inst.tied_operand().filter(is_in_file).unwrap_or_default();
        let mut tuples = SmallVec::<[&[Dword]; 4]>::new();
        for group in inst.untied_operand_groups().filter(|group| group.len() > 1).filter(is_in_file) {
            if !tuples.contains(&group) {
                tuples.push(group);
            }
        }

        // A value needs a register for each position that it has in a tuple.
        let mut positions: SmallVec<[Reg; 32]> = tuples.iter().copied().flatten().filter_map(|w| w.reg()).collect();
        // The result overwrites a tied operand, so one that lives on needs a register of its own too.
        let lives_on = |reg: &Reg| liveness.is_live_at(*reg, point + 1);
        let mut saved: SmallVec<[Reg; 16]> = tied.iter().filter_map(|dword| dword.reg()).filter(lives_on).collect();
        saved.retain(|reg| !positions.contains(reg));
        positions.extend(tied.iter().filter_map(|dword| dword.reg()));
        let duplicates = (positions.len() - count_distinct(&mut positions)) as u32;

        // A tuple of results may find no place among the registers that the operands free.
        let is_late = reads_late(inst, function.subtarget);
        let untied_results = inst.result_groups().skip(usize::from(!tied.is_empty())).filter(is_in_file);
        let fresh: usize = untied_results.map(<[Dword]>::len).filter(|&width| width > 1 || is_late).sum();
        Self {
            reading: duplicates + (count_distinct(&mut saved) + fresh) as u32,
            writing: if is_late { duplicates } else { 0 },
        }
    }
}

fn count_distinct(regs: &mut [Reg]) -> usize {
    regs.sort_unstable();
    regs.chunk_by(Reg::eq).count()
}

/// The demand at each point. At a call it includes the call-clobbered registers, so that it can be held against the
/// whole palette everywhere.
pub fn profile(function: &MachineFunction, liveness: &Liveness, palette: &Palette) -> Vec<u32> {
    let mut demand = liveness.pressure(function, palette.file);
    for (label, block) in &function.blocks {
        for (index, inst) in block.insts.iter().enumerate() {
            let point = liveness.point(label, index);
            let [reading, writing] = [point, point + 1].map(|point| point as usize);
            if inst.op == Opcode::Call {
                let results = inst.defs().filter(|&reg| function.files[reg] == palette.file).count() as u32;
                let clobbered = palette.size() - palette.preserved().len();
                demand[writing] += clobbered.saturating_sub(results);
            } else if inst.is_grouped() {
                let overhead = Overhead::of(function, liveness, palette.file, inst, point);
                demand[reading] += overhead.reading;
                demand[writing] += overhead.writing;
            }
        }
    }
    demand
}
