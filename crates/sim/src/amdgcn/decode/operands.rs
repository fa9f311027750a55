//! The numbers that name registers and constants in every format.

use super::{Decoded, Decoder, illegal, lacks};
use crate::amdgcn::dispatch::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::amdgcn::instruction::{Condition, Operand};
use crate::amdgcn::isa::{Generation, Isa, Type};
use crate::amdgcn::processor::Features;
use crate::amdgcn::registers::Span;
use crate::bits::low_mask;
use crate::float::{Format, Rounding};

pub const LITERAL: u64 = 255;
/// On gfx1250, two dwords follow the instruction.
pub const LONG_LITERAL: u64 = 254;
/// What an 8-bit number of a VGPR is offset by among all sources.
pub const VECTOR: u64 = Span::VECTOR as u64;

/// On gfx9.
const FLAT_SCRATCH: u16 = 102;
const TRAP_TEMPORARIES: u16 = 108;

/// The last is 1/(2π) as the hardware has it, one place below the nearest double.
const INLINE_FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

impl Decoder<'_> {
    /// `count` SGPRs, or `None` for the null register.
    pub(super) fn scalars(&self, number: u64, count: u16) -> Decoded<Option<Span>> {
        let (m0, null) = self.pick([(124, None), (124, Some(125)), (125, Some(124)), (125, Some(124))]);
        let processor = self.target.processor;
        let span = Span::new(if number == m0 { Span::M0 } else { number as u16 }, count);
        let exists = match span.first {
            _ if Some(number) == null => return Ok(None),
            Span::CLUSTER if self.isa == Isa::Gfx1250 => span.end() <= Span::BLOCK_X + 1,
            Span::BLOCK_IDS..=Span::BLOCK_X if processor.has(Features::IDS_IN_TEMPORARIES) => {
                span.end() <= Span::BLOCK_X + 1
            }
            first @ (FLAT_SCRATCH | 103)
                if !self.generation.is_rdna()
                    && !processor.has(Features::OWN_SCRATCH)
                    && span.end() <= FLAT_SCRATCH + 2 =>
            {
                return Ok(Some(Span::new(Span::FLAT_SCRATCH + first - FLAT_SCRATCH, count)));
            }
            // The trap handler's registers are out of a kernel's reach, though llc names one after an `s_trap`.
            TRAP_TEMPORARIES..Span::M0 => return Ok(None),
            Span::M0 => count == 1,
            Span::EXEC.. => span.end() <= Span::EXEC + 2,
            Span::VCC.. => span.end() <= Span::VCC + 2,
            _ => span.end() <= processor.scalars,
        };
        if !exists {
            return illegal(format_args!("a kernel has no {count} SGPRs from number {number}"));
        }
        if !span.first.is_multiple_of(count.next_power_of_two().min(4)) {
            return illegal(format_args!("{span} is not aligned"));
        }
        Ok(Some(span))
    }

    pub(super) fn vectors(&self, number: u64, count: u16, are_accumulators: bool) -> Decoded<Span> {
        let span = Span::new(if are_accumulators { Span::ACCUMULATOR } else { Span::VECTOR } + number as u16, count);
        if number + u64::from(count) > self.isa.vectors().into() {
            return illegal(format_args!("there is no {span}"));
        }
        if count > 1 && number % 2 == 1 && self.target.processor.has(Features::EVEN_TUPLES) {
            return illegal(format_args!("{span} must start at an even register"));
        }
        Ok(span)
    }

    /// The word after the instruction, which all its operands share.
    pub(super) fn literal(&mut self) -> Decoded<u64> {
        let literal = self.literal.map_or_else(|| self.next_word(), Ok)?;
        Ok(*self.literal.insert(literal))
    }

    /// A source of 8 or 9 bits. A constant for a 16-bit type has 32 bits, of which the instruction picks half.
    pub(super) fn operand(&mut self, number: u64, ty: Type) -> Decoded<Operand> {
        let constant = |bits: u64| Operand::Constant(bits & low_mask(ty.width().max(32)));
        Ok(match number {
            0..128 => self.scalars(number, ty.registers())?.map_or(Operand::Constant(0), Operand::Registers),
            128..=192 => constant(number - 128),
            193..=208 => constant(192u64.wrapping_sub(number)),
            // Either half of `FLAT_SCRATCH_BASE`, which to a wide operand is all of it.
            230 | 231 if self.isa == Isa::Gfx1250 => {
                let half = if ty.width() == 64 { 0 } else { number as u16 - 230 };
                Operand::Registers(Span::new(Span::FLAT_SCRATCH + half, ty.registers()))
            }
            237 | 238 if self.isa == Isa::Gfx1250 => return illegal("this processor has no private aperture"),
            235..=238 if self.isa == Isa::Gfx803 => return illegal("this processor has no aperture registers"),
            235 => constant(SHARED_APERTURE),
            236 => constant(SHARED_APERTURE | low_mask(32)),
            237 => constant(PRIVATE_APERTURE),
            238 => constant(PRIVATE_APERTURE | low_mask(32)),
            240..=248 => {
                let format = match ty {
                    Type::F16 | Type::Pair => Format::F16,
                    _ if ty.width() == 64 => Format::F64,
                    _ => Format::F32,
                };
                constant(format.round(INLINE_FLOATS[number as usize - 240], Rounding::NearestEven))
            }
            251 if self.generation <= Generation::Gfx10 => Operand::Condition(Condition::VccIsZero),
            252 if self.generation <= Generation::Gfx10 => Operand::Condition(Condition::ExecIsZero),
            253 => Operand::Condition(Condition::Scc),
            LONG_LITERAL if self.isa == Isa::Gfx1250 => Operand::Literal(match self.literal {
                Some(both) => both,
                None if self.size > 4 => return illegal("only a 32-bit instruction can have a 64-bit literal"),
                None => {
                    let both = self.next_word()? | self.next_word()? << 32;
                    *self.literal.insert(both)
                }
            }),
            LITERAL if self.size > 4 && self.literal.is_none() && !self.generation.is_rdna() => {
                return illegal("on this processor only a 32-bit instruction can have a literal");
            }
            LITERAL => Operand::Literal(match ty {
                Type::F64 => self.literal()? << 32,
                Type::I64 => Type::I32.extend(self.literal()?),
                _ => self.literal()?,
            }),
            VECTOR.. => Operand::Registers(self.vectors(number - VECTOR, ty.registers(), false)?),
            _ => return lacks(format_args!("source operand {number}")),
        })
    }
}
