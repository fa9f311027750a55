//! The conversions of 32 floats a lane, whose operands are whole tuples of VGPRs.

use crate::amdgcn::instruction::{Operand, VectorOperation};
use crate::amdgcn::isa::Type;
use crate::amdgcn::isa::scaled::Conversion;
use crate::amdgcn::registers::Registers;
use crate::bits::set_bits;
use crate::float::Format;

const ELEMENTS: u32 = 32;

/// The sources are one tuple or two that are interleaved, then any seed, and last the scale.
pub fn convert(conversion: Conversion, operation: &VectorOperation, registers: &mut Registers) {
    let Conversion { to, from } = conversion;
    let (Some(destination), [inputs @ .., scale]) = (operation.destination, &operation.sources[..]) else { return };
    let is_tuple = |ty: Type| matches!(ty, Type::Tuple(_));
    let tuples = Vec::from_iter(inputs.iter().filter(|it| is_tuple(it.ty)).filter_map(|it| it.operand.registers()));
    let seed = inputs.iter().find(|it| !is_tuple(it.ty));
    let flushes = from == Format::F32 && registers.mode.flushes_inputs(from);
    for lane in set_bits(registers.exec()) {
        let dword = |operand| match operand {
            Operand::Registers(span) if span.is_vector() => registers.bits(span, lane, 0, 32),
            uniform => registers.uniform(uniform),
        };
        let scale = dword(scale.operand);
        let mut seed = seed.map(|seed| dword(seed.operand));
        let mut results = [0; ELEMENTS as usize];
        for (index, result) in results.iter_mut().enumerate() {
            let low = (index / tuples.len()) as u32 * from.width();
            let bits = registers.bits(tuples[index % tuples.len()], lane, low, from.width());
            *result = conversion.apply(if flushes { from.flush(bits) } else { bits }, scale, seed.as_mut());
        }
        for (index, result) in (0..).zip(results) {
            registers.set_bits(destination.registers, lane, index * to.width(), to.width(), result);
        }
    }
}
