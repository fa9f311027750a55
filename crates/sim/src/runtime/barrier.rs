//! The numbered barriers of a block.
//!
//! As in hardware, whole warps arrive: gathering a warp's threads first is the executor's job. A warp that has exited
//! no longer holds up a barrier that waits for the whole block.

use super::FaultKind;
use crate::bits::set_bits;

const BARRIER_COUNT: usize = 16;

/// A count of the threads at a barrier, and of those whose predicate held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub threads: u32,
    pub ayes: u32,
}

/// One warp reaching a barrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrival {
    pub barrier: u32,
    /// How many warps take part, if not the whole block.
    pub warps: Option<u32>,
    /// Whether the warp waits for the others.
    pub waits: bool,
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
struct Barrier {
    arrived: u32,
    expected: Option<u32>,
    /// One bit for each waiting warp.
    waiting: u64,
    tally: Tally,
}

#[derive(Clone, Debug)]
pub struct Barriers {
    barriers: [Barrier; BARRIER_COUNT],
    live_warps: u32,
    /// For each warp, the result of a completed barrier that it has yet to collect.
    released: Vec<Option<Tally>>,
}

impl Barriers {
    /// For a block of at most 64 warps.
    pub(super) fn new(warps: usize) -> Self {
        Barriers { barriers: Default::default(), live_warps: warps as u32, released: vec![None; warps] }
    }

    /// Records an arrival. A warp that waits then polls [`Barriers::take_release`].
    ///
    /// If it was the last, returns a bit for each warp that it releases.
    pub(super) fn arrive(&mut self, warp: usize, arrival: Arrival) -> Result<Option<u64>, FaultKind> {
        let number = arrival.barrier as usize;
        let Some(barrier) = self.barriers.get_mut(number) else {
            return Err(FaultKind::Undefined(format!("there is no barrier {number}; a block has {BARRIER_COUNT}")));
        };
        barrier.arrived += 1;
        barrier.expected = arrival.warps;
        barrier.waiting |= u64::from(arrival.waits) << warp;
        barrier.tally.threads = barrier.tally.threads.saturating_add(arrival.tally.threads);
        barrier.tally.ayes = barrier.tally.ayes.saturating_add(arrival.tally.ayes);
        Ok(self.complete_if_full(number))
    }

    /// Records that the last thread of some warp has exited.
    pub fn exit_warp(&mut self) {
        self.live_warps = self.live_warps.saturating_sub(1);
        for number in 0..BARRIER_COUNT {
            self.complete_if_full(number);
        }
    }

    /// The result of the barrier that `warp` waits at, once it has completed.
    pub fn take_release(&mut self, warp: usize) -> Option<Tally> {
        self.released[warp].take()
    }

    /// Says what `warp` is waiting for.
    pub fn describe_wait(&self, warp: usize) -> Option<String> {
        let number = self.barriers.iter().position(|barrier| barrier.waiting >> warp & 1 == 1)?;
        let Barrier { arrived, expected, .. } = self.barriers[number];
        Some(format!("only {arrived} of {} warps reach barrier {number}", expected.unwrap_or(self.live_warps)))
    }

    fn complete_if_full(&mut self, number: usize) -> Option<u64> {
        let barrier = &mut self.barriers[number];
        if barrier.arrived < barrier.expected.unwrap_or(self.live_warps) {
            return None;
        }
        let Barrier { waiting, tally, .. } = std::mem::take(barrier);
        for warp in set_bits(waiting) {
            self.released[warp] = Some(tally);
        }
        Some(waiting)
    }
}
