//! Integer arithmetic, with the carry chain.
//!
//! Subtraction adds the complement, so its carry flag is set when there is *no* borrow. The manual speaks of a borrow,
//! but only a chain that mixes `sub.cc` with `addc` can tell, and NVIDIA's own 128-bit division relies on this.

use super::Decoder;
use crate::bits::{low_mask, sign_extend};
use crate::ptx::Parsed;
use crate::ptx::program::{Dst, Src};
use crate::ptx::types::Type;

pub(super) fn is_word_integer(ty: Type) -> bool {
    ty == Type::U32 || ty == Type::S32
}

/// Decodes an instruction that reads the carry flag if `reads_carry`, and writes it if it has `.cc`.
///
/// `sum` gets the operands and the flag, and returns the result with the carry in the bits above it.
fn with_carry(
    d: &mut Decoder,
    ty: Type,
    arity: usize,
    reads_carry: bool,
    sum: impl Fn([u64; 3], u128) -> u128 + Copy + Send + Sync + 'static,
) -> Parsed<()> {
    if ty.bits < 32 || ty.is_pair {
        return Err("a carry needs a type of 32 or 64 bits".into());
    }
    let flag = d.builder.implicit_slot("carry", Type::PRED);
    let carry_in = if reads_carry { Src::Slot(flag) } else { d.builder.constant(0)? };
    let dst = d.dst(ty)?;
    let srcs = [vec![carry_in], d.srcs(&[ty; 3][..arity])?].concat();
    if d.flag("cc") {
        d.assign(Dst { slot: flag, mask: 1 }, &srcs, move |[carry, a, b, c]| {
            (sum([a, b, c], carry.into()) >> ty.bits) as u64
        })?;
    }
    d.assign(dst, &srcs, move |[carry, a, b, c]| sum([a, b, c], carry.into()) as u64)
}

pub(super) fn add_sub(d: &mut Decoder) -> Parsed<()> {
    let is_add = d.opcode.starts_with("add");
    let reads_carry = d.opcode.ends_with('c');
    let ty = d.ty(|ty| ty.is_arithmetic() || (is_add && ty.is_integer() && ty.is_pair))?;
    if reads_carry || d.modifiers.contains(&"cc") {
        let (complement, start) = if is_add { (0, 0) } else { (low_mask(ty.bits), u128::from(!reads_carry)) };
        let sum = move |[a, b, _]: [u64; 3], carry| u128::from(a) + u128::from(b ^ complement) + carry + start;
        return with_carry(d, ty, 2, reads_carry, sum);
    }
    if ty == Type::S32 && d.flag("sat") {
        let sign = if is_add { 1 } else { -1 };
        d.compute(ty, &[ty; 2], move |[a, b, ..]| ty.saturate(ty.number(a) + sign * ty.number(b)))
    } else if ty.is_pair {
        d.compute(ty, &[ty; 2], move |operands| ty.each_element(operands, |[a, b, ..]| a + b))
    } else if is_add {
        d.compute(ty, &[ty; 2], |[a, b, ..]| a.wrapping_add(b))
    } else {
        d.compute(ty, &[ty; 2], |[a, b, ..]| a.wrapping_sub(b))
    }
}

