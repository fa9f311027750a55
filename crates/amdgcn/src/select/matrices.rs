//! Products of matrices that are spread over the lanes of a wave, and the loads that transpose them.

use warpsmith_ir::{Result, Type, Value, ensure};

use super::builtins::exactly;
use super::{Dwords, Selector};
use crate::isa::Opcode::*;
use crate::isa::matrices::{Mfma, Shape, Timing};
use crate::isa::{Form, Opcode, Traits, Unit};
use crate::machine::{Dword, File, Inst, Mods};
use crate::processor::{Features, Generation};
use crate::space;

impl Selector<'_> {
    /// The three matrices, and the modifiers that the other arguments stand for.
    fn matrix_arguments(&self, op: Opcode, timing: Timing, args: &[Value]) -> Result<([Value; 3], Mods)> {
        let none = Mods::from(Form::Mfma(Mfma::plain(timing)));
        Ok(match op {
            VWmmaI3216x16x16Iu8 | VWmmaI3216x16x16Iu4 | VWmmaI3216x16x32Iu4 => {
                let [a_signed, a, b_signed, b, c, clamp] = exactly(args)?;
                (
                    [a, b, c],
                    Mods { neg: self.flag_bits([a_signed, b_signed])?, clamp: self.immediate(clamp)? != 0, ..none },
                )
            }
            VWmmaF1616x16x16F16 | VWmmaBf1616x16x16Bf16 => {
                let [a, b, c, upper] = exactly(args)?;
                let upper = self.immediate(upper)? as u8 & 1;
                ensure!(
                    upper == 0 || self.subtarget.has(Features::WIDE_WMMA),
                    "its result fills both halves of each dword"
                );
                ([a, b, c], Mods { high: upper << 2, ..none })
            }
            _ if !self.subtarget.has(Features::MFMA) => (exactly(args)?, none),
            _ => {
                let [a, b, c, cbsz, abid, blgp] = exactly(args)?;
                let field = |arg, mask: u8| self.immediate(arg).map(|number| number as u8 & mask);
                let mfma = Mfma {
                    cbsz: field(cbsz, 7)?,
                    abid: field(abid, 15)?,
                    blgp: field(blgp, 7)?,
                    ..Mfma::plain(timing)
                };
                ([a, b, c], Form::Mfma(mfma).into())
            }
        })
    }

    pub(super) fn matrix(&mut self, value: Value, op: Opcode, args: &[Value]) -> Result<Dwords> {
        self.require(op)?;
        if op.has(Traits::SPARSE) || self.subtarget.generation() == Generation::Cdna5 {
            return self.wmma(value, op, args);
        }
        if op.takes_scales() {
            return self.scaled_matrix(op, args);
        }
        let shape = Shape::of(op, self.subtarget);
        let (matrices, mods) = self.matrix_arguments(op, shape.timing, args)?;
        let [mut a, mut b, mut c] = matrices.map(|arg| self.row(arg));
        ensure!(
            [a.len(), b.len()] == shape.multiplicand_dwords
                && c.len() == shape.result_dwords
                && self.ty(value) == self.ty(matrices[2]),
            "its matrices are not of the shapes that `{}` takes in waves of {} lanes",
            op.name(self.subtarget.generation()),
            self.subtarget.lanes
        );
        if c.iter().all(|&dword| dword == Dword::ZERO) && mods.high == 0 {
            c.truncate(1);
        } else {
            self.move_to_vectors(&mut c);
        }
        for multiplicand in [&mut a, &mut b] {
            self.move_to_vectors(multiplicand);
        }
        let result = self.fresh_row(File::Vector, shape.result_dwords);
        self.insts.push(Inst::new(op, mods, &[&result], &[&a, &b, &c]));
        Ok(result)
    }

    /// CDNA4's product of multiplicands of 8, 6 or 4 bits, each with a byte of a scale.
    fn scaled_matrix(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let [a, b, c, a_format, b_format, a_byte, a_scale, b_byte, b_scale] = exactly(args)?;
        let formats =
            [self.immediate(a_format)?, self.immediate(b_format)?].map(|format| format.try_into().unwrap_or(u8::MAX));
        let shape = Shape::of(op, self.subtarget);
        let mut groups = [a, b, a_scale, b_scale, c].map(|arg| self.row(arg));
        let timing = self.cut_to_formats(&mut groups[..2], formats, shape)?;
        ensure!(
            groups[2..].iter().map(Dwords::len).eq([1, 1, shape.result_dwords]),
            "its scales or its accumulator are of the wrong size"
        );
        // Two zeros ask for no scaling, and not for the least scale.
        let is_scaled = groups[2..4].iter().any(|scale| scale[0] != Dword::ZERO);
        for group in &mut groups {
            self.move_to_vectors(group);
        }
        let bytes = [self.immediate(a_byte)?, self.immediate(b_byte)?];
        let [a, b, a_scale, b_scale, c] = &groups;
        let [high, low] = [0, 1].map(|bit| (bytes[0] >> bit & 1 | (bytes[1] >> bit & 1) << 1) as u8);
        let mods = Mods::from(Form::Mfma(Mfma { cbsz: formats[0], blgp: formats[1], ..Mfma::plain(timing) }));
        let result = self.fresh_row(File::Vector, c.len());
        self.insts.push(match op {
            _ if is_scaled => Inst::new(op, Mods { high, low, ..mods }, &[&result], &[a, b, a_scale, b_scale, c]),
            VMfmaScaleF3216x16x128F8f6f4 => Inst::new(VMfmaF3216x16x128F8f6f4, mods, &[&result], &[a, b, c]),
            _ => Inst::new(VMfmaF3232x32x64F8f6f4, mods, &[&result], &[a, b, c]),
        });
        Ok(result)
    }

    pub(super) fn transposing_load(&mut self, value: Value, op: Opcode, [ptr]: [Value; 1]) -> Result<Dwords> {
        self.require(op)?;
        let in_space = if op.unit() == Unit::SharedMemory { space::SHARED } else { space::GLOBAL };
        let dwords = op.data_dwords(self.subtarget);
        ensure!(self.ty(ptr) == Type::pointer(in_space), "its pointer must be to address space {in_space}");
        ensure!(self.data_count(self.ty(value)) == dwords, "its result must have {dwords} dwords");
        let address = self.address(ptr)?;
        Ok(self.access([op; 2], Mods::default(), &address, [&[], &[]], dwords))
    }
}
