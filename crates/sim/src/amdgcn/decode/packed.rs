//! VOP3P, which does one thing to each half of its registers.

use super::operands::VECTOR;
use super::vector::Fields;
use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Destination, Field, Kind, Operand, Rest, Source, VectorOperation};
use crate::amdgcn::isa::vector::{Table, Traits};
use crate::amdgcn::isa::{Isa, Type, matrix};
use crate::bits::{bit, field, low_mask};

/// The opcode of the first half of a scaled MFMA.
const LOAD_SCALES: u64 = 44;
/// The same for a WMMA, with 32 steps to a scale and with 16.
const WMMA_SCALES: u64 = 53;
const WMMA_SCALES_16: u64 = 58;

impl Decoder<'_> {
    pub(super) fn vop3p(&mut self) -> Decoded<Named> {
        let number = self.field(16, if self.isa == Isa::Gfx1250 { 8 } else { 7 });
        match (self.isa, number) {
            (Isa::Gfx950, LOAD_SCALES) => return self.scaled_matrix(),
            (Isa::Gfx1250, WMMA_SCALES) => return self.scaled_wmma(32),
            (Isa::Gfx1250, WMMA_SCALES_16) => return self.scaled_wmma(16),
            _ => {}
        }
        if let Some(opcode) = matrix::find(self.isa, number) {
            return Ok((opcode.name(self.isa), Kind::Matrix(self.matrix(opcode, None)?)));
        }
        let found = self.find(Some(Table::Packed), number)?;
        let opcode = found.opcode;
        let mut fields = Fields::new([32, 41, 50].map(|low| self.field(low, 9)), self.field(0, 8));
        let shuffle = self.dpp(&mut fields)?;
        let mut operation = VectorOperation { shuffle, clamp: self.bit(15), ..self.operation(&found, fields)? };
        // For the low half and the high one, a bit for each source.
        let mut selects = [self.field(11, 3), self.field(59, 2) | self.field(14, 1) << 2];
        let negates = [self.field(61, 3), self.field(8, 3)];
        let can_negate = opcode.sources()[0].is_float() || opcode.has(Traits::CHOOSES_SIGNS);
        if negates != [0; 2] && !can_negate {
            return illegal("an integer source has `neg`");
        }
        // gfx1250 gives both halves the first dword of a scalar (CDNA5 ISA, "Scalar Constants with Packed Math").
        if self.isa == Isa::Gfx1250 && opcode.has(Traits::PACKED) && opcode.types[0] == Type::F32 {
            let vectors: u64 = (0..3).map(|index| u64::from(fields.sources[index] >= VECTOR) << index).sum();
            selects = selects.map(|bits| bits & vectors);
        }
        let operations = if opcode.has(Traits::GATHERS_HALVES) {
            let second = self.operation(&found, Fields { sources: [fields.sources[1], 0, 0], ..fields })?;
            vec![half(&operation, false, selects[0], 0), half(&second, true, selects[0] >> 1, 0)]
        } else if opcode.has(Traits::PACKED) {
            halves(&operation, selects, negates)
        } else {
            if opcode.has(Traits::MIXED) {
                self.mix(&mut operation, fields, selects, negates)?;
            } else if opcode.has(Traits::DOT) {
                modify_dot(&mut operation, selects, negates)?;
            }
            vec![operation]
        };
        Ok((found.name, Kind::Vector(operations)))
    }

    /// Here the high half's bits mean something else: that a source is an `f16`, and `abs`.
    fn mix(
        &mut self,
        operation: &mut VectorOperation,
        fields: Fields,
        selects: [u64; 2],
        negates: [u64; 2],
    ) -> Decoded<()> {
        let [is_high, is_half] = selects;
        let [neg, abs] = negates;
        let narrow = if operation.opcode.has(Traits::MIXES_BF16) { Type::BF16 } else { Type::F16 };
        for (source, index) in operation.sources.iter_mut().zip(0..) {
            if bit(is_half, index) {
                let operand = match source.operand {
                    registers @ Operand::Registers(_) => registers,
                    _ => self.operand(fields.sources[index as usize], narrow)?,
                };
                *source = Source { field: Field::half(bit(is_high, index)), ..Source::new(operand, narrow) };
            }
            let sign = source.ty.sign_bits();
            source.clear = sign * field(abs, index, 1);
            source.flip = sign * field(neg, index, 1);
        }
        if let Some(destination) = operation.destination.as_mut().filter(|_| operation.opcode.types[0] == narrow) {
            destination.field = Field::half(operation.opcode.has(Traits::TO_HIGH_HALF));
            destination.rest = Rest::Preserved;
        }
        Ok(())
    }

    /// A source that is two values of the 32-bit type `ty`. A float constant fills only the first.
    pub(super) fn pair_of_words(&mut self, number: u64, ty: Type) -> Decoded<Operand> {
        self.operand(number, if (240..=248).contains(&number) { ty } else { Type::U64 })
    }
}

/// The operations on the low and the high half. Each has a bit for each source in `selects` and `negates`.
pub fn halves(whole: &VectorOperation, selects: [u64; 2], negates: [u64; 2]) -> Vec<VectorOperation> {
    vec![half(whole, false, selects[0], negates[0]), half(whole, true, selects[1], negates[1])]
}

fn half(whole: &VectorOperation, is_high: bool, selects: u64, negates: u64) -> VectorOperation {
    let mut half = whole.clone();
    let width = whole.opcode.types[0].width();
    for (source, index) in half.sources.iter_mut().zip(0..) {
        source.field = Field { low: width * u32::from(bit(selects, index)), width };
        source.flip = source.ty.sign_bits() * field(negates, index, 1);
    }
    half.destination = whole.destination.map(|whole| match width {
        16 => Destination { field: Field::half(is_high), rest: Rest::Preserved, ..whole },
        _ => Destination { registers: whole.registers.part(is_high.into(), 1), ..whole },
    });
    half
}

fn modify_dot(operation: &mut VectorOperation, selects: [u64; 2], [low, high]: [u64; 2]) -> Decoded<()> {
    if selects.map(|bits| bits & low_mask(2)) != [0, 0b11] {
        return lacks("`op_sel` on a dot product");
    }
    if operation.opcode.has(Traits::CHOOSES_SIGNS) {
        operation.variant = low as u8;
        return Ok(());
    }
    for (source, index) in operation.sources.iter_mut().zip(0..) {
        let low = field(low, index, 1);
        let high = field(high, index, 1);
        source.flip = if source.ty == Type::Pair { low << 15 | high << 31 } else { low << 31 };
    }
    Ok(())
}
