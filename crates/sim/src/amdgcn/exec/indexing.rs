//! Registers whose numbers depend on `m0`: `s_movrel`, RDNA's `v_movrel` and gfx9's indexing mode.
//!
//! Such an instruction is rewritten to name the registers that it really uses, and is then checked like any other.

use crate::amdgcn::instruction::{Field, Instruction, Kind, Operand, ScalarOperation};
use crate::amdgcn::isa::scalar::Form;
use crate::amdgcn::isa::vector::Traits;
use crate::amdgcn::registers::Span;
use crate::bits::bit;
use crate::runtime::FaultKind;

/// In indexing mode, `m0` holds the index, and a bit for each of the three sources and the destination.
pub const INDEX: Field = Field { low: 0, width: 8 };
pub const OPERANDS: Field = Field { low: 12, width: 4 };

const FIRST_SOURCE: u64 = 1;
const DESTINATION: u32 = 3;

/// The instruction with its index applied, if it has one.
#[inline]
pub fn apply(instruction: &Instruction, m0: u64, is_indexing: bool) -> Result<Option<Instruction>, FaultKind> {
    let (index, operands) = match &instruction.kind {
        Kind::Scalar(operation) if operation.opcode.form == Form::IndexesSource => (m0, FIRST_SOURCE),
        Kind::Scalar(operation) if operation.opcode.form == Form::IndexesDestination => (m0, 1 << DESTINATION),
        Kind::Vector(_) if is_indexing => (INDEX.extract(m0), OPERANDS.extract(m0)),
        Kind::Vector(operations) => {
            let indexes = |traits| u64::from(operations[0].opcode.has(traits));
            (m0, indexes(Traits::INDEXES_SOURCE) | indexes(Traits::INDEXES_DESTINATION) << DESTINATION)
        }
        _ => (0, 0),
    };
    if operands == 0 { Ok(None) } else { rewrite(instruction.clone(), index, operands).map(Some) }
}

fn rewrite(mut instruction: Instruction, index: u64, operands: u64) -> Result<Instruction, FaultKind> {
    fn registers(operand: &mut Operand) -> Option<&mut Span> {
        if let Operand::Registers(span) = operand { Some(span) } else { None }
    }
    let mut spans = Vec::new();
    match &mut instruction.kind {
        Kind::Scalar(ScalarOperation { sources: [source, ..], destination, .. }) => {
            spans.extend(if operands == FIRST_SOURCE { registers(source) } else { destination.as_mut() });
        }
        Kind::Vector(operations) => {
            for operation in operations {
                let sources = operation.sources.iter_mut().zip(0..).filter(|&(_, slot)| bit(operands, slot));
                spans.extend(sources.filter_map(|(source, _)| registers(&mut source.operand)));
                spans.extend(
                    operation.destination.as_mut().filter(|_| bit(operands, DESTINATION)).map(|it| &mut it.registers),
                );
            }
            spans.retain(|span| span.is_vector());
        }
        _ => {}
    }
    for span in spans {
        let end_of_file = match span.first {
            Span::ACCUMULATOR.. => Span::ACCUMULATOR + 256,
            Span::VECTOR.. => Span::ACCUMULATOR,
            _ => Span::VCC,
        };
        if u64::from(span.end()) + index > end_of_file.into() {
            return Err(FaultKind::UndeclaredRegister(format!("{span} is indexed by {index}, past the last register")));
        }
        span.first += index as u16;
    }
    Ok(instruction)
}
