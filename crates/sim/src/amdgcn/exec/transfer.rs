//! Loads, stores and atomic operations, one lane after another.

use super::resource::Resource;
use super::segments::{Place, Segments, resolve_flat, resolve_shared_flat};
use super::{LaneFault, lanes};
use crate::amdgcn::dispatch::flat_scratch_offset;
use crate::amdgcn::instruction::{Delivery, Field, ScalarLoad, Segment, Transfer};
use crate::amdgcn::isa::Generation;
use crate::amdgcn::isa::memory::{Action, Part};
use crate::amdgcn::processor::{Features, Processor};
use crate::amdgcn::registers::{MAX_LANES, Registers, Span};
use crate::bits::{low_mask, read_le, set_bits, sign_extend, write_le};
use crate::runtime::{Access, FaultKind, Memory, Space};

/// Room for the largest element.
type Bytes = [u8; 16];

pub fn load_scalars(
    &ScalarLoad { destination, size, is_signed, base, index, stride, offset }: &ScalarLoad,
    wave: usize,
    registers: &mut Registers,
    segments: &mut Segments,
    memory: &mut Memory,
) -> Result<(), FaultKind> {
    let offset = (registers.uniform(index) * stride).wrapping_add_signed(offset);
    let (base, room) = match base.count {
        2 => (registers.scalar(base), u64::MAX),
        _ => {
            let resource = Resource::read(registers, base, segments.dispatch.target.processor.isa);
            (resource.base, resource.size().saturating_sub(offset))
        }
    };
    let space = Space::Global;
    let address = base.wrapping_add(offset);
    let alignment = size.min(4) as u64;
    // Hardware would drop the low bits, and load something else.
    if !address.is_multiple_of(alignment) {
        return Err(FaultKind::Misaligned { access: Access { is_write: false, space, address, size }, alignment });
    }
    let mut bytes = [0; 64];
    let present = room.min(size as u64) / alignment * alignment;
    if present > 0 {
        segments.read(
            memory,
            Place { space, address, thread: wave * registers.wave_size },
            &mut bytes[..present as usize],
        )?;
        segments.scalar_cache.load(wave, address, &mut bytes[..present as usize])?;
    }
    for (index, word) in bytes[..size].chunks(4).enumerate() {
        let value = if is_signed { sign_extend(read_le(word), 8 * size as u32) as u64 } else { read_le(word) };
        registers.set_scalar(destination.part(index, 1), value);
    }
    Ok(())
}

pub fn execute(
    transfer: &Transfer,
    registers: &mut Registers,
    first_thread: usize,
    segments: &mut Segments,
    memory: &mut Memory,
) -> Result<(), LaneFault> {
    let target = segments.dispatch.target;
    let scalar = transfer.scalar_address.map_or(0, |span| registers.scalar(span));
    let vectors = transfer.vector_address.map_or([0; MAX_LANES], |span| registers.vector(span));
    let may_lose_carry = transfer.segment == Segment::Scratch
        && transfer.scalar_address.is_some()
        && target.processor.has(Features::SCRATCH_SWIZZLE_LOSES_CARRY);
    let buffer = match (transfer.segment, transfer.scalar_address) {
        (Segment::Buffer(form), Some(span)) => Some((form, Resource::read(registers, span, target.processor.isa))),
        _ => None,
    };
    let size = transfer.action.size();
    for lane in set_bits(registers.exec()) {
        let in_lane = |kind| LaneFault { lane: Some(lane), kind };
        // Every element is read before any is written, since the destination may be among the operands.
        let mut results = [Bytes::default(); 2];
        for ((element, &offset), result) in transfer.offsets.iter().enumerate().zip(&mut results) {
            let vector =
                transfer.stride.map_or(vectors[lane], |stride| (sign_extend(vectors[lane], 32) * stride) as u64);
            let rest = scalar.wrapping_add_signed(offset);
            if may_lose_carry && vector % 4 + rest % 4 >= 4 {
                let rule = "adding the vector part of a scratch address to the rest must not carry out of bit 1";
                return Err(in_lane(FaultKind::Hazard(format!("on {} {rule}", target.processor.name))));
            }
            let thread = first_thread + lane;
            let located = match &buffer {
                Some((form, resource)) => resource.locate(*form, (vector, offset), size, thread, registers),
                None => locate(transfer.segment, (vector, rest), thread, registers, target.processor)
                    .map(|place| (place, size)),
            };
            let (place, present) = located.map_err(in_lane)?;
            check_gfx8_limits(transfer, place, registers, target.processor).map_err(in_lane)?;
            let Some(action) = transfer.action.cut_to(present) else { continue };
            if let Delivery::Async(lds_address) = transfer.delivery {
                let address = (registers.bits(lds_address, lane, 0, 32) as u32).wrapping_add(offset as u32).into();
                let in_lds = Place { space: Space::Shared, address, thread };
                let (from, to) = if matches!(action, Action::Load { .. }) { (place, in_lds) } else { (in_lds, place) };
                segments.read(memory, from, &mut result[..size]).map_err(in_lane)?;
                segments.write(memory, to, &result[..size]).map_err(in_lane)?;
                continue;
            }
            let operands =
                [0, 1].map(|index| transfer.data.get(element + index).map(|&span| gather(registers, span, lane)));
            access(action, place, operands.map(Option::unwrap_or_default), result, segments, memory)
                .map_err(in_lane)?;
        }
        if transfer.delivery == Delivery::Lds {
            let bytes = transfer.lds_bytes(registers.m0(), lane);
            let thread = first_thread + lane;
            let place = Place { space: Space::Shared, address: bytes.start, thread };
            let word = &mut results[0];
            if let Action::Load { size: size @ ..4, is_signed: true, .. } = transfer.action {
                let extended = sign_extend(read_le(&word[..4]), 8 * size as u32);
                write_le(&mut word[..4], extended as u64);
            }
            segments.write(memory, place, &word[..size.max(4)]).map_err(in_lane)?;
        }
        let Some(destination) = transfer.destination else { continue };
        for (element, result) in results[..transfer.offsets.len()].iter().enumerate() {
            let span = destination.part(element, transfer.action.registers());
            deliver(transfer.action, result, target.may_correct_errors, registers, span, lane);
        }
    }
    if let (Delivery::Transposed(width), Some(destination)) = (transfer.delivery, transfer.destination) {
        lanes::transpose(width, destination, registers)?;
    }
    Ok(())
}

