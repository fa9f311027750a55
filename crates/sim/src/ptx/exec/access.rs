//! Executes the instructions that touch memory, a lane at a time from the lowest.

use super::frame::Frame;
use super::{LaneFault, in_lane};
use crate::bits::{read_le, set_bits, sign_extend, write_le};
use crate::ptx::program::{Access, Atomic};
use crate::runtime::{FaultKind, Memory, StackMark};

impl Access {
    /// Whether a loop around this access could be waiting for another thread.
    pub(super) fn may_spin(&self) -> bool {
        match self {
            Access::Load { may_spin, .. } => *may_spin,
            Access::Atomic(atomic) => !atomic.dsts.is_empty(),
            _ => false,
        }
    }
}

impl Frame<'_> {
    pub fn access(&mut self, access: &Access, lanes: u32, memory: &mut Memory) -> Result<(), LaneFault> {
        set_bits(lanes).try_for_each(|lane| self.access_lane(access, lane, memory).map_err(in_lane(lane)))
    }

    #[inline]
    fn access_lane(&mut self, access: &Access, lane: usize, memory: &mut Memory) -> Result<(), FaultKind> {
        let thread = self.first_thread + lane;
        match *access {
            Access::Load { address, ref dsts, size, signed, .. } => {
                let total = size * dsts.len();
                let bytes = memory.read(thread, address.space, self.address(address, lane), total, total as u64)?;
                for (index, &dst) in dsts.iter().enumerate() {
                    let value = read_le(&bytes[index * size..][..size]);
                    self.write_lane(dst, lane, if signed { sign_extend(value, 8 * size as u32) as u64 } else { value });
                }
            }
            Access::Store { address, ref srcs, size } => {
                let total = size * srcs.len();
                let bytes = memory.write(thread, address.space, self.address(address, lane), total, total as u64)?;
                for (index, &src) in srcs.iter().enumerate() {
                    write_le(&mut bytes[index * size..][..size], self.read(src)[lane]);
                }
            }
            Access::Atomic(ref atomic) => self.atomic(atomic, lane, memory)?,
            Access::Copy { to, from, size, valid, skip } => {
                let valid = if self.read(skip)[lane] != 0 { 0 } else { self.read(valid)[lane] as usize };
                let mut bytes = [0; 16];
                if valid > size {
                    return Err(FaultKind::Undefined(format!("a source of {valid} bytes for a copy of {size}")));
                } else if valid > 0 {
                    bytes[..valid].copy_from_slice(memory.read(
                        thread,
                        from.space,
                        self.address(from, lane),
                        valid,
                        size as u64,
                    )?);
                }
                memory
                    .write(thread, to.space, self.address(to, lane), size, size as u64)?
                    .copy_from_slice(&bytes[..size]);
            }
            Access::BulkCopy { to, from, size, ref signal } => {
                const UNIT: u64 = 16;
                let size = self.read(size)[lane];
                if !size.is_multiple_of(UNIT) {
                    return Err(FaultKind::Undefined(format!("a bulk copy of {size} bytes, not a multiple of {UNIT}")));
                }
                let bytes = memory.read(thread, from.space, self.address(from, lane), size as usize, UNIT)?.to_vec();
                memory.write(thread, to.space, self.address(to, lane), bytes.len(), UNIT)?.copy_from_slice(&bytes);
                if let Some(signal) = signal {
                    self.atomic(signal, lane, memory)?;
                }
            }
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
        let Atomic { address, size, dsts, expected, operands, update, result } = atomic;
        let (space, address) = memory.width().resolve(address.space, self.address(*address, lane));
        let bytes = memory.atomic(self.first_thread + lane, space, address, size * operands.len())?;
        let mut old = [0; 8];
        old.iter_mut().zip(bytes.chunks(*size)).for_each(|(old, element)| *old = read_le(element));
        if expected.iter().zip(old).all(|(&expected, old)| self.read(expected)[lane] == old) {
            for ((element, &operand), old) in bytes.chunks_mut(*size).zip(operands).zip(old) {
                write_le(element, update(space, old, self.read(operand)[lane]));
            }
        }
        for ((&dst, &operand), old) in dsts.iter().zip(operands).zip(old) {
            self.write_lane(dst, lane, result(old, self.read(operand)[lane]));
        }
        Ok(())
    }
}
