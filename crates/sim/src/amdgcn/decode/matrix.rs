//! The matrix instructions, which share VOP3P's encoding but give its modifiers other meanings.

use super::operands::VECTOR;
use super::{Decoded, Decoder, Named, first_words, illegal, lacks};
use crate::amdgcn::instruction::{Kind, Matrix, MatrixInput, Operand, Scale, Shuffle};
use crate::amdgcn::isa::matrix::{self, CHOSEN_MULTIPLICANDS, Element, Layout, MatrixOpcode, Multiplicand};
use crate::amdgcn::isa::{Isa, Type};
use crate::amdgcn::processor::Features;
use crate::amdgcn::registers::Span;
use crate::bits::{bit, field, low_mask};
use crate::float::Format;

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
            Some(opcode) if opcode.chooses_multiplicands && self.field(23, 9) == FORMAT => {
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

    /// The same on gfx1250, where `steps` of a line share each scale (CDNA5 ISA, "VOP3PX2").
    pub(super) fn scaled_wmma(&mut self, steps: usize) -> Decoded<Named> {
        let scales = [self.scale_bytes(0, steps)?, self.scale_bytes(1, steps)?];
        self.bits = first_words(&self.bytes[self.size..]);
        self.next_word()?;
        self.next_word()?;
        match matrix::find(self.isa, self.field(16, 8)) {
            Some(opcode)
                if (opcode.chooses_multiplicands || opcode.blocks == 2) && self.field(24, 8) == 0b1100_1100 =>
            {
                let name =
                    opcode.name(self.isa).replace("wmma", if steps == 16 { "wmma_scale16" } else { "wmma_scale" });
                Ok((name, Kind::Matrix(self.matrix(opcode, Some(scales))?)))
            }
            _ => illegal("scales must be followed by a WMMA of 8-, 6- or 4-bit floats"),
        }
    }

    fn scale_bytes(&mut self, source: u32, steps: usize) -> Decoded<Scale> {
        const ZERO: u64 = 128;
        const EXPONENT_OF_ONE: u64 = 127;
        let (half, format) = if source == 0 { (11, 61) } else { (59, 8) };
        let Some(&format) = [None, Some(Format::E5M3), Some(Format::E4M3)].get(self.field(format, 2) as usize) else {
            return illegal("the format of a scale is not one of the three");
        };
        let operand = match self.field(32 + 9 * source, 9) {
            ZERO if format.is_none() => return Ok(Scale::Constant(EXPONENT_OF_ONE)),
            number @ (..ZERO | VECTOR..) => self.operand(number, if steps == 16 { Type::U64 } else { Type::U32 })?,
            _ => return illegal("a scale must be a register or zero"),
        };
        Ok(Scale::Bytes { operand, first_lane: 16 * self.field(half, 1) as usize, steps, format })
    }

    fn multiplicand_types(&self, opcode: &MatrixOpcode) -> Decoded<[Element; 2]> {
        if !opcode.chooses_multiplicands {
            return Ok(opcode.multiplicands);
        }
        let codes = match self.isa {
            Isa::Gfx1250 => [self.field(11, 3), self.field(59, 2) | self.field(14, 1) << 2],
            _ => [self.field(8, 3), self.field(61, 3)],
        };
        match codes.map(|code| CHOSEN_MULTIPLICANDS.get(code as usize)) {
            [Some(&a), Some(&b)] => Ok([a, b].map(Element::Float)),
            _ => illegal("the format of a multiplicand is not one of the five"),
        }
    }

    pub(super) fn matrix(&mut self, opcode: &'static MatrixOpcode, scales: Option<[Scale; 2]>) -> Decoded<Box<Matrix>> {
        let types = self.multiplicand_types(opcode)?;
        let layout = Layout { opcode, isa: self.isa, wave_size: self.target.wave_size };
        let is_mfma = !self.generation.is_rdna();
        let [a, b, c] = [32, 41, 50].map(|low| self.field(low, 9));
        let multiplicand = |which: Multiplicand, number: u64| {
            let element = types[which as usize];
            let Some(number) = number.checked_sub(VECTOR) else {
                return illegal("the multiplicands of a matrix product must be in VGPRs");
            };
            let count = layout.multiplicand_registers(which, element);
            let are_accumulators = is_mfma && self.bit(59 + which as u32);
            let registers = self.vectors(self.banks.source(which as u32, number), count, are_accumulators)?;
            Ok(MatrixInput::new(Operand::Registers(registers), element))
        };
        let a = multiplicand(Multiplicand::A, a)?;
        let b = multiplicand(Multiplicand::B, b)?;
        let accumulators_in_agprs =
            is_mfma && self.bit(15) || self.target.processor.has(Features::SEPARATE_ACCUMULATORS);
        let accumulators =
            |number, element| self.vectors(number, layout.accumulator_registers(element), accumulators_in_agprs);
        let destination = accumulators(self.banks.destination(self.field(0, 8)), opcode.accumulator)?;
        let indices = opcode.is_sparse.then(|| self.indices(layout, c)).transpose()?;
        let addend = match c {
            _ if opcode.is_sparse => Operand::Registers(destination),
            VECTOR.. => Operand::Registers(accumulators(self.banks.source(2, c - VECTOR), opcode.addend())?),
            128..=208 | 240..=248 => self.operand(c, constant_type(opcode.addend()))?,
            _ => return illegal("the addend of a matrix product must be VGPRs or an inline constant"),
        };
        let mut matrix = Matrix {
            layout,
            passes: opcode.passes(self.isa, types),
            inputs: [a, b, MatrixInput::new(addend, opcode.addend())],
            destination,
            indices,
            is_high: layout.repeats_multiplicands() && opcode.accumulator.width() == 16 && self.bit(13),
            clamp: !is_mfma && self.bit(15),
            has_one_zero: self.target.processor.has(Features::ONE_ZERO_FP8),
        };
        for (input, scale) in matrix.inputs.iter_mut().zip(scales.into_iter().flatten()) {
            input.scale = Some(scale);
        }
        if !is_mfma {
            self.modify_wmma(&mut matrix)
        } else if opcode.is_sparse {
            for input in &mut matrix.inputs {
                input.is_signed = true;
            }
        } else if !opcode.chooses_multiplicands {
            self.modify_mfma(&mut matrix)?
        } else if self.field(11, 4) != u64::from(scales.is_some()) {
            // LLVM sets `abid` to 1 in a scaled MFMA, and to 0 in any other.
            return lacks("this `abid` on an MFMA of 8-, 6- or 4-bit floats");
        }
        Ok(Box::new(matrix))
    }

    /// A register can hold the indices of several sparse matrices, of which `abid` or `op_sel` picks one.
    fn indices(&self, layout: Layout, number: u64) -> Decoded<(Span, u32)> {
        let Some(number) = number.checked_sub(VECTOR) else { return illegal("sparse indices must be in VGPRs") };
        if layout.run(Multiplicand::A) == layout.run(Multiplicand::B) {
            return lacks("the sparse product that leaves half of a wave's `A` unused");
        }
        let bits = 2 * layout.run(Multiplicand::A) as u32;
        let set = match self.generation.is_rdna() {
            false if self.field(8, 2) != 0 => 0,
            true if self.isa == Isa::Gfx1250 && self.field(11, 2) != 0 => return lacks("`index_key` on gfx1250"),
            _ => self.field(11, 2) as u32,
        };
        Ok((self.vectors(self.banks.source(2, number), bits.div_ceil(32) as u16, false)?, set * bits % 32))
    }

    /// `cbsz` and `abid` give one block's `A` to its neighbours, and `blgp` moves groups of lanes of `B`.
    fn modify_mfma(&self, Matrix { layout, inputs, .. }: &mut Matrix) -> Decoded<()> {
        let cbsz = self.field(8, 3);
        let abid = self.field(11, 4);
        let blgp = self.field(61, 3);
        for input in inputs.iter_mut() {
            input.is_signed = true;
        }
        if layout.opcode.accumulator.width() == 64 {
            for (input, index) in inputs.iter_mut().zip(0..) {
                input.negates = [bit(blgp, index); 2];
            }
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

    /// For integers, the bits of `neg` say which multiplicands are signed.
    fn modify_wmma(&self, Matrix { layout, inputs, .. }: &mut Matrix) {
        for (input, index) in inputs.iter_mut().zip(0..) {
            let low = self.bit(61 + index);
            let high = self.bit(8 + index);
            match (layout.opcode.accumulator, index) {
                (Element::Integer(_), _) => input.is_signed = low || index == 2,
                (_, 2) => (input.negates, input.abs) = ([low; 2], high),
                _ => input.negates = [low, high],
            }
        }
    }
}

/// A bfloat16 constant is the upper half of an `f32`'s, which the executor takes.
fn constant_type(accumulator: Element) -> Type {
    match accumulator {
        Element::Float(Format::F16) => Type::F16,
        _ if accumulator.width() == 64 => Type::F64,
        _ => Type::F32,
    }
}
