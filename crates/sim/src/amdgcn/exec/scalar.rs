//! The scalar ALU.

use crate::amdgcn::instruction::{Condition, Operand, ScalarOperation};
use crate::amdgcn::isa::scalar::{Compute, Form};
use crate::amdgcn::registers::{Registers, Span};

impl Registers {
    pub(super) fn test(&self, condition: Condition) -> bool {
        match condition {
            Condition::Scc => self.scc,
            Condition::VccIsZero => self.mask(Span::VCC) == 0,
            Condition::ExecIsZero => self.exec() == 0,
        }
    }

    /// The value of an operand that is not a vector register.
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
    let (a, b, scc) = (source(0) as i64, source(1) as i64, registers.scc);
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
    };
    registers.scc = scc;
    if let Some(destination) = destination {
        registers.set_scalar(destination, if opcode.form == Form::SavesExec { b } else { result } as u64);
    }
    if matches!(opcode.form, Form::SavesExec | Form::WritesExec) {
        registers.set_scalar(Span::new(Span::EXEC, ty.registers()), result as u64);
    }
}
