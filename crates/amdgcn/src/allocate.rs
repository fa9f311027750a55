//! Register allocation, on SSA form.
//!
//! A value keeps one place for its whole life. Values that must be side by side, or that a phi or copy connects, are
//! first gathered into [bundles](bundles), with a copy wherever that cannot be done. Each bundle then takes the lowest
//! registers that are free wherever it is alive. If some find none, their values are [spilled](spill) and all starts
//! again. A spill slot is only another file, so phis of spilled values need nothing special.
//!
//! Scalars go first, since they spill into vector registers. [`check`] can confirm the result by other means, and
//! [`lower`] then turns phis, copies and calls into moves.

mod accumulators;
mod bundles;
mod check;
mod colour;
mod lower;
mod moves;
mod occupancy;
mod spill;

use warpsmith_ir::{EntitySet, Result, SecondaryMap, ensure};

use self::bundles::Bundles;
use self::colour::{Colouring, Palette};
use crate::abi::{self, FRAME_POINTER, STACK_POINTER};
use crate::machine::liveness::Liveness;
use crate::machine::*;

/// Where everything has been put.
pub struct Assignment {
    /// Of each virtual register, its number within its file.
    numbers: SecondaryMap<Reg, u32>,
    /// The vector registers whose lanes hold the scalar slots, and then the scalar registers that are saved.
    lane_registers: Vec<Physical>,
    /// How many accumulation registers hold values of their own file. Vector slots take the rest.
    accumulators: u32,
    scalar_slots: u32,
    vector_slots: u32,
    /// The registers that the function uses and must give back as they were.
    saved_scalars: Vec<Physical>,
    saved_vectors: Vec<Physical>,
    /// The first of two vector registers that are kept for moves, if any could need one.
    temporaries: Physical,
}

pub fn run(function: &mut MachineFunction, is_checked: bool) -> Result<()> {
    accumulators::run(function);
    let (mut unspillable, mut round) = (EntitySet::new(), 0);
    let assignment = loop {
        let liveness = Liveness::of(function);
        let bundles = Bundles::of(function, &liveness, &mut unspillable);
        match assign(function, &liveness, &bundles, &unspillable, round) {
            Ok(assignment) => {
                bundles.insert_copies(function);
                break assignment;
            }
            Err((File::Vector, _)) if let Some(fallback) = function.fallback.take() => {
                *function = *fallback;
                return run(function, is_checked);
            }
            Err((file, victims)) if victims.is_empty() => widen_budget(function, file)?,
            Err((_, victims)) => spill::run(function, &victims, &mut unspillable),
        }
        round += 1;
    };
    function.fallback = None;
    if is_checked {
        check::run(function, &assignment).map_err(|error| error.explained("the register allocation is wrong"))?;
    }
    lower::run(function, &assignment);
    Ok(())
}

/// A budget that an attribute has set may be too small for even one instruction.
fn widen_budget(function: &mut MachineFunction, file: File) -> Result<()> {
    let Budget { scalars, vectors, .. } = &mut function.budget;
    let (budget, most) =
        if file == File::Scalar { (scalars, abi::SCALAR_TEMPORARIES.number()) } else { (vectors, 256) };
    ensure!(*budget < most, "an instruction needs more registers than there are");
    *budget = most.min(*budget + 8);
    Ok(())
}

