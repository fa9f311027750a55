//! The wait counters, as what they prove rather than what they hold.
//!
//! A load's value is in its register at once here, but the register is out of bounds until an `s_waitcnt` proves that
//! hardware would have it too. Some accesses complete in order: while one is outstanding so is every later one of its
//! [`Queue`], so a wait for `n` proves all but the last `n` of them. The others are proven only by a wait for zero.
//! See "Data Dependency Resolution" in the ISA manuals.

use super::{Conflict, Examined, Role};
use crate::amdgcn::instruction::{Control, Kind, Segment};
use crate::amdgcn::processor::{Features, Processor};
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Counter {
    VectorMemory,
    Lgkm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Queue {
    counter: Counter,
    is_ordered: bool,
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
    issued: [u64; 2],
    /// How many of those that `lgkmcnt` counts are proven complete.
    proven_lgkm: u64,
}

/// Where an instruction is counted, and the registers that it fills later.
fn queues(kind: &Kind, processor: &Processor) -> ([Option<Queue>; 2], Option<Span>) {
    let queue = |counter, is_ordered| Some(Queue { counter, is_ordered });
    match kind {
        Kind::ScalarLoad(load) => ([queue(Counter::Lgkm, false), None], Some(load.destination)),
        Kind::Control(Control::ReadClock(destination)) => ([queue(Counter::Lgkm, false), None], Some(*destination)),
        Kind::Control(Control::WriteBack) => ([queue(Counter::VectorMemory, true), None], None),
        Kind::Permute(permute) => ([queue(Counter::Lgkm, true), None], Some(permute.destination)),
        Kind::Transfer(transfer) => {
            let is_ordered = transfer.segment != Segment::Flat || processor.has(Features::ORDERED_FLAT);
            let in_vmcnt = transfer.destination.is_some() || !processor.has(Features::STORE_COUNTER);
            let memory =
                queue(Counter::VectorMemory, is_ordered).filter(|_| in_vmcnt && transfer.segment != Segment::Lds);
            let lds =
                queue(Counter::Lgkm, is_ordered).filter(|_| matches!(transfer.segment, Segment::Lds | Segment::Flat));
            ([memory, lds], transfer.destination)
        }
        _ => ([None; 2], None),
    }
}

impl Waits {
    /// Checks the instruction at `position` against the loads before it, and then counts it.
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64, processor: &Processor) -> Result<(), Conflict> {
        let kind = &examined.instruction.kind;
        if let Kind::Control(Control::Wait { vector_memory, lgkm }) = *kind {
            self.wait([vector_memory, lgkm]);
            return Ok(());
        }
        let (queues, destination) = queues(kind, processor);
        for pending in &self.pending {
            // Loads of one ordered queue also write in order, and so does the part of a flat load that goes to memory.
            let Queue { counter, is_ordered } = pending.queue;
            let may_overwrite = (is_ordered || counter == Counter::VectorMemory)
                && queues.into_iter().flatten().eq([Queue { counter, is_ordered: true }]);
            let mut uses = examined.uses.iter().filter(|it| it.registers.overlaps(pending.registers));
            if let Some(early) = uses.find(|it| it.role != Role::Write || !may_overwrite) {
                return Err(self.conflict(pending, early.registers, early.role));
            }
        }
        for queue in queues.into_iter().flatten() {
            let issued = &mut self.issued[queue.counter as usize];
            *issued += u64::from(queue.is_ordered);
            if let Some(registers) = destination {
                self.pending.retain(|older| (older.registers, older.queue) != (registers, queue));
                self.pending.push(Pending { registers, queue, ticket: *issued, position });
            }
        }
        Ok(())
    }

    pub fn last_lds_ticket(&self) -> u64 {
        self.issued[Counter::Lgkm as usize]
    }

    /// Whether the LDS access with this ticket may be outstanding.
    pub fn is_in_flight(&self, ticket: u64) -> bool {
        /// No counter holds more, so a wave stalls rather than leave more outstanding.
        const CAPACITY: u64 = 63;
        ticket > self.proven_lgkm && self.last_lds_ticket() - ticket < CAPACITY
    }

    /// The highest count that proves a load complete.
    fn needed(issued: [u64; 2], Pending { queue, ticket, .. }: &Pending) -> u64 {
        if queue.is_ordered { issued[queue.counter as usize] - ticket } else { 0 }
    }

    fn wait(&mut self, counts: [Option<u64>; 2]) {
        let issued = self.issued;
        if let Some(count) = counts[Counter::Lgkm as usize] {
            self.proven_lgkm = self.proven_lgkm.max(self.last_lds_ticket().saturating_sub(count));
        }
        self.pending
            .retain(|it| counts[it.queue.counter as usize].is_none_or(|count| count > Self::needed(issued, it)));
    }

    #[cold]
    fn conflict(&self, pending: &Pending, registers: Span, role: Role) -> Conflict {
        let verb = if matches!(role, Role::Write | Role::Merge) { "overwritten" } else { "read" };
        let counter = if pending.queue.counter == Counter::Lgkm { "lgkmcnt" } else { "vmcnt" };
        let wait = format!("s_waitcnt {counter}({})", Self::needed(self.issued, pending));
        let message =
            format!("{registers} is {verb} while {{}} may still be writing {}; it needs `{wait}`", pending.registers);
        Conflict { kind: FaultKind::MissingWait, message, earlier: pending.position }
    }
}
