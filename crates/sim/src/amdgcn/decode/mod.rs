//! From bytes to an [`Instruction`], by the chapters "Microcode Formats" of AMD's ISA manuals.
//!
//! A form that the simulator lacks is [`FaultKind::Unsupported`], and one that the hardware lacks is
//! [`FaultKind::Undefined`]. A modifier is never ignored.

mod extension;
mod memory;
mod operands;
mod packed;
mod scalar;
mod vector;

use super::instruction::{Instruction, Kind};
use super::isa::Key;
use super::isa::vector::Table;
use super::processor::{Generation, Target};
use crate::bits::{bit, field, read_le};
use crate::runtime::FaultKind;

type Decoded<T> = Result<T, FaultKind>;

/// An instruction's name and meaning.
type Named = (String, Kind);

fn lacks<T>(what: impl std::fmt::Display) -> Decoded<T> {
    Err(FaultKind::Unsupported(format!("the simulator lacks {what}")))
}

fn illegal<T>(why: impl std::fmt::Display) -> Decoded<T> {
    Err(FaultKind::Undefined(format!("illegal instruction: {why}")))
}

struct Decoder<'a> {
    target: Target,
    generation: Generation,
    bytes: &'a [u8],
    /// The first two words.
    bits: u64,
    /// The bytes taken so far.
    size: usize,
    literal: Option<u64>,
}

/// Decodes the instruction that `bytes` start with.
pub fn decode(target: Target, bytes: &[u8]) -> Decoded<Instruction> {
    let (generation, bits) = (target.processor.generation, read_le(&bytes[..bytes.len().min(8)]));
    let mut decoder = Decoder { target, generation, bytes, bits, size: 0, literal: None };
    let (name, kind) = decoder.instruction()?;
    Ok(Instruction { name, size: decoder.size as u64, kind })
}

impl Decoder<'_> {
    fn instruction(&mut self) -> Decoded<Named> {
        let word = self.next_word()?;
        // The top nine bits tell every format apart.
        match word >> 23 {
            0b0_0000_0000..0b0_1111_1000 => self.short_vector(Some(Table::Vop2)),
            0b0_1111_1000..0b0_1111_1100 => self.short_vector(None),
            0b0_1111_1100..0b1_0000_0000 => self.short_vector(Some(Table::Vop1)),
            0b1_0000_0000..0b1_0110_0000 => self.sop2(),
            0b1_0110_0000..0b1_0111_1101 => self.sopk(),
            0b1_0111_1101 => self.sop1(),
            0b1_0111_1110 => self.sopc(),
            0b1_0111_1111 => self.sopp(),
            _ => self.long_instruction(),
        }
    }

    fn long_instruction(&mut self) -> Decoded<Named> {
        self.next_word()?;
        match (self.field(26, 6), self.generation.is_rdna()) {
            (0b11_0000, false) | (0b11_1101, true) => self.smem(),
            (0b11_0100, false) if self.field(23, 3) == 0b111 => self.vop3p(),
            (0b11_0011, true) if self.field(24, 2) == 0 => self.vop3p(),
            (0b11_0100, false) | (0b11_0101, true) => self.vop3(),
            (0b11_0010, true) => self.dual(),
            (0b11_0110, _) => self.ds(),
            (0b11_0111, _) => self.flat(),
            (0b11_1000, _) => self.cache_control(),
            (format, _) => lacks(format_args!("the instructions that start with the bits {format:06b}")),
        }
    }

    fn next_word(&mut self) -> Decoded<u64> {
        let Some(word) = self.bytes.get(self.size..self.size + 4) else { return illegal("the code ends inside it") };
        self.size += 4;
        Ok(read_le(word))
    }

    fn field(&self, low: u32, width: u32) -> u64 {
        field(self.bits, low, width)
    }

    fn bit(&self, position: u32) -> bool {
        bit(self.bits, position)
    }

    /// The value for this generation, of those for each.
    fn pick<T: Copy>(&self, values: [T; Generation::COUNT]) -> T {
        values[self.generation as usize]
    }

    /// The name and meaning of an opcode, from a table with a column of opcodes for each generation.
    fn look_up<T: Copy>(&self, table: &[(Key, T)], opcode: u64) -> Option<(String, T)> {
        let (key, meaning) = table.iter().find(|(key, _)| key.is(self.generation, opcode))?;
        Some((key.name(self.generation).into(), *meaning))
    }
}
