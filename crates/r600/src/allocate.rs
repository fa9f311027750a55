//! Register allocation. The scheduler has chosen channels, so each variable only needs the lowest register that is free
//! in its channel wherever it is live. Taken in the order that they start, that is as few as possible for straight code.
//!
//! A result that is only ever forwarded to the next bundle gets no register. There is no spilling.

use warpsmith_ir::{EntitySet, PrimaryMap, SecondaryMap};

use crate::isa::REGISTERS;
use crate::machine::liveness::{Liveness, Point, Ranges};
use crate::machine::{MachineFunction, Var};
use crate::schedule::{Schedule, Step};

/// A register and a channel of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub register: u8,
    pub channel: u8,
}

pub struct Allocation {
    pub locations: SecondaryMap<Var, Option<Location>>,
    /// The first word of each array.
    pub arrays: Vec<Location>,
    pub registers: u32,
}

struct Allocator<'a> {
    channels: &'a SecondaryMap<Var, Option<u8>>,
    ranges: PrimaryMap<Var, Ranges>,
    /// For each channel, the registers that are in use at each position.
    busy: [Vec<u128>; 4],
    allocation: Allocation,
}

/// `None` if the registers do not suffice.
pub fn run(function: &MachineFunction, schedule: &Schedule, liveness: &Liveness) -> Option<Allocation> {
    let blocks = Vec::from_iter(schedule.blocks.iter().map(|block| &block.steps[..]));
    let steps = || blocks.iter().copied().flatten();
    let mut needed = EntitySet::with_capacity(function.vars.len());
    for step in steps() {
        step.for_each_read(|var| _ = needed.insert(var));
        if let Step::Bundle(bundle) = step {
            needed.extend(
                bundle.slots.iter().filter(|slot| slot.op.is_ternary()).filter_map(|slot| slot.destination.var()),
            );
        }
    }

    let mut allocation = Allocation {
        locations: SecondaryMap::with_capacity(function.vars.len()),
        arrays: Vec::new(),
        registers: function.input_registers.max(1),
    };
    let mut tops = [function.input_registers; 4];
    let mut reserved = [0; 4];
    for array in &function.arrays {
        let channel = usize::from(array.channel);
        let start = tops[channel];
        tops[channel] = Some(start + array.length).filter(|&top| top <= REGISTERS)?;
        reserved[channel] |= (1 << tops[channel]) - (1 << start);
        allocation.arrays.push(Location { register: start as u8, channel: array.channel });
        allocation.registers = allocation.registers.max(tops[channel]);
    }

    let (ranges, positions) = liveness.ranges(function.vars.len(), &blocks);
    let busy = reserved.map(|reserved| vec![reserved; positions as usize]);
    let mut allocator = Allocator { channels: &schedule.channels, ranges, busy, allocation };
    for (var, placement) in function.vars.iter().filter(|&(var, _)| needed.contains(var)) {
        if let Some(register) = placement.register {
            allocator.assign(var, register);
        }
    }
    let mut order = Vec::from_iter(needed.iter());
    order.sort_by_cached_key(|&var| allocator.ranges[var][0].start);
    for var in order {
        if allocator.allocation.locations[var].is_some() {
            continue;
        }
        let group = function.vars[var].group.map_or(std::slice::from_ref(&var), |group| &function.groups[group]);
        let members = || group.iter().copied().filter(|&member| needed.contains(member));
        let register = members().fold(0, |busy, member| busy | allocator.interference(member)).trailing_ones();
        if register >= REGISTERS {
            return None;
        }
        for member in members() {
            allocator.assign(member, register as u8);
        }
    }
    Some(allocator.allocation)
}

impl Allocator<'_> {
    fn channel(&self, var: Var) -> u8 {
        self.channels[var].expect("the scheduler has given every variable a channel")
    }

    fn interference(&self, var: Var) -> u128 {
        let channel = usize::from(self.channel(var));
        let stretches =
            self.ranges[var].iter().map(|range| &self.busy[channel][range.start as usize..range.end as usize]);
        stretches.flatten().fold(0, |all, busy| all | busy)
    }

    fn assign(&mut self, var: Var, register: u8) {
        let channel = self.channel(var);
        for range in &self.ranges[var] {
            let stretch = &mut self.busy[usize::from(channel)][range.start as usize..range.end as usize];
            for busy in stretch.iter_mut() {
                *busy |= 1 << register;
            }
        }
        self.allocation.locations[var] = Some(Location { register, channel });
        self.allocation.registers = self.allocation.registers.max(u32::from(register) + 1);
    }
}
