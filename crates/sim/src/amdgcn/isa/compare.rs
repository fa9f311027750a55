//! The vector comparisons, whose opcodes are a grid of types and conditions.
//!
//! A condition is the set of outcomes that it accepts: bit 0 for less, 1 for equal, 2 for greater and 3 for unordered.

use std::cmp::Ordering;

use super::Type::*;
use super::vector::Compute::{self, General};
use super::vector::{Traits, VectorOpcode, row};
use super::{Lane, Opcodes};
use crate::amdgcn::processor::Generation;
use crate::bits::bit;

const FLOAT_CONDITIONS: &[&str] =
    &["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru|t"];
const INTEGER_CONDITIONS: &[&str] = &["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

/// The comparisons of one type.
struct Family {
    /// With the opcode of the first condition.
    opcode: VectorOpcode,
    conditions: &'static [&'static str],
    /// What is added to an opcode to make it write `exec`.
    to_exec: Opcodes,
}

const fn ordering(opcode: VectorOpcode, conditions: &'static [&'static str]) -> Family {
    Family { opcode, conditions, to_exec: [0x10, 0x80] }
}

const fn class(opcode: VectorOpcode) -> Family {
    Family { opcode: opcode.with(Traits::BITWISE), conditions: &["class"], to_exec: [1, 0x80] }
}

const FLOAT: Compute = General(|lane, a, b, _| accept(lane, lane.number(a).partial_cmp(&lane.number(b))));
const SIGNED: Compute = General(|lane, a, b, _| accept(lane, Some((a as i64).cmp(&(b as i64)))));
const UNSIGNED: Compute = General(|lane, a, b, _| accept(lane, Some(a.cmp(&b))));
const CLASS: Compute = General(|lane, a, classes, _| {
    lane.flag = bit(classes, lane.class(a));
    0
});

const FAMILIES: &[Family] = &[
    ordering(row("f16", [0x20, 0x00], &[U32, F16, F16], FLOAT), FLOAT_CONDITIONS),
    ordering(row("f32", [0x40, 0x10], &[U32, F32, F32], FLOAT), FLOAT_CONDITIONS),
    ordering(row("f64", [0x60, 0x20], &[U32, F64, F64], FLOAT), FLOAT_CONDITIONS),
    ordering(row("i16", [0xa0, 0x30], &[U32, I16, I16], SIGNED), INTEGER_CONDITIONS),
    ordering(row("u16", [0xa8, 0x38], &[U32, U16, U16], UNSIGNED), INTEGER_CONDITIONS),
    ordering(row("i32", [0xc0, 0x40], &[U32, I32, I32], SIGNED), INTEGER_CONDITIONS),
    ordering(row("u32", [0xc8, 0x48], &[U32, U32, U32], UNSIGNED), INTEGER_CONDITIONS),
    ordering(row("i64", [0xe0, 0x50], &[U32, I64, I64], SIGNED), INTEGER_CONDITIONS),
    ordering(row("u64", [0xe8, 0x58], &[U32, U64, U64], UNSIGNED), INTEGER_CONDITIONS),
    class(row("f16", [0x14, 0x7d], &[U32, F16, U16], CLASS)),
    class(row("f32", [0x10, 0x7e], &[U32, F32, U32], CLASS)),
    class(row("f64", [0x12, 0x7f], &[U32, F64, U32], CLASS)),
];

fn accept(lane: &mut Lane, outcome: Option<Ordering>) -> u64 {
    lane.flag = bit(lane.variant, outcome.map_or(3, |ordering| (ordering as i32 + 1) as u32));
    0
}

pub struct Comparison {
    pub name: String,
    pub opcode: &'static VectorOpcode,
    pub condition: u8,
    pub writes_exec: bool,
}

pub fn find(generation: Generation, number: u64) -> Option<Comparison> {
    let column = generation as usize;
    let mut candidates = FAMILIES.iter().flat_map(|family| [(family, false), (family, true)]);
    candidates.find_map(|(Family { opcode, conditions, to_exec }, writes_exec)| {
        let first = opcode.key.opcodes[column] + if writes_exec { to_exec[column] } else { 0 };
        let condition = number.checked_sub(first.into())?;
        let spellings = conditions.get(condition as usize)?;
        let spelling = spellings.split('|').nth(column).unwrap_or(spellings);
        let name = format!("v_cmp{}_{spelling}_{}", if writes_exec { "x" } else { "" }, opcode.key.names);
        Some(Comparison { name, opcode, condition: condition as u8, writes_exec })
    })
}
