//! Barriers in shared memory, which count arrivals and the bytes of asynchronous copies.

use super::Units;
use crate::bits::{low_mask, read_le, write_le};
use crate::runtime::{FaultKind, Machine, Memory, Space, SyncObject};

const SIZE: usize = 8;

/// The state, which is all in the barrier's eight bytes. The manual leaves their layout opaque.
#[derive(Clone, Copy, Default)]
pub struct MBarrier {
    expected: u64,
    pub pending: u64,
    /// Bytes promised less bytes delivered, which may wrap below zero.
    in_flight: u64,
    pub phase: u64,
}

impl MBarrier {
    const FIELD_BITS: u32 = 21;

    pub fn new(count: u64) -> Self {
        MBarrier { expected: count, pending: count, ..MBarrier::default() }
    }

    pub fn unpack(word: u64) -> Self {
        let [expected, pending, in_flight, phase] =
            [0, 1, 2, 3].map(|index| word >> (index * Self::FIELD_BITS) & low_mask(Self::FIELD_BITS));
        MBarrier { expected, pending, in_flight, phase }
    }

    pub fn pack(self) -> u64 {
        let fields = [self.phase, self.in_flight, self.pending, self.expected];
        fields.into_iter().fold(0, |word, field| word << Self::FIELD_BITS | field & low_mask(Self::FIELD_BITS))
    }

    pub fn arrive(self, count: u64) -> Self {
        MBarrier { pending: self.pending.wrapping_sub(count), ..self }
    }

    pub fn drop_out(self, count: u64) -> Self {
        MBarrier { expected: self.expected.wrapping_sub(count), ..self.arrive(count) }
    }

    pub fn expect(self, bytes: u64) -> Self {
        MBarrier { in_flight: self.in_flight.wrapping_add(bytes), ..self }
    }

    pub fn deliver(self, bytes: u64) -> Self {
        self.expect(bytes.wrapping_neg())
    }
}

pub(super) fn read(memory: &Memory, address: u64) -> Result<MBarrier, FaultKind> {
    memory.read(0, Space::Shared, address, SIZE, SIZE as u64).map(|bytes| MBarrier::unpack(read_le(bytes)))
}

fn write(memory: &mut Memory, address: u64, word: u64) -> Result<(), FaultKind> {
    memory.write(0, Space::Shared, address, SIZE, SIZE as u64).map(|bytes| write_le(bytes, word))
}

impl Units {
    /// Replaces the barrier's bytes, once all that it tracks has completed.
    pub fn reset_mbarrier(
        &mut self,
        machine: &mut Machine,
        thread: usize,
        address: u64,
        word: u64,
    ) -> Result<(), FaultKind> {
        while self.complete_tracked(machine, thread, address)? {}
        write(&mut machine.memory, address, word)
    }

    /// Applies `change`, and starts the next phase if nothing is then outstanding. Returns the state before.
    pub fn update_mbarrier(
        &mut self,
        machine: &mut Machine,
        thread: usize,
        address: u64,
        change: impl FnOnce(MBarrier) -> MBarrier,
    ) -> Result<MBarrier, FaultKind> {
        let memory = &mut machine.memory;
        let before = read(memory, address)?;
        let mut state = MBarrier::unpack(change(before).pack());
        let is_complete = state.pending == 0 && state.in_flight == 0;
        if is_complete {
            state = MBarrier { pending: state.expected, phase: state.phase ^ 1, ..state };
            self.phases += 1;
        }
        let object = SyncObject::Shared(memory.shared_key(address));
        if let Some(sanitizer) = memory.sanitizer() {
            sanitizer.release(thread, object);
            if is_complete {
                sanitizer.complete_phase(object);
            }
        }
        write(memory, address, state.pack()).map(|()| before)
    }

    /// Whether the phase of this parity is over. What the barrier tracks completes only as far as that needs.
    pub fn test_mbarrier(
        &mut self,
        machine: &mut Machine,
        thread: usize,
        address: u64,
        parity: u64,
    ) -> Result<bool, FaultKind> {
        while read(&machine.memory, address)?.phase == parity & 1 {
            if !self.complete_tracked(machine, thread, address)? {
                return Ok(false);
            }
        }
        let object = SyncObject::Shared(machine.memory.shared_key(address));
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.acquire_completed(thread, object);
        }
        Ok(true)
    }
}
