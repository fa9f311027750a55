//! What one instruction may name: only declared registers, and only operands that the hardware can deliver.

use super::Use;
use crate::amdgcn::instruction::{Kind, Matrix, Operand, Segment, Source, Transfer, VectorOperation};
use crate::amdgcn::isa::vector::{Across, Compute, Traits};
use crate::amdgcn::processor::{Features, Processor};
use crate::amdgcn::registers::{Budget, Span};
use crate::runtime::FaultKind;

pub fn check_budget(uses: &[Use], budget: Budget) -> Result<(), FaultKind> {
    for &Use { registers, .. } in uses {
        let (base, declared, kind) = match registers.first {
            Span::ACCUMULATOR.. => (Span::ACCUMULATOR, budget.accumulators, "AGPRs"),
            Span::VECTOR.. => (Span::VECTOR, budget.vectors, "VGPRs"),
            Span::VCC.. => continue,
            _ => (0, budget.scalars, "SGPRs"),
        };
        if registers.end() - base > declared {
            let message = format!("{registers} is used, but the descriptor leaves the kernel {declared} {kind}");
            return Err(FaultKind::UndeclaredRegister(message));
        }
    }
    Ok(())
}

pub fn check_operands(kind: &Kind, processor: &Processor) -> Result<(), FaultKind> {
    let illegal = |why: String| FaultKind::Undefined(format!("illegal instruction: {why}"));
    let operations = match kind {
        Kind::Vector(operations) => operations,
        Kind::Matrix(matrix) if !matrix.is_scaled() => return check_overlap(matrix).map_err(illegal),
        Kind::Transfer(transfer) => return check_address(transfer, processor).map_err(|why| illegal(why.into())),
        _ => return Ok(()),
    };
    check_constant_bus(operations, processor).map_err(illegal)?;
    for operation in operations {
        check_register_files(operation, processor).map_err(|why| illegal(why.into()))?;
        if processor.has(Features::WIDE_MAD_CLOBBERS_EARLY)
            && operation.opcode.has(Traits::WIDE_MAD)
            && let Some(destination) = operation.destination.map(|destination| destination.registers)
            && operation.sources.iter().filter_map(first_register).any(|span| span.overlaps(destination))
        {
            let name = processor.name;
            return Err(FaultKind::Hazard(format!(
                "on {name} a 64-bit multiply-add must not both read and write {destination}"
            )));
        }
    }
    Ok(())
}

fn check_address(transfer: &Transfer, processor: &Processor) -> Result<(), &'static str> {
    let has_only_flat = processor.has(Features::ONLY_FLAT);
    let ignores_offset = has_only_flat || processor.has(Features::FLAT_OFFSET_FAILS);
    match transfer.segment {
        Segment::Global | Segment::Scratch if has_only_flat => {
            Err("this processor has no global or scratch instructions")
        }
        Segment::Flat if ignores_offset && transfer.offsets[0] != 0 => {
            Err("on this processor a flat access has no offset")
        }
        _ => Ok(()),
    }
}

/// A matrix instruction writes some of its result before it has read all of its inputs, unless it is a small MFMA.
pub fn check_overlap(Matrix { layout, inputs, destination, .. }: &Matrix) -> Result<(), String> {
    let [a, b, c] = inputs.each_ref().map(|input| input.operand.registers());
    let is_small = destination.count <= 4 && !layout.isa.generation().is_rdna();
    match [a, b, c].into_iter().flatten().find(|input| input.overlaps(*destination)) {
        Some(input) if !is_small && c != Some(*destination) => {
            Err(format!("its result {destination} overlaps {input}"))
        }
        _ => Ok(()),
    }
}

/// The upper half of a 64-bit addend may be a register that nothing has defined, when that of the sum goes unused.
fn first_register(source: &Source) -> Option<Span> {
    source.operand.registers().map(|span| span.part(0, 1))
}

fn check_constant_bus(operations: &[VectorOperation], processor: &Processor) -> Result<(), String> {
    let mut scalars = Vec::new();
    for operation in operations {
        let is_writelane = matches!(operation.opcode.compute, Compute::Across(Across::Write));
        scalars.extend(operation.sources.iter().map(|it| it.operand).chain(operation.mask_in).filter_map(
            |it| match it {
                // `m0` reaches `v_writelane` by another path.
                Operand::Registers(span) if span.is_vector() || is_writelane && span.first == Span::M0 => None,
                Operand::Registers(span) => Some(Some(span.first)),
                Operand::Literal(_) => Some(None),
                Operand::Constant(_) | Operand::Condition(_) => None,
            },
        ));
    }
    scalars.sort_unstable();
    scalars.dedup();
    let most = if operations[0].opcode.has(Traits::ONE_SCALAR) { 1 } else { processor.constant_bus };
    if scalars.len() > most {
        return Err(format!("it reads {} SGPRs and literals, but the constant bus carries {most}", scalars.len()));
    }
    Ok(())
}

fn check_register_files(operation: &VectorOperation, processor: &Processor) -> Result<(), &'static str> {
    let mut are_vectors = operation.sources.iter().map(|it| it.operand.registers().is_some_and(Span::is_vector));
    let Compute::Across(across) = operation.opcode.compute else {
        let is_wide = operation.opcode.types.iter().any(|ty| ty.width() == 64);
        return match operation.shuffle {
            Some(_) if is_wide && processor.generation().is_rdna() => Err("DPP takes no 64-bit operands"),
            _ => Ok(()),
        };
    };
    let selects_by_lane = matches!(across, Across::PermuteEach { .. });
    if are_vectors.next() != Some(across != Across::Write) || are_vectors.any(|is_vector| is_vector != selects_by_lane)
    {
        return Err("an operand of an instruction that names lanes is in the wrong register file");
    }
    Ok(())
}
