//! Finds data races, reads of uninitialized memory, and barriers that not all threads reach.
//!
//! Races are found by happens-before, after Flanagan and Freund's FastTrack, so the schedule need not provoke them.
//! Where the sanitizer approximates, it errs toward silence:
//!
//! - A write that leaves the bytes as they were races with nothing. Compilers and kernels store one value from many
//!   threads on purpose.
//! - Every strong access both acquires and releases, and a plain load may race with it: a loop of compare-and-swap
//!   starts with one.
//! - A block that makes a strong access to global memory is after all that earlier blocks released there.
//! - A load is uninitialized only if all its bytes are, since compilers widen loads.

mod clocks;
mod shadow;

pub use clocks::SyncObject;
use clocks::{Clocks, VectorClock};
pub use shadow::Manner;
use shadow::{Shadow, Stamp};

use super::{Access, FaultKind, Space, Witness};
use crate::bits::set_bits;

/// What a host fills new global memory with, for the sanitizer to take it as uninitialized. It is a NaN as a float.
pub const UNINITIALIZED: [u8; 4] = 0x7fba_dbad_u32.to_le_bytes();

/// How the threads of a block form warps.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Warps {
    pub size: usize,
    pub per_block: usize,
    /// Whether a warp's accesses are in order among all its lanes, as in AMD's waves.
    pub are_in_lockstep: bool,
    /// Whether an atomic store can be the same instruction as a plain one, so that only its reader gives it away.
    pub hide_atomic_stores: bool,
}

/// Who makes an access: a thread of the running block, at an instruction that the executor can describe.
#[derive(Clone, Copy, Debug)]
pub struct Actor {
    pub thread: usize,
    pub site: u32,
    pub manner: Manner,
}

#[derive(Clone, Debug, Default)]
pub struct Sanitizer {
    order: Order,
    global: Shadow,
    shared: Shadow,
    /// For each resident block.
    attendance: Vec<Attendance>,
}

/// Which accesses are before which.
#[derive(Clone, Debug, Default)]
struct Order {
    warps: Warps,
    clocks: Clocks,
    /// Every block that has started.
    blocks: Vec<[u32; 3]>,
    /// The positions in `blocks` of the first resident block, and of the running one.
    first_resident: usize,
    running: usize,
    /// What the resident blocks have released to global memory, and the same for each warp of all earlier blocks.
    publishing: VectorClock,
    published: Vec<u32>,
}

/// What decides whether all threads of a block reach its barriers.
#[derive(Clone, Debug, Default)]
struct Attendance {
    first_exit: Option<Stamp>,
    /// The first arrival at each barrier for the whole block that has yet to complete.
    waiting: Vec<(u32, Stamp)>,
}

impl Order {
    fn warp(&self, block: usize, thread: usize) -> usize {
        block * self.warps.per_block + thread / self.warps.size
    }

    fn running_warp(&self, thread: usize) -> usize {
        self.warp(self.running - self.first_resident, thread)
    }

    fn stamp(&self, Actor { thread, site, manner }: Actor) -> Stamp {
        let time = self.clocks.now[self.running_warp(thread)];
        Stamp { block: self.running as u32, time, site, thread: thread as u16, manner }
    }

    /// Whether `earlier` happens before what `thread` of the running block does now.
    fn precedes(&self, earlier: Stamp, thread: usize) -> bool {
        let block = earlier.block as usize;
        let their_thread = usize::from(earlier.thread);
        let warp = self.running_warp(thread);
        let known = &self.clocks.known[warp];
        let Some(resident) = block.checked_sub(self.first_resident) else {
            return known.follows_earlier_blocks && earlier.time <= self.published[self.warp(block, their_thread)];
        };
        let their_warp = self.warp(resident, their_thread);
        let is_program_order = their_warp == warp && (self.warps.are_in_lockstep || their_thread == thread);
        earlier.manner != Manner::CopyStart && (is_program_order || earlier.time <= known.time(their_warp))
    }

    fn witness(&self, stamp: Stamp, deed: &'static str) -> Witness {
        Witness { deed, block: self.blocks[stamp.block as usize], thread: stamp.thread.into(), site: stamp.site }
    }

    fn race_with_write(&self, access: Access, write: Stamp) -> FaultKind {
        let deed = if write.manner == Manner::CopyStart { "a copy that is still in flight" } else { "a write" };
        FaultKind::Race { access, other: Box::new(self.witness(write, deed)) }
    }