/// `mul`, `mad`, `madc`, `mul24` and `mad24`. A plain multiplication adds its absent third operand, which is zero.
pub(super) fn multiply(d: &mut Decoder) -> Parsed<()> {
    let is_24_bit = d.opcode.ends_with("24");
    let reads_carry = d.opcode == "madc";
    let arity = if d.opcode.starts_with("mad") { 3 } else { 2 };
    let ty = d.ty(if is_24_bit { is_word_integer } else { Type::is_arithmetic })?;
    if !is_24_bit && !reads_carry && ty.bits < 64 && d.flag("wide") {
        let wide = Type { bits: 2 * ty.bits, ..ty };
        return d.compute(wide, &[ty, ty, wide][..arity], move |[a, b, c, _]| {
            ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)
        });
    }
    let is_high = d.one_of(&["lo", "hi"])? == "hi";
    let (factor, high_shift) = if is_24_bit { (Type { bits: 24, ..ty }, 16) } else { (ty, ty.bits) };
    let shift = if is_high { high_shift } else { 0 };
    let product = move |a, b| (factor.number(a).wrapping_mul(factor.number(b)) >> shift) as u64 & low_mask(ty.bits);
    let sources = &[ty; 3][..arity];
    if reads_carry || (d.opcode == "mad" && d.modifiers.contains(&"cc")) {
        with_carry(d, ty, 3, reads_carry, move |[a, b, c], carry| u128::from(product(a, b)) + u128::from(c) + carry)
    } else if arity == 3 && is_high && ty == Type::S32 && d.flag("sat") {
        d.compute(ty, sources, move |[a, b, c, _]| ty.saturate(ty.number(product(a, b)) + ty.number(c)))
    } else if is_high || is_24_bit {
        d.compute(ty, sources, move |[a, b, c, _]| product(a, b).wrapping_add(c))
    } else {
        d.compute(ty, sources, |[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c))
    }
}

/// Division by zero does not trap, and its result is unspecified: here, all ones.
pub(super) fn divide(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(Type::is_arithmetic)?;
    let is_remainder = d.opcode == "rem";
    d.compute(ty, &[ty; 2], move |[a, b, ..]| {
        let x = sign_extend(a, ty.bits);
        let y = sign_extend(b, ty.bits);
        match (ty.is_signed(), is_remainder) {
            _ if b == 0 => u64::MAX,
            (true, true) => x.wrapping_rem(y) as u64,
            (true, false) => x.wrapping_div(y) as u64,
            (false, true) => a % b,
            (false, false) => a / b,
        }
    })
}

/// The greater or lesser of two integer elements.
#[inline]
pub(super) fn extremum(ty: Type, is_max: bool, a: u64, b: u64) -> u64 {
    if (ty.number(a) > ty.number(b)) == is_max { a } else { b }
}

pub(super) fn min_max(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty.is_integer() && ty.bits >= 16)?;
    let is_max = d.opcode == "max";
    let relu = ty.is_signed() && ty.bits == 32 && d.flag("relu");
    d.compute(ty, &[ty; 2], move |operands| {
        ty.each_element(operands, |[a, b, ..]| {
            let result = extremum(ty, is_max, a, b);
            if relu { extremum(ty, true, result, 0) } else { result }
        })
    })
}

pub(super) fn sign(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty.is_arithmetic() && ty.is_signed())?;
    match d.opcode {
        "abs" => d.compute(ty, &[ty], move |[a, ..]| sign_extend(a, ty.bits).unsigned_abs()),
        _ => d.compute(ty, &[ty], |[a, ..]| a.wrapping_neg()),
    }
}

pub(super) fn absolute_difference(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(Type::is_arithmetic)?;
    d.compute(ty, &[ty; 3], move |[a, b, c, _]| c.wrapping_add(ty.number(a).abs_diff(ty.number(b)) as u64))
}

pub(super) fn dot_product(d: &mut Decoder) -> Parsed<()> {
    let terms = if d.opcode == "dp4a" { 4 } else { 2 };
    let first_byte = if terms == 2 && d.one_of(&["lo", "hi"])? == "hi" { 2 } else { 0 };
    let left = Type { bits: 32 / terms, ..d.ty(is_word_integer)? };
    let right = Type { bits: 8, ..d.ty(is_word_integer)? };
    d.compute(Type::U32, &[Type::U32; 3], move |[a, b, c, _]| {
        let term =
            |index| left.extend(a >> (index * left.bits)).wrapping_mul(right.extend(b >> ((first_byte + index) * 8)));
        (0..terms).map(term).fold(c, u64::wrapping_add)
    })
}
