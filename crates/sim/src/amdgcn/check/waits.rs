//! The wait counters, as what they prove rather than what they hold.
//!
//! A load's value is in its register at once here, but the register is out of bounds until a wait proves that hardware
//! would have it too. Some accesses complete in order: while one is outstanding so is every later one of its
//! [`Queue`], so a wait for `n` proves all but the last `n` of them. The others are proven only by a wait for zero.
//! See "Data Dependency Resolution" in the ISA manuals.

use super::{Conflict, Examined, Role};
use crate::amdgcn::instruction::{Control, Counter, Counts, Delivery, Kind, Segment, Transfer};
use crate::amdgcn::isa::memory::Action;
use crate::amdgcn::processor::{Features, Processor};
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Queue {
    counter: Counter,
    is_ordered: bool,
}

/// Where an instruction is counted, and the registers that it fills later.
#[derive(Clone, Copy, Debug)]
pub struct Queues {
    queues: [Option<Queue>; 2],
    destination: Option<Span>,
}

impl Queues {
    pub fn new(kind: &Kind, processor: &Processor) -> Queues {
        let queue = |counter, is_ordered| Some(Queue { counter, is_ordered });
        let scalar = queue(processor.scalar_counter(), false);
        let (queues, destination) = match *kind {
            Kind::ScalarLoad(ref load) => ([scalar, None], Some(load.destination)),
            Kind::Control(Control::ReadClock(destination) | Control::BarrierState { destination, .. }) => {
                ([scalar, None], Some(destination))
            }
            Kind::Tensor(_) => ([queue(Counter::Tensor, true), None], None),
            // Asynchronous loads complete in order, but not with the stores.
            Kind::Transfer(Transfer { delivery: Delivery::Async(_) | Delivery::AfterAsync, action, .. }) => {
                ([queue(Counter::Async, !matches!(action, Action::Store { .. })), None], None)
            }
            Kind::Control(Control::Cache(counter)) => ([queue(counter, true), None], None),
            Kind::Permute(ref permute) => ([queue(Counter::Lds, true), None], Some(permute.destination)),
            Kind::Transfer(ref transfer) => {
                // GFX8 reaches global memory by flat accesses, which are then counted as any others there. Where an address
                // lies is not known here, so all are taken to be global.
                let is_flat = transfer.segment == Segment::Flat && !processor.has(Features::ONLY_FLAT);
                let is_ordered = !is_flat || processor.has(Features::ORDERED_FLAT);
                let is_load = transfer.destination.is_some() || transfer.delivery == Delivery::Lds;
                let is_store = !is_load && processor.has(Features::STORE_COUNTER);
                let memory = queue(if is_store { Counter::Store } else { Counter::Load }, is_ordered);
                let lds = queue(Counter::Lds, is_ordered);
                let queues = match transfer.segment {
                    Segment::Lds => [lds, None],
                    _ if is_flat => [memory, lds],
                    _ => [memory, None],
                };
                (queues, transfer.destination)
            }
            _ => ([None; 2], None),
        };
        Queues { queues, destination }
    }

    fn iter(self) -> impl Iterator<Item = Queue> {
        self.queues.into_iter().flatten()
    }

    pub fn counters(self) -> impl Iterator<Item = Counter> {
        self.iter().map(|queue| queue.counter)
    }
}

/// A register that a load has yet to fill.
#[derive(Debug)]
struct Pending {
    registers: Span,
    queue: Queue,
    /// How many ordered accesses its counter had counted, once it was issued.
    ticket: u64,
    position: u64,
}

#[derive(Debug, Default)]
pub struct Waits {
    pending: Vec<Pending>,
    /// The ordered accesses so far, for each counter.
    issued: [u64; Counter::COUNT],
    /// How many of those are proven complete.
    proven: [u64; Counter::COUNT],
}

impl Waits {
    /// Checks the instruction at `position` against the loads before it, and then counts it.
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64, processor: &Processor) -> Result<(), Conflict> {
        if let Kind::Control(Control::Wait(counts)) = examined.instruction.kind {
            self.wait(counts);
            return Ok(());
        }
        let queues = examined.queues;
        for pending in &self.pending {
            // Loads of one ordered queue also write in order, and so does the part of a flat load that goes to memory.
            let Queue { counter, is_ordered } = pending.queue;
            let may_overwrite = || {
                let writes_in_order =
                    if counter == Counter::Load { !processor.has(Features::UNORDERED_WRITES) } else { is_ordered };
                writes_in_order && queues.iter().eq([Queue { counter, is_ordered: true }])
            };
            let mut uses = examined.uses.iter().filter(|it| it.registers.overlaps(pending.registers));
            if let Some(early) = uses.find(|it| it.role != Role::Write || !may_overwrite()) {
                return Err(self.conflict(pending, early.registers, early.role, processor));
            }
        }
        for queue in queues.iter() {
            let issued = &mut self.issued[queue.counter as usize];
            *issued += u64::from(queue.is_ordered);
            if let Some(registers) = queues.destination {
                self.pending.retain(|older| (older.registers, older.queue) != (registers, queue));
                self.pending.push(Pending { registers, queue, ticket: *issued, position });
            }
        }
        Ok(())
    }

    /// That of the last ordered access that a counter counted.
    pub fn ticket(&self, counter: Counter) -> u64 {
        self.issued[counter as usize]
    }

    /// Whether the access with this ticket may be outstanding.
    pub fn is_in_flight(&self, counter: Counter, ticket: u64) -> bool {
        ticket > self.proven[counter as usize] && self.ticket(counter) - ticket < Counter::CAPACITY as u64
    }

    /// The highest count that proves a load complete.
    fn needed(issued: [u64; Counter::COUNT], Pending { queue, ticket, .. }: &Pending) -> u64 {
        if queue.is_ordered { issued[queue.counter as usize] - ticket } else { 0 }
    }

    fn wait(&mut self, counts: Counts) {
        let issued = self.issued;
        let counts = counts.map(|count| count.map(u64::from));
        for ((proven, issued), count) in self.proven.iter_mut().zip(issued).zip(counts) {
            *proven = count.map_or(0, |count| issued.saturating_sub(count)).max(*proven);
        }
        self.pending
            .retain(|it| counts[it.queue.counter as usize].is_none_or(|count| count > Self::needed(issued, it)));
    }

    #[cold]
    fn conflict(&self, pending: &Pending, registers: Span, role: Role, processor: &Processor) -> Conflict {
        let verb = if matches!(role, Role::Write | Role::Merge) { "overwritten" } else { "read" };
        let count = Self::needed(self.issued, pending);
        let wait = match (pending.queue.counter, processor.has(Features::SCALAR_COUNTER)) {
            (Counter::Lds, false) => format!("s_waitcnt lgkmcnt({count})"),
            (_, false) => format!("s_waitcnt vmcnt({count})"),
            (counter, true) => format!("s_wait_{}cnt {count}", ["load", "store", "ds", "km"][counter as usize]),
        };
        let message =
            format!("{registers} is {verb} while {{}} may still be writing {}; it needs `{wait}`", pending.registers);
        Conflict { kind: FaultKind::MissingWait, message, earlier: pending.position }
    }
}
