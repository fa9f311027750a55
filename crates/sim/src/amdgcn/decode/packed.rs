//! The formats that do two things at once: VOP3P on the halves of registers, and RDNA's dual issue.

use super::operands::VECTOR;
use super::vector::{Fields, Found};
use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Destination, Field, Kind, Operand, Rest, Source, VectorOperation};
use crate::amdgcn::isa::vector::{Table, Traits};
use crate::amdgcn::isa::{Generation, Isa, Type, matrix};
use crate::bits::{bit, field, low_mask};

/// The opcode of the first half of a scaled MFMA.
const LOAD_SCALES: u64 = 44;

/// gfx11's ordinary opcode for each of dual issue's.
const DUAL: &[(u64, Table, u64)] = &[
    (0, Table::Vop2, 43),
    (1, Table::Vop2, 45),
    (2, Table::Vop2, 44),
    (3, Table::Vop2, 8),
    (4, Table::Vop2, 3),
    (5, Table::Vop2, 4),
    (6, Table::Vop2, 5),
    (7, Table::Vop2, 7),
    (8, Table::Vop1, 1),
    (9, Table::Vop2, 1),
    (10, Table::Vop2, 16),
    (11, Table::Vop2, 15),
    (12, Table::Vop2, 2),
    (16, Table::Vop2, 37),
    (17, Table::Vop2, 24),
    (18, Table::Vop2, 27),
];

impl Decoder<'_> {
    pub(super) fn vop3p(&mut self) -> Decoded<Named> {
        let number = self.field(16, 7);
        if self.isa == Isa::Gfx950 && number == LOAD_SCALES {
            return self.scaled_matrix();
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
        let selects = [self.field(11, 3), self.field(59, 2) | self.field(14, 1) << 2];
        let negates = [self.field(61, 3), self.field(8, 3)];
        let can_negate = opcode.sources()[0].is_float() || opcode.has(Traits::CHOOSES_SIGNS);
        if negates != [0; 2] && !can_negate {
            return illegal("an integer source has `neg`");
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
        for (source, index) in operation.sources.iter_mut().zip(0..) {
            if bit(is_half, index) {
                let operand = self.operand(fields.sources[index as usize], Type::F16)?;
                *source = Source { field: Field::half(bit(is_high, index)), ..Source::new(operand, Type::F16) };
            }
            let sign = source.ty.sign_bits();
            source.clear = sign * field(abs, index, 1);
            source.flip = sign * field(neg, index, 1);
        }
        if let Some(destination) = operation.destination.as_mut().filter(|_| operation.opcode.types[0] == Type::F16) {
            destination.field = Field::half(operation.opcode.has(Traits::TO_HIGH_HALF));
            destination.rest = Rest::Preserved;
        }
        Ok(())
    }

    /// A source that is two values of the 32-bit type `ty`. A float constant fills only the first.
    pub(super) fn pair_of_words(&mut self, number: u64, ty: Type) -> Decoded<Operand> {
        self.operand(number, if (240..=248).contains(&number) { ty } else { Type::U64 })
    }

    pub(super) fn dual(&mut self) -> Decoded<Named> {
        if self.target.wave_size != 32 {
            return illegal("only a wave of 32 has dual issue");
        }
        let x = Fields::new([self.field(0, 9), VECTOR + self.field(9, 8), 0], self.field(56, 8));
        // The destinations are one odd and one even, so the second needs no lowest bit.
        let y_destination = self.field(49, 7) << 1 | !x.destination & 1;
        let y = Fields::new([self.field(32, 9), VECTOR + self.field(41, 8), 0], y_destination);
        let first = self.find_dual(self.field(22, 4))?;
        let second = self.find_dual(self.field(17, 5))?;
        let operations = vec![self.operation(&first, x)?, self.operation(&second, y)?];
        // The two read their first sources from four banks at once, then their second, and their third from two.
        // gfx12 lets them share a register, and gives the second of two moves the third port.
        let is_gfx12 = self.generation == Generation::Gfx12;
        let are_moves = is_gfx12 && operations.iter().all(|operation| operation.sources.len() == 1);
        for (index, banks) in [4, 4, 2].into_iter().enumerate() {
            let read = |operation: &VectorOperation| operation.sources.get(index)?.operand.registers();
            if let (Some(a), Some(b)) = (read(&operations[0]), read(&operations[1]))
                && a.is_vector()
                && b.is_vector()
                && a.first % banks == b.first % banks
                && !(are_moves || is_gfx12 && a == b)
            {
                return illegal(format_args!("dual issue reads {a} and {b} from the same bank"));
            }
        }
        let name = [first, second].map(|found| found.name.replacen("v_", "v_dual_", 1)).join(" :: ");
        Ok((name, Kind::Vector(operations)))
    }

    fn find_dual(&self, number: u64) -> Decoded<Found> {
        let row = DUAL.iter().find(|&&(dual, ..)| dual == number);
        match row.and_then(|&(_, table, ordinary)| table.find(Isa::Gfx1100, ordinary)) {
            Some(opcode) => Ok(Found { name: opcode.key.name(self.generation).into(), opcode, comparison: None }),
            None => lacks(format_args!("VOPD opcode {number}")),
        }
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
