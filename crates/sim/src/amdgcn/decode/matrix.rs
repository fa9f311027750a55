//! The matrix instructions, which share VOP3P's encoding but give its modifiers other meanings.

use super::operands::VECTOR;
use super::{Decoded, Decoder, Named, first_words, illegal, lacks};
use crate::amdgcn::instruction::{Kind, Matrix, MatrixInput, Operand, Scale, Shuffle};
use crate::amdgcn::isa::Type;
use crate::amdgcn::isa::matrix::{self, CHOSEN_FACTORS, Element, Layout, MatrixOpcode};
use crate::amdgcn::processor::Features;
use crate::bits::{bit, field, low_mask};

impl Decoder<'_> {
    /// Two VOP3P instructions in one: the first names the scales (CDNA4 ISA, "MFMA with Block Exponent Scaling").
    pub(super) fn scaled_matrix(&mut self) -> Decoded<Named> {
        /// The bits that make an instruction VOP3P.
        const FORMAT: u64 = 0b1_1010_0111;
        let scales = [self.scale(0)?, self.scale(1)?];
        self.bits = first_words(&self.bytes[self.size..]);
        self.next_word()?;
        self.next_word()?;
        match matrix::find(self.isa, self.field(16, 7)) {
            Some(opcode) if opcode.chooses_factors && self.field(23, 9) == FORMAT => {
                let name = opcode.name(self.isa).replace("v_mfma", "v_mfma_scale");
                Ok((name, Kind::Matrix(self.matrix(opcode, Some(scales))?)))
            }
            _ => illegal("scales must be followed by an MFMA of 8-, 6- or 4-bit floats"),
        }
    }

    fn scale(&mut self, source: u32) -> Decoded<Scale> {
        let byte = (self.field(11 + source, 1) | self.field(59 + source, 1) << 1) as u32;
        let number = self.field(32 + 9 * source, 9);
        match (number, self.operand(number, Type::F32)?) {
            (VECTOR.., Operand::Registers(register)) => Ok(Scale::Lanes { register, byte }),
            (_, Operand::Constant(single)) => Ok(Scale::Constant(field(single, 23, 8))),
            _ => illegal("a scale must be a VGPR or an inline constant"),
        }
    }

    fn factor_types(&self, opcode: &MatrixOpcode) -> Decoded<[Element; 2]> {
        if !opcode.chooses_factors {
            return Ok(opcode.factors);
        }
        match [8, 61].map(|low| CHOSEN_FACTORS.get(self.field(low, 3) as usize)) {
            [Some(&a), Some(&b)] => Ok([a, b].map(Element::Float)),
            _ => illegal("`cbsz` or `blgp` names no format"),
        }
    }

    pub(super) fn matrix(&mut self, opcode: &'static MatrixOpcode, scales: Option<[Scale; 2]>) -> Decoded<Box<Matrix>> {
        let types = self.factor_types(opcode)?;
        let layout = Layout { opcode, generation: self.generation, wave_size: self.target.wave_size };
        let is_mfma = !self.generation.is_rdna();
        let [a, b, c] = [32, 41, 50].map(|low| self.field(low, 9));
        let factor = |number: u64, element, accumulators| match number.checked_sub(VECTOR) {
            Some(number) => self.vectors(number, layout.factor_registers(element), is_mfma && self.bit(accumulators)),
            None => illegal("the factors of a matrix product must be in vector registers"),
        };
        let a = MatrixInput::new(Operand::Registers(factor(a, types[0], 59)?), types[0]);
        let b = MatrixInput::new(Operand::Registers(factor(b, types[1], 60)?), types[1]);
        let sums_in_agprs = is_mfma && self.bit(15) || self.target.processor.has(Features::SEPARATE_ACCUMULATORS);
        let sums = |number| self.vectors(number, layout.sum_registers(), sums_in_agprs);
        let destination = sums(self.field(0, 8))?;
        let addend = match c {
            VECTOR.. => Operand::Registers(sums(c - VECTOR)?),
            128..=208 | 240..=248 => self.operand(c, constant_type(opcode.sum))?,
            _ => return illegal("the addend of a matrix product must be vector registers or an inline constant"),
        };
        let mut matrix = Matrix {
            layout,
            passes: opcode.passes(self.isa, types),
            inputs: [a, b, MatrixInput::new(addend, opcode.sum)],
            destination,
            is_high: layout.repeats_factors() && opcode.sum.width() == 16 && self.bit(13),
            clamp: !is_mfma && self.bit(15),
            has_one_zero: self.target.processor.has(Features::ONE_ZERO_FP8),
        };
        if opcode.chooses_factors {
            // LLVM sets `abid` to 1 in a scaled MFMA, and to 0 in any other.
            if self.field(11, 4) != u64::from(scales.is_some()) {
                return lacks("this `abid` on an MFMA of 8-, 6- or 4-bit floats");
            }
            for (input, scale) in matrix.inputs.iter_mut().zip(scales.into_iter().flatten()) {
                input.scale = Some(scale);
            }
        } else if is_mfma {
            self.modify_mfma(&mut matrix)?
        } else {
            self.modify_wmma(&mut matrix)
        }
        Ok(Box::new(matrix))
    }

    /// `cbsz` and `abid` give one block's `A` to its neighbours, and `blgp` moves groups of lanes of `B`.
    fn modify_mfma(&self, Matrix { layout, inputs, .. }: &mut Matrix) -> Decoded<()> {
        let cbsz = self.field(8, 3);
        let abid = self.field(11, 4);
        let blgp = self.field(61, 3);
        inputs.iter_mut().for_each(|input| input.is_signed = true);
        if layout.opcode.sum.width() == 64 {
            inputs.iter_mut().zip(0..).for_each(|(input, index)| input.negates = [bit(blgp, index); 2]);
            return Ok(());
        }
        if 1 << cbsz > layout.opcode.blocks || abid >> cbsz != 0 {
            return illegal("`cbsz` and `abid` name a block that the instruction lacks");
        }
        let size = layout.opcode.size as u64;
        let within = low_mask(cbsz as u32);
        inputs[0].shuffle = Shuffle::new(|lane| Some(lane & !(within * size) | (abid * size)));
        inputs[1].shuffle = Shuffle::new(|lane| {
            Some(match blgp {
                0 => lane,
                1 | 2 => lane % 32 + 32 * (blgp - 1),
                3 => (lane + 16) % 64,
                _ => lane % 16 + 16 * (blgp - 4),
            })
        });
        Ok(())
    }

    /// For integers, the bits of `neg` say which factors are signed.
    fn modify_wmma(&self, Matrix { layout, inputs, .. }: &mut Matrix) {
        for (input, index) in inputs.iter_mut().zip(0..) {
            let low = self.bit(61 + index);
            let high = self.bit(8 + index);
            match (layout.opcode.sum, index) {
                (Element::Integer(_), _) => input.is_signed = low || index == 2,
                (_, 2) => (input.negates, input.abs) = ([low; 2], high),
                _ => input.negates = [low, high],
            }
        }
    }
}

/// A bfloat16 constant is the upper half of an `f32`'s, which the executor takes.
fn constant_type(sum: Element) -> Type {
    match sum {
        Element::Float(crate::float::Format::F16) => Type::F16,
        _ if sum.width() == 64 => Type::F64,
        _ => Type::F32,
    }
}
