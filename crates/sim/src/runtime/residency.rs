//! How many blocks run at once.
//!
//! One at a time is quickest, but a block may spin until a later one has done something, as in a barrier for the whole
//! grid. That works on a GPU, where many are resident. So a launch in which a block keeps polling global memory starts
//! again, with many blocks taking turns. Both schedules are valid, so a needless restart only costs time.

use std::ops::Range;

use super::{FaultKind, Machine, Manner, Memory, RunError, Space};

/// About as many as an H100 holds.
const MAX_RESIDENT_THREADS: u64 = 1 << 18;
/// A fraction of a second for one spinning thread, and 32 loads for each thread of the largest block.
const MOST_POLLS: u64 = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residency {
    /// One block, or one cluster.
    One,
    Many,
}

impl Residency {
    /// Gives `attempt` the least residency with which the launch makes progress.
    pub fn least<T>(is_cooperative: bool, attempt: impl Fn(Residency) -> Result<T, RunError>) -> Result<T, RunError> {
        match attempt(if is_cooperative { Residency::Many } else { Residency::One }) {
            Err(RunError::Fault(fault)) if fault.kind == FaultKind::Polling => attempt(Residency::Many),
            result => result,
        }
    }
}

/// The grid's clusters, cut into the batches that are resident together.
#[derive(Clone, Copy)]
pub struct Batches {
    clusters: u64,
    size: u64,
}

impl Batches {
    pub fn count(self) -> u64 {
        self.clusters.div_ceil(self.size)
    }

    pub fn clusters(self, batch: u64) -> Range<u64> {
        batch * self.size..(batch + 1).saturating_mul(self.size).min(self.clusters)
    }
}

impl Machine {
    /// With [`Residency::One`], a block that keeps polling faults, for [`Residency::least`] to catch.
    pub fn batches(&mut self, residency: Residency, warp_size: usize) -> Batches {
        let blocks_per_cluster = self.cluster().len() as u64;
        let clusters = self.block_count() / blocks_per_cluster;
        self.minds_polling = residency == Residency::One && clusters > 1;
        let threads_per_cluster = blocks_per_cluster * self.threads_per_block().next_multiple_of(warp_size) as u64;
        let size = match residency {
            Residency::One => 1,
            Residency::Many => (MAX_RESIDENT_THREADS / threads_per_cluster).max(1),
        };
        Batches { clusters, size }
    }

    /// A cooperative launch must be one batch.
    pub fn check_cooperative(&self, batches: Batches) -> Result<(), String> {
        if batches.count() == 1 {
            return Ok(());
        }
        let most = batches.size * self.cluster().len() as u64;
        Err(format!("a cooperative launch can have {most} blocks of this size, not {}", self.block_count()))
    }

    pub(super) fn check_polling(&self) -> Result<(), FaultKind> {
        if self.minds_polling && self.memory.polls > MOST_POLLS { Err(FaultKind::Polling) } else { Ok(()) }
    }
}

impl Memory {
    #[inline]
    pub(super) fn count_poll(&mut self, space: Space, address: u64) {
        if self.manner == Manner::Strong && self.width().resolve(space, address).0 == Space::Global {
            self.polls += 1;
        }
    }

    /// An atomic that changes memory shows that the block is working, not waiting.
    #[inline]
    pub(super) fn note_progress(&mut self, thread: usize, space: Space, address: u64, new: &[u8]) {
        if self.manner == Manner::Strong && self.read(thread, space, address, new.len(), 1).is_ok_and(|old| old != new)
        {
            self.polls = 0;
        }
    }
}
