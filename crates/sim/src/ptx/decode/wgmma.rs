//! `wgmma`: Hopper's products for a group of four warps, each of which has 16 rows of the result.

use std::ops::Range;

use super::Decoder;
use super::mma::{Shape, accumulates};
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::parse::Operand;
use crate::ptx::program::Src;
use crate::ptx::types::Type;
use crate::ptx::units::in_rank;
use crate::ptx::units::matrix::{Fragment, Layout, Matrix};
use crate::ptx::units::shared_matrix::{Chunk, Packing, SharedMatrix, load_chunk};
use crate::runtime::FaultKind;

const WARPS: usize = 4;
const ROWS_PER_WARP: usize = 16;

pub(super) fn wgmma(d: &mut Decoder) -> Parsed<()> {
    d.sync_aligned()?;
    match d.one_of(&["fence", "commit_group", "wait_group", "mma_async"])? {
        "fence" => Ok(()),
        "commit_group" => d.full_warp(Vec::new(), |step| {
            step.commit_products();
            Ok(())
        }),
        "wait_group" => {
            let pending = d.immediate()?;
            d.full_warp(Vec::new(), move |step| step.wait_for_products(pending))
        }
        _ => multiply(d),
    }
}

enum Source {
    Registers(Vec<Src>),
    Descriptor(Src),
}

struct Multiplicand {
    source: Source,
    packing: Packing,
    is_negated: bool,
}

impl Multiplicand {
    fn new(source: Source, ty: Type) -> Multiplicand {
        let packing = Packing { ty, per_chunk: 128 / ty.bits as usize, is_transposed: false };
        Multiplicand { source, packing, is_negated: false }
    }

    /// `chunks` gets what is read of shared memory.
    fn read(
        &self,
        step: &mut Step,
        rows: Range<usize>,
        depth: usize,
        chunks: &mut Vec<(u64, Chunk)>,
    ) -> Result<Matrix, FaultKind> {
        let mut matrix = match &self.source {
            Source::Registers(srcs) => {
                Fragment::new(Layout::Multiplicand, self.packing.ty, rows.len(), depth).read(&step.registers(srcs))
            }
            Source::Descriptor(src) => {
                let thread = step.thread();
                let rank = step.machine.cluster_rank() as u64;
                SharedMatrix::of_wgmma(step.uniform(*src)?).read(self.packing, rows, depth, |address| {
                    let address = in_rank(address, rank);
                    load_chunk(&mut step.machine.memory, thread, address)
                        .inspect(|&chunk| chunks.push((address, chunk)))
                })?
            }
        };
        if self.is_negated {
            matrix.scale(-1.0);
        }
        Ok(matrix)
    }
}

/// An immediate that must be `off` or `on`.
fn switch(d: &mut Decoder, off: i64, on: i64) -> Parsed<bool> {
    match d.immediate()? as i64 {
        value if value == off || value == on => Ok(value == on),
        value => Err(format!("expected {off} or {on}, not {value}")),
    }
}

fn multiply(d: &mut Decoder) -> Parsed<()> {
    if d.flag("sp") {
        return Err("sparse matrices are not supported".into());
    }
    let Shape { m, n, k } = d.matrix_shape()?;
    let result = d.element_type()?;
    let a_type = d.element_type()?;
    let b_type = d.element_type()?;
    let saturates = result == Type::S32 && d.flag("satfinite");
    let term = d.term(a_type)?;
    let is_known_shape =
        m == WARPS * ROWS_PER_WARP && (8..=256).contains(&n) && n % 8 == 0 && k * a_type.bits as usize == 256;
    if !is_known_shape || a_type.bits != b_type.bits || a_type.bits == 64 || !accumulates(result, a_type) {
        return Err("these types do not go with this shape".into());
    }

    let result = Fragment::new(Layout::Accumulator, result, ROWS_PER_WARP, n);
    let dsts = d.fragment_dsts(result)?;
    let accumulators = Vec::from_iter(dsts.iter().map(|dst| Src::Slot(dst.slot)));
    let a_source = match d.operands.front() {
        Some(Operand::Vector(_)) => Source::Registers(d.src_words(Type::B32, 4, Type::accepts)?),
        _ => Source::Descriptor(d.src(Type::B64)?),
    };
    let mut multiplicands =
        [Multiplicand::new(a_source, a_type), Multiplicand::new(Source::Descriptor(d.src(Type::B64)?), b_type)];
    let adds = d.src(Type::PRED)?;
    for multiplicand in multiplicands.iter_mut().filter(|_| a_type.format().is_some()) {
        multiplicand.is_negated = switch(d, 1, -1)?;
    }
    for multiplicand in
        multiplicands.iter_mut().filter(|it| a_type.bits == 16 && matches!(it.source, Source::Descriptor(_)))
    {
        multiplicand.packing.is_transposed = switch(d, 0, 1)?;
    }

    d.full_warp(Vec::new(), move |step| {
        let first_row = step.warp() % WARPS * ROWS_PER_WARP;
        let mut chunks = Vec::new();
        let a = multiplicands[0].read(step, first_row..first_row + ROWS_PER_WARP, k, &mut chunks)?;
        let b = multiplicands[1].read(step, 0..n, k, &mut chunks)?;
        let mut accumulators = match step.uniform(adds)? {
            0 => Matrix::zeros(ROWS_PER_WARP, n),
            _ => result.read(&step.registers(&accumulators)),
        };
        accumulators.accumulate(&a, &b, term);
        step.set_registers(&dsts, &result.write(&accumulators, saturates));
        step.begin_product(&dsts, chunks);
        Ok(())
    })
}