#[inline]
fn check_gfx8_limits(
    transfer: &Transfer,
    place: Place,
    registers: &Registers,
    processor: &Processor,
) -> Result<(), FaultKind> {
    let size = transfer.action.size() as u64;
    let broken = match place.space {
        Space::Local if processor.has(Features::ONLY_FLAT) && place.address % 4 + size > 4 => {
            "an access to scratch must lie within one dword"
        }
        Space::Shared if !processor.has(Features::BOUNDED_LDS) => return Ok(()),
        Space::Shared if !place.address.is_multiple_of(size.next_power_of_two()) => {
            "an access to LDS must be aligned to its size"
        }
        Space::Shared if transfer.segment == Segment::Lds && place.address + size > registers.m0() => {
            "an access to LDS must lie below M0"
        }
        _ => return Ok(()),
    };
    Err(FaultKind::Undefined(format!("on {} {broken}", processor.name)))
}

/// LDS addresses wrap at 32 bits, and gfx12's scratch addresses, whose parts have signs. A flat address is in the
/// aperture that it is in without its offset, except on gfx1250.
#[inline]
fn locate(
    segment: Segment,
    (vector, rest): (u64, u64),
    thread: usize,
    registers: &Registers,
    processor: &Processor,
) -> Result<Place, FaultKind> {
    if segment == Segment::Flat && processor.has(Features::SHARED_SCRATCH) {
        return Ok(resolve_shared_flat(vector.wrapping_add(rest), thread));
    }
    let (space, base) = match segment {
        Segment::Lds => (Space::Shared, vector),
        Segment::Scratch => (Space::Local, vector),
        Segment::Flat => resolve_flat(vector),
        Segment::Global | Segment::Buffer(_) => (Space::Global, vector),
    };
    let is_set_up = || match registers.scalar(Span::new(Span::FLAT_SCRATCH, 2)) {
        both if processor.has(Features::ONLY_FLAT) => both >> 32 == flat_scratch_offset(registers.scratch_base),
        both => both == registers.scratch_base,
    };
    if space == Space::Local && !is_set_up() {
        return Err(FaultKind::Undefined("`flat_scratch` does not point to this wave's scratch".into()));
    }
    let wraps = segment == Segment::Lds || segment == Segment::Scratch && processor.generation() == Generation::Gfx12;
    Ok(Place { space, address: base.wrapping_add(rest) & low_mask(if wraps { 32 } else { 64 }), thread })
}

#[inline]
fn gather(registers: &Registers, span: Span, lane: usize) -> Bytes {
    let mut bytes = Bytes::default();
    bytes
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(registers.rows(span))
        .for_each(|(word, row)| *word = row[lane].to_le_bytes());
    bytes
}

#[inline]
fn access(
    action: Action,
    place: Place,
    operands: [Bytes; 2],
    result: &mut Bytes,
    segments: &mut Segments,
    memory: &mut Memory,
) -> Result<(), FaultKind> {
    let Place { space, address, .. } = place;
    let size = action.size();
    let shares_scratch = segments.dispatch.target.processor.has(Features::SHARED_SCRATCH);
    match action {
        Action::Load { .. } => segments.read(memory, place, &mut result[..size]).map(drop),
        Action::Store { part, .. } => {
            segments.write(memory, place, &operands[0][if part == Part::High { 2 } else { 0 }..][..size])
        }
        Action::Atomic { .. } if space == Space::Local && !(size == 4 && shares_scratch) => Err(FaultKind::LocalAtomic),
        Action::Atomic { .. } if !address.is_multiple_of(size as u64) => Err(FaultKind::Misaligned {
            access: Access { is_write: true, space, address, size },
            alignment: size as u64,
        }),
        Action::Atomic { ty, update } => {
            let present = segments.read(memory, place, &mut result[..size])?;
            let new =
                update.apply(ty, read_le(&result[..size]), operands.map(|bytes| read_le(&bytes[..size]))).to_le_bytes();
            // A narrow atomic is done on its whole word, which may overhang the object so long as that part stays as it is.
            let written = if new[present..size] == result[present..size] { present } else { size };
            if space == Space::Global {
                segments.scalar_cache.update_atomically(address, size);
            }
            segments.write(memory, place, &new[..written])
        }
    }
}

#[inline]
fn deliver(action: Action, bytes: &Bytes, zeroes_other_half: bool, registers: &mut Registers, span: Span, lane: usize) {
    let rows = registers.rows_mut(span);
    if let Action::Load { size: size @ ..4, is_signed, part } = action {
        let bits = read_le(&bytes[..4]);
        let register = &mut rows[0][lane];
        let value = if is_signed { sign_extend(bits, 8 * size as u32) as u64 } else { bits };
        let kept = if zeroes_other_half { 0 } else { *register };
        *register =
            if part == Part::Whole { value } else { Field::half(part == Part::High).insert(kept.into(), value) } as u32;
    } else {
        for (row, &word) in rows.iter_mut().zip(bytes.as_chunks().0) {
            row[lane] = u32::from_le_bytes(word);
        }
    }
}
