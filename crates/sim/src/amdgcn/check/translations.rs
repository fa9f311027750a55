//! gfx1250's count of the accesses whose addresses are not yet translated, `xcnt`.
//!
//! Until then a page fault can have an access issued again, so its operands and `exec` must stay as they are. The
//! manual only names the counter. The rules are those of LLVM's `SIInsertWaitcnts`: vector accesses are translated in
//! order and scalar ones in any, the two kinds are never outstanding together, and what has completed is translated.

use super::waits::Waits;
use super::{Conflict, Examined, Role};
use crate::amdgcn::instruction::{Control, Counter, Kind, Segment};
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

#[derive(Debug)]
struct Access {
    operands: smallvec::SmallVec<[Span; 4]>,
    /// The counter of its completion, and its ticket there.
    completion: Option<(Counter, u64)>,
    position: u64,
}

#[derive(Debug, Default)]
pub struct Translations {
    /// The oldest first.
    outstanding: Vec<Access>,
    are_scalar: bool,
}

impl Translations {
    /// Follows an instruction that `waits` has already counted.
    pub fn issue(&mut self, examined: &Examined, position: u64, waits: &Waits) -> Result<(), Conflict> {
        let is_scalar = match &examined.instruction.kind {
            Kind::ScalarLoad(_) => true,
            Kind::Transfer(transfer) if transfer.segment != Segment::Lds => false,
            Kind::Control(Control::Wait(counts)) => {
                self.wait(counts[Counter::Translation as usize], counts[Counter::Scalar as usize], waits);
                return Ok(());
            }
            // LLVM follows none across a call.
            Kind::Control(Control::Jump { .. }) => {
                self.outstanding.clear();
                return Ok(());
            }
            _ => return self.check(examined),
        };
        if std::mem::replace(&mut self.are_scalar, is_scalar) != is_scalar {
            self.outstanding.clear();
        }
        if is_scalar {
            self.check(examined)?;
        } else if let Some((reader, _)) = self.last_reader(examined) {
            // Its own result comes only after it is translated, and so after that reader is.
            self.outstanding.drain(..=reader);
        }
        let read = examined.uses.iter().filter(|it| it.role != Role::Write).map(|it| it.registers);
        let operands = read.chain((!is_scalar).then_some(Span::new(Span::EXEC, 1))).collect();
        let counter = examined.queues.counters().next().filter(|it| matches!(it, Counter::Load | Counter::Store));
        let completion = counter.map(|counter| (counter, waits.ticket(counter)));
        if self.outstanding.len() == Counter::CAPACITY {
            self.outstanding.remove(0);
        }
        self.outstanding.push(Access { operands, completion, position });
        Ok(())
    }

    fn wait(&mut self, translations: Option<u8>, scalar_loads: Option<u8>, waits: &Waits) {
        let count = self.outstanding.len();
        let translated = if self.are_scalar {
            if translations == Some(0) || scalar_loads == Some(0) { count } else { 0 }
        } else {
            let is_complete =
                |it: &Access| it.completion.is_some_and(|(counter, ticket)| !waits.is_in_flight(counter, ticket));
            let complete = self.outstanding.iter().rposition(is_complete).map_or(0, |last| last + 1);
            translations.map_or(0, |left| count.saturating_sub(left.into())).max(complete)
        };
        self.outstanding.drain(..translated);
    }

    /// The latest access with an operand that this instruction overwrites.
    fn last_reader(&self, examined: &Examined) -> Option<(usize, Span)> {
        self.outstanding.iter().enumerate().rev().find_map(|(index, access)| {
            let mut written = examined.uses.iter().filter(|it| it.role == Role::Write).map(|it| it.registers);
            written.find(|span| access.operands.iter().any(|operand| operand.overlaps(*span))).map(|span| (index, span))
        })
    }

    fn check(&self, examined: &Examined) -> Result<(), Conflict> {
        let Some((reader, registers)) = self.last_reader(examined) else { return Ok(()) };
        let count = if self.are_scalar { 0 } else { self.outstanding.len() - 1 - reader };
        let message = format!("{registers} is overwritten while {{}} may be replayed; it needs `s_wait_xcnt {count}`");
        Err(Conflict { kind: FaultKind::MissingWait, message, earlier: self.outstanding[reader].position })
    }
}
