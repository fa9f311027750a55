//! One bundle, and the rules for what can join it.
//!
//! An operation whose result has no channel yet *floats*: it holds a vector slot, but not a particular one, until the
//! bundle closes. So one that needs a certain slot never finds it taken by one that does not.

use smallvec::SmallVec;
use warpsmith_ir::{EntityRef, SecondaryMap};

use super::ports::{Demand, Read};
use super::pressure::Pressure;
use super::{ports, second_half};
use crate::isa::{AluOp, CACHE_WINDOW, Class, Unit};
use crate::machine::{Element, Inst, MachineFunction, Op, Operand, Source, Var};

/// The number by which the trans slot is forwarded.
const TRANS: u8 = 4;
const MOST_LITERALS: usize = 4;

type Channels = SecondaryMap<Var, Option<u8>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Nowhere,
    Var(Var),
    Element(Element),
    /// The queue of results from LDS.
    Queue,
}

impl Destination {
    pub fn var(self) -> Option<Var> {
        if let Self::Var(var) = self { Some(var) } else { None }
    }
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub op: AluOp,
    pub destination: Destination,
    sources: [Source; 3],
    pub channel: u8,
    pub is_trans: bool,
    pub bank_swizzle: u8,
}

/// A slot that is yet to be placed.
pub type Operation = Slot;

impl Slot {
    pub(super) fn new(op: AluOp, destination: Destination, given: &[Source]) -> Self {
        let sources = std::array::from_fn(|index| given.get(index).copied().unwrap_or(Operand::ZERO.into()));
        Self { op, destination, sources, channel: 0, is_trans: false, bank_swizzle: 0 }
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources[..self.op.sources()]
    }

    fn operands(&self) -> impl Iterator<Item = Operand> {
        self.sources().iter().map(|source| source.operand)
    }

    fn uses_lds(&self) -> bool {
        self.op.class() == Class::Lds || self.sources[0].operand == Operand::Queue
    }

    /// Whether it sets the index register or depends on it.
    fn uses_index(&self) -> bool {
        self.op == AluOp::SetIndex
            || matches!(self.destination, Destination::Element(element) if element.is_indexed)
            || matches!(self.sources[0].operand, Operand::Element(element) if element.is_indexed)
    }
}

#[derive(Clone)]
pub struct Bundle {
    /// In the order of the encoding: x, y, z, w, and trans.
    pub slots: SmallVec<[Slot; 5]>,
    pub literals: SmallVec<[Operand; 4]>,
    /// Whether a clause may start here. If not, the bundle depends on the state that those before it left.
    pub starts_clause: bool,
    /// The value of the predicate in the lanes that run it.
    pub only_if: Option<bool>,
    /// Whether its test sets only the predicate, and leaves the lanes running.
    pub only_predicates: bool,
}

impl Bundle {
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.slots.iter().flat_map(Slot::operands)
    }

    pub fn words(&self) -> usize {
        self.slots.len() + self.literals.len().div_ceil(2)
    }

    pub fn ends_clause(&self) -> bool {
        self.slots[0].op == AluOp::KillIfGreater
    }
}

/// The windows of the constant cache that a clause has locked: a buffer, and a number of [`CACHE_WINDOW`]s into it.
#[derive(Clone, Copy, Default)]
pub struct Locks(pub [Option<(u8, u32)>; 2]);

impl Locks {
    /// The lock that covers an operand, taking a new one if need be. `None` if both are taken.
    pub fn cover(&mut self, buffer: u8, word: u16) -> Option<usize> {
        let window = (buffer, u32::from(word) / CACHE_WINDOW);
        self.0.iter_mut().position(|lock| *lock.get_or_insert(window) == window)
    }

