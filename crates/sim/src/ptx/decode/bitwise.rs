//! Logic, shifts and bit fields.

use super::Decoder;
use crate::bits::{low_mask, sign_extend};
use crate::ptx::Parsed;
use crate::ptx::parse::Operand;
use crate::ptx::types::Type;

fn is_long_word(ty: Type) -> bool {
    ty.is_word() && ty.bits >= 32
}

fn is_long_integer(ty: Type) -> bool {
    ty.is_arithmetic() && ty.bits >= 32
}

/// Takes `.clamp` or `.wrap`, and returns what it does to a count of bits.
fn count_mode(d: &mut Decoder) -> Parsed<impl Fn(u64) -> u32 + Copy + use<>> {
    let clamps = d.one_of(&["clamp", "wrap"])? == "clamp";
    Ok(move |count: u64| if clamps { count.min(32) } else { count % 32 } as u32)
}

pub(super) fn logic(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty.is_word() || ty == Type::PRED)?;
    // A predicate operand may be negated.
    let mut flips = [0; 2];
    for (operand, flip) in d.operands.iter_mut().skip(1).zip(&mut flips).filter(|_| ty == Type::PRED) {
        if let Operand::Not(name) = *operand {
            *operand = Operand::named(name);
            *flip = 1;
        }
    }
    let [x, y] = flips;
    match d.opcode {
        "and" => d.compute(ty, &[ty; 2], move |[a, b, ..]| (a ^ x) & (b ^ y)),
        "or" => d.compute(ty, &[ty; 2], move |[a, b, ..]| (a ^ x) | (b ^ y)),
        "xor" => d.compute(ty, &[ty; 2], move |[a, b, ..]| (a ^ x) ^ (b ^ y)),
        "not" => d.compute(ty, &[ty], move |[a, ..]| !(a ^ x)),
        _ => d.compute(ty, &[ty], move |[a, ..]| (a == x).into()),
    }
}

pub(super) fn lookup_table(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty == Type::B32)?;
    let (dst, predicate) = d.dst_and_predicate(ty)?;
    let mut srcs = d.srcs(&[ty; 3])?;
    let table = d.immediate()?;
    let evaluate = move |[a, b, c, _]: [u64; 4]| {
        let literal = |value: u64, is_set: u64| if is_set != 0 { value } else { !value };
        let minterm = |row: u64| literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1);
        (0..8).filter(|row| table >> row & 1 == 1).fold(0, |result, row| result | minterm(row)) & low_mask(32)
    };
    if let Some(predicate) = predicate {
        let is_and = d.one_of(&["and", "or"])? == "and";
        srcs.push(d.src(Type::PRED)?);
        d.assign(predicate, &srcs, move |operands| {
            let is_nonzero = u64::from(evaluate(operands) != 0);
            if is_and { is_nonzero & operands[3] } else { is_nonzero | operands[3] }
        })?;
    }
    d.assign(dst, &srcs, evaluate)
}

/// A count past the width shifts everything out.
pub(super) fn shift(d: &mut Decoder) -> Parsed<()> {
    let is_left = d.opcode == "shl";
    let ty = d.ty(|ty| ty.is_word() || (!is_left && ty.is_arithmetic()))?;
    let sources = [ty, Type::U32];
    if is_left {
        d.compute(ty, &sources, |[a, count, ..]| a.unbounded_shl(count as u32))
    } else if ty.is_signed() {
        d.compute(ty, &sources, move |[a, count, ..]| (sign_extend(a, ty.bits) >> count.min(63)) as u64)
    } else {
        d.compute(ty, &sources, |[a, count, ..]| a.unbounded_shr(count as u32))
    }
}

pub(super) fn funnel_shift(d: &mut Decoder) -> Parsed<()> {
    let is_left = d.one_of(&["l", "r"])? == "l";
    let limit = count_mode(d)?;
    let ty = d.ty(|ty| ty == Type::B32)?;
    d.compute(ty, &[ty, ty, Type::U32], move |[low, high, count, _]| {
        (high << 32 | low) >> if is_left { 32 - limit(count) } else { limit(count) }
    })
}

pub(super) fn count_or_reverse(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(is_long_word)?;
    let unused = 64 - ty.bits;
    match d.opcode {
        "popc" => d.compute(Type::U32, &[ty], |[a, ..]| a.count_ones().into()),
        "clz" => d.compute(Type::U32, &[ty], move |[a, ..]| (a.leading_zeros() - unused).into()),
        _ => d.compute(ty, &[ty], move |[a, ..]| a.reverse_bits() >> unused),
    }
}

pub(super) fn find_highest(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(is_long_integer)?;
    let as_shift = d.flag("shiftamt");
    d.compute(Type::U32, &[ty], move |[a, ..]| {
        let significant = if ty.number(a) < 0 { !ty.extend(a) } else { a };
        significant.checked_ilog2().map_or(u32::MAX, |top| if as_shift { ty.bits - 1 - top } else { top }).into()
    })
}

pub(super) fn find_nth(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty == Type::B32)?;
    d.compute(ty, &[ty, Type::U32, Type::S32], |[mask, base, offset, _]| {
        let is_set = |position: &u64| mask >> position & 1 == 1;
        let found = match offset as i32 {
            _ if base >= 32 => None,
            0 => Some(base).filter(is_set),
            nth @ 1.. => (base..32).filter(is_set).nth(nth as usize - 1),
            nth => (0..=base).rev().filter(is_set).nth(nth.unsigned_abs() as usize - 1),
        };
        found.unwrap_or(u64::MAX)
    })
}

pub(super) fn extract(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(is_long_integer)?;
    d.compute(ty, &[ty, Type::U32, Type::U32], move |[a, position, length, _]| {
        let field = ty.number(a).unbounded_shr(position as u8 as u32) as u64;
        match u32::from(length as u8) {
            0 => 0,
            length => Type { bits: length.min(64), ..ty }.extend(field),
        }
    })
}

pub(super) fn insert(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(is_long_word)?;
    d.compute(ty, &[ty, ty, Type::U32, Type::U32], |[field, base, position, length]| {
        let position = u32::from(position as u8);
        let mask = low_mask(u32::from(length as u8)).unbounded_shl(position);
        base & !mask | field.unbounded_shl(position) & mask
    })
}

pub(super) fn extend(d: &mut Decoder) -> Parsed<()> {
    let limit = count_mode(d)?;
    let ty = d.ty(|ty| ty.is_arithmetic() && ty.bits == 32)?;
    d.compute(ty, &[ty, Type::U32], move |[a, width, ..]| match limit(width) {
        0 => 0,
        bits => Type { bits, ..ty }.extend(a),
    })
}

pub(super) fn mask(d: &mut Decoder) -> Parsed<()> {
    let limit = count_mode(d)?;
    let ty = d.ty(|ty| ty == Type::B32)?;
    d.compute(ty, &[ty; 2], move |[position, width, ..]| low_mask(limit(width)) << limit(position))
}

pub(super) fn permute(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty == Type::B32)?;
    // Each named mode is a choice among four selectors of the default mode.
    let selectors: Option<[u16; 4]> = d.take(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    d.compute(ty, &[ty; 3], move |[low, high, control, _]| {
        let selector = selectors.map_or(control as u16, |selectors| selectors[control as usize % 4]);
        let bytes = (high << 32 | low).to_le_bytes();
        let pick = |index: u16| {
            let nibble = usize::from(selector >> (4 * index));
            if nibble & 8 != 0 { (bytes[nibble % 8] as i8 >> 7) as u8 } else { bytes[nibble % 8] }
        };
        u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
    })
}
