//! `cvt`: conversions among integers and floating-point formats.

use super::Decoder;
use super::float::{Mode, is_computable};
use crate::bits::low_mask;
use crate::float::{Format, Rounding};
use crate::ptx::Parsed;
use crate::ptx::program::Src;
use crate::ptx::types::{Kind, Type};
use crate::ptx::units::matrix::Scale;

pub(super) fn convert(d: &mut Decoder) -> Parsed<()> {
    if d.flag("pack") {
        return pack(d);
    } else if let Some(position) = d.modifiers.iter().position(|&name| name == "ue8m0x2") {
        return exponents(d, position + 1 == d.modifiers.len());
    }
    let is_convertible = |ty: Type| ty.format().is_some() || (ty.is_integer() && !ty.is_pair);
    let to = d.ty(is_convertible)?;
    let from = d.ty(is_convertible)?;
    let is_ordinary = |ty: Type| ty.is_integer() || (is_computable(ty) && !ty.is_pair);
    let is_valid = match (is_ordinary(to), is_ordinary(from)) {
        (true, true) => true,
        (false, true) => from == Type::F32 && to.bits <= 32,
        (false, false) => to.is_pair && from.is_pair && to.bits.max(from.bits) == 32 && to.bits != from.bits,
        (true, false) => false,
    };
    if !is_valid {
        return Err(format!("there is no conversion from {from} to {to}"));
    }
    // `.ftz` acts on whichever side is single precision.
    let ftz = (to == Type::F32 || from == Type::F32) && d.flag("ftz");
    let mode = |ty: Type| ty.format().map(|format| Mode { ftz: ftz && ty == Type::F32, ..Mode::plain(format) });
    let sat = d.flag("sat");
    let dst = d.dst_words(to, 1, Type::accepts_wider)?[0];
    let mut srcs = d.src_words(from, 1, Type::accepts_wider)?;
    match (mode(to), mode(from)) {
        (None, None) if sat => d.assign(dst, &srcs, move |[a, ..]| to.saturate(from.number(a))),
        (None, None) => d.assign(dst, &srcs, move |[a, ..]| to.extend(from.extend(a))),
        (None, Some(source)) => {
            let rounding = d.rounding("i").ok_or("it needs an integer rounding modifier")?;
            let for_nan = if source.format == Format::F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
            d.assign(dst, &srcs, move |[a, ..]| match source.value(a & low_mask(from.bits)) {
                value if value.is_nan() => for_nan,
                value => to.saturate(rounding.to_integral(value) as i128),
            })
        }
        (Some(result), None) => {
            let result = Mode { sat, ..result };
            let rounding = d.rounding("").ok_or("it needs a rounding modifier")?;
            d.assign(dst, &srcs, move |[a, ..]| {
                let number = from.number(a);
                result.output(result.format.round_integer(number < 0, number.unsigned_abs() as u64, rounding))
            })
        }
        (Some(result), Some(source)) => {
            let convert = between_floats(d, Mode { sat, ..result }, source)?;
            let to_width = to.element_bits();
            let from_width = from.element_bits();
            // A `.tf32` sits in the upper bits of its register.
            let padding = to_width - result.format.width();
            match (to.is_pair, from.is_pair) {
                (false, _) => d.assign(dst, &srcs, move |[a, ..]| convert(a) << padding),
                (true, true) => d.assign(dst, &srcs, move |[a, ..]| convert(a >> from_width) << to_width | convert(a)),
                (true, false) => {
                    srcs.push(d.src(from)?);
                    d.assign(dst, &srcs, move |[high, low, ..]| convert(high) << to_width | convert(low))
                }
            }
        }
    }
}

/// Takes the modifiers of a conversion between formats, and returns the conversion of one element.
fn between_floats(d: &mut Decoder, result: Mode, source: Mode) -> Parsed<impl Fn(u64) -> u64 + Copy + use<>> {
    let to = result.format;
    let from = source.format;
    let result = Mode { relu: to.width() < 32 && d.flag("relu"), ..result };
    let stays_finite = to.width() < 32 && d.flag("satfinite");
    let to_integral = if to == from { d.rounding("i") } else { None };
    let rounding = match d.rounding("") {
        Some(rounding) => rounding,
        None if to == Format::TF32 && d.flag("rna") => Rounding::NearestAway,
        None if to.width() >= from.width() => Rounding::NearestEven,
        None => return Err("it needs a rounding modifier".into()),
    };
    let bound = if stays_finite { to.to_f64(to.largest()) } else { f64::INFINITY };
    Ok(move |bits: u64| {
        let value = source.value(bits & low_mask(from.width()));
        let value = to_integral.map_or(value, |rounding| rounding.to_integral(value));
        result.output(to.round(value.clamp(-bound, bound), rounding))
    })
}

/// To or from a pair of `ue8m0`, which are biased exponents of two.
fn exponents(d: &mut Decoder, is_source: bool) -> Parsed<()> {
    const NAN: u64 = 0xff;
    d.flag("ue8m0x2");
    let other = d.ty(|ty| ty.format() == Some(Format::BF16) && ty.is_pair || ty == Type::F32 && !is_source)?;
    if is_source {
        d.one_of(&["rn"])?;
        let widen = |byte: u64| Format::BF16.round(Scale::Ue8m0.value(byte as u8), Rounding::NearestEven);
        return d.compute(Type::B32, &[Type::B16], move |[a, ..]| widen(a >> 8) << 16 | widen(a));
    }
    let rounds_up = d.one_of(&["rz", "rp"])? == "rp";
    let largest = if d.flag("satfinite") { NAN - 1 } else { NAN };
    let narrow = move |single: u64| {
        let magnitude = Format::F32.abs(single);
        // Code 0 is 2^-127, which as a float is subnormal.
        let floor = (magnitude >> 23 << 23).max(1 << 22);
        let code = (magnitude >> 23) + u64::from(rounds_up && magnitude > floor);
        if Format::F32.is_nan(single) { NAN } else { code.min(largest) }
    };
    match other.is_pair {
        true => d.compute(Type::B16, &[other], move |[a, ..]| narrow(a & 0xffff_0000) << 8 | narrow(a << 16)),
        false => d.compute(Type::B16, &[other; 2], move |[high, low, ..]| narrow(high) << 8 | narrow(low)),
    }
}

/// `cvt.pack.sat`: saturates two integers and shifts them into a third.
fn pack(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["sat"])?;
    let (sign, bits) = d.one_of(&["u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"])?.split_at(1);
    let element = Type::new(if sign == "s" { Kind::Signed } else { Kind::Unsigned }, bits.parse().expect("a width"));
    let from = d.ty(|ty| ty == Type::S32)?;
    let dst = d.dst(Type::U32)?;
    let mut srcs: Vec<Src> = d.srcs(&[from; 2])?;
    if element.bits < 16 {
        let rest = d.ty(|ty| ty == Type::B32)?;
        srcs.push(d.src(rest)?);
    }
    let narrow = move |bits| element.saturate(from.number(bits)) & low_mask(element.bits);
    d.assign(dst, &srcs, move |[a, b, rest, _]| (rest << element.bits | narrow(a)) << element.bits | narrow(b))
}
