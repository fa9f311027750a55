//! The scalar formats: arithmetic and loads. Their other opcodes are left to [`control`].

use super::operands::LITERAL;
use super::{Decoded, Decoder, Named, control, illegal, lacks};
use crate::amdgcn::instruction::{Kind, Operand, ScalarLoad, ScalarOperation};
use crate::amdgcn::isa::scalar::{Compute, Form, Table};
use crate::amdgcn::isa::{Generation, Isa, Key, NO, Type, key};
use crate::amdgcn::registers::Span;
use crate::bits::sign_extend;

/// Each with its size in bytes, and whether it extends the sign. The names lack `s_` or `s_buffer_`.
const LOADS: &[(Key, (usize, bool))] = &[
    (key("load_dword||load_b32", [0; 4]), (4, false)),
    (key("load_dwordx2||load_b64", [1; 4]), (8, false)),
    (key("load_dwordx4||load_b128", [2; 4]), (16, false)),
    (key("load_dwordx8||load_b256", [3; 4]), (32, false)),
    (key("load_dwordx16||load_b512", [4; 4]), (64, false)),
    (key("load_b96", [NO, NO, NO, 5]), (12, false)),
    (key("load_i8", [NO, NO, NO, 8]), (1, true)),
    (key("load_u8", [NO, NO, NO, 9]), (1, false)),
    (key("load_i16", [NO, NO, NO, 10]), (2, true)),
    (key("load_u16", [NO, NO, NO, 11]), (2, false)),
];

impl Decoder<'_> {
    pub(super) fn sopp(&mut self) -> Decoded<Named> {
        self.control("SOPP", self.field(16, 7), control::SOPP)
    }

    fn control(&mut self, format: &str, number: u64, rows: &control::Rows) -> Decoded<Named> {
        match self.look_up(rows, number) {
            Some((name, decode)) => Ok((name, Kind::Control(decode(self)?))),
            None => lacks(format_args!("{format} opcode {number}")),
        }
    }

    pub(super) fn scalar(&mut self, table: Table) -> Decoded<Named> {
        let destination = self.field(16, 7);
        // The opcode, the number of the second source if there is one, and the format's other opcodes.
        let (number, second, others) = match table {
            Table::Sop1 => (self.field(8, 8), destination, control::SOP1),
            Table::Sop2 => (self.field(23, 7), self.field(8, 8), &[][..]),
            Table::Sopc => (self.field(16, 7), self.field(8, 8), control::SOPC),
            Table::Sopk => (self.field(23, 5), destination, control::SOPK),
        };
        let Some(opcode) = table.rows().find(|row| row.key.is(self.isa, number)) else {
            return self.control(table.name(), number, others);
        };
        let later = match opcode.form {
            Form::SavesExec | Form::WritesExec => [Span::EXEC.into(); 2],
            Form::LiteralFactor => [LITERAL, second],
            Form::LiteralAddend => [second, LITERAL],
            _ => [second, destination],
        };
        let mut sources = [Operand::Constant(self.field(0, 16)); 3];
        if !matches!(table, Table::Sopk) {
            sources[0] = self.source(opcode.types[1])?;
        }
        for ((source, number), &ty) in sources[1..].iter_mut().zip(later).zip(&opcode.types[2..]) {
            *source = self.operand(number, ty)?;
        }
        let destination = match opcode.compute {
            Compute::Test(_) | Compute::FloatTest(_) => None,
            _ => self.scalars(destination, opcode.types[0].registers())?,
        };
        Ok((opcode.key.name(self.isa).into(), Kind::Scalar(ScalarOperation { opcode, sources, destination })))
    }

    pub(super) fn smem(&mut self) -> Decoded<Named> {
        let number = self.moved([(18, 8), (18, 8), (18, 8), (13, 6)]);
        let through_buffer = self.pick([8, 8, 8, 16]);
        let Some((name, (size, is_signed))) = self.look_up(LOADS, number & !through_buffer) else {
            return self.control("SMEM", number, control::SMEM);
        };
        let (prefix, base) = if number & through_buffer == 0 { ("s", 2) } else { ("s_buffer", 4) };
        let (Some(destination), Some(base)) =
            (self.scalars(self.field(6, 7), size.div_ceil(4) as u16)?, self.scalars(self.field(0, 6) * 2, base)?)
        else {
            return illegal("a scalar load names the null register");
        };
        // On gfx9, two bits say which of the offsets there are, and a lone register lies in the constant's place.
        let (has_index, has_offset) =
            if self.generation.is_rdna() { (true, true) } else { (self.bit(14), self.bit(17)) };
        if has_index && self.isa == Isa::Gfx803 {
            return illegal("on this processor a scalar load has only one offset");
        }
        let index = match (has_index, has_offset) {
            (true, _) => self.operand(self.field(57, 7), Type::U32)?,
            (false, false) => self.operand(self.field(32, 7), Type::U32)?,
            (false, true) => Operand::Constant(0),
        };
        let width = if self.generation == Generation::Gfx12 { 24 } else { 21 };
        let offset = if has_offset { sign_extend(self.field(32, width), width) } else { 0 };
        let stride = if self.isa == Isa::Gfx1250 && self.bit(56) { size as u64 } else { 1 };
        let load = ScalarLoad { destination, size, is_signed, base, index, stride, offset };
        Ok((format!("{prefix}_{name}"), Kind::ScalarLoad(load)))
    }

    pub(super) fn source(&mut self, ty: Type) -> Decoded<Operand> {
        self.operand(self.field(0, 8), ty)
    }
}
