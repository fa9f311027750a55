//! What one thread does to memory, and what it learns from the machine.

use smallvec::SmallVec;
use warpsmith_ir::BulkOp;

use super::defined;
use crate::bits::low_mask;
use crate::interpreter::code::{Effect, Program, Query, Slot};
use crate::interpreter::compute::Values;
use crate::interpreter::memory::{Access, Actor, Device};
use crate::interpreter::word::{Word, any_poison, saturated};
use crate::runtime::{FaultKind, Space, StackMark};

/// A copy or fill counts as one more step for each this many bytes.
const BYTES_PER_STEP: usize = 2048;

type Words = SmallVec<[Word; 4]>;

impl Effect {
    /// Whether a loop around it may be waiting for another thread.
    pub fn may_spin(&self) -> bool {
        matches!(self, Self::Load(access) | Self::Update(access, _) | Self::CompareExchange(access) if access.may_spin)
    }
}

/// One thread at one step.
pub struct Thread<'a> {
    pub program: &'a Program<'a>,
    pub device: &'a mut Device,
    pub actor: Actor,
    pub values: Values<'a>,
    pub operands: &'a [Slot],
}

impl<'a> Thread<'a> {
    /// A builtin may be declared with too few parameters, and those that are missing are poison.
    #[inline]
    fn operand(&self, index: usize) -> &'a [Word] {
        self.operands.get(index).map_or(&[], |&slot| self.values.get(slot))
    }

    #[inline]
    fn number(&self, index: usize, role: &str) -> Result<u64, FaultKind> {
        defined(saturated(self.operand(index)), role)
    }

    #[inline]
    fn address(&self, index: usize) -> Result<u64, FaultKind> {
        self.number(index, "an address")
    }

    #[inline]
    pub fn perform(&mut self, effect: &Effect, result: &mut [Word]) -> Result<(), FaultKind> {
        let actor = self.actor;
        let thread = self.actor.thread;
        let number = match effect {
            Effect::Load(access) => return self.device.load(actor, access, self.address(0)?, result),
            Effect::Store(access) => return self.device.store(actor, access, self.address(0)?, self.operand(1)),
            Effect::Update(access, operation) => {
                let address = self.address(0)?;
                let mut new = Words::from_slice(result);
                self.device.load(actor, access, address, result)?;
                operation.apply([result, self.operand(1), &[]], &mut new)?;
                return self.device.store(actor, access, address, &new);
            }
            Effect::CompareExchange(access) => return self.compare_exchange(access, result),
            Effect::Masked { lane, is_contiguous, is_store } => {
                return self.masked(lane, *is_contiguous, *is_store, result);
            }
            Effect::Bulk { op, spaces, aligns } => return self.bulk(*op, *spaces, *aligns),
            Effect::VaArg { list, argument, stride } => {
                let address = self.address(0)?;
                let mut cursor = [Word::default()];
                self.device.load(actor, list, address, &mut cursor)?;
                let next = defined(cursor[0], "a va_list")?.wrapping_add(argument.align - 1) & !(argument.align - 1);
                self.device.load(actor, argument, next, result)?;
                return self.device.store(actor, list, address, &[Word::new(next.wrapping_add(*stride))]);
            }
            Effect::Alloca { size, align, window } => {
                let size = self.number(0, "an alloca's count")?.saturating_mul(*size);
                window.narrow(self.device.push(actor, size, *align)?)
            }
            Effect::StackSave => self.device.machine.memory.stack(thread).mark().0,
            Effect::StackRestore => {
                // The mark may have been cast to a generic pointer since it was saved.
                let mark = self.address(0)?;
                let mark = self.device.machine.memory.width().resolve(Space::Generic, mark).1;
                self.device.machine.memory.stack(thread).release(StackMark(mark));
                0
            }
            Effect::Assume => match self.number(0, "an assumption")? {
                0 => return Err(FaultKind::Undefined("an assumption is false".into())),
                _ => 0,
            },
            Effect::Query(query) => self.query(*query)?,
            Effect::Reflect(window) => {
                let key = self.device.machine.memory.c_string(thread, window.widen(self.address(0)?), usize::MAX)?;
                if key == b"__CUDA_ARCH" { self.program.target.cuda_arch } else { 0 }
            }
            Effect::Printf => {
                let format = self.address(0)?;
                let arguments = saturated(self.operand(1)).bits;
                (self.device.machine.vprintf(thread, format, arguments)? as u32).into()
            }
            Effect::Malloc => {
                let size = self.number(0, "a size")?;
                self.device.machine.memory.malloc(size)
            }
            Effect::Free => {
                let address = self.address(0)?;
                return self.device.machine.memory.free(address);
            }
            Effect::FailAssertion => {
                let line = self.number(2, "a line number")? as u32;
                return Err(self.device.machine.failed_assertion(thread, self.address(0)?, self.address(1)?, line));
            }
            Effect::Fault(kind) => return Err(kind.clone()),
        };
        result.fill(Word::default());
        if let Some(word) = result.first_mut() {
            word.bits = number;
        }
        Ok(())
    }

    fn query(&self, query: Query) -> Result<u64, FaultKind> {
        let machine = &self.device.machine;
        Ok(u64::from(match query {
            Query::ThreadId(axis) => machine.thread_id(self.actor.thread)[axis],
            Query::BlockId(axis) => machine.block[axis],
            Query::BlockSize(axis) => machine.block_size[axis],
            Query::GridSize(axis) => machine.grid_size[axis],
            Query::GlobalSize(axis) => machine.grid_size[axis].wrapping_mul(machine.block_size[axis]),
            Query::CountBelow(shift) => {
                let lane = (self.actor.thread % self.program.target.warp_size) as u32;
                let below = self.number(0, "a mask of lanes")? << shift & low_mask(lane);
                below.count_ones().wrapping_add(self.number(1, "a count of lanes")? as u32)
            }
            Query::Clock => return Ok(machine.issued()),
        }))
    }

    /// Gives the old value and then whether it was replaced.
    fn compare_exchange(&mut self, access: &Access, result: &mut [Word]) -> Result<(), FaultKind> {
        let address = self.address(0)?;
        let expected = self.operand(1);
        let (old, flag) = result.split_at_mut(expected.len());
        self.device.load(self.actor, access, address, old)?;
        if any_poison(old) || any_poison(expected) {
            return Err(FaultKind::Poison("compared by a cmpxchg".into()));
        }
        flag.fill(Word::new(old == expected));
        self.device.store(self.actor, access, address, if old == expected { self.operand(2) } else { old })
    }

    fn masked(
        &mut self,
        lane: &Access,
        is_contiguous: bool,
        is_store: bool,
        result: &mut [Word],
    ) -> Result<(), FaultKind> {
        let pointers = self.operand(0);
        let mask = self.operand(1);
        let vector = self.operand(2);
        let len = lane.fields.len();
        let mut access = lane.clone();
        if !is_store {
            result.copy_from_slice(vector);
        }
        for (index, &enabled) in mask.iter().enumerate() {
            if defined(enabled, "a mask")? == 0 {
                continue;
            }
            let (pointer, offset) =
                if is_contiguous { (pointers[0], (index * lane.size) as u64) } else { (pointers[index], 0) };
            let address = defined(pointer, "an address")?.wrapping_add(offset);
            let words = index * len..(index + 1) * len;
            access.align = 1 << (lane.align | offset).trailing_zeros();
            match is_store {
                true => self.device.store(self.actor, &access, address, &vector[words])?,
                false => self.device.load(self.actor, &access, address, &mut result[words])?,
            }
        }
        Ok(())
    }

    fn bulk(&mut self, op: BulkOp, spaces: [Space; 2], aligns: [u64; 2]) -> Result<(), FaultKind> {
        let size = usize::try_from(self.number(2, "a length")?).unwrap_or(usize::MAX);
        if size == 0 {
            return Ok(());
        }
        if op == BulkOp::Set {
            self.device.fill(self.actor, spaces[0], self.address(0)?, aligns[0], size, self.operand(1)[0])?;
        } else {
            let addresses = [self.address(0)?, self.address(1)?];
            self.device.copy(self.actor, spaces, addresses, aligns, size)?;
            if op == BulkOp::Copy && self.device.overlap_partly(self.actor, spaces, addresses, size) {
                return Err(FaultKind::Undefined("the source and destination of a memcpy overlap".into()));
            }
        }
        (0..size / BYTES_PER_STEP).try_for_each(|_| self.device.machine.issue())
    }
}
