//! The conversions of up to 32 floats a lane, whose operands are whole tuples of VGPRs.

use crate::amdgcn::instruction::{Operand, VectorOperation};
use crate::amdgcn::isa::Type;
use crate::amdgcn::isa::scaled::Conversion;
use crate::amdgcn::isa::vector::Traits;
use crate::amdgcn::registers::{Lanes, MAX_LANES, Registers};
use crate::bits::{field, set_bits};
use crate::float::Format;

const MOST_ELEMENTS: usize = 32;

/// The sources are one tuple or two that are interleaved, then any seed, and last the scale.
pub fn convert(conversion: Conversion, operation: &VectorOperation, registers: &mut Registers) {
    let Conversion { to, from } = conversion;
    let (Some(destination), [inputs @ .., scale]) = (operation.destination, &operation.sources[..]) else { return };
    let is_tuple = |ty: Type| matches!(ty, Type::Tuple(_));
    let tuples = Vec::from_iter(inputs.iter().filter(|it| is_tuple(it.ty)).filter_map(|it| it.operand.registers()));
    let seed = inputs.iter().find(|it| !is_tuple(it.ty));
    let flushes = from == Format::F32 && registers.mode.flushes_inputs(from);
    let count = 32 * usize::from(destination.registers.count) / to.width() as usize;
    let scales = match scale.operand {
        Operand::Registers(span) if span.is_vector() => registers.vector(span),
        uniform => [registers.uniform(uniform); MAX_LANES],
    };
    for lane in set_bits(registers.exec()) {
        let dword = |operand| match operand {
            Operand::Registers(span) if span.is_vector() => registers.bits(span, lane, 0, 32),
            uniform => registers.uniform(uniform),
        };
        let scale = match operation.opcode.has(Traits::SHARES_SCALES) {
            true => shared_scale(&scales, operation.variant, from, lane),
            false => scales[lane],
        };
        let mut seed = seed.map(|seed| dword(seed.operand));
        let mut results = [0; MOST_ELEMENTS];
        for (index, result) in results[..count].iter_mut().enumerate() {
            let low = (index / tuples.len()) as u32 * from.width();
            let bits = registers.bits(tuples[index % tuples.len()], lane, low, from.width());
            *result =
                conversion.apply(if flushes { from.flush(bits) } else { bits }, scale, registers.mode, seed.as_mut());
        }
        for (index, result) in (0..count as u32).zip(results) {
            registers.set_bits(destination.registers, lane, index * to.width(), to.width(), result);
        }
    }
}

/// As an `f32` (CDNA5 ISA, "Conversion with Scale", and MLIR's `amdgpu.scaled_ext_packed_matrix`).
fn shared_scale(scales: &Lanes<u64>, selection: u8, from: Format, lane: usize) -> u64 {
    let [half, second_pair, odd] = [0, 1, 2].map(|position| field(selection, position, 1) as usize);
    let byte = 2 * second_pair + if from.width() == 8 && selection < 0b1000 { odd } else { lane / 16 };
    field(scales[16 * half + lane % 16], 8 * byte as u32, 8) << 23
}
