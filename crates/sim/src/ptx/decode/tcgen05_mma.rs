//! `tcgen05.mma`: one thread's product into tensor memory, whose shape and types are in a register.
//!
//! From PTX ISA 9.1: "Instruction descriptor", "Packing formats of elements", "Data Path Layout Organization" and
//! "Block Scaling for tcgen05.mma".

use std::ops::Range;

use super::Decoder;
use super::tcgen05::{CtaGroup, place};
use crate::bits::{bit, field};
use crate::ptx::Parsed;
use crate::ptx::parse::Operand;
use crate::ptx::program::{Address, Src};
use crate::ptx::types::Type;
use crate::ptx::units::matrix::{Matrix, Scale, Term, element_type, rounded, value};
use crate::ptx::units::shared_matrix::{Packing, SharedMatrix, load_chunk};
use crate::ptx::units::tensor_memory::{LANES, Place, TensorMemory};
use crate::ptx::units::{Units, in_rank};
use crate::runtime::{FaultKind, Machine};

/// What a `.kind` fixes.
struct Kind {
    name: &'static str,
    /// The types of multiplicands by their codes.
    multiplicands: &'static [&'static str],
    /// The room that one takes.
    bits: u32,
    /// How many blocks along k have scales of their own, unless the instruction says otherwise.
    blocks: Option<usize>,
}

const SMALL_FLOATS: &[&str] = &["e4m3", "e5m2", "", "e2m3", "e3m2", "e2m1"];

const KINDS: &[Kind] = &[
    Kind { name: "kind::f16", multiplicands: &["f16", "bf16"], bits: 16, blocks: None },
    Kind { name: "kind::tf32", multiplicands: &["", "", "tf32"], bits: 32, blocks: None },
    Kind { name: "kind::f8f6f4", multiplicands: SMALL_FLOATS, bits: 8, blocks: None },
    Kind { name: "kind::i8", multiplicands: &["u8", "s8"], bits: 8, blocks: None },
    Kind { name: "kind::mxf8f6f4", multiplicands: SMALL_FLOATS, bits: 8, blocks: Some(1) },
    Kind { name: "kind::mxf4", multiplicands: &["", "e2m1"], bits: 4, blocks: Some(2) },
    Kind { name: "kind::mxf4nvf4", multiplicands: &["", "e2m1"], bits: 4, blocks: Some(2) },
];

/// The fields of an instruction descriptor.
struct Descriptor {
    m: usize,
    n: usize,
    k: usize,
    result: Type,
    saturates: bool,
    /// For A and B.
    packings: [Packing; 2],
    is_negated: bool,
    scale: Scale,
    /// The first byte of a cell that holds A's scales, and B's.
    scale_bytes: [usize; 2],
}

impl Descriptor {
    fn decode(kind: &Kind, bits: u64) -> Result<Descriptor, FaultKind> {
        let is_scaled = kind.blocks.is_some();
        if bit(bits, 2) || is_scaled && bit(bits, 31) {
            return Err(FaultKind::Unsupported("a product that is sparse, or 96 long".into()));
        }
        let ty = |names: &[&str], code: u64| {
            let ty = names.get(code as usize).and_then(|name| element_type(name));
            ty.ok_or_else(|| FaultKind::Undefined(format!("instruction descriptor {bits:#x} has an invalid type")))
        };
        let packing = |low: u32, transpose: u32| {
            let ty = ty(kind.multiplicands, field(bits, low, 3))?;
            Ok::<_, FaultKind>(Packing { ty, per_chunk: 128 / kind.bits as usize, is_transposed: bit(bits, transpose) })
        };
        Ok(Descriptor {
            m: field(bits, 24, 5) as usize * 16,
            n: field(bits, 17, 6) as usize * 8,
            k: 256 / kind.bits as usize,
            result: if is_scaled { Type::F32 } else { ty(&["f16", "f32", "s32"], field(bits, 4, 2))? },
            saturates: bit(bits, 3),
            packings: [packing(7, 15)?, packing(10, 16)?],
            is_negated: bit(bits, 13) != bit(bits, 14),
            scale: if bit(bits, 23) { Scale::Ue8m0 } else { Scale::Ue4m3 },
            scale_bytes: [29, 4].map(|low| field(bits, low, 2) as usize),
        })
    }
}