    fn acquire(&mut self, thread: usize, space: Space, address: u64) {
        let warp = self.running_warp(thread);
        self.clocks.acquire(warp, sync_object(space, address));
        self.clocks.known[warp].follows_earlier_blocks |= space == Space::Global;
    }

    /// Takes a store to have released all that its warp knows, or all that its block did if that has ended.
    fn follow(&mut self, store: Stamp, thread: usize) {
        let block = store.block as usize;
        match block.checked_sub(self.first_resident) {
            Some(resident) => {
                let object = SyncObject::Global(0);
                self.clocks.release(self.warp(resident, store.thread.into()), object);
                self.clocks.acquire(self.running_warp(thread), object);
            }
            None => self.published[block * self.warps.per_block..][..self.warps.per_block].fill(u32::MAX),
        }
    }

    fn release(&mut self, thread: usize, space: Space, address: u64) {
        let released = self.clocks.release(self.running_warp(thread), sync_object(space, address));
        if space == Space::Global {
            self.publishing.join(released);
        }
    }
}

/// Narrow atomics are made of whole dwords.
fn sync_object(space: Space, address: u64) -> SyncObject {
    if space == Space::Shared { SyncObject::Shared(address & !3) } else { SyncObject::Global(address & !3) }
}

impl Sanitizer {
    pub(super) fn begin_blocks(&mut self, blocks: &[[u32; 3]], warps: Warps) {
        let order = &mut self.order;
        let publishing = std::mem::take(&mut order.publishing);
        order.published.extend((0..order.clocks.now.len()).map(|warp| publishing.time(warp)));
        order.warps = warps;
        order.clocks = Clocks::new(blocks.len() * warps.per_block);
        order.first_resident = order.blocks.len();
        order.running = order.first_resident;
        order.blocks.extend(blocks);
        self.shared = Shadow::default();
        self.attendance = vec![Attendance::default(); blocks.len()];
    }

    pub(super) fn switch_to(&mut self, resident: usize) {
        self.order.running = self.order.first_resident + resident;
    }

    fn resident(&self) -> usize {
        self.order.running - self.order.first_resident
    }

    /// A load that finds `bytes`. `key` tells its place from that of every other resident block.
    pub(super) fn read(&mut self, actor: Actor, access: Access, key: u64, bytes: &[u8]) -> Result<(), FaultKind> {
        let is_strong = actor.manner == Manner::Strong;
        if is_strong {
            self.order.acquire(actor.thread, access.space, key);
        }
        let order = &self.order;
        let stamp = order.stamp(actor);
        let is_unordered = |earlier: &Stamp| !order.precedes(*earlier, actor.thread);
        let mut flag_store = None;
        let mut is_initialized = access.space == Space::Global && !is_marked_uninitialized(key, bytes);
        let shadow = if access.space == Space::Shared { &mut self.shared } else { &mut self.global };
        shadow.visit(key, bytes.len(), |cell, _| {
            is_initialized |= cell.is_initialized;
            if is_strong {
                flag_store = cell.write.filter(is_unordered).or(flag_store);
                return Ok(());
            }
            if let Some(write) = cell.write.filter(|write| write.manner != Manner::Strong && is_unordered(write)) {
                return Err(order.race_with_write(access, write));
            }
            let keeps_first = cell.reads[0].as_ref().is_some_and(is_unordered);
            cell.reads[usize::from(keeps_first)] = Some(stamp);
            Ok(())
        })?;
        if let Some(store) = flag_store.filter(|_| self.order.warps.hide_atomic_stores) {
            self.order.follow(store, actor.thread);
        }
        if is_initialized { Ok(()) } else { Err(FaultKind::Uninitialized(access)) }
    }

