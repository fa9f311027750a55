//! The VALU's formats: VOP1, VOP2 and VOPC, and VOP3, which gives any of them every operand and modifier.
//!
//! A format only fills in [`Fields`]. What the opcode makes of them is decided in one place, [`Decoder::operation`].

use std::mem::take;

use super::operands::{LITERAL, LONG_LITERAL, VECTOR};
use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Control, Destination, Field, Kind, Operand, Rest, Source, VectorOperation};
use crate::amdgcn::isa::vector::{Across, Compute, Table, Traits, VectorOpcode};
use crate::amdgcn::isa::{Generation, Isa, Type, compare, narrow};
use crate::amdgcn::processor::Features;
use crate::amdgcn::registers::Span;
use crate::bits::bit;

/// An opcode, whichever table it is from.
pub struct Found {
    pub name: String,
    pub opcode: &'static VectorOpcode,
    /// For a comparison, its condition and whether it writes `exec`.
    pub comparison: Option<(u8, bool)>,
}

/// The operands of an instruction, as numbers.
#[derive(Clone, Copy)]
pub struct Fields {
    pub sources: [u64; 3],
    pub destination: u64,
    pub mask_in: u64,
    pub mask_out: u64,
    /// A bit for each source, and in `high_halves` a fourth for the destination.
    pub abs: u64,
    pub neg: u64,
    pub high_halves: u64,
}

impl Fields {
    pub fn new(sources: [u64; 3], destination: u64) -> Fields {
        let vcc = Span::VCC.into();
        Fields { sources, destination, mask_in: vcc, mask_out: vcc, abs: 0, neg: 0, high_halves: 0 }
    }

    /// In the short formats of gfx11 and later, the top bit of a 16-bit operand's register number picks the half.
    fn split_halves(&mut self, opcode: &VectorOpcode) {
        for (index, (number, ty)) in self.sources.iter_mut().zip(opcode.sources()).enumerate() {
            if ty.width() == 16 && *number >= VECTOR + 128 {
                *number -= 128;
                self.high_halves |= 1 << index;
            }
        }
        if opcode.types[0].width() == 16 && self.destination >= 128 {
            self.destination -= 128;
            self.high_halves |= 1 << 3;
        }
    }
}

/// The meaning of `omod`.
pub const SCALES: [i32; 4] = [0, 1, 2, -1];

