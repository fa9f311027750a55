//! The VALU: reads each source for the whole wave, computes the active lanes, and writes them back.

use super::{lanes, tuples};
use crate::amdgcn::instruction::{Destination, Operand, Rest, Source, VectorOperation};
use crate::amdgcn::isa::vector::{Compute, Traits};
use crate::amdgcn::isa::{Lane, Type};
use crate::amdgcn::registers::{Lanes, MAX_LANES, Mode, Registers};
use crate::bits::{bit, low_mask, set_bits, sign_extend};
use crate::float::Format;

/// What an operation has yet to write.
pub struct Computed {
    pub values: Lanes<u64>,
    pub flags: u64,
    /// The lanes that have a value.
    pub lanes: u64,
}

/// Every operation reads before any of them writes.
pub fn execute(operations: &[VectorOperation], registers: &mut Registers) {
    let [operation, later @ ..] = operations else { return };
    if let Compute::Tuple(conversion) = operation.opcode.compute {
        return tuples::convert(conversion, operation, registers);
    }
    let computed = compute(operation, registers);
    execute(later, registers);
    write(operation, computed, registers);
}

fn compute(operation: &VectorOperation, registers: &Registers) -> Computed {
    let mut active = if operation.opcode.has(Traits::TO_SCALAR) { 1 } else { registers.exec() };
    let mut sources = [[0; MAX_LANES]; 3];
    for (index, (source, values)) in operation.sources.iter().zip(&mut sources).enumerate() {
        let wanted = operation.opcode.sources()[index];
        match source.operand {
            Operand::Registers(span) if span.is_vector() => {
                *values = registers.vector(span);
                if let Some(shuffle) = operation.shuffle.as_ref().filter(|_| index == 0) {
                    active = lanes::shuffle(shuffle, values, active);
                }
                prepare(operation, source, wanted, registers.mode, &mut values[..registers.wave_size]);
            }
            uniform => {
                let mut value = [registers.uniform(uniform)];
                prepare(operation, source, wanted, registers.mode, &mut value);
                values.fill(value[0]);
            }
        }
    }

    let [a, b, c] = &sources;
    let mask = operation.mask_in.map_or(0, |mask| registers.uniform(mask));
    let mut lane = Lane::new(operation.opcode.types, operation.variant, registers.mode);
    lane.clamps = operation.clamp;
    let mut computed = Computed { values: [0; MAX_LANES], flags: 0, lanes: active };
    let Computed { values, flags, .. } = &mut computed;
    match operation.opcode.compute {
        Compute::Integer(compute) => {
            for at in set_bits(active) {
                values[at] = compute(a[at] as i64, b[at] as i64, c[at] as i64) as u64;
            }
        }
        Compute::Carry(compute) => {
            for at in set_bits(active) {
                values[at] = compute(a[at] as i64, b[at] as i64, bit(mask, at as u32).into()) as u64;
                *flags |= u64::from(values[at] >> 32 != 0) << at;
            }
        }
        Compute::Real(compute) => {
            for at in set_bits(active) {
                values[at] = lane.real([a[at], 0, 0], compute(lane.number(a[at])));
            }
        }
        Compute::General(compute) => {
            for at in set_bits(active) {
                lane.index = at as u32;
                lane.flag = bit(mask, at as u32);
                values[at] = compute(&mut lane, a[at], b[at], c[at]);
                *flags |= u64::from(lane.flag) << at;
            }
        }
        Compute::Across(across) => return lanes::across(across, operation.variant, &sources, registers),
        Compute::Tuple(_) => unreachable!("a tuple's conversion writes its own result"),
    }
    finish(operation, registers.mode, &mut values[..registers.wave_size]);
    computed
}

fn map(values: &mut [u64], change: impl Fn(u64) -> u64) {
    for value in values.iter_mut() {
        *value = change(*value);
    }
}

/// Turns the contents of a source into values of the type that the opcode wants.
#[inline]
fn prepare(operation: &VectorOperation, source: &Source, wanted: Type, mode: Mode, values: &mut [u64]) {
    let &Source { ty, field, extends_sign, clear, flip, .. } = source;
    if extends_sign {
        map(values, |bits| sign_extend(field.extract(bits), field.width) as u64 & low_mask(ty.width()) & !clear ^ flip);
    } else {
        let kept = low_mask(field.width.min(ty.width())) & !clear;
        map(values, |bits| bits >> field.low & kept ^ flip);
    }
    if ty.is_signed() {
        let sign = ty.sign_bits();
        map(values, |bits| (bits ^ sign).wrapping_sub(sign));
    }
    let Some(format) = ty.format() else { return };
    if operation.opcode.has(Traits::FLUSHES) || mode.flushes_inputs(format) && !operation.opcode.has(Traits::BITWISE) {
        map(values, |bits| format.flush(bits));
    }
    if ty != wanted {
        let widen = Lane::new(&[wanted, ty], 0, mode);
        map(values, |bits| widen.real([bits, 0, 0], widen.number(bits)));
    }
}

/// Applies the output modifiers and the subnormal mode.
#[inline]
fn finish(operation: &VectorOperation, mode: Mode, values: &mut [u64]) {
    let ty = operation.opcode.types[0];
    let Some(format) = ty.format() else {
        if operation.clamp && ty.width() < 64 && ty != Type::Pair {
            map(values, |bits| ty.saturate(bits as i64) as u64);
        }
        return;
    };
    // Hardware ignores `omod` in IEEE mode, and where it keeps subnormal results.
    if operation.scale != 0 && mode.flushes_results(format) && !mode.has(Mode::IEEE) {
        let lane = Lane::new(&[ty; 2], 0, mode);
        map(values, |bits| if format.abs(bits) == 0 { 0 } else { lane.scale(bits, operation.scale.into()) });
    }
    if operation.clamp {
        map(values, |bits| clamp(format, bits, mode));
    }
    if operation.opcode.has(Traits::FLUSHES) || mode.flushes_results(format) {
        map(values, |bits| format.flush(bits));
    }
}

fn clamp(format: Format, bits: u64, mode: Mode) -> u64 {
    match bits {
        _ if format.is_nan(bits) && !mode.has(Mode::DX10_CLAMP) => bits,
        _ if format.is_nan(bits) || bits & format.sign_bit() != 0 => 0,
        _ => bits.min(format.one()),
    }
}

fn write(operation: &VectorOperation, Computed { mut values, flags, lanes }: Computed, registers: &mut Registers) {
    for mask in operation.mask_out.into_iter().chain(operation.exec_out) {
        registers.set_scalar(mask, flags);
    }
    let Some(Destination { registers: span, field, rest }) = operation.destination else { return };
    if !span.is_vector() {
        return registers.set_scalar(span, values[0]);
    }
    let kept = low_mask(field.width.min(operation.opcode.types[0].width()));
    match rest {
        Rest::Zeroed if field.width >= 32 && kept >= low_mask(32) => {}
        Rest::Zeroed => map(&mut values, |bits| (bits & kept) << field.low),
        Rest::SignExtended => map(&mut values, |bits| (sign_extend(bits & kept, field.width) << field.low) as u64),
        Rest::Preserved => {
            let old = &registers.rows(span)[0];
            for (value, &old) in values.iter_mut().zip(old) {
                *value = field.insert(old.into(), *value & kept);
            }
        }
    }
    registers.set_vector(span, lanes, &values);
}
