//! The SALU.

use crate::amdgcn::instruction::{Condition, Operand, ScalarOperation};
use crate::amdgcn::isa::scalar::{Compute, Form};
use crate::amdgcn::isa::{Lane, Type, compare, vector};
use crate::amdgcn::registers::{Mode, Registers, Span};

impl Registers {
    pub(super) fn test(&self, condition: Condition) -> bool {
        match condition {
            Condition::Scc => self.scc,
            Condition::VccIsZero => self.mask(Span::VCC) == 0,
            Condition::ExecIsZero => self.exec() == 0,
        }
    }

    /// The value of an operand that is not a VGPR.
    #[inline]
    pub(super) fn uniform(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Registers(span) => self.scalar(span),
            Operand::Constant(bits) | Operand::Literal(bits) => bits,
            Operand::Condition(condition) => self.test(condition).into(),
        }
    }
}

pub fn execute(&ScalarOperation { opcode, sources, destination }: &ScalarOperation, registers: &mut Registers) {
    let ty = opcode.types[0];
    let source =
        |index: usize| opcode.types.get(index + 1).map_or(0, |ty| ty.extend(registers.uniform(sources[index])));
    let a = source(0) as i64;
    let b = source(1) as i64;
    let scc = registers.scc;
    let with_flag = |result: i64, flag: fn(i64, i64) -> bool| (result, flag(ty.extend(result as u64) as i64, result));
    let (result, scc) = match opcode.compute {
        Compute::Plain(compute) => (compute(a, b), scc),
        Compute::Logic(compute) => with_flag(compute(a, b), |kept, _| kept != 0),
        Compute::Sum(compute) => with_flag(compute(a, b, scc.into()), |kept, exact| kept != exact),
        Compute::Select => (if scc { a } else { b }, scc),
        Compute::Choose(test) => {
            if test(a, b) {
                (a, true)
            } else {
                (b, false)
            }
        }
        Compute::Test(test) => (0, test(a, b)),
        Compute::Float(compute) => {
            (float(compute, opcode.types, 0, [0, 1, 2].map(source), registers.mode).0 as i64, scc)
        }
        Compute::FloatTest(condition) => {
            (0, float(compare::FLOAT, opcode.types, condition, [0, 1, 2].map(source), registers.mode).1)
        }
    };
    registers.scc = scc;
    if let Some(destination) = destination {
        registers.set_scalar(destination, if opcode.form == Form::SavesExec { b } else { result } as u64);
    }
    if matches!(opcode.form, Form::SavesExec | Form::WritesExec) {
        registers.set_scalar(Span::new(Span::EXEC, ty.registers()), result as u64);
    }
}

/// The result and the flag of a lane that is given these sources.
fn float(compute: vector::Compute, types: &[Type], variant: u8, sources: [u64; 3], mode: Mode) -> (u64, bool) {
    let flush = |bits, ty: Option<&Type>, flushes: fn(Mode, _) -> bool| match ty.and_then(|ty| ty.format()) {
        Some(format) if flushes(mode, format) => format.flush(bits),
        _ => bits,
    };
    let [a, b, c] = [0, 1, 2].map(|index| flush(sources[index], types.get(index + 1), Mode::flushes_inputs));
    let mut lane = Lane::new(types, variant, mode);
    let result = match compute {
        vector::Compute::Real(compute) => lane.real([a, 0, 0], compute(lane.number(a))),
        vector::Compute::General(compute) => compute(&mut lane, a, b, c),
        _ => unreachable!("the SALU's floats use only these"),
    };
    (flush(result, types.first(), Mode::flushes_results), lane.flag)
}
