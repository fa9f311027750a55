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
use crate::amdgcn::registers::Registers;
use crate::bits::set_bits;
use crate::runtime::FaultKind;

#[derive(Clone, Debug)]
struct Store {
    bytes: Range<u64>,
    ticket: u64,
    position: u64,
}

/// What one wave has done.
#[derive(Debug, Default)]
struct History {
    barriers: u64,
    in_flight: Vec<Store>,
    /// Those that come from memory, which are counted as loads.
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
    let addresses = transfer.vector_address.into_iter().flat_map(|span| registers.rows(span));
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
                history.in_flight.retain(|store| waits.is_in_flight(Counter::Lds, store.ticket));
                history.arriving.retain(|store| waits.is_in_flight(Counter::Load, store.ticket));
                history.barriers += 1;
                history.left_behind[history.barriers as usize % 2] =
                    [&history.in_flight[..], &history.arriving].concat();
                self.is_any_left_behind |= !history.in_flight.is_empty();
            }
            Kind::Transfer(transfer @ Transfer { delivery: Delivery::Lds, .. }) => {
                self.is_any_left_behind = true;
                history.arriving.retain(|store| waits.is_in_flight(Counter::Load, store.ticket));
                let ticket = waits.ticket(Counter::Load);
                for bytes in set_bits(registers.exec()).map(|lane| transfer.lds_bytes(registers.m0(), lane)) {
                    match history.arriving.last_mut() {
                        Some(last) if (last.ticket, last.bytes.end) == (ticket, bytes.start) => {
                            last.bytes.end = bytes.end
                        }
                        _ => history.arriving.push(Store { bytes, ticket, position }),
                    }
                }
            }
            Kind::Transfer(transfer @ Transfer { segment: Segment::Lds, action, .. }) => match action {
                Action::Load { .. } if self.is_any_left_behind => {
                    return self.check_load(wave, transfer, registers, waits);
                }
                Action::Load { .. } => {}
                Action::Store { .. } | Action::Atomic { .. } => {
                    history.in_flight.drain(
                        ..history.in_flight.partition_point(|store| !waits.is_in_flight(Counter::Lds, store.ticket)),
                    );
                    let ticket = waits.ticket(Counter::Lds);
                    history.in_flight.extend(bytes_of(transfer, registers).map(|bytes| Store {
                        bytes,
                        ticket,
                        position,
                    }));
                }
            },
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn check_load(&self, wave: usize, load: &Transfer, registers: &Registers, waits: &Waits) -> Result<(), Conflict> {
        let history = &self.waves[wave];
        let arriving = history.arriving.iter().filter(|store| waits.is_in_flight(Counter::Load, store.ticket));
        let others =
            self.waves.iter().enumerate().filter(|&(index, it)| index != wave && it.barriers >= history.barriers);
        let left = others.flat_map(|(other, it)| {
            it.left_behind[history.barriers as usize % 2].iter().map(move |store| (other, store))
        });
        let is_loaded = |(_, store): &(usize, &Store)| {
            bytes_of(load, registers).any(|bytes| bytes.start < store.bytes.end && store.bytes.start < bytes.end)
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
