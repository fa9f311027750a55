//! Arithmetic on numbers that are packed several to a dword: dot products, and floats of 8 bits.

use warpsmith_ir::{Result, Type, Value, ensure, error};

use super::dwords::IntOp;
use super::operand::Operand;
use super::{Dwords, Selector};
use crate::isa::Opcode::*;
use crate::isa::sdwa::{Part, Sdwa};
use crate::isa::{Form, Opcode, Traits};
use crate::machine::Mods;
use crate::processor::Features;

impl Selector<'_> {
    /// From RDNA3 on, one instruction serves all signs, and its `neg` bits say which factors have one.
    fn takes_any_signs(&self, op: Opcode) -> bool {
        self.subtarget.has(Features::MIXED_SIGN_DOT) && matches!(op, VDot4I32Iu8 | VDot8I32Iu4)
    }

    pub(super) fn dot(&mut self, op: Opcode, signs: u8, [a, b, addend, clamp]: [Value; 4]) -> Result<Dwords> {
        self.require(op)?;
        let neg = if self.takes_any_signs(op) { signs } else { 0 };
        let mods = Mods { clamp: self.immediate(clamp)? != 0, neg, ..Mods::default() };
        let mut operands = [a, b, addend].map(|arg| self.dword(arg));
        self.move_to_vectors(&mut operands[..2]);
        Ok(self.alu_with(op, mods, &operands.map(Operand::from))[0].row(1))
    }

    pub(super) fn mixed_dot(
        &mut self,
        op: Opcode,
        [a_signed, a, b_signed, b, addend, clamp]: [Value; 6],
    ) -> Result<Dwords> {
        ensure!(self.takes_any_signs(op), "it is not supported on {}", self.subtarget.processor.name);
        self.dot(op, self.flag_bits([a_signed, b_signed])?, [a, b, addend, clamp])
    }

    pub(super) fn float8(&mut self, op: Opcode, mut mods: Mods, args: &[Value]) -> Result<Dwords> {
        self.require(op)?;
        let (&part, operands) = args.split_last().ok_or_else(|| error!("it has no arguments"))?;
        ensure!(
            operands.len() == op.operand_kinds().len(),
            "it takes {} arguments, not {}",
            op.operand_kinds().len() + 1,
            args.len()
        );
        // An `i1` picks half of the dword, and a number picks a byte.
        let byte =
            if self.ty(part) == Type::I1 { (self.immediate(part)? & 1) << 1 } else { self.immediate(part)? & 3 } as u8;
        let mut dwords: Dwords = operands.iter().map(|&arg| self.dword(arg)).collect();
        if op.has(Traits::PARTIAL) {
            ensure!(op.writes_byte() || byte.is_multiple_of(2), "its last argument must be an i1");
            mods.high = byte << 2;
            // Those with a scale are given the old dword first.
            dwords.rotate_left((op.needs() == Features::GFX950_INSTS).into());
        } else if op.widens_fp8() && self.subtarget.has(Features::SDWA) {
            // This form is also the reliable one, under `Features::FP8_WIDENS_BY_SDWA`.
            let is_pair = op.result_kinds()[0].dwords(1) == 2;
            let part = if is_pair { Part::WORDS[usize::from(byte / 2)] } else { Part::BYTES[usize::from(byte)] };
            mods.form = Form::Sdwa(Sdwa::reading(&[part]), 0);
        } else if op.widens_with_scale() {
            // LLVM's `llvm.amdgcn.cvt.scalef32.pk.gfx950.ll` has the number of the half, or of the byte, in the low bits.
            mods.high = if self.ty(part) == Type::I1 { byte / 2 } else { byte };
        } else {
            dwords[0] = self.int(IntOp::LShr, dwords[0], 8 * u32::from(byte));
        }
        self.move_to_vectors(&mut dwords);
        let operands: Vec<Operand> = dwords.into_iter().map(Operand::from).collect();
        Ok(self.alu_with(op, mods, &operands)[0].row(2))
    }
}
