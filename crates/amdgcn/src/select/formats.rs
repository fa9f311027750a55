//! Arithmetic on numbers that are packed several to a word: dot products, and floats of 8 bits.

use warpsmith_ir::*;

use super::alu::Operand;
use super::builtins::exactly;
use super::words::IntOp;
use super::{Selector, Words};
use crate::isa::Opcode::{self, *};
use crate::isa::{Kind, Traits};
use crate::machine::Mods;
use crate::processor::Generation;

impl Selector<'_> {
    /// From RDNA3 on, one instruction serves all signs, and its `neg` bits say which factors have one.
    fn takes_any_signs(&self, op: Opcode) -> bool {
        self.subtarget.generation() >= Generation::Rdna3 && matches!(op, VDot4I32Iu8 | VDot8I32Iu4)
    }

    pub(super) fn dot(&mut self, op: Opcode, signs: u8, [a, b, addend, clamp]: [Value; 4]) -> Result<Words> {
        self.require(op)?;
        let neg = if self.takes_any_signs(op) { signs } else { 0 };
        let mods = Mods { clamp: self.immediate(clamp)? != 0, neg, ..Mods::default() };
        let mut operands = [a, b, addend].map(|arg| self.word(arg));
        self.move_to_vectors(&mut operands[..2]);
        Ok(self.alu_with(op, mods, &operands.map(Operand::from))[0].row(1))
    }

    pub(super) fn mixed_dot(
        &mut self,
        op: Opcode,
        [a_signed, a, b_signed, b, addend, clamp]: [Value; 6],
    ) -> Result<Words> {
        ensure!(self.takes_any_signs(op), "it is not supported on {}", self.subtarget.processor.name);
        self.dot(op, self.flag_bits([a_signed, b_signed])?, [a, b, addend, clamp])
    }

    pub(super) fn float8(&mut self, op: Opcode, args: &[Value]) -> Result<Words> {
        self.require(op)?;
        // Two at a time take half of a word, and one a quarter.
        let in_pairs = op.result_kinds() == [Kind::Bits64] || op.operand_kinds().get(1) == Some(&Kind::Float);
        let first_byte = |part: i32| if in_pairs { (part as u8 & 1) << 1 } else { part as u8 & 3 };
        if op.has(Traits::PARTIAL) {
            let [a, b, old, part] = exactly(args)?;
            let mods = Mods { high: first_byte(self.immediate(part)?) << 2, ..Mods::default() };
            let mut operands = [a, b, old].map(|arg| self.word(arg));
            self.move_to_vectors(&mut operands);
            return Ok(self.alu_with(op, mods, &operands.map(Operand::from))[0].row(1));
        }
        let [source, part] = exactly(args)?;
        let (word, shift) = (self.word(source), 8 * u32::from(first_byte(self.immediate(part)?)));
        let lowered = self.int(IntOp::LShr, word, shift);
        Ok(emit!(self, op, self.in_vector(lowered)).row(2))
    }
}