    pub fn covering(mut self, operands: impl IntoIterator<Item = Operand>) -> Option<Self> {
        for operand in operands {
            if let Operand::Constant { buffer, word } = operand {
                self.cover(buffer, word)?;
            }
        }
        Some(self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SlotChoice {
    /// These vector slots.
    Fixed(u8),
    Floating,
    Trans,
}

#[derive(Clone, Copy)]
struct Member {
    slot: Slot,
    choice: SlotChoice,
    unit: Unit,
    /// The channel that it must write.
    wanted: Option<u8>,
    reads: [Read; 3],
}

/// What the operands of a bundle have used up.
#[derive(Clone, Default)]
struct ConstantUse {
    literals: SmallVec<[Operand; 4]>,
    /// The constant cache has two ports, and each reads an aligned pair of words.
    constant_pairs: [Option<(u8, u16)>; 2],
    locks: Locks,
}

impl ConstantUse {
    fn with(&self, operation: &Operation) -> Option<Self> {
        let mut after = self.clone();
        for operand in operation.operands() {
            match operand {
                Operand::Constant { buffer, word } => {
                    let pair = (buffer, word / 2);
                    after.constant_pairs.iter_mut().position(|port| *port.get_or_insert(pair) == pair)?;
                    after.locks.cover(buffer, word)?;
                }
                Operand::Literal(_) | Operand::Table(_)
                    if operand.inline_code().is_none() && !after.literals.contains(&operand) =>
                {
                    if after.literals.len() == MOST_LITERALS {
                        return None;
                    }
                    after.literals.push(operand);
                }
                _ => {}
            }
        }
        Some(after)
    }
}

/// The slots that the members have taken.
#[derive(Clone, Copy, Default)]
struct UsedSlots {
    fixed: u8,
    floating: u32,
    trans: bool,
}

impl UsedSlots {
    fn with(self, choice: SlotChoice) -> Self {
        match choice {
            SlotChoice::Fixed(slots) => Self { fixed: self.fixed | slots, ..self },
            SlotChoice::Floating => Self { floating: self.floating + 1, ..self },
            SlotChoice::Trans => Self { trans: true, ..self },
        }
    }
}

pub struct Packetizer<'a> {
    function: &'a MachineFunction,
    /// What each slot of the bundle before wrote.
    forwarded: [Option<Var>; 5],
    open_channels: u8,
    members: SmallVec<[Member; 5]>,
    taken: UsedSlots,
    constants: ConstantUse,
    is_exclusive: bool,
}

impl<'a> Packetizer<'a> {
    pub fn new(function: &'a MachineFunction, previous: Option<&Bundle>, locks: Locks, open_channels: u8) -> Self {
        let mut forwarded = [None; 5];
        for slot in previous.iter().flat_map(|bundle| &bundle.slots) {
            forwarded[usize::from(if slot.is_trans { TRANS } else { slot.channel })] = slot.destination.var();
        }
        let constants = ConstantUse { locks, ..ConstantUse::default() };
        let members = SmallVec::new();
        let taken = UsedSlots::default();
        Self { function, forwarded, open_channels, members, taken, constants, is_exclusive: false }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.is_exclusive || self.taken.fixed.count_ones() + self.taken.floating == 4 && !self.has_trans_slot()
    }

    pub fn has_trans_slot(&self) -> bool {
        !self.taken.trans && !self.function.processor.is_cayman()
    }

    /// How many variables it will write.
    pub fn results(&self) -> u32 {
        self.members.iter().filter(|member| member.slot.destination.var().is_some()).count() as u32
    }

    /// Adds an instruction, or the first half of one that takes two bundles, if it fits.
    pub fn add_first(&mut self, inst: &Inst, channels: &Channels, may_take_trans: bool) -> bool {
        let result = |index: usize| inst.results.get(index).map_or(Destination::Nowhere, |&var| Destination::Var(var));
        let operation = match inst.op {
            Op::Alu(AluOp::Dot | AluOp::Cube | AluOp::Barrier | AluOp::KillIfGreater) if !self.is_empty() => {
                return false;
            }
            Op::Alu(op @ (AluOp::Dot | AluOp::Cube)) => {
                for channel in 0..4 {
                    let operation =
                        Operation::new(op, result(channel), &[inst.sources[channel], inst.sources[4 + channel]]);
                    let fits = self.add(Operation { channel: channel as u8, ..operation }, channels, false);
                    assert!(fits, "selection has put the sources where all four slots can read them");
                }
                self.is_exclusive = true;
                return true;
            }
            Op::Alu(op) => Operation::new(op, result(0), &inst.sources),
            Op::Lds(op, _) if inst.results.is_empty() => Operation::new(op, Destination::Nowhere, &inst.sources),
            Op::Lds(op, _) => Operation::new(op, Destination::Queue, &inst.sources),
            Op::ReadArray(element) | Op::WriteArray(element) if element.is_indexed => {
                Operation::new(AluOp::SetIndex, Destination::Nowhere, &inst.sources[inst.sources.len() - 1..])
            }
            _ => second_half(inst),
        };
        let fits = self.add(operation, channels, may_take_trans);
        self.is_exclusive |= fits && matches!(operation.op, AluOp::Barrier | AluOp::KillIfGreater);
        fits
    }

    /// With `may_take_trans`, what could go anywhere may take the trans slot.
    pub fn add(&mut self, mut slot: Operation, channels: &Channels, may_take_trans: bool) -> bool {
        let clashes = |uses: fn(&Slot) -> bool| uses(&slot) && self.members.iter().any(|member| uses(&member.slot));
        if self.is_exclusive || clashes(Slot::uses_lds) || clashes(Slot::uses_index) {
            return false;
        }
        let array_channel = |element: Element| self.function.arrays[usize::from(element.array)].channel;
        let wanted = match slot.destination {
            _ if matches!(slot.op, AluOp::Dot | AluOp::Cube) => Some(slot.channel),
            _ if matches!(slot.op.class(), Class::Lds | Class::Special) => Some(0),
            Destination::Var(var) => channels[var],
            Destination::Element(element) => Some(array_channel(element)),
            _ => None,
        };
        let unit =
            if slot.uses_lds() || slot.uses_index() { Unit::Vector } else { slot.op.unit(self.function.processor) };
        let Some((choice, evicted)) = self.choose_slot(&slot, unit, wanted, may_take_trans) else { return false };
        let Some(constants) = self.constants.with(&slot) else { return false };

        let mut reads = [Read::Nothing; 3];
        for (source, read) in slot.sources.iter_mut().zip(&mut reads).take(slot.op.sources()) {
            *read = match source.operand {
                Operand::Var(var)
                    if let Some(from) = self.forwarded.iter().position(|&written| written == Some(var)) =>
                {
                    source.operand = Operand::Forwarded(from as u8);
                    Read::Forwarded
                }
                Operand::Var(var) => Read::Register {
                    name: 1 + var.index() as u32,
                    channel: channels[var].expect("it has been written"),
                },
                Operand::Element(element @ Element { array, offset, is_indexed }) => {
                    let name = !(u32::from(array) << 9 | u32::from(offset) << 1 | u32::from(is_indexed));
                    Read::Register { name, channel: array_channel(element) }
                }
                _ => Read::Constant,
            };
        }
        self.members.push(Member { slot, choice, unit, wanted, reads });
        if let Some(index) = evicted {
            self.members[index].choice = SlotChoice::Trans;
        }
        if self.assign_swizzles() {
            self.constants = constants;
            self.taken = self.members.iter().map(|member| member.choice).fold(UsedSlots::default(), UsedSlots::with);
            return true;
        }
        if let Some(index) = evicted {
            self.members[index].choice = SlotChoice::Floating;
        }
        self.members.pop();
        false
    }

    /// The slot that an operation can take, and which member must move to the trans slot to make room.
    fn choose_slot(
        &self,
        slot: &Slot,
        unit: Unit,
        wanted: Option<u8>,
        may_take_trans: bool,
    ) -> Option<(SlotChoice, Option<usize>)> {
        let UsedSlots { fixed, floating, trans: has_trans } = self.taken;
        // Mesa's scheduler has found that the trans slot cannot be used beside LDS.
        if slot.uses_lds() && has_trans {
            return None;
        }
        let is_trans_free =
            || !has_trans && !slot.uses_lds() && !self.members.iter().any(|member| member.slot.uses_lds());
        let slots = match (unit, wanted.map_or(0, |channel| 1 << channel)) {
            (Unit::Trans, _) => return is_trans_free().then_some((SlotChoice::Trans, None)),
            (Unit::Spread(count), wanted) => wanted | ((1 << count) - 1),
            (_, wanted) => wanted,
        };
        let choice = if slots == 0 { SlotChoice::Floating } else { SlotChoice::Fixed(slots) };
        let floating = floating + u32::from(slots == 0);
        let room = (self.open_channels & !fixed & !slots).count_ones();
        let is_taken = fixed & slots != 0;
        if !is_taken && floating <= room {
            return Some((choice, None));
        }
        if !may_take_trans || !is_trans_free() {
            return None;
        }
        // The hardware gives the trans slot to such an operation only if the slot of its channel is taken.
        if unit == Unit::Any && (is_taken || slots == 0 && !self.is_empty()) {
            return Some((SlotChoice::Trans, None));
        }
        let evicted =
            self.members.iter().position(|member| member.choice == SlotChoice::Floating && member.unit == Unit::Any)?;
        (!is_taken && floating <= room + 1).then_some((choice, Some(evicted)))
    }

    fn assign_swizzles(&mut self) -> bool {
        let mut demands = [Demand::default(); 5];
        let mut swizzles = [0; 5];
        for (demand, member) in demands.iter_mut().zip(&self.members) {
            *demand = Demand { reads: member.reads, is_trans: member.choice == SlotChoice::Trans };
        }
        let found = ports::assign(&demands[..self.members.len()], &mut swizzles);
        if found {
            for (member, swizzle) in self.members.iter_mut().zip(swizzles) {
                member.slot.bank_swizzle = swizzle;
            }
        }
        found
    }

    /// Gives the floating members their channels. Returns the bundle, and the locks of its clause so far.
    pub fn close(mut self, pressure: &mut Pressure) -> (Bundle, Locks) {
        let mut taken = self.taken.fixed;
        let mut slots = SmallVec::<[Slot; 5]>::new();
        self.members
            .sort_by_key(|member| (member.choice == SlotChoice::Trans, member.slot.destination.var().is_none()));
        for Member { slot, choice, unit, wanted, .. } in self.members {
            let channel = wanted.unwrap_or_else(|| match choice {
                SlotChoice::Fixed(fixed) => pressure.least_loaded(fixed),
                SlotChoice::Floating => pressure.least_loaded(!taken),
                SlotChoice::Trans => pressure.least_loaded(if unit == Unit::Trans { 0b1111 } else { taken }),
            });
            if let Some(var) = slot.destination.var() {
                pressure.define(var, channel);
            }
            slots.push(Slot { channel, is_trans: choice == SlotChoice::Trans, ..slot });
            match choice {
                SlotChoice::Floating => taken |= 1 << channel,
                SlotChoice::Fixed(fixed) => {
                    let others = (0..4).filter(|&other| other != channel && fixed >> other & 1 == 1);
                    slots.extend(others.map(|channel| Slot { channel, destination: Destination::Nowhere, ..slot }));
                }
                SlotChoice::Trans => {}
            }
        }
        slots.sort_by_key(|slot| (slot.is_trans, slot.channel));
        let ConstantUse { literals, locks, .. } = self.constants;
        (Bundle { slots, literals, starts_clause: false, only_if: None, only_predicates: false }, locks)
    }
}
