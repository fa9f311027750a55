//! Register allocation, on SSA form. Pressure is decided first, and registers second.
//!
//! 1. On CDNA, [`banks`] moves what it can to AGPRs. The [spiller](spill) then lowers each file's [`demand`] to what the
//!    file holds. The scheduler asks for both before it hides latency, so that it can schedule the reloads.
//! 2. Values that must be side by side, or that a phi or copy connects, are coalesced into [`bundles`], and each bundle
//!    is [coloured](colour).
//! 3. If tuples have fragmented a file, the [splitter](split) completes the colouring with parallel copies.
//!
//! SGPRs go first, since they spill to the lanes of VGPRs. [`check`] can confirm the result by other means, and [`lower`]
//! then turns phis, copies and calls into moves.

mod assignment;
mod banks;
mod bundles;
mod check;
mod colour;
mod demand;
mod edits;
mod interference;
mod lower;
mod moves;
mod palette;
pub mod rematerialize;
mod scavenge;
mod slots;
mod spill;
mod split;
mod whole_wave;

use warpsmith_ir::{Result, ensure};

use self::assignment::Assignment;
use self::bundles::Bundles;
use self::colour::{Colourer, Colouring};
use self::edits::Edits;
use self::palette::{Palette, ReservedVgprs};
use crate::abi::FRAME_POINTER;
use crate::bounds::Budget;
use crate::machine::liveness::Liveness;
use crate::machine::{File, MachineFunction, Physical, Registers};

/// A second run of the spiller is needed only if the reserved registers have changed. After a third, the fault is that
/// one instruction does not fit.
const MOST_SPILLER_RUNS: u32 = 3;
/// Live ranges are split to keep a wave, if the [unassigned](Colouring::unassigned) weight is no more than this.
const WEIGHT_OF_A_WAVE: u64 = 32;

/// Moves values to AGPRs and slots until every file's demand fits. Code that spills VGPRs anyway is left `headroom`
/// registers for loads in flight. Takes the function's liveness, and returns it as it then is.
pub fn lower_pressure(function: &mut MachineFunction, mut liveness: Liveness, headroom: u32) -> Liveness {
    if spill::run(function, &liveness, &Palette::sgprs(function), 0) {
        liveness = Liveness::of(function);
    }
    let reserved = ReservedVgprs::new(function, liveness.peak(function, File::ScalarSlot));
    let vgprs = Palette::vgprs(function, &reserved);
    if banks::run(function, &liveness, vgprs.size()) {
        liveness = Liveness::of(function);
    }
    if spill::run(function, &liveness, &vgprs, headroom) {
        liveness = Liveness::of(function);
        banks::take_slots(function, &liveness);
    }
    liveness
}

pub fn run(function: &mut MachineFunction, is_checked: bool) -> Result<()> {
    let mut liveness = Liveness::of(function);
    let mut has_lowered_pressure = false;
    let mut spiller_runs = [0; 3];
    let assignment = loop {
        let palette = match assign(function, &liveness) {
            Ok(assignment) => break assignment,
            Err(Shortage(palette)) => palette,
        };
        // The bundles have added registers.
        liveness = Liveness::of(function);
        if !std::mem::replace(&mut has_lowered_pressure, true) {
            liveness = lower_pressure(function, liveness, 0);
            continue;
        }
        let runs = &mut spiller_runs[palette.file as usize];
        *runs += 1;
        if *runs <= MOST_SPILLER_RUNS && spill::run(function, &liveness, &palette, 0) {
            liveness = Liveness::of(function);
        } else {
            widen_budget(function, palette.file)?;
            *runs = 0;
        }
    };
    if is_checked {
        check::run(function, &assignment).map_err(|error| error.explained("the register allocation is wrong"))?;
    }
    lower::run(function, &assignment);
    if function.is_whole_wave { whole_wave::run(function) } else { Ok(()) }
}

/// A budget that an attribute has set may be too small for even one instruction.
fn widen_budget(function: &mut MachineFunction, file: File) -> Result<()> {
    let Budget { scalars, vectors, accumulators, .. } = &mut function.budget;
    let (budget, most) = match file {
        File::Scalar => (scalars, function.subtarget.allocatable_sgprs()),
        File::Accumulator => (accumulators, Registers::ALL.len()),
        _ => (vectors, Registers::ALL.len()),
    };
    ensure!(*budget < most, "an instruction needs more registers than there are");
    *budget = most.min(*budget + 8);
    Ok(())
}

