//! The happens-before order among the warps that are resident, as vector clocks.
//!
//! A warp synchronizes as a whole, whichever of its lanes does so. That can hide a race but never invents one.

use rustc_hash::FxHashMap;

/// Something that warps synchronize through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SyncObject {
    /// A numbered barrier of the resident block at this position.
    Barrier {
        resident: usize,
        number: u32,
    },
    /// The barrier of the cluster that starts with this resident block.
    ClusterBarrier(usize),
    /// The queue of a resident block's tensor core.
    TensorCore(usize),
    /// An mbarrier or the target of atomics, by [`Memory::shared_key`](crate::runtime::Memory::shared_key).
    Shared(u64),
    Global(u64),
}

/// For each warp, its last time that is known to have passed.
#[derive(Clone, Debug, Default)]
pub(super) struct VectorClock {
    times: Vec<u32>,
    /// Whether what earlier blocks published has been acquired.
    pub follows_earlier_blocks: bool,
}

impl VectorClock {
    pub fn time(&self, warp: usize) -> u32 {
        self.times.get(warp).copied().unwrap_or(0)
    }

    fn advance(&mut self, warp: usize, time: u32) {
        self.times.resize(self.times.len().max(warp + 1), 0);
        self.times[warp] = self.times[warp].max(time);
    }

    pub fn join(&mut self, other: &VectorClock) {
        self.times.resize(self.times.len().max(other.times.len()), 0);
        for (time, &theirs) in self.times.iter_mut().zip(&other.times) {
            *time = theirs.max(*time);
        }
        self.follows_earlier_blocks |= other.follows_earlier_blocks;
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Clocks {
    /// The time that each warp stamps its accesses with.
    pub now: Vec<u32>,
    /// What each warp knows. Its entry for itself says when its lanes last met.
    pub known: Vec<VectorClock>,
    /// What has been released to each object, in its present phase if it has phases.
    released: FxHashMap<SyncObject, VectorClock>,
    completed: FxHashMap<SyncObject, VectorClock>,
}

impl Clocks {
    pub fn new(warps: usize) -> Self {
        Clocks { now: vec![1; warps], known: vec![VectorClock::default(); warps], ..Clocks::default() }
    }

    fn tick(&mut self, warp: usize) -> u32 {
        let time = self.now[warp];
        self.now[warp] = time.saturating_add(1);
        time
    }

    pub fn converge(&mut self, warp: usize) {
        let time = self.tick(warp);
        self.known[warp].advance(warp, time);
    }

    pub fn release(&mut self, warp: usize, object: SyncObject) -> &VectorClock {
        let time = self.tick(warp);
        let released = self.released.entry(object).or_default();
        released.join(&self.known[warp]);
        released.advance(warp, time);
        released
    }

    pub fn acquire(&mut self, warp: usize, object: SyncObject) {
        if let Some(released) = self.released.get(&object) {
            self.known[warp].join(released);
        }
    }

    pub fn complete_phase(&mut self, object: SyncObject) {
        let released = self.released.remove(&object).unwrap_or_default();
        self.completed.entry(object).or_default().join(&released);
    }

    pub fn acquire_completed(&mut self, warp: usize, object: SyncObject) {
        if let Some(completed) = self.completed.get(&object) {
            self.known[warp].join(completed);
        }
    }
}
