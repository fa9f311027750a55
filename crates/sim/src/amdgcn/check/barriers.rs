//! Stores to LDS that are still in flight when their wave reaches a barrier.
//!
//! `s_barrier` waits for no counter, so such a store may land after another wave has gone on. That is wrong only if
//! the other wave then loads those bytes, and so it is the load that fails. A load from memory into LDS is
//! such a store too, and even its own wave must wait for it.

use std::ops::Range;

use super::Conflict;
use super::waits::Waits;
use crate::amdgcn::instruction::{Control, Counter, Delivery, Kind, Segment, Transfer};
use crate::amdgcn::isa::memory::Action;
use crate::amdgcn::registers::{Registers, Span};
use crate::bits::set_bits;
use crate::runtime::FaultKind;

#[derive(Clone, Debug)]
struct Store {
    bytes: Range<u64>,
    counter: Counter,
    ticket: u64,
    position: u64,
}

impl Store {
    fn is_in_flight(&self, waits: &Waits) -> bool {
        waits.is_in_flight(self.counter, self.ticket)
    }
}

/// What one wave has done.
#[derive(Debug, Default)]
struct History {
    barriers: u64,
    in_flight: Vec<Store>,
    /// Those that come from memory, which have other counters.
    arriving: Vec<Store>,
    /// What was in flight at the last two barriers, by the parity of their number. No wave lags further behind.
    left_behind: [Vec<Store>; 2],
}

/// For one block.
#[derive(Debug, Default)]
pub struct LdsStores {
    waves: Vec<History>,
    /// Almost always there is nothing to search.
    is_any_left_behind: bool,
}

fn bytes_of<'a>(transfer: &'a Transfer, registers: &'a Registers) -> impl Iterator<Item = Range<u64>> + 'a {
    bytes_at(transfer.vector_address, transfer, registers)
}

fn bytes_at<'a>(
    address: Option<Span>,
    transfer: &'a Transfer,
    registers: &'a Registers,
) -> impl Iterator<Item = Range<u64>> + 'a {
    let addresses = address.into_iter().flat_map(|span| registers.rows(span));
    let addresses = addresses.flat_map(|row| set_bits(registers.exec()).map(|lane| row[lane]));
    let starts = addresses.flat_map(|at| transfer.offsets.iter().map(move |&offset| at.wrapping_add(offset as u32)));
    starts.map(|start| start.into()..u64::from(start) + transfer.action.size() as u64)
}

impl LdsStores {
    pub fn new(waves: usize) -> Self {
        LdsStores { waves: (0..waves).map(|_| History::default()).collect(), is_any_left_behind: false }
    }

    /// Follows an instruction that `waits` has already counted.
    #[inline]
    pub fn issue(
        &mut self,
        wave: usize,
        kind: &Kind,
        position: u64,
        registers: &Registers,
        waits: &Waits,
    ) -> Result<(), Conflict> {
        let history = &mut self.waves[wave];
        match kind {
            Kind::Control(Control::Barrier { arrives: true, .. }) => {
                history.in_flight.retain(|store| store.is_in_flight(waits));
                history.arriving.retain(|store| store.is_in_flight(waits));
                history.barriers += 1;
                history.left_behind[history.barriers as usize % 2] =
                    [&history.in_flight[..], &history.arriving].concat();
                self.is_any_left_behind |= !history.in_flight.is_empty();
            }
            Kind::Transfer(transfer @ Transfer { delivery: Delivery::Lds, .. }) => {
                let ranges = set_bits(registers.exec()).map(|lane| transfer.lds_bytes(registers.m0(), lane));
                self.fill(wave, ranges, Counter::Load, position, waits);
            }
            Kind::Transfer(
                transfer @ Transfer { delivery: Delivery::Async(address), action: Action::Load { .. }, .. },
            ) => {
                self.fill(wave, bytes_at(Some(*address), transfer, registers), Counter::Async, position, waits);
            }
            Kind::Transfer(transfer @ Transfer { delivery: Delivery::Async(address), .. })
                if self.is_any_left_behind =>
            {
                return self.check_load(wave, || bytes_at(Some(*address), transfer, registers), waits);
            }
            // From here on a barrier in LDS tells when they are done, which is not followed.
            Kind::Transfer(Transfer { delivery: Delivery::AfterAsync, .. }) => {
                history.arriving.retain(|store| store.counter != Counter::Async)
            }
            Kind::Transfer(transfer @ Transfer { segment: Segment::Lds, action, .. }) => match action {
                Action::Load { .. } if self.is_any_left_behind => {
                    return self.check_load(wave, || bytes_of(transfer, registers), waits);
                }
                Action::Load { .. } => {}
                Action::Store { .. } | Action::Atomic { .. } => {
                    history.in_flight.drain(..history.in_flight.partition_point(|store| !store.is_in_flight(waits)));
                    let ticket = waits.ticket(Counter::Lds);
                    history.in_flight.extend(bytes_of(transfer, registers).map(|bytes| Store {
                        bytes,
                        counter: Counter::Lds,
                        ticket,
                        position,
                    }));
                }
            },
            _ => {}
        }
        Ok(())
    }

    /// The latest access that `counter` counts brings these bytes from memory.
    pub fn fill(
        &mut self,
        wave: usize,
        ranges: impl Iterator<Item = Range<u64>>,
        counter: Counter,
        position: u64,
        waits: &Waits,
    ) {
        self.is_any_left_behind = true;
        let arriving = &mut self.waves[wave].arriving;
        arriving.retain(|store| store.is_in_flight(waits));
        let ticket = waits.ticket(counter);
        for bytes in ranges {
            match arriving.last_mut() {
                Some(last) if (last.counter, last.ticket, last.bytes.end) == (counter, ticket, bytes.start) => {
                    last.bytes.end = bytes.end
                }
                _ => arriving.push(Store { bytes, counter, ticket, position }),
            }
        }
    }

    #[cold]
    fn check_load<I>(&self, wave: usize, loaded: impl Fn() -> I, waits: &Waits) -> Result<(), Conflict>
    where
        I: Iterator<Item = Range<u64>>,
    {
        let history = &self.waves[wave];
        let arriving = history.arriving.iter().filter(|store| store.is_in_flight(waits));
        let others =
            self.waves.iter().enumerate().filter(|&(index, it)| index != wave && it.barriers >= history.barriers);
        let left = others.flat_map(|(other, it)| {
            it.left_behind[history.barriers as usize % 2].iter().map(move |store| (other, store))
        });
        let is_loaded = |(_, store): &(usize, &Store)| {
            loaded().any(|bytes| bytes.start < store.bytes.end && store.bytes.start < bytes.end)
        };
        let Some((other, store)) = arriving.map(|store| (wave, store)).chain(left).find(is_loaded) else {
            return Ok(());
        };
        let address = store.bytes.start;
        let when = if other == wave { "" } else { " before the barrier" };
        let message = format!("LDS at {address:#x} is loaded, but wave {other} did not wait for {{}}{when}");
        Err(Conflict { kind: FaultKind::MissingWait, message, earlier: store.position })
    }
}
