//! Matrix products. Every lane takes part, whatever `exec` holds.

use crate::amdgcn::instruction::{Matrix, MatrixInput, Operand, Scale};
use crate::amdgcn::isa::matrix::{Element, Multiplicand, Slot};
use crate::amdgcn::isa::narrow::Eight;
use crate::amdgcn::isa::scaled::power_of_two;
use crate::amdgcn::registers::{Lanes, Registers, Span};
use crate::bits::{field, sign_extend};
use crate::float::{Format, Rounding};
use crate::runtime::FaultKind;

pub fn execute(matrix: &Matrix, registers: &mut Registers) -> Result<(), FaultKind> {
    let Matrix { layout, inputs: [a, b, c], .. } = matrix;
    let opcode = layout.opcode;
    let size = opcode.size;
    let depth = opcode.depth;
    if layout.repeats_multiplicands() && ![a, b].into_iter().all(|multiplicand| is_repeated(multiplicand, registers)) {
        return Err(FaultKind::Undefined("the multiplicands of a WMMA differ between groups of 16 lanes".into()));
    }
    let rows = lines(matrix, Multiplicand::A, a, registers);
    let columns = lines(matrix, Multiplicand::B, b, registers);
    let stored = layout.depth(Multiplicand::A);
    let steps = matrix.indices.map(|indices| sparse_steps(matrix, indices, registers));
    let results = Vec::from_iter((0..opcode.blocks * size * size).map(|at| {
        let block = at / size / size;
        let row = at / size % size;
        let column = at % size;
        let slot = layout.sum(block, row, column);
        let first = (block * size + row) * stored;
        let column = &columns[(block % layout.blocks(Multiplicand::B) * size + column) * depth..];
        let addend = read(matrix, c, slot, layout.accumulator_stride(c.element), registers);
        let sum = (0..stored).fold(addend, |sum, step| {
            let a = rows[first + step];
            let b = column[steps.as_ref().map_or(step, |steps| steps[first + step])];
            match opcode.multiplicands[0] {
                Element::Float(Format::F32) => (a as f32).mul_add(b as f32, sum as f32).into(),
                Element::Float(Format::F64) => a.mul_add(b, sum),
                // The manuals do not say how narrower products are summed. This rounds once, from double precision.
                _ => a * b + sum,
            }
        });
        let bits = match opcode.accumulator {
            Element::Float(format) => format.round(sum, Rounding::NearestEven),
            _ if matrix.clamp => sum as i32 as u64,
            _ => sum as i64 as u64,
        };
        (slot, bits)
    }));
    for ((lane, item), bits) in results {
        let low = first_bit(matrix, opcode.accumulator, item, layout.accumulator_stride(opcode.accumulator));
        registers.set_bits(matrix.destination, lane, low, opcode.accumulator.width(), bits);
    }
    Ok(())
}

/// The step that each stored element of a sparse `A` stands for, row after row.
fn sparse_steps(matrix: &Matrix, (indices, first_bit): (Span, u32), registers: &Registers) -> Vec<usize> {
    let layout = matrix.layout;
    let stored = layout.depth(Multiplicand::A);
    let step = |at: usize| {
        let (lane, item) = layout.multiplicand(Multiplicand::A, matrix.inputs[0].element, 0, at / stored, at % stored);
        at % stored / 2 * 4 + registers.bits(indices, lane, first_bit + 2 * item as u32, 2) as usize
    };
    (0..layout.opcode.size * stored).map(step).collect()
}

/// The rows of `A` or the columns of `B`, scaled, for one block after another.
fn lines(matrix: &Matrix, which: Multiplicand, multiplicand: &MatrixInput, registers: &Registers) -> Vec<f64> {
    let layout = matrix.layout;
    let size = layout.opcode.size;
    let depth = layout.depth(which);
    let blocks = layout.blocks(which);
    let mut numbers = Vec::with_capacity(blocks * size * depth);
    for (block, line) in (0..blocks * size).map(|at| (at / size, at % size)) {
        for step in 0..depth {
            let slot = layout.multiplicand(which, multiplicand.element, block, line, step);
            let scale = match multiplicand.scale {
                None => 1.0,
                Some(Scale::Constant(exponent)) => power_of_two(exponent),
                Some(Scale::Lanes { register, byte }) => {
                    power_of_two(registers.bits(register, layout.scale_lane(line, step), 8 * byte, 8))
                }
                Some(Scale::Bytes { operand, first_lane, steps, format }) => {
                    let bits = match operand {
                        Operand::Registers(span) if span.is_vector() => {
                            let lane = (first_lane + block * size + line) % registers.wave_size;
                            registers.bits(span, lane, 8 * (step / steps) as u32, 8)
                        }
                        uniform => field(registers.uniform(uniform), 0, 8),
                    };
                    format.map_or_else(|| power_of_two(bits), |format| format.to_f64(bits))
                }
            };
            numbers.push(scale * read(matrix, multiplicand, slot, multiplicand.element.width(), registers));
        }
    }
    numbers
}

fn is_repeated(multiplicand: &MatrixInput, registers: &Registers) -> bool {
    let repeats = |row: &Lanes<u32>| row[..registers.wave_size].chunks(16).all(|group| *group == row[..16]);
    multiplicand.operand.registers().is_some_and(|span| registers.rows(span).iter().all(repeats))
}

/// Where an item starts among a lane's bits.
fn first_bit(matrix: &Matrix, element: Element, item: usize, stride: u32) -> u32 {
    item as u32 * stride + if matrix.is_high && stride > element.width() { 16 } else { 0 }
}

/// An element as a number. Every integer here, and every sum of them, is exact as a double.
fn read(matrix: &Matrix, input: &MatrixInput, (lane, item): Slot, stride: u32, registers: &Registers) -> f64 {
    let element = input.element;
    let width = element.width();
    let bits = match input.operand {
        Operand::Registers(span) => {
            let lane = input.shuffle.from[lane].map_or(lane, usize::from);
            registers.bits(span, lane, first_bit(matrix, element, item, stride), width)
        }
        constant if element == Element::Float(Format::BF16) => registers.uniform(constant) >> 16,
        constant => field(registers.uniform(constant), 0, width),
    };
    let number = match element {
        Element::Float(layout) if width == 8 => Eight { layout, has_one_zero: matrix.has_one_zero }.to_f64(bits),
        Element::Float(format) => format.to_f64(bits),
        Element::Truncated => Format::TF32.to_f64(bits >> 13),
        Element::Integer(_) if input.is_signed => sign_extend(bits, width) as f64,
        Element::Integer(_) => bits as f64,
    };
    let number = if input.abs { number.abs() } else { number };
    if input.negates[item % 2] { -number } else { number }
}