/// The values do not fit in this palette as they stand.
struct Shortage(Palette);

struct Allocator<'a> {
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    bundles: &'a Bundles,
    colourer: Colourer<'a>,
    edits: Edits,
}

fn assign(function: &mut MachineFunction, liveness: &Liveness) -> Result<Assignment, Shortage> {
    let bundles = &Bundles::of(function, liveness);
    let colourer = Colourer::new(function, liveness, bundles);
    let mut allocator = Allocator { function, liveness, bundles, colourer, edits: Edits::new(function) };

    let sgprs = Palette::sgprs(function);
    let used_sgprs = allocator.allocate(sgprs)?;
    let callee_saved = (used_sgprs | sgprs.call_clobbered) & sgprs.callee_saved;
    let mut saved_sgprs: Vec<Physical> = callee_saved.numbers().map(|number| Physical(0).plus(number)).collect();
    if function.frame.is_dynamic && !function.is_kernel {
        saved_sgprs.push(FRAME_POINTER);
    }
    let sgpr_slots = slots::number(function, bundles, File::ScalarSlot, &mut allocator.edits.numbers);

    let uses_agprs = function.budget.accumulators > 0 && function.files.values().any(|&file| file == File::Accumulator);
    if uses_agprs {
        allocator.allocate(Palette::agprs(function))?;
    }

    let reserved = ReservedVgprs::new(function, sgpr_slots + saved_sgprs.len() as u32);
    let vgprs = Palette::vgprs(function, &reserved);
    let used_vgprs = allocator.allocate(vgprs)?;
    let callee_saved = (used_vgprs | vgprs.call_clobbered) & vgprs.callee_saved;
    let vgpr_slots = slots::number(function, bundles, File::VectorSlot, &mut allocator.edits.numbers);

    let (numbers, originals) = allocator.edits.apply(function);
    let reserved = reserved.packed(function, used_vgprs);
    Ok(Assignment {
        numbers,
        originals,
        lane_vgprs: reserved.for_lanes.numbers().map(Physical::vgpr).collect(),
        sgpr_slots,
        vgpr_slots,
        saved_sgprs,
        saved_vgprs: callee_saved.numbers().map(Physical::vgpr).collect(),
        temporaries: reserved.temporaries,
        uses_agprs,
    })
}

impl Allocator<'_> {
    /// Numbers the registers of one file, and returns those that it has used.
    fn allocate(&mut self, palette: Palette) -> Result<Registers, Shortage> {
        let colouring = self.colourer.colour(&palette);
        let (palette, colouring) = self.for_more_waves(&palette, &colouring).unwrap_or((palette, colouring));
        if colouring.is_complete() {
            self.bundles.record(self.function, palette.file, &colouring.firsts, &mut self.edits);
            return Ok(colouring.used);
        }
        if !self.fits(&palette) {
            return Err(Shortage(palette));
        }
        split::run(self.function, self.liveness, self.bundles, &palette, colouring, &mut self.edits)
            .map_err(|split::NoRoom| Shortage(palette))
    }

    fn fits(&self, palette: &Palette) -> bool {
        demand::profile(self.function, self.liveness, palette).into_iter().all(|needed| needed <= palette.size())
    }

    /// If fragmentation alone has cost a kernel a wave, a smaller palette that few bundles miss.
    fn for_more_waves(&self, palette: &Palette, colouring: &Colouring) -> Option<(Palette, Colouring)> {
        let subtarget = self.function.subtarget;
        let reserved = self.function.budget.vectors.saturating_sub(palette.size());
        let useful = self.function.budget.useful_waves;
        let waves = subtarget.occupancy(colouring.used.end() + reserved);
        if palette.file != File::Vector || !self.function.is_leaf_kernel() || useful.of(waves + 1) == useful.of(waves) {
            return None;
        }
        let allowed = palette.allowed & Registers::below(subtarget.registers_at(waves + 1).checked_sub(reserved)?);
        let smaller = Palette { allowed, ..*palette };
        if self.liveness.peak(self.function, File::Vector) > smaller.size() || !self.fits(&smaller) {
            return None;
        }
        Some((smaller, self.colourer.colour(&smaller))).filter(|(_, tight)| tight.unassigned <= WEIGHT_OF_A_WAVE)
    }
}