#[derive(Clone, Copy)]
enum MultiplicandA<Shared, Tensor> {
    Shared(Shared),
    Tensor(Tensor),
}

/// An instruction with the values of its operands.
struct Product {
    descriptor: Descriptor,
    /// The position of the cluster's first block, and the ranks of those that share the product.
    first_resident: usize,
    ranks: Range<usize>,
    result: Place,
    a: MultiplicandA<SharedMatrix, Place>,
    b: SharedMatrix,
    /// How many blocks have scales, and where those of A and B are.
    scales: Option<(usize, [Place; 2])>,
    /// A bit for each lane of each block that is left as it is.
    disabled_lanes: Vec<u64>,
    /// What the result is multiplied by first, if it is kept at all.
    kept: Option<f64>,
}

impl Product {
    /// The rows of the result that each block has.
    fn rows(&self) -> usize {
        self.descriptor.m / self.ranks.len()
    }

    fn check(&self) -> Result<(), FaultKind> {
        let Descriptor { m, n, .. } = self.descriptor;
        let is_known = [64, LANES].contains(&self.rows()) && (1..=256).contains(&n) && n % (8 * self.ranks.len()) == 0;
        if !is_known {
            Err(FaultKind::Undefined(format!("there is no product of {m} rows by {n} columns")))
        } else if self.rows() < LANES && self.scales.is_some() {
            Err(FaultKind::Unsupported("a scaled product with 64 rows in a block".into()))
        } else {
            Ok(())
        }
    }

    /// The lane of a row. A lone block's 64 rows take half of each warp's lanes.
    fn lane(&self, row: usize) -> usize {
        if self.descriptor.m == 64 { row / 16 * 32 + row % 16 } else { row }
    }

    /// The 64 rows of a block in a pair have the second half of their columns in the upper lanes.
    fn result_place(&self, row: usize, column: usize) -> Place {
        let half = self.descriptor.n / 2;
        match self.ranks.len() == 2 && self.rows() == 64 {
            true => self.result.plus(row + column / half * 64, column % half),
            false => self.result.plus(self.lane(row), column),
        }
    }

    fn read_tensor_a(&self, memory: &mut TensorMemory, start: Place) -> Result<Matrix, FaultKind> {
        let Packing { ty, per_chunk, .. } = self.descriptor.packings[0];
        let ty = Type { bits: 128 / per_chunk as u32, ..ty };
        Matrix::try_from_fn(self.rows(), self.descriptor.k, |row, k| {
            let position = k * ty.bits as usize;
            let cell = memory.cell(start.plus(self.lane(row), position / 32))?;
            Ok(value(ty, u64::from(*cell >> (position % 32))))
        })
    }

    /// Scales A or B. Each 32 of its rows have a column of scales.
    fn scale(&self, memory: &mut TensorMemory, multiplicand: usize, matrix: &mut Matrix) -> Result<(), FaultKind> {
        let Some((blocks, places)) = self.scales else { return Ok(()) };
        matrix.scale_blocks(blocks, |row, block| {
            let bytes = memory.cell(places[multiplicand].plus(row % 32, row / 32))?.to_le_bytes();
            let byte = bytes.get(self.descriptor.scale_bytes[multiplicand] + block);
            let byte = byte.ok_or_else(|| FaultKind::Undefined("the scales' id is out of range".into()))?;
            Ok(self.descriptor.scale.value(*byte))
        })
    }

