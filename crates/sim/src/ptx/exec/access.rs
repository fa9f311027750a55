//! Executes the instructions that touch memory, a lane at a time from the lowest.

use super::frame::Frame;
use super::{LaneFault, in_lane};
use crate::bits::{read_le, set_bits, sign_extend, write_le};
use crate::ptx::program::{Access, Atomic};
use crate::runtime::{FaultKind, Manner, Memory, StackMark};

impl Access {
    /// The most bytes that one instruction moves for a lane.
    pub const MAX_SIZE: usize = 32;

    /// Whether a loop around this access could be waiting for another thread.
    pub(super) fn may_spin(&self) -> bool {
        match self {
            Access::Load { is_strong, .. } => *is_strong,
            Access::Atomic(atomic) => !atomic.dsts.is_empty(),
            _ => false,
        }
    }

    fn manner(&self) -> Manner {
        match self {
            Access::Load { is_strong: true, .. } | Access::Store { is_strong: true, .. } | Access::Atomic(_) => {
                Manner::Strong
            }
            _ => Manner::Plain,
        }
    }
}

impl Frame<'_> {
    pub fn access(&mut self, access: &Access, lanes: u32, memory: &mut Memory) -> Result<(), LaneFault> {
        memory.in_manner(access.manner(), |memory| {
            set_bits(lanes).try_for_each(|lane| self.access_lane(access, lane, memory).map_err(in_lane(lane)))
        })
    }

    #[inline]
    fn access_lane(&mut self, access: &Access, lane: usize, memory: &mut Memory) -> Result<(), FaultKind> {
        let thread = self.first_thread + lane;
        match *access {
            Access::Load { address, ref dsts, size, signed, .. } => {
                let total = size * dsts.len();
                let bytes = memory.load(thread, address.space, self.address(address, lane), total, total as u64)?;
                for (index, &dst) in dsts.iter().enumerate() {
                    let value = read_le(&bytes[index * size..][..size]);
                    self.write_lane(dst, lane, if signed { sign_extend(value, 8 * size as u32) as u64 } else { value });
                }
            }
            Access::Store { address, ref srcs, size, .. } => {
                let mut bytes = [0; Access::MAX_SIZE];
                for (index, &src) in srcs.iter().enumerate() {
                    write_le(&mut bytes[index * size..][..size], self.read(src)[lane]);
                }
                let bytes = &bytes[..size * srcs.len()];
                memory.store(thread, address.space, self.address(address, lane), bytes, bytes.len() as u64)?;
            }
            Access::Atomic(ref atomic) => self.atomic(atomic, lane, memory)?,
            Access::Alloca { dst, size, alignment } => {
                let address = memory.stack(thread).push(self.read(size)[lane], alignment)?;
                self.write_lane(dst, lane, address);
            }
            Access::StackSave(dst) => self.write_lane(dst, lane, memory.stack(thread).mark().0),
            Access::StackRestore(src) => {
                let mark = StackMark(self.read(src)[lane]);
                if !(self.marks[lane].0..=memory.stack(thread).mark().0).contains(&mark.0) {
                    return Err(FaultKind::Undefined(format!("{:#x} is not a stack pointer of this function", mark.0)));
                }
                memory.stack(thread).release(mark);
            }
        }
        Ok(())
    }

    fn atomic(&mut self, atomic: &Atomic, lane: usize, memory: &mut Memory) -> Result<(), FaultKind> {
        let Atomic { address, size, dsts, expected, operands, update } = atomic;
        let (space, address) = memory.width().resolve(address.space, self.address(*address, lane));
        let thread = self.first_thread + lane;
        let total = size * operands.len();
        memory.atomic(thread, space, address, total)?;
        let bytes = &mut [0; Access::MAX_SIZE][..total];
        bytes.copy_from_slice(memory.load(thread, space, address, total, 1)?);
        let mut old = [0; 8];
        for (old, element) in old.iter_mut().zip(bytes.chunks(*size)) {
            *old = read_le(element);
        }
        if expected.iter().zip(old).all(|(&expected, old)| self.read(expected)[lane] == old) {
            for ((element, &operand), old) in bytes.chunks_mut(*size).zip(operands).zip(old) {
                write_le(element, update(space, old, self.read(operand)[lane]));
            }
            memory.store(thread, space, address, bytes, 1)?;
        }
        for (&dst, old) in dsts.iter().zip(old) {
            self.write_lane(dst, lane, old);
        }
        Ok(())
    }
}
