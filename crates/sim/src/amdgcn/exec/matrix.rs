//! Matrix products. Every lane takes part, whatever `exec` holds.

use crate::amdgcn::instruction::{Field, Matrix, MatrixInput, Operand};
use crate::amdgcn::isa::matrix::{Element, Slot};
use crate::amdgcn::isa::narrow::Eight;
use crate::amdgcn::registers::{Lanes, Registers};
use crate::bits::{field, sign_extend};
use crate::float::{Format, Rounding};
use crate::runtime::FaultKind;

pub fn execute(matrix: &Matrix, registers: &mut Registers) -> Result<(), FaultKind> {
    let Matrix { layout, inputs: [a, b, c], .. } = matrix;
    let opcode = layout.opcode;
    let (size, depth) = (opcode.size, opcode.depth);
    if layout.repeats_factors() && ![a, b].into_iter().all(|factor| is_repeated(factor, registers)) {
        return Err(FaultKind::Undefined("the factors of a WMMA differ between groups of 16 lanes".into()));
    }
    // The lines of every block, one after another.
    let [rows, columns] = [(a, opcode.factors[0]), (b, opcode.factors[1])].map(|(input, element)| {
        let slots =
            (0..opcode.blocks * size * depth).map(|at| layout.factor(at / depth / size, at / depth % size, at % depth));
        Vec::from_iter(slots.map(|slot| read(matrix, input, element, slot, element.width(), registers)))
    });
    let stride = layout.sum_stride();
    let results = Vec::from_iter((0..opcode.blocks * size * size).map(|at| {
        let (block, row, column) = (at / size / size, at / size % size, at % size);
        let slot = layout.sum(block, row, column);
        let pairs =
            rows[(block * size + row) * depth..][..depth].iter().zip(&columns[(block * size + column) * depth..]);
        let addend = read(matrix, c, opcode.sum, slot, stride, registers);
        let sum = pairs.fold(addend, |sum, (&a, &b)| match opcode.factors[0] {
            Element::Float(Format::F32) => (a as f32).mul_add(b as f32, sum as f32).into(),
            Element::Float(Format::F64) => a.mul_add(b, sum),
            // The manuals do not say how narrower products are summed. This rounds once, from double precision.
            _ => a * b + sum,
        });
        let bits = match opcode.sum {
            Element::Float(format) => format.round(sum, Rounding::NearestEven),
            _ if matrix.clamp => sum as i32 as u64,
            _ => sum as i64 as u64,
        };
        (slot, bits)
    }));
    let rows = registers.rows_mut(matrix.destination);
    for ((lane, item), bits) in results {
        let low = first_bit(matrix, opcode.sum, item, stride);
        let part = Field { low: low % 32, width: opcode.sum.width().min(32) };
        for (row, shift) in rows[low as usize / 32..].iter_mut().zip((0..opcode.sum.width()).step_by(32)) {
            row[lane] = part.insert(row[lane].into(), bits >> shift) as u32;
        }
    }
    Ok(())
}

fn is_repeated(factor: &MatrixInput, registers: &Registers) -> bool {
    let repeats = |row: &Lanes<u32>| row[..registers.wave_size].chunks(16).all(|group| *group == row[..16]);
    factor.operand.registers().is_some_and(|span| registers.rows(span).iter().all(repeats))
}

/// Where an item starts among a lane's bits.
fn first_bit(matrix: &Matrix, element: Element, item: usize, stride: u32) -> u32 {
    item as u32 * stride + if matrix.is_high && stride > element.width() { 16 } else { 0 }
}

/// An element as a number. Every integer here, and every sum of them, is exact as a double.
fn read(matrix: &Matrix, input: &MatrixInput, element: Element, slot: Slot, stride: u32, registers: &Registers) -> f64 {
    let ((lane, item), width) = (slot, element.width());
    let bits = match input.operand {
        Operand::Registers(span) => {
            let (lane, low) =
                (input.shuffle.from[lane].map_or(lane, usize::from), first_bit(matrix, element, item, stride));
            let words = registers.rows(span)[low as usize / 32..].iter().take(2);
            field(words.rev().fold(0, |bits, row| bits << 32 | u64::from(row[lane])), low % 32, width)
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