/// Fails with a file, and those of its values that are best spilled.
fn assign(
    function: &MachineFunction,
    liveness: &Liveness,
    bundles: &Bundles,
    unspillable: &EntitySet<Reg>,
    round: u32,
) -> Result<Assignment, (File, Vec<Reg>)> {
    let (Frame { makes_calls, is_dynamic, .. }, budget) = (function.frame, function.budget);
    let stands_alone = function.is_kernel && !makes_calls;
    let mut colouring = Colouring::new(function, liveness, bundles, unspillable, round);
    let (changed, all) = (function.changed_by_calls, Registers::below(256));
    let owed =
        |unpreserved: Registers| if function.preserves_registers { all - unpreserved } else { Registers::default() };
    let unpreserved = if function.preserves_registers { abi::unpreserved() } else { Clobbers::default() };
    let (owed_scalars, owed_vectors) = (owed(unpreserved.scalars), owed(unpreserved.vectors));

    let stack = Registers::of(
        [STACK_POINTER, FRAME_POINTER].map(Physical::number).into_iter().filter(|_| !stands_alone || is_dynamic),
    );
    let allowed = Registers::below(budget.scalars) - stack;
    let scalars =
        colouring.colour(Palette { file: File::Scalar, allowed, changed: changed.scalars, owed: owed_scalars })?;
    let saved_scalars = ((scalars | changed.scalars) & owed_scalars) - stack;
    let frame_pointer = (is_dynamic && !function.is_kernel).then_some(FRAME_POINTER);
    let saved_scalars: Vec<Physical> =
        saved_scalars.numbers().map(|number| Physical(0).plus(number)).chain(frame_pointer).collect();
    let (allowed, none) = (Registers::below(function.usable_accumulators()), Registers::default());
    let accumulators = match function.files.values().any(|&file| file == File::Accumulator) {
        true => colouring.colour(Palette { file: File::Accumulator, allowed, changed: none, owed: none })?.end(),
        false => 0,
    };
    let (scalar_slots, vector_slots) =
        (colouring.number_slots(File::ScalarSlot), colouring.number_slots(File::VectorSlot));

    let first_temporary = if stands_alone { 32.min(budget.vectors - 2) } else { 32 };
    let temporaries = Registers::of(
        (first_temporary..first_temporary + 2).filter(|_| !stands_alone || vector_slots + accumulators > 0),
    );
    let lane_count = (scalar_slots + saved_scalars.len() as u32).div_ceil(function.subtarget.lanes) as usize;
    // The first registers start with a kernel's ids, or a function's arguments.
    let ids = if function.subtarget.packs_thread_ids() { 1 } else { 3 };
    let for_lanes = all - Registers::below(if stands_alone { ids } else { 32 }) - temporaries - changed.vectors;
    let within_budget: Vec<u32> = (for_lanes & Registers::below(budget.vectors)).numbers().collect();
    let kept_back = Registers::of(within_budget.into_iter().rev().take(lane_count));
    let allowed = Registers::below(budget.vectors) - temporaries - kept_back;
    let vectors =
        colouring.colour(Palette { file: File::Vector, allowed, changed: changed.vectors, owed: owed_vectors })?;
    let lane_registers: Vec<Physical> =
        (for_lanes - vectors).numbers().take(lane_count).map(Physical::vector).collect();
    if lane_registers.len() < lane_count {
        return Err((File::Vector, Vec::new()));
    }
    Ok(Assignment {
        numbers: colouring.numbers,
        lane_registers,
        accumulators,
        scalar_slots,
        vector_slots,
        saved_scalars,
        saved_vectors: ((vectors | changed.vectors) & owed_vectors).numbers().map(Physical::vector).collect(),
        temporaries: Physical::vector(first_temporary),
    })
}

impl Assignment {
    fn slots_in_accumulators(&self, function: &MachineFunction) -> u32 {
        (function.usable_accumulators() - self.accumulators).min(self.vector_slots)
    }

    fn lane(&self, slot: u32, function: &MachineFunction) -> Place {
        let lanes = function.subtarget.lanes;
        Place::Lane(self.lane_registers[(slot / lanes) as usize], slot % lanes)
    }

    /// The word of the frame that has this index among those after the function's own objects.
    fn spill_word(index: u32, function: &MachineFunction) -> Place {
        Place::Frame(function.frame.bytes.next_multiple_of(4) + 4 * index)
    }

    fn place(&self, reg: Reg, function: &MachineFunction) -> Place {
        let number = self.numbers[reg];
        match function.files[reg] {
            File::Scalar => Place::Register(Physical(0).plus(number)),
            File::Vector => Place::Register(Physical::vector(number)),
            File::Accumulator => Place::Register(Physical::accumulator(number)),
            File::ScalarSlot => self.lane(number, function),
            File::VectorSlot => match number.checked_sub(self.slots_in_accumulators(function)) {
                None => Place::Register(Physical::accumulator(self.accumulators + number)),
                Some(index) => Self::spill_word(index, function),
            },
        }
    }
}
