//! The hardware that works beside the warps: copy engines, mbarriers, tensor cores and the barriers of clusters.
//!
//! An asynchronous operation completes as late as it may, which is when a thread waits for it. Until then the
//! destination of a copy holds junk, so code that lacks a wait gets a wrong answer every time.

mod cluster;
pub mod matrix;
pub mod mbarrier;
pub mod shared_matrix;
pub mod tensor_map;
pub mod tensor_memory;

use std::collections::VecDeque;

use cluster::ClusterBarrier;
use rustc_hash::FxHashMap;
use tensor_memory::TensorMemory;

use crate::runtime::{FaultKind, Machine, Manner, Memory, Space, SyncObject, fill_with_junk};

/// What is left of an asynchronous operation. It is given the thread that waits for it.
pub type Work = Box<dyn FnOnce(&mut Units, &mut Machine, usize) -> Result<(), FaultKind>>;

struct Deferred {
    site: u32,
    work: Work,
}

/// A thread counts its groups of plain copies and of bulk copies apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum GroupKind {
    Plain,
    Bulk,
}

#[derive(Default)]
struct Groups {
    open: Vec<Deferred>,
    /// Oldest first.
    committed: VecDeque<Vec<Deferred>>,
}

/// What a block has of the fifth generation of tensor cores.
#[derive(Default)]
struct TensorCore {
    memory: TensorMemory,
    /// Operations complete in the order of their issue.
    queue: VecDeque<Deferred>,
    completed: usize,
}

/// For all the resident blocks, which are known by their positions.
#[derive(Default)]
pub struct Units {
    /// Whether copies complete at once, for inline assembly, whose waits are in other statements.
    is_eager: bool,
    /// By block, thread and kind.
    groups: FxHashMap<(usize, usize, GroupKind), Groups>,
    /// What each mbarrier tracks, by its key in shared memory, oldest first.
    tracked: FxHashMap<u64, VecDeque<Deferred>>,
    tensor_cores: FxHashMap<usize, TensorCore>,
    /// By the cluster's first block.
    cluster_barriers: FxHashMap<usize, ClusterBarrier>,
    /// How many phases of mbarriers and cluster barriers have completed.
    pub phases: u64,
    /// The instruction that issued an operation which then faulted.
    pub failed_site: Option<u32>,
}

impl Units {
    pub fn eager() -> Self {
        Units { is_eager: true, ..Units::default() }
    }

    fn complete(&mut self, deferred: Deferred, machine: &mut Machine, thread: usize) -> Result<(), FaultKind> {
        let waiting_site = std::mem::replace(&mut machine.memory.site, deferred.site);
        let result = (deferred.work)(self, machine, thread);
        machine.memory.site = waiting_site;
        result.inspect_err(|_| _ = self.failed_site.get_or_insert(deferred.site))
    }

    fn groups(&mut self, machine: &Machine, thread: usize, kind: GroupKind) -> &mut Groups {
        self.groups.entry((machine.resident(), thread, kind)).or_default()
    }

    /// Adds an operation to the thread's open group.
    pub fn defer(
        &mut self,
        machine: &mut Machine,
        thread: usize,
        kind: GroupKind,
        work: Work,
    ) -> Result<(), FaultKind> {
        if self.is_eager {
            return work(self, machine, thread);
        }
        self.groups(machine, thread, kind).open.push(Deferred { site: machine.memory.site, work });
        Ok(())
    }

    pub fn commit_group(&mut self, machine: &Machine, thread: usize, kind: GroupKind) {
        let groups = self.groups(machine, thread, kind);
        groups.committed.push_back(std::mem::take(&mut groups.open));
    }

    /// Completes all but the thread's `pending` newest groups.
    pub fn wait_group(
        &mut self,
        machine: &mut Machine,
        thread: usize,
        kind: GroupKind,
        pending: usize,
    ) -> Result<(), FaultKind> {
        let committed = &mut self.groups(machine, thread, kind).committed;
        let due = Vec::from_iter(committed.drain(..committed.len().saturating_sub(pending)));
        due.into_iter().flatten().try_for_each(|deferred| self.complete(deferred, machine, thread))
    }

