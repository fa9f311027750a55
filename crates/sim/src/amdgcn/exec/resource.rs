//! Buffer resources: the four registers that give a buffer its address, its layout and its bounds.
//!
//! See "Buffer Addressing" in the ISA manuals. What is out of range reads as zero and is not written.

use super::segments::Place;
use crate::amdgcn::instruction::BufferAddress;
use crate::amdgcn::isa::{Generation, Isa};
use crate::amdgcn::registers::{Registers, Span};
use crate::bits::{bit, field, low_mask};
use crate::runtime::{FaultKind, Space};

pub struct Resource {
    pub base: u64,
    stride: u64,
    records: u64,
    is_swizzled: bool,
    /// How many records a swizzled buffer interleaves.
    interleaved: u64,
    /// Whether a lane's number is added to its index.
    adds_lane: bool,
    check: Check,
}

/// What is out of range.
#[derive(Clone, Copy)]
enum Check {
    /// GFX9's, which depends on whether there is an index.
    ByForm,
    /// RDNA's choice of four.
    Chosen(u64),
    /// gfx1250's, which counts bytes in every form.
    Bytes { within_record: bool },
}

impl Resource {
    pub fn read(registers: &Registers, span: Span, isa: Isa) -> Resource {
        let [low, high] = [0, 1].map(|half| registers.scalar(span.part(half, 2)));
        if isa == Isa::Gfx1250 {
            // CDNA5 ISA, "Buffer Resource".
            return Resource {
                base: field(low, 0, 57),
                stride: field(high, 44, 14) * [1, 4, 8, 32][field(high, 58, 2) as usize],
                records: low >> 57 | field(high, 0, 38) << 7,
                is_swizzled: bit(high, 60),
                interleaved: 0,
                adds_lane: false,
                check: Check::Bytes { within_record: bit(high, 61) },
            };
        }
        let generation = isa.generation();
        Resource {
            base: field(low, 0, 48),
            stride: field(low, 48, 14),
            records: field(high, 0, 32),
            is_swizzled: low >> if generation >= Generation::Gfx11 { 62 } else { 63 } != 0,
            interleaved: 8 << field(high, 53, 2),
            adds_lane: bit(high, 55),
            check: if generation.is_rdna() { Check::Chosen(field(high, 60, 2)) } else { Check::ByForm },
        }
    }

    /// The bytes that a scalar load may reach.
    pub fn size(&self) -> u64 {
        self.records * self.stride.max(1)
    }

    /// Where a lane's access of `size` bytes goes, and how many of them are in range.
    ///
    /// `vector` is the lane's address registers. The only swizzled buffer that is modelled is the wave's scratch.
    pub fn locate(
        &self,
        form: BufferAddress,
        (vector, constant): (u64, i64),
        size: usize,
        thread: usize,
        registers: &Registers,
    ) -> Result<(Place, usize), FaultKind> {
        let (index, offset) = if form.has_index { (vector & low_mask(32), vector >> 32) } else { (0, vector) };
        let offset = u64::from((if form.has_offset { offset as u32 } else { 0 }).wrapping_add(constant as u32));
        let displacement = registers.uniform(form.displacement);
        let lanes = registers.wave_size as u64;
        if self.is_swizzled {
            if !self.adds_lane || form.has_index || self.interleaved != lanes || size > 4 {
                return Err(FaultKind::Unsupported(
                    "the simulator lacks swizzled buffers other than scratch, a word at a time".into(),
                ));
            }
            // Each word of scratch lies beside the same word of the wave's other lanes.
            let frame = (self.base + displacement).checked_sub(registers.scratch_base);
            let Some(frame) = frame.filter(|frame| frame.is_multiple_of(4 * lanes)) else {
                return Err(FaultKind::Undefined(
                    "the buffer and its offset do not point into this wave's scratch".into(),
                ));
            };
            return Ok((Place { space: Space::Local, address: frame / lanes + offset, thread }, size));
        }
        let index = index + if self.adds_lane { thread as u64 % lanes } else { 0 };
        let address = self.base + displacement + index * self.stride + offset;
        let all_if = |is_in_range| if is_in_range { u64::MAX } else { 0 };
        let room = match self.check {
            Check::Chosen(0) => all_if(index < self.records).min(self.stride.saturating_sub(offset)),
            Check::Chosen(1) => all_if(index < self.records),
            Check::Chosen(2) => all_if(self.records != 0),
            Check::Chosen(_) => self.records.saturating_sub(displacement + offset),
            Check::Bytes { within_record } => {
                let in_record = if within_record { self.stride.saturating_sub(offset) } else { u64::MAX };
                self.records.saturating_sub(address - self.base).min(in_record)
            }
            Check::ByForm if form.has_index && self.stride != 0 => all_if(index < self.records),
            Check::ByForm => self.records.saturating_sub(offset),
        };
        // Each word is in range or out of it by itself.
        let present = if room >= size as u64 { size } else { room as usize & !3 };
        Ok((Place { space: Space::Global, address, thread }, present))
    }
}