    /// A store that changes `old` to `new`.
    pub(super) fn write(
        &mut self,
        actor: Actor,
        access: Access,
        key: u64,
        [old, new]: [&[u8]; 2],
    ) -> Result<(), FaultKind> {
        let order = &self.order;
        let stamp = order.stamp(actor);
        let is_unordered = |earlier: &Stamp| !order.precedes(*earlier, actor.thread);
        let shadow = if access.space == Space::Shared { &mut self.shared } else { &mut self.global };
        shadow.visit(key, new.len(), |cell, part| {
            cell.is_initialized = true;
            let rival = cell.write.filter(is_unordered);
            let is_silent = old[part.clone()] == new[part];
            match actor.manner {
                Manner::CopyEnd => {}
                Manner::Plain | Manner::Strong if is_silent => {
                    // Either store could be the one that a load sees.
                    cell.write.take_if(|_| rival.is_some() && actor.manner == Manner::Plain);
                    return Ok(());
                }
                manner => {
                    let may_overlap = |write: &Stamp| match manner {
                        Manner::CopyStart => matches!(write.manner, Manner::CopyStart | Manner::CopyEnd),
                        _ => manner == Manner::Strong && write.manner == Manner::Strong,
                    };
                    if let Some(write) = rival.filter(|write| !may_overlap(write)) {
                        return Err(order.race_with_write(access, write));
                    }
                    let read = cell.reads.into_iter().flatten().find(is_unordered);
                    if let Some(read) = read.filter(|_| manner != Manner::Strong) {
                        return Err(FaultKind::Race { access, other: Box::new(order.witness(read, "a read")) });
                    }
                }
            }
            cell.write = Some(stamp);
            cell.reads = [None; 2];
            Ok(())
        })?;
        if actor.manner == Manner::Strong {
            self.order.release(actor.thread, access.space, key);
        }
        Ok(())
    }

    /// The lanes of `thread`'s warp meet.
    pub fn converge(&mut self, thread: usize) {
        self.order.clocks.converge(self.order.running_warp(thread));
    }

    pub fn release(&mut self, thread: usize, object: SyncObject) {
        self.order.clocks.release(self.order.running_warp(thread), object);
    }

    /// Acquires what has been released in the object's present phase.
    pub fn acquire(&mut self, thread: usize, object: SyncObject) {
        self.order.clocks.acquire(self.order.running_warp(thread), object);
    }

    pub fn complete_phase(&mut self, object: SyncObject) {
        self.order.clocks.complete_phase(object);
    }

    /// Acquires what was released in the phases that have completed.
    pub fn acquire_completed(&mut self, thread: usize, object: SyncObject) {
        self.order.clocks.acquire_completed(self.order.running_warp(thread), object);
    }

    /// A warp arrives at a numbered barrier. If that completes it, `released` has a bit for each warp that waited.
    pub(crate) fn arrive(&mut self, warp: usize, number: u32, released: Option<u64>) {
        let resident = self.resident();
        let object = SyncObject::Barrier { resident, number };
        self.release(warp * self.order.warps.size, object);
        let Some(released) = released else { return };
        self.complete_phase(object);
        for warp in set_bits(released) {
            self.acquire_completed(warp * self.order.warps.size, object);
        }
        self.attendance[resident].waiting.retain(|&(waited, _)| waited != number);
    }

    /// A thread is about to arrive at a barrier for the whole block. All must do so at one instruction if `is_aligned`.
    pub fn attend(&mut self, actor: Actor, number: u32, is_aligned: bool) -> Result<(), FaultKind> {
        let resident = self.resident();
        let attendance = &mut self.attendance[resident];
        let absent = |stamp, deed| Err(FaultKind::DivergentBarrier(Box::new(self.order.witness(stamp, deed))));
        if let Some(exit) = attendance.first_exit {
            return absent(exit, "an exit");
        }
        match attendance.waiting.iter().find(|&&(waited, _)| waited == number) {
            Some(&(_, first)) if is_aligned && first.site != actor.site => return absent(first, "another barrier"),
            Some(_) => {}
            None => attendance.waiting.push((number, self.order.stamp(actor))),
        }
        Ok(())
    }

    /// The fault for a barrier that `absent`, a lane of the same wave, is masked off at.
    pub fn masked_off(&self, absent: Actor) -> FaultKind {
        FaultKind::DivergentBarrier(Box::new(self.order.witness(self.order.stamp(absent), "a branch around it")))
    }

    pub fn exit(&mut self, actor: Actor) -> Result<(), FaultKind> {
        let resident = self.resident();
        let attendance = &mut self.attendance[resident];
        attendance.first_exit.get_or_insert(self.order.stamp(actor));
        match attendance.waiting.first() {
            Some(&(_, first)) => Err(FaultKind::DivergentBarrier(Box::new(self.order.witness(first, "the barrier")))),
            None => Ok(()),
        }
    }
}

/// Narrower loads would match by chance.
fn is_marked_uninitialized(address: u64, bytes: &[u8]) -> bool {
    address.is_multiple_of(4) && bytes.chunks(4).all(|dword| dword == UNINITIALIZED)
}