impl Decoder<'_> {
    /// `table` is `None` for a comparison.
    pub(super) fn find(&self, table: Option<Table>, number: u64) -> Decoded<Found> {
        let found = match table {
            Some(table) => table.find(self.isa, number).map(|opcode| Found {
                name: opcode.key.name(self.isa).into(),
                opcode,
                comparison: None,
            }),
            None => compare::find(self.isa, number).map(|it| Found {
                name: it.name,
                opcode: it.opcode,
                comparison: Some((it.condition, it.writes_exec)),
            }),
        };
        found.map_or_else(|| lacks(format_args!("{} opcode {number}", table.map_or("VOPC", Table::name))), Ok)
    }

    pub(super) fn short_vector(&mut self, table: Option<Table>) -> Decoded<Named> {
        let number = match table {
            Some(Table::Vop1) => self.field(9, 8),
            Some(_) => self.field(25, 6),
            None => self.field(17, 8),
        };
        if table == Some(Table::Vop1) && number == 0 {
            return Ok(("v_nop".into(), Kind::Control(Control::VectorNop)));
        }
        let found = self.find(table, number)?;
        let mut fields = Fields::new([self.field(0, 9), VECTOR + self.field(9, 8), 0], self.field(17, 8));
        if self.is_sdwa(fields.sources[0]) {
            return Ok((found.name.clone(), Kind::Vector(vec![self.sdwa(&found, fields)?])));
        }
        let shuffle = self.dpp(&mut fields)?;
        if self.generation >= Generation::Gfx11 && !found.opcode.has(Traits::PACKED) {
            fields.split_halves(found.opcode);
        }
        let operation = VectorOperation { shuffle, ..self.operation(&found, fields)? };
        let operations = match found.opcode {
            opcode if opcode.has(Traits::SWAPS) => swap(operation)?,
            opcode if opcode.has(Traits::PACKED) => super::packed::halves(&operation, [0, 0b111], [0; 2]),
            _ => vec![operation],
        };
        Ok((found.name, Kind::Vector(operations)))
    }

    pub(super) fn vop3(&mut self) -> Decoded<Named> {
        let first = self.pick([320, 384, 384, 384]);
        let vop1 = first..first + 128;
        let found = match self.field(16, 10) {
            number @ 0..256 => self.find(None, number)?,
            number @ 256..320 => self.find(Some(Table::Vop2), number - 256)?,
            number if vop1.contains(&number) => self.find(Some(Table::Vop1), number - vop1.start)?,
            number => self.find(Some(Table::Vop3), number)?,
        };
        let opcode = found.opcode;
        let is_exchange = matches!(opcode.compute, Compute::Across(Across::Exchange(_)));
        if opcode.has(Traits::LITERAL_FACTOR | Traits::LITERAL_ADDEND | Traits::SWAPS | Traits::PACKED) && !is_exchange
        {
            return illegal(format_args!("`{}` has no long encoding", found.name));
        }
        let mut fields = Fields::new([32, 41, 50].map(|low| self.field(low, 9)), self.field(0, 8));
        fields.neg = self.field(61, 3);
        if opcode.has(Traits::READS_MASK) {
            fields.mask_in = fields.sources[2];
        }
        if opcode.has(Traits::WRITES_MASK) {
            fields.mask_out = self.field(8, 7);
        } else {
            fields.mask_out = fields.destination;
            fields.abs = self.field(8, 3);
            fields.high_halves = self.field(11, 4);
        }
        // Some opcodes give the bits of the modifiers other meanings.
        let mut variant = 0;
        let mut bytes = 0;
        let mut omod = self.field(59, 2);
        match opcode.compute {
            Compute::Across(Across::Permute { .. } | Across::PermuteEach { .. } | Across::Exchange(_)) => {
                variant = take(&mut fields.high_halves)
            }
            _ if opcode.has(Traits::FROM_BYTE | Traits::TO_BYTE) => {
                let for_bytes = if opcode.has(Traits::FROM_BYTE) { 0b0011 } else { 0b1100 };
                bytes = fields.high_halves & for_bytes;
                fields.high_halves &= !for_bytes;
            }
            Compute::Tuple(conversion) if opcode.has(Traits::SHARES_SCALES) => {
                variant = take(&mut fields.high_halves);
                // The manual's tables are legible only for the first of those choices.
                let by_16 = if conversion.from.width() == 8 { 0b1000 } else { 0b0100 };
                if variant & by_16 != 0 && variant != 0b1000 {
                    return lacks("this choice of scales for blocks of 16");
                }
            }
            Compute::Tuple(_) if fields.abs | fields.neg | omod != 0 || self.bit(15) => {
                return illegal(format_args!("`{}` has no modifiers", found.name));
            }
            _ if opcode.has(Traits::TRUTH_TABLE) => {
                variant = take(&mut omod) << 6 | take(&mut fields.abs) << 3 | take(&mut fields.neg);
            }
            _ => {}
        }
        let has_op_sel = match self.generation {
            Generation::Gfx9 => opcode.has(Traits::KEEPS_HALF | Traits::EIGHT_BIT),
            Generation::Gfx10 => self.field(16, 10) >= vop1.end,
            _ => true,
        };
        if fields.high_halves != 0 && !has_op_sel {
            return illegal(format_args!("on this processor `{}` has no `op_sel`", found.name));
        }
        let shuffle = self.dpp(&mut fields)?;
        let clamp = self.bit(15);
        if clamp && self.isa == Isa::Gfx1250 && (opcode.has(Traits::EIGHT_BIT) || found.name.contains("_add_m")) {
            return lacks(format_args!("`clamp` on `{}`", found.name));
        }
        let scale = SCALES[omod as usize];
        let mut operation = VectorOperation { shuffle, clamp, scale, ..self.operation(&found, fields)? };
        operation.variant |= variant as u8;
        self.pick_bytes(&mut operation, bytes);
        Ok((found.name, Kind::Vector(if is_exchange { swap(operation)? } else { vec![operation] })))
    }

    /// Two bits of `op_sel` are for the source, which gfx12 has the other way round, and two for the result.
    fn pick_bytes(&self, operation: &mut VectorOperation, op_sel: u64) {
        let byte = |index: u64| Field { low: 8 * index as u32, width: 8 };
        if operation.opcode.has(Traits::FROM_BYTE) {
            let is_reversed = self.generation == Generation::Gfx12;
            operation.sources[0].field = byte(if is_reversed { [0, 2, 1, 3][op_sel as usize & 3] } else { op_sel & 3 });
        }
        if let Some(destination) = operation.destination.as_mut().filter(|_| operation.opcode.has(Traits::TO_BYTE)) {
            destination.field = byte(op_sel >> 2);
            destination.rest = Rest::Preserved;
        }
    }

    pub(super) fn operation(&mut self, found: &Found, fields: Fields) -> Decoded<VectorOperation> {
        let opcode = found.opcode;
        let (condition, writes_exec) = found.comparison.unwrap_or_default();
        let destination = if found.comparison.is_some() { None } else { self.destination(opcode, fields)? };
        let mut sources = smallvec::SmallVec::new();
        for index in 0..opcode.sources().len() {
            sources.push(self.vector_source(opcode, fields, index)?);
        }
        let mask_type = if self.target.mask_registers() == 1 { Type::U32 } else { Type::U64 };
        let reads_mask = opcode.has(Traits::READS_MASK | Traits::READS_VCC);
        if reads_mask && fields.mask_in >= LITERAL {
            return illegal("a lane mask must be in SGPRs");
        }
        // RDNA's `v_cmpx` writes nothing but `exec`.
        let writes_mask = opcode.has(Traits::WRITES_MASK)
            || found.comparison.is_some() && !(writes_exec && self.generation.is_rdna());
        let has_one_zero = opcode.has(Traits::EIGHT_BIT) && self.target.processor.has(Features::ONE_ZERO_FP8);
        Ok(VectorOperation {
            opcode,
            sources,
            destination,
            mask_in: reads_mask.then(|| self.operand(fields.mask_in, mask_type)).transpose()?,
            mask_out: if writes_mask { self.scalars(fields.mask_out, self.target.mask_registers())? } else { None },
            exec_out: writes_exec.then(|| Span::new(Span::EXEC, self.target.mask_registers())),
            clamp: false,
            scale: 0,
            variant: condition | if has_one_zero { narrow::ONE_ZERO } else { 0 },
            shuffle: None,
        })
    }

    fn destination(&self, opcode: &VectorOpcode, fields: Fields) -> Decoded<Option<Destination>> {
        let ty = opcode.types[0];
        let registers = match opcode.compute {
            Compute::Across(Across::Read | Across::ReadFirst) => self.scalars(fields.destination, 1)?,
            _ if opcode.has(Traits::TO_SCALAR) => self.scalars(fields.destination, 1)?,
            _ => {
                let number = self.banks.destination(fields.destination);
                Some(self.vectors(number, opcode.registers(ty), opcode.has(Traits::TO_ACCUMULATOR))?)
            }
        };
        let keeps_half = ty.width() == 16 && (self.generation.is_rdna() || opcode.has(Traits::KEEPS_HALF));
        let (field, rest) = match bit(fields.high_halves, 3) {
            is_high if keeps_half => (Field::half(is_high), Rest::Preserved),
            false => (Field::whole(ty), Rest::Zeroed),
            true => return illegal("`op_sel` picks half of a result that is not 16 bits"),
        };
        Ok(registers.map(|registers| Destination { registers, field, rest }))
    }

    fn vector_source(&mut self, opcode: &VectorOpcode, fields: Fields, index: usize) -> Decoded<Source> {
        let ty = opcode.sources()[index];
        // Which of the fields the source is in, or 3 for the destination's.
        let literal = if ty == Type::F64 { LONG_LITERAL } else { LITERAL };
        let (number, slot) = match index {
            1 if opcode.has(Traits::LITERAL_FACTOR) => (literal, 2),
            2 if opcode.has(Traits::LITERAL_FACTOR) => (fields.sources[1], 1),
            2 if opcode.has(Traits::LITERAL_ADDEND) => (literal, 2),
            2 if opcode.has(Traits::ACCUMULATES) => (VECTOR + fields.destination, 3),
            _ => (fields.sources[index], index as u32),
        };
        let operand = match number.checked_sub(VECTOR) {
            Some(number) => {
                let number =
                    if slot == 3 { self.banks.destination(number) } else { self.banks.source(index as u32, number) };
                Operand::Registers(self.vectors(number, opcode.registers(ty), opcode.has(Traits::FROM_ACCUMULATOR))?)
            }
            None if matches!(ty, Type::Tuple(_)) => return illegal("a tuple must be in VGPRs"),
            None if opcode.registers(ty) > ty.registers() => self.pair_of_words(number, ty)?,
            None => self.operand(number, ty)?,
        };
        let mut source = Source::new(operand, ty);
        match (bit(fields.high_halves, slot), ty.width()) {
            (false, _) => {}
            (true, 16) => source.field = Field::half(true),
            (true, _) => return illegal("`op_sel` picks half of a source that is not 16 bits"),
        }
        let sign = ty.sign_bits();
        source.clear = sign * (fields.abs >> slot & 1);
        source.flip = sign * (fields.neg >> slot & 1);
        if source.clear | source.flip != 0 && !ty.is_float() && !opcode.has(Traits::BITWISE) {
            return illegal("an integer source has `abs` or `neg`");
        }
        Ok(source)
    }
}

/// A move, and the move back.
fn swap(there: VectorOperation) -> Decoded<Vec<VectorOperation>> {
    let source = there.sources[0];
    let mut back = there.clone();
    let (Some(to), Some(from)) = (there.destination, source.operand.registers().filter(|span| span.is_vector())) else {
        return illegal("only VGPRs can be swapped");
    };
    back.variant |= Across::BACKWARDS;
    back.sources[0] = Source { operand: Operand::Registers(to.registers), field: to.field, ..source };
    back.destination = Some(Destination { registers: from, field: source.field, ..to });
    Ok(vec![there, back])
}