    /// Has the mbarrier at a shared address track an operation, which signals it.
    pub fn track(&mut self, machine: &mut Machine, thread: usize, barrier: u64, work: Work) -> Result<(), FaultKind> {
        if self.is_eager {
            return work(self, machine, thread);
        }
        mbarrier::read(&machine.memory, barrier)?;
        let key = machine.memory.shared_key(barrier);
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.release(thread, SyncObject::Shared(key));
        }
        self.tracked.entry(key).or_default().push_back(Deferred { site: machine.memory.site, work });
        Ok(())
    }

    /// Has an mbarrier track all of the thread's plain copies so far, and get an arrival when they are done.
    pub fn track_copies(&mut self, machine: &mut Machine, thread: usize, barrier: u64) -> Result<(), FaultKind> {
        // They stay in their groups too, and complete at whichever wait comes first.
        let resident = machine.resident();
        let arrive: Work = Box::new(move |units, machine, waiter| {
            let groups = units.groups.entry((resident, thread, GroupKind::Plain)).or_default();
            let all = groups.committed.iter_mut().chain([&mut groups.open]);
            let due = Vec::from_iter(all.flat_map(std::mem::take));
            for deferred in due {
                units.complete(deferred, machine, waiter)?;
            }
            units.update_mbarrier(machine, waiter, barrier, |state| state.arrive(1)).map(drop)
        });
        self.track(machine, thread, barrier, arrive)
    }

    /// Completes the oldest operation that an mbarrier tracks. Returns whether there was one.
    fn complete_tracked(&mut self, machine: &mut Machine, thread: usize, barrier: u64) -> Result<bool, FaultKind> {
        let key = machine.memory.shared_key(barrier);
        let Some(deferred) = self.tracked.get_mut(&key).and_then(VecDeque::pop_front) else { return Ok(false) };
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.acquire(thread, SyncObject::Shared(key));
        }
        self.complete(deferred, machine, thread).map(|()| true)
    }

    pub fn tensor_memory(&mut self, resident: usize) -> &mut TensorMemory {
        &mut self.tensor_cores.entry(resident).or_default().memory
    }

    /// Queues an operation on the running block's tensor core. Returns how many have been queued there in all.
    pub fn enqueue(&mut self, machine: &mut Machine, thread: usize, work: Work) -> usize {
        let resident = machine.resident();
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.release(thread, SyncObject::TensorCore(resident));
        }
        let core = self.tensor_cores.entry(resident).or_default();
        core.queue.push_back(Deferred { site: machine.memory.site, work });
        core.completed + core.queue.len()
    }

    /// Completes the first `count` operations that were queued on a block's tensor core.
    pub fn drain(
        &mut self,
        machine: &mut Machine,
        thread: usize,
        resident: usize,
        count: usize,
    ) -> Result<(), FaultKind> {
        let object = SyncObject::TensorCore(resident);
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.acquire(thread, object);
        }
        while let Some(core) = self.tensor_cores.get_mut(&resident).filter(|core| core.completed < count)
            && let Some(deferred) = core.queue.pop_front()
        {
            core.completed += 1;
            self.complete(deferred, machine, thread)?;
        }
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.release(thread, object);
        }
        Ok(())
    }

    /// A thread has ended. Its bulk stores still happen.
    pub fn exit_thread(&mut self, machine: &mut Machine, thread: usize) -> Result<(), FaultKind> {
        let Some(groups) = self.groups.remove(&(machine.resident(), thread, GroupKind::Bulk)) else { return Ok(()) };
        let mut all = groups.committed.into_iter().flatten().chain(groups.open);
        all.try_for_each(|deferred| self.complete(deferred, machine, thread))
    }
}

/// Starts a copy into shared memory, whose destination is junk until [`land`].
pub fn take_off(memory: &mut Memory, thread: usize, address: u64, size: usize) -> Result<(), FaultKind> {
    let mut junk = [0; 16];
    fill_with_junk(&mut junk, address);
    memory
        .in_manner(Manner::CopyStart, |memory| memory.store(thread, Space::Shared, address, &junk[..size], size as u64))
}

pub fn land(memory: &mut Memory, thread: usize, address: u64, bytes: &[u8]) -> Result<(), FaultKind> {
    memory.in_manner(Manner::CopyEnd, |memory| memory.store(thread, Space::Shared, address, bytes, 1))
}

/// The address in the block of this rank that has the same offset as `address`.
pub fn in_rank(address: u64, rank: u64) -> u64 {
    rank.wrapping_mul(Memory::RANK_STRIDE) | (address % Memory::RANK_STRIDE)
}

pub fn rank_of(address: u64) -> u64 {
    address / Memory::RANK_STRIDE
}
