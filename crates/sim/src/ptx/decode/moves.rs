//! `mov` in all its forms, and conversions between addresses.

use super::Decoder;
use crate::bits::low_mask;
use crate::ptx::Parsed;
use crate::ptx::parse::Operand;
use crate::ptx::program::Op;
use crate::ptx::types::{Kind, Type};
use crate::runtime::Space;

pub(super) fn mov(d: &mut Decoder) -> Parsed<()> {
    let count = d.vector_length();
    let ty = d.ty(|ty| ty.bits != 8)?;
    let source = d.operands.get(1).cloned().ok_or("too few operands")?;
    match (&d.operands[0], &source) {
        (_, Operand::Vector(parts)) if count == 1 => return pack(d, ty, parts.len()),
        (Operand::Vector(parts), _) if count == 1 => return unpack(d, ty, parts.len()),
        _ => {}
    }
    if let Some((bits, shift)) = source.plain_name().and_then(clock) {
        if ty.bits != bits {
            return Err(format!("this clock has {bits} bits"));
        }
        let dst = d.dst(ty)?;
        d.next()?;
        return d.emit(Op::Clock { dst, shift });
    }
    if let Some(location) = d.location(&source)? {
        if ty.format().is_some() || !(32..=64).contains(&ty.bits) {
            return Err(format!("an address cannot have type {ty}"));
        }
        let dst = d.dst(ty)?;
        d.next()?;
        return d.assign(dst, &[location.base], move |[base, ..]| base.wrapping_add(location.offset));
    }
    let dsts = d.dst_words(ty, count, Type::accepts)?;
    let srcs = d.src_words(ty, count, Type::accepts)?;
    dsts.into_iter().zip(srcs).try_for_each(|(dst, src)| d.assign(dst, &[src], |[a, ..]| a))
}

/// The width of a clock register, and which bits of the time it shows.
fn clock(name: &str) -> Option<(u32, u32)> {
    match name {
        "%clock" | "%globaltimer_lo" => Some((32, 0)),
        "%clock_hi" | "%globaltimer_hi" => Some((32, 32)),
        "%clock64" | "%globaltimer" => Some((64, 0)),
        _ => None,
    }
}

/// The type of each of `count` parts of `whole`, and how many of them share a word.
fn part_of(whole: Type, count: usize) -> Parsed<(Type, usize)> {
    if whole.kind != Kind::Bits
        || ![1, 2, 4].contains(&count)
        || whole.size() < count
        || (whole.bits, count) == (128, 1)
    {
        return Err(format!("{whole} does not split into {count} parts"));
    }
    Ok((Type::new(Kind::Bits, whole.bits / count as u32), count / whole.words() as usize))
}

fn pack(d: &mut Decoder, whole: Type, count: usize) -> Parsed<()> {
    let (part, per_word) = part_of(whole, count)?;
    let dsts = d.dst_words(whole, 1, Type::accepts)?;
    let srcs = d.src_words(part, count, Type::accepts)?;
    dsts.into_iter().zip(srcs.chunks(per_word)).try_for_each(|(dst, parts)| {
        d.assign(dst, parts, move |parts| parts.iter().rev().fold(0, |word, bits| word.unbounded_shl(part.bits) | bits))
    })
}

fn unpack(d: &mut Decoder, whole: Type, count: usize) -> Parsed<()> {
    let (part, per_word) = part_of(whole, count)?;
    let dsts = d.dst_words(part, count, Type::accepts)?;
    let srcs = d.src_words(whole, 1, Type::accepts)?;
    dsts.into_iter().enumerate().try_for_each(|(index, dst)| {
        let shift = (index % per_word) as u32 * part.bits;
        d.assign(dst, &[srcs[index / per_word]], move |[word, ..]| word >> shift)
    })
}

fn named_space(d: &mut Decoder) -> Parsed<Space> {
    Some(d.space()).filter(|&space| space != Space::Generic).ok_or_else(|| "it needs a state space".into())
}

pub(super) fn convert_address(d: &mut Decoder) -> Parsed<()> {
    let from_generic = d.flag("to");
    let space = named_space(d)?;
    let width = d.builder.width();
    let ty = d.ty(|ty| ty == Type::new(Kind::Unsigned, width.bits()))?;
    let dst = d.dst(ty)?;
    let source = d.next()?;
    let (base, offset) = match d.location(&source)? {
        Some(location) if location.space == space && !from_generic => (location.base, location.offset),
        Some(_) => {
            return Err(format!("the operand is not in {} memory", if from_generic { Space::Generic } else { space }));
        }
        None => (d.as_src(&source, ty, Type::accepts)?, 0),
    };
    let window = if from_generic { width.window(space).wrapping_neg() } else { width.window(space) };
    let addend = offset.wrapping_add(window);
    d.assign(dst, &[base], move |[address, ..]| address.wrapping_add(addend))
}

pub(super) fn is_in_space(d: &mut Decoder) -> Parsed<()> {
    let space = named_space(d)?;
    let width = d.builder.width();
    let dst = d.dst(Type::PRED)?;
    let src = d.src_words(Type::new(Kind::Unsigned, width.bits()), 1, Type::accepts_wider)?;
    d.assign(dst, &src, move |[address, ..]| {
        let found = width.resolve(Space::Generic, address & low_mask(width.bits())).0;
        // The manual puts the window of kernel parameters inside the global one.
        (found == space || (found, space) == (Space::Param, Space::Global)).into()
    })
}
