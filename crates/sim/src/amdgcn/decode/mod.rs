//! From bytes to an [`Instruction`], by the chapters "Microcode Formats" of AMD's ISA manuals.
//!
//! A form that the simulator lacks is [`FaultKind::Unsupported`], and one that the hardware lacks is
//! [`FaultKind::Undefined`]. A modifier is never ignored.

mod buffer;
mod control;
mod dual;
mod extension;
mod matrix;
mod memory;
mod operands;
mod packed;
mod scalar;
mod tensor;
mod vector;

use super::instruction::{Instruction, Kind};
use super::isa::scalar::Table::{Sop1, Sop2, Sopc, Sopk};
use super::isa::vector::Table;
use super::isa::{Generation, Isa, Key};
use super::processor::Target;
use super::registers::Banks;
use crate::bits::{low_mask, read_le};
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
    isa: Isa,
    generation: Generation,
    banks: Banks,
    bytes: &'a [u8],
    /// The first three words.
    bits: u128,
    /// The bytes taken so far.
    size: usize,
    literal: Option<u64>,
}

/// Decodes the instruction that `bytes` start with.
pub fn decode(target: Target, bytes: &[u8], banks: Banks) -> Decoded<Instruction> {
    let isa = target.processor.isa;
    let bits = first_words(bytes);
    let mut decoder = Decoder { target, isa, generation: isa.generation(), banks, bytes, bits, size: 0, literal: None };
    let (name, kind) = decoder.instruction()?;
    Ok(Instruction { name, size: decoder.size as u64, kind })
}

fn first_words(bytes: &[u8]) -> u128 {
    bytes.iter().take(12).rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

impl Decoder<'_> {
    fn instruction(&mut self) -> Decoded<Named> {
        let word = self.next_word()?;
        // The top nine bits tell every format apart.
        match word >> 23 {
            0b0_0000_0000..0b0_1111_1000 => self.short_vector(Some(Table::Vop2)),
            0b0_1111_1000..0b0_1111_1100 => self.short_vector(None),
            0b0_1111_1100..0b1_0000_0000 => self.short_vector(Some(Table::Vop1)),
            0b1_0000_0000..0b1_0110_0000 => self.scalar(Sop2),
            0b1_0110_0000..0b1_0111_1101 => self.scalar(Sopk),
            0b1_0111_1101 => self.scalar(Sop1),
            0b1_0111_1110 => self.scalar(Sopc),
            0b1_0111_1111 => self.sopp(),
            _ => self.long_instruction(),
        }
    }

    fn long_instruction(&mut self) -> Decoded<Named> {
        self.next_word()?;
        use Generation::*;
        match (self.field(26, 6), self.generation) {
            (0b11_0000, Gfx9) | (0b11_1101, Gfx10 | Gfx11 | Gfx12) => self.smem(),
            (0b11_0100, Gfx9) if self.field(23, 3) == 0b111 => self.vop3p(),
            (0b11_0011, Gfx10 | Gfx11 | Gfx12) if self.field(24, 2) == 0 => self.vop3p(),
            (0b11_0011, _) if self.isa == Isa::Gfx1250 && self.field(24, 2) == 3 => self.long_dual(),
            (0b11_0100, _) if self.isa == Isa::Gfx1250 => self.next_word().and_then(|_| self.tensor()),
            (0b11_0100, Gfx9) | (0b11_0101, Gfx10 | Gfx11 | Gfx12) => self.vop3(),
            (0b11_0010, Gfx11 | Gfx12) => self.dual(),
            (0b11_0110, _) => self.ds(),
            (0b11_0111, Gfx9 | Gfx10 | Gfx11) => self.flat(),
            (0b11_1011, Gfx12) => self.next_word().and_then(|_| self.flat()),
            (0b11_1000, Gfx9 | Gfx10 | Gfx11) => self.buffer(),
            (0b11_0001, Gfx12) => self.next_word().and_then(|_| self.buffer()),
            (0b11_1010, Gfx9 | Gfx10 | Gfx11) => lacks("typed buffer instructions"),
            (0b11_1100, Gfx9 | Gfx10 | Gfx11) | (0b11_0100 | 0b11_1001, Gfx12) => lacks("image instructions"),
            (format, _) => lacks(format_args!("the instructions that start with the bits {format:06b}")),
        }
    }

    fn next_word(&mut self) -> Decoded<u64> {
        let Some(word) = self.bytes.get(self.size..self.size + 4) else { return illegal("the code ends inside it") };
        self.size += 4;
        Ok(read_le(word))
    }

    fn field(&self, low: u32, width: u32) -> u64 {
        (self.bits >> low) as u64 & low_mask(width)
    }

    fn bit(&self, position: u32) -> bool {
        self.field(position, 1) == 1
    }

    /// The value for this generation, of those for each.
    fn pick<T: Copy>(&self, values: [T; Generation::COUNT]) -> T {
        values[self.generation as usize]
    }

    /// A field whose first bit and width differ between generations.
    fn moved(&self, places: [(u32, u32); Generation::COUNT]) -> u64 {
        let (low, width) = self.pick(places);
        self.field(low, width)
    }

    /// The name and meaning of an opcode, from a table with a column of opcodes for each generation.
    fn look_up<T: Copy>(&self, table: &[(Key, T)], opcode: u64) -> Option<(String, T)> {
        let (key, meaning) = table.iter().find(|(key, _)| key.is(self.isa, opcode))?;
        Some((key.name(self.isa).into(), *meaning))
    }
}
