//! The vector comparisons, whose opcodes are a grid of types and conditions.
//!
//! A condition is the set of outcomes that it accepts: bit 0 for less, 1 for equal, 2 for greater and 3 for unordered.

use std::cmp::Ordering;
use std::ops::Range;

use super::Type::*;
use super::key::spelling;
use super::vector::Compute::{self, General};
use super::vector::{Traits, VectorOpcode, row};
use super::{Generation, Isa, Lane, Opcodes, Type};
use crate::bits::bit;

const FLOAT_CONDITIONS: &[&str] =
    &["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru||t"];
const INTEGER_CONDITIONS: &[&str] = &["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

/// The comparisons of one type.
struct Family {
    /// With the opcode that condition 0 has, or would have.
    opcode: VectorOpcode,
    names: &'static [&'static str],
    conditions: Range<u64>,
    /// What is added to an opcode to make it write `exec`.
    to_exec: [u64; Generation::COUNT],
}

const fn floats(name: &'static str, first: Opcodes, types: &'static [Type], conditions: Range<u64>) -> Family {
    let opcode = row(name, first, types, FLOAT);
    Family { opcode, names: FLOAT_CONDITIONS, conditions, to_exec: [0x10, 0x10, 0x80, 0x80] }
}

const fn integers(name: &'static str, first: Opcodes, types: &'static [Type], compute: Compute) -> Family {
    Family { opcode: row(name, first, types, compute), names: INTEGER_CONDITIONS, ..floats(name, first, types, 0..8) }
}

const fn class(name: &'static str, opcodes: Opcodes, types: &'static [Type]) -> Family {
    let opcode = row(name, opcodes, types, CLASS).with(Traits::BITWISE);
    Family { opcode, names: &["class"], conditions: 0..1, to_exec: [1, 0x10, 0x80, 0x80] }
}

pub const FLOAT: Compute = General(|lane, a, b, _| accept(lane, lane.number(a).partial_cmp(&lane.number(b))));
const SIGNED: Compute = General(|lane, a, b, _| accept(lane, Some((a as i64).cmp(&(b as i64)))));
const UNSIGNED: Compute = General(|lane, a, b, _| accept(lane, Some(a.cmp(&b))));
const CLASS: Compute = General(|lane, a, classes, _| {
    lane.flag = bit(classes, lane.class(a));
    0
});

const FAMILIES: &[Family] = &[
    floats("f16", [0x20, 0xc8, 0x00, 0x00], &[U32, F16, F16], 0..8),
    floats("f16", [0x20, 0xe0, 0x00, 0x00], &[U32, F16, F16], 8..16),
    floats("f32", [0x40, 0x00, 0x10, 0x10], &[U32, F32, F32], 0..16),
    floats("f64", [0x60, 0x20, 0x20, 0x20], &[U32, F64, F64], 0..16),
    integers("i16", [0xa0, 0x88, 0x30, 0x30], &[U32, I16, I16], SIGNED),
    integers("u16", [0xa8, 0xa8, 0x38, 0x38], &[U32, U16, U16], UNSIGNED),
    integers("i32", [0xc0, 0x80, 0x40, 0x40], &[U32, I32, I32], SIGNED),
    integers("u32", [0xc8, 0xc0, 0x48, 0x48], &[U32, U32, U32], UNSIGNED),
    integers("i64", [0xe0, 0xa0, 0x50, 0x50], &[U32, I64, I64], SIGNED),
    integers("u64", [0xe8, 0xe0, 0x58, 0x58], &[U32, U64, U64], UNSIGNED),
    class("f16", [0x14, 0x8f, 0x7d, 0x7d], &[U32, F16, U16]),
    class("f32", [0x10, 0x88, 0x7e, 0x7e], &[U32, F32, U32]),
    class("f64", [0x12, 0xa8, 0x7f, 0x7f], &[U32, F64, U32]),
];

impl Family {
    /// The conditions that ignore their operands went with gfx10 for 16-bit integers, and with gfx12 for the rest.
    fn has(&self, condition: u64, generation: Generation) -> bool {
        let is_constant = self.names.len() > 1 && [0, self.names.len() as u64 - 1].contains(&condition);
        let dropped = if matches!(self.opcode.types[1], I16 | U16) { Generation::Gfx10 } else { Generation::Gfx12 };
        self.conditions.contains(&condition) && !(is_constant && generation >= dropped)
    }
}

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

pub fn find(isa: Isa, number: u64) -> Option<Comparison> {
    let generation = isa.generation();
    let mut candidates = FAMILIES.iter().flat_map(|family| [(family, false), (family, true)]);
    candidates.find_map(|(family @ Family { opcode, names, to_exec, .. }, writes_exec)| {
        let first = opcode.key.opcode(isa)? + if writes_exec { to_exec[generation as usize] } else { 0 };
        let condition = number.checked_sub(first).filter(|&condition| family.has(condition, generation))?;
        let spelling = spelling(names[condition as usize], isa);
        let name = format!("v_cmp{}_{spelling}_{}", if writes_exec { "x" } else { "" }, opcode.key.names);
        Some(Comparison { name, opcode, condition: condition as u8, writes_exec })
    })
}
