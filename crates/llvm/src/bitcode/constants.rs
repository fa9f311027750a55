//! Blocks of constants. Each record becomes a term, and costs nothing more unless something uses it.

use warpsmith_ir::{CastOp, InlineAsm, Result, Type};

use super::attributes::range;
use super::codes::{Predicate, constant, signed, unknown};
use super::stream::{Fields, Span, bytes, text};
use super::{Reader, codes, malformed};
use crate::upgrade::{Operator, TermKind, unsupported};

impl Reader<'_> {
    pub(super) fn read_constants(&mut self, span: Span) -> Result<()> {
        let mut current = Ok(Type::I32);
        self.each_record(span, |reader, record| {
            let mut fields = Fields(&record.fields);
            if record.code == constant::SET_TYPE {
                current = reader.ty(fields.next()?);
                return Ok(());
            }
            match current.clone().and_then(|ty| Ok((ty, reader.term(record.code, ty, fields)?))) {
                Ok((ty, kind)) => reader.terms.push(ty, kind),
                Err(error) => reader.terms.push(Type::VOID, TermKind::Refused(error)),
            };
            Ok(())
        })
    }

    #[inline]
    fn term(&mut self, code: u32, ty: Type, mut fields: Fields) -> Result<TermKind> {
        Ok(match code {
            constant::NULL => TermKind::Zero,
            constant::UNDEF => TermKind::Undef,
            constant::POISON => TermKind::Poison,
            constant::INTEGER => TermKind::signed(ty, signed(fields.next()?)),
            constant::WIDE_INTEGER => wide(fields.0.iter().map(|&word| signed(word) as u64)),
            constant::FLOAT if ty.lane_bits() > 64 => wide(fields.0.iter().copied()),
            constant::FLOAT => TermKind::Scalar(fields.next()?),
            constant::AGGREGATE => TermKind::Aggregate(fields.0.iter().map(|&number| number as u32).collect()),
            constant::STRING => TermKind::Data(bytes(fields.0).collect()),
            constant::C_STRING => TermKind::Data(bytes(fields.0).chain([0]).collect()),
            constant::DATA => {
                let width =
                    self.module().types.member(ty, 0).map_or(0, |element| element.lane_bits().min(64) as usize / 8);
                let mut data = Vec::with_capacity(width * fields.0.len());
                for number in fields.0 {
                    data.extend_from_slice(&number.to_le_bytes()[..width]);
                }
                TermKind::Data(data.into())
            }
            constant::ASM | constant::ASM_1 | constant::ASM_2 | constant::ASM_3 => self.asm(code, fields)?,
            constant::ADDRESS
            | constant::RANGED_ADDRESS
            | constant::OLD_ADDRESS
            | constant::OLD_INBOUNDS_ADDRESS
            | constant::OLD_RANGED_ADDRESS => self.address_term(code, fields)?,
            constant::BLOCK_ADDRESS => return Err(unsupported("blockaddress")),
            _ => expression(code, ty, fields)?,
        })
    }

    fn asm(&mut self, code: u32, mut fields: Fields) -> Result<TermKind> {
        if code == constant::ASM {
            let _function_type = fields.next()?;
        }
        let side_effects = fields.next()? & 1 == 1;
        let mut counted_text = || fields.next().and_then(|length| fields.take(length)).map(|chars| text(chars).into());
        let asm = InlineAsm { text: counted_text()?, constraints: counted_text()?, side_effects };
        Ok(TermKind::Asm(self.upgrader.module.asms.push(asm)))
    }

    /// After a head that depends on the code come pairs of a type and a value.
    fn address_term(&mut self, code: u32, mut fields: Fields) -> Result<TermKind> {
        let is_oldest = matches!(code, constant::OLD_ADDRESS | constant::OLD_INBOUNDS_ADDRESS);
        let source = match fields.0 {
            [base, ..] if is_oldest && fields.0.len().is_multiple_of(2) => {
                self.types.pointee(*base).ok_or_else(|| malformed("a getelementptr has no source type"))?
            }
            _ => fields.next()?,
        };
        let flags = codes::address_flags(match code {
            _ if is_oldest => (code == constant::OLD_INBOUNDS_ADDRESS).into(),
            constant::OLD_RANGED_ADDRESS => fields.next()? & 1,
            _ => fields.next()?,
        });
        if code == constant::RANGED_ADDRESS {
            let bits = fields.next()?;
            range(&mut fields, bits)?;
        }
        let operands = fields.0.iter().skip(1).step_by(2).map(|&number| number as u32).collect();
        Ok(TermKind::Expression(Operator::Address { source: self.ty(source)?, flags }, operands))
    }
}

fn wide(words: impl Iterator<Item = u64>) -> TermKind {
    TermKind::Wide(words.flat_map(|word| [word as u32, (word >> 32) as u32]).collect())
}

/// The fields left out of the patterns are the types of operands, which terms know for themselves.
fn expression(code: u32, ty: Type, fields: Fields) -> Result<TermKind> {
    let (operator, operands): (Operator, &[u64]) = match (code, fields.0) {
        (constant::BINARY, &[op, a, b, ref flags @ ..]) => {
            let (op, flags) = codes::binary(op, Fields(flags).or_zero(), ty)?;
            (Operator::Binary(op, flags), &[a, b])
        }
        (constant::UNARY, &[0, arg]) => (Operator::FNeg, &[arg]),
        (constant::CAST, &[op, _, arg]) => (Operator::Cast(codes::cast(op, 0)?.0), &[arg]),
        (constant::LOCAL_EQUIVALENT | constant::NO_CFI, &[_, symbol]) => (Operator::Cast(CastOp::Bitcast), &[symbol]),
        (constant::COMPARE, &[_, a, b, predicate]) => match codes::predicate(predicate)? {
            Predicate::Int(predicate) => (Operator::ICmp(predicate), &[a, b]),
            Predicate::Float(predicate) => (Operator::FCmp(predicate), &[a, b]),
        },
        (constant::SELECT, operands) => (Operator::Select, operands),
        (constant::EXTRACT_ELEMENT, &[_, vector, .., lane]) => (Operator::ExtractElement, &[vector, lane]),
        (constant::INSERT_ELEMENT, &[vector, element, .., lane]) => (Operator::InsertElement, &[vector, element, lane]),
        (constant::SHUFFLE | constant::RESIZING_SHUFFLE, &[.., a, b, mask]) => (Operator::Shuffle, &[a, b, mask]),
        _ => return Err(unknown("the kind of constant", code.into())),
    };
    Ok(TermKind::Expression(operator, operands.iter().map(|&number| number as u32).collect()))
}
