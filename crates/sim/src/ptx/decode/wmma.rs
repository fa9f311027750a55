//! `wmma`: loads, products and stores of fragments whose layout is opaque.

use super::Decoder;
use super::mma::{Shape, accumulates};
use crate::bits::{low_mask, read_le};
use crate::float::Format;
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::program::{Address, Src};
use crate::ptx::types::Type;
use crate::ptx::units::matrix::{Fragment, Layout, element_type};
use crate::runtime::{FaultKind, Space};

/// The fragment for operand `a`, `b`, `c` or `d` (PTX ISA 9.1, "Matrix Fragments for WMMA"). B is held transposed.
fn fragment(operand: &str, Shape { m, n, k }: Shape, ty: Type) -> Parsed<Fragment> {
    let multiplicand_bits: &[u32] = match (m, n, k) {
        (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => &[8, 16],
        (16, 16, 8) => &[32],
        (8, 8, 4) => &[64],
        (8, 8, 32) => &[4],
        (8, 8, 128) => &[1],
        _ => return Err("there is no such shape".into()),
    };
    let multiplicand = |rows| match Fragment::new(Layout::Opaque, ty, rows, k) {
        _ if !multiplicand_bits.contains(&ty.bits) => Err("this type does not go with this shape".into()),
        fragment if ty.format() == Some(Format::F16) => Ok(Fragment { length: 16, ..fragment }),
        fragment => Ok(fragment),
    };
    match operand {
        "a" => multiplicand(m),
        "b" => multiplicand(n),
        _ if ty.bits < 16 => Err("an accumulator cannot have this type".into()),
        _ => Ok(Fragment::new(Layout::Opaque, ty, m, n)),
    }
}

pub(super) fn wmma(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["sync"])?;
    d.flag("aligned");
    let shape = d.matrix_shape()?;
    match d.one_of(&["load", "store", "mma"])? {
        "load" => load(d, shape),
        "store" => store(d, shape),
        _ => multiply(d, shape),
    }
}

/// Where a fragment's matrix is in memory.
#[derive(Clone, Copy)]
struct Placement {
    address: Address,
    /// In elements.
    stride: Src,
    /// Whether the fragment's rows are contiguous, and not its columns.
    is_by_rows: bool,
    bits: u32,
}

impl Placement {
    /// Takes the stride, which is the last operand if there is one.
    fn decode(d: &mut Decoder, operand: &str, fragment: Fragment, address: Address) -> Parsed<Placement> {
        let is_by_rows = (d.one_of(&["row", "col"])? == "row") != (operand == "b");
        let packed = if is_by_rows { fragment.columns } else { fragment.rows };
        let stride = if d.has_more() { d.src(Type::U32)? } else { d.builder.constant(packed as u64)? };
        Ok(Placement { address, stride, is_by_rows, bits: fragment.ty.bits })
    }

    /// The space and the address of an element's first byte, and its first bit there.
    fn locate(self, step: &Step, (row, column): (usize, usize)) -> (Space, u64, u64) {
        let (line, position) = if self.is_by_rows { (row, column) } else { (column, row) };
        let bit = (line as u64 * step.get(self.stride) + position as u64) * u64::from(self.bits);
        let (space, start) = step.address(self.address);
        (space, start.wrapping_add(bit / 8), bit % 8)
    }
}

fn load(d: &mut Decoder, shape: Shape) -> Parsed<()> {
    let operand = d.one_of(&["a", "b", "c"])?;
    let space = d.space();
    let fragment = fragment(operand, shape, d.element_type()?)?;
    let dsts = d.fragment_dsts(fragment)?;
    let address = d.address(space)?;
    let placement = Placement::decode(d, operand, fragment, address)?;
    d.full_warp(Vec::new(), move |step| {
        let thread = step.thread();
        let size = fragment.ty.size();
        let mut elements = Vec::new();
        for index in 0..fragment.rows * fragment.columns {
            let (space, address, bit) = placement.locate(step, (index / fragment.columns, index % fragment.columns));
            let bytes = step.machine.memory.load(thread, space, address, size, size as u64)?;
            elements.push(read_le(bytes) >> bit & low_mask(fragment.ty.bits));
        }
        step.set_registers(&dsts, &fragment.pack(|(row, column)| elements[row * fragment.columns + column]));
        Ok(())
    })
}

fn store(d: &mut Decoder, shape: Shape) -> Parsed<()> {
    let operand = d.one_of(&["d"])?;
    let space = d.space();
    let fragment = fragment(operand, shape, d.element_type()?)?;
    let address = d.address(space)?;
    let srcs = d.fragment_srcs(fragment)?;
    let placement = Placement::decode(d, operand, fragment, address)?;
    d.full_warp(Vec::new(), move |step| {
        let thread = step.thread();
        let size = fragment.ty.size();
        let mut elements = Vec::new();
        fragment.unpack(&step.registers(&srcs), |place, bits| elements.push((placement.locate(step, place), bits)));
        elements.into_iter().try_for_each(|((space, address, _), bits)| -> Result<(), FaultKind> {
            step.machine.memory.store(thread, space, address, &bits.to_le_bytes()[..size], size as u64)
        })
    })
}

fn multiply(d: &mut Decoder, shape: Shape) -> Parsed<()> {
    // The loads have dealt with the layouts.
    d.one_of(&["row", "col"]).and(d.one_of(&["row", "col"]))?;
    let types = Vec::from_iter(std::iter::from_fn(|| d.take(element_type)));
    let half = element_type("f16").expect("it is a type");
    let [result, a, b, c] = match types[..] {
        [result, c] => [result, half, half, c],
        [result, a, b, c] => [result, a, b, c],
        _ => return Err("it needs two types or four".into()),
    };
    if !accumulates(result, a) || !accumulates(c, b) {
        return Err("these types do not go together".into());
    }
    _ = a.bits == 64 && d.flag("rn");
    let saturates = result == Type::S32 && d.flag("satfinite");
    let term = d.term(a)?;
    let result = fragment("d", shape, result)?;
    let operands = [fragment("a", shape, a)?, fragment("b", shape, b)?, fragment("c", shape, c)?];
    let dsts = d.fragment_dsts(result)?;
    let srcs = [d.fragment_srcs(operands[0])?, d.fragment_srcs(operands[1])?, d.fragment_srcs(operands[2])?];
    d.full_warp(Vec::new(), move |step| {
        let [a, b, mut accumulators] = [0, 1, 2].map(|index| operands[index].read(&step.registers(&srcs[index])));
        accumulators.accumulate(&a, &b, term);
        step.set_registers(&dsts, &result.write(&accumulators, saturates));
        Ok(())
    })
}