    fn run(self, units: &mut Units, machine: &mut Machine, thread: usize) -> Result<(), FaultKind> {
        let Descriptor { n, k, result, saturates, packings, is_negated, .. } = self.descriptor;
        let mut read = |matrix: SharedMatrix, packing: Packing, rows: usize, rank: usize| {
            let load = |address| load_chunk(&mut machine.memory, thread, in_rank(address, rank as u64));
            matrix.read(packing, 0..rows, k, load)
        };
        for (index, rank) in self.ranks.clone().enumerate() {
            let memory = units.tensor_memory(self.first_resident + rank);
            let mut a = match self.a {
                MultiplicandA::Shared(matrix) => read(matrix, packings[0], self.rows(), rank)?,
                MultiplicandA::Tensor(start) => self.read_tensor_a(memory, start)?,
            };
            // Each block of a pair holds half of B.
            let mut b = Matrix::zeros(0, k);
            for holder in self.ranks.clone() {
                b.append(read(self.b, packings[1], n / self.ranks.len(), holder)?);
            }
            self.scale(memory, 0, &mut a)?;
            self.scale(memory, 1, &mut b)?;
            if is_negated {
                a.scale(-1.0);
            }
            let mut accumulators = Matrix::try_from_fn(self.rows(), n, |row, column| {
                let cell = *memory.cell(self.result_place(row, column))?;
                Ok::<_, FaultKind>(self.kept.map_or(0.0, |factor| factor * value(result, cell.into())))
            })?;
            accumulators.accumulate(&a, &b, Term::Product);
            for (row, column) in (0..self.rows()).flat_map(|row| (0..n).map(move |column| (row, column))) {
                let place = self.result_place(row, column);
                let mask = self.disabled_lanes.get((index * LANES + place.lane) / 32);
                if !mask.is_some_and(|&mask| bit(mask, place.lane as u32 % 32)) {
                    *memory.cell(place)? = rounded(result, accumulators[(row, column)], saturates) as u32;
                }
            }
        }
        Ok(())
    }
}

/// Takes the modifiers and operands of the scales.
fn scales(d: &mut Decoder, kind: &Kind) -> Parsed<Option<(usize, [Address; 2])>> {
    let Some(usual_blocks) = kind.blocks else { return Ok(None) };
    d.one_of(&["block_scale"])?;
    let blocks = match d.any_of(&["scale_vec::1X", "scale_vec::2X", "scale_vec::4X", "block16", "block32"]) {
        Some("scale_vec::1X") => 1,
        Some("scale_vec::2X") => 2,
        Some("scale_vec::4X" | "block16") => 4,
        _ => usual_blocks,
    };
    Ok(Some((blocks, [d.tensor_address()?, d.tensor_address()?])))
}

pub(super) fn multiply(d: &mut Decoder) -> Parsed<()> {
    if d.any_of(&["sp", "ws"]).is_some() {
        return Err("sparse and weight-stationary products are not supported".into());
    }
    let group = CtaGroup::decode(d)?;
    let kind = d.take(|name| KINDS.iter().find(|kind| kind.name == name)).ok_or("it needs a kind")?;
    // The collector is a cache.
    d.take(|name| name.strip_prefix("collector::a::"));
    let result = d.tensor_address()?;
    let a: MultiplicandA<Src, Address> = match d.operands.front() {
        Some(Operand::Address { .. }) => MultiplicandA::Tensor(d.tensor_address()?),
        _ => MultiplicandA::Shared(d.src(Type::B64)?),
    };
    let b = d.src(Type::B64)?;
    let descriptor = d.src(Type::B32)?;
    let scales = scales(d, kind)?;
    let disabled_lanes = match d.operands.front() {
        Some(Operand::Vector(_)) => d.src_words(Type::B32, group.0 * LANES / 32, Type::accepts)?,
        _ => Vec::new(),
    };
    let adds = d.src(Type::PRED)?;
    let halvings = if d.has_more() { d.immediate()?.min(64) as i32 } else { 0 };
    d.each_thread(move |step| {
        let (first_resident, ranks) = group.blocks(step)?;
        let product = Product {
            descriptor: Descriptor::decode(kind, step.get(descriptor))?,
            first_resident,
            ranks,
            result: place(step, result),
            a: match a {
                MultiplicandA::Shared(src) => MultiplicandA::Shared(SharedMatrix::of_tcgen05(step.get(src))?),
                MultiplicandA::Tensor(address) => MultiplicandA::Tensor(place(step, address)),
            },
            b: SharedMatrix::of_tcgen05(step.get(b))?,
            scales: scales.map(|(blocks, addresses)| (blocks, addresses.map(|address| place(step, address)))),
            disabled_lanes: disabled_lanes.iter().map(|&src| step.get(src)).collect(),
            kept: (step.get(adds) != 0).then(|| 0.5f64.powi(halvings)),
        };
        product.check()?;
        step.units.enqueue(
            step.machine,
            step.thread(),
            Box::new(|units, machine, waiter| product.run(units, machine, waiter)),
        );
        Ok(())
    })
}
