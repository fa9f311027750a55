//! The many instructions that add and multiply `float`s, as three operations on signed terms.

use smallvec::{SmallVec, smallvec};

use super::{Dword, Inst};
use crate::isa::{Form, Opcode};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operation {
    Add,
    Multiply,
    MultiplyAdd,
}

/// An operand with its modifiers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Term {
    pub dword: Dword,
    pub neg: bool,
    pub abs: bool,
}

impl Term {
    pub fn of(inst: &Inst, index: usize) -> Self {
        let has = |bits: u8| bits >> index & 1 == 1;
        Self { dword: inst.operand(index)[0], neg: has(inst.mods.neg), abs: has(inst.mods.abs) }
    }

    pub fn constant(number: f32) -> Self {
        Self { dword: number.abs().to_bits().into(), neg: number.is_sign_negative(), abs: false }
    }

    fn negated(self) -> Self {
        Self { neg: !self.neg, ..self }
    }
}

/// The first two terms commute.
#[derive(Clone, Debug)]
pub struct Arithmetic {
    pub operation: Operation,
    pub terms: SmallVec<[Term; 3]>,
}

impl Arithmetic {
    pub fn of(inst: &Inst) -> Option<Self> {
        if inst.mods.form != Form::Plain || inst.mods.clamp || inst.is_pinned() {
            return None;
        }
        let term = |index: usize| Term::of(inst, index);
        let (operation, terms) = match inst.op {
            Opcode::VAddF32 => (Operation::Add, smallvec![term(0), term(1)]),
            Opcode::VSubF32 => (Operation::Add, smallvec![term(0), term(1).negated()]),
            Opcode::VSubrevF32 => (Operation::Add, smallvec![term(0).negated(), term(1)]),
            Opcode::VMulF32 => (Operation::Multiply, smallvec![term(0), term(1)]),
            Opcode::VFmaF32 | Opcode::VFmaakF32 | Opcode::VFmamkF32 => {
                (Operation::MultiplyAdd, smallvec![term(0), term(1), term(2)])
            }
            _ => return None,
        };
        Some(Self { operation, terms })
    }

    /// The terms of a multiply-add with exactly the same result.
    pub fn as_multiply_add(&self) -> [Term; 3] {
        match (self.operation, &*self.terms) {
            (Operation::Add, &[a, b]) => [a, Term::constant(1.0), b],
            (_, &[a, b]) => [a, b, Term::constant(-0.0)],
            (_, terms) => [terms[0], terms[1], terms[2]],
        }
    }
}

/// A modifier's field: a bit for each operand.
pub fn field(bits: impl IntoIterator<Item = bool>) -> u8 {
    bits.into_iter().zip(0..).map(|(bit, index)| u8::from(bit) << index).sum()
}
