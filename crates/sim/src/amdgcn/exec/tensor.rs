//! gfx1250's tensor data mover, which copies a tile of up to five dimensions between memory and LDS.
//!
//! From the CDNA5 ISA, "Tensor DMA Descriptor". How padding and iteration are coded is from rocjitsu, AMD's emulator.

use std::ops::Range;

use super::segments::{Place, Segments};
use crate::amdgcn::instruction::Tensor;
use crate::amdgcn::isa::memory::arrive;
use crate::amdgcn::registers::Registers;
use crate::bits::{low_mask, read_le};
use crate::runtime::{FaultKind, Memory, Space};

/// One of the descriptor's groups of SGPRs. One that is left out is all zeros.
#[derive(Default)]
struct Group([u32; 10]);

impl Group {
    fn field(&self, low: usize, width: u32) -> u64 {
        let dwords = self.0[low / 32..][..3].iter().rev().fold(0, |bits, &dword| bits << 32 | u128::from(dword));
        (dwords >> (low % 32)) as u64 & low_mask(width)
    }

    fn has(&self, position: usize) -> bool {
        self.field(position, 1) == 1
    }
}

/// Beyond the first, whose elements are adjacent.
struct Dimension {
    tile: u64,
    tensor: u64,
    stride: u64,
}

/// A run of the tile along its first dimension. Both places count elements.
struct Row {
    /// `None` if it is outside the tensor.
    in_memory: Option<u64>,
    in_lds: u64,
}

/// The rows of the tile, each `width` long.
fn rows(groups: &[Group; 4], width: u64) -> Box<dyn Iterator<Item = Row> + '_> {
    let [head, shape, third, fourth] = groups;
    let mut dimensions = vec![
        Dimension { tile: shape.field(128, 16), tensor: shape.field(80, 32), stride: shape.field(160, 48) },
        Dimension { tile: shape.field(144, 16), tensor: third.field(0, 32), stride: shape.field(208, 48) },
        Dimension { tile: third.field(112, 16), tensor: third.field(32, 32), stride: third.field(64, 48) },
        Dimension { tile: fourth.field(80, 16), tensor: fourth.field(48, 32), stride: fourth.field(0, 48) },
    ];
    let is_gather = head.has(31);
    if is_gather {
        let Dimension { tile, tensor, stride } = dimensions[0];
        let bits = if head.has(30) { 32 } else { 16 };
        let indices = [third, fourth]
            .into_iter()
            .flat_map(move |group| (0..128).step_by(bits).map(move |low| group.field(low, bits as u32)));
        let row = move |(index, number): (u64, u64)| Row {
            in_memory: (index < tensor).then(|| index.wrapping_mul(stride)),
            in_lds: number * width,
        };
        return Box::new(indices.zip(0..tile).map(row));
    }
    // An iterated tile has its count and its steps in place of the fourth dimension.
    let is_iterated = shape.has(19);
    let Dimension { tile: repeats, tensor: lds_step, stride: memory_step } = dimensions[2];
    dimensions.truncate(if is_iterated { 2 } else { 4 });
    dimensions.retain(|dimension| dimension.tile != 0);
    let count: u64 = dimensions.iter().map(|dimension| dimension.tile).product();
    let rounds = if is_iterated { repeats + 1 } else { 1 };
    Box::new((0..count.saturating_mul(rounds)).map(move |at| {
        let round = at / count;
        let mut rest = at % count;
        let mut in_memory = Some(round.wrapping_mul(memory_step));
        for &Dimension { tile, tensor, stride } in &dimensions {
            let index = rest % tile;
            rest /= tile;
            in_memory =
                in_memory.filter(|_| index < tensor).map(|start| start.wrapping_add(index.wrapping_mul(stride)));
        }
        Row { in_memory, in_lds: round * lds_step + at % count * width }
    }))
}

/// Returns the bytes of LDS that only a wait for `tensorcnt` shows to be filled.
pub fn execute(
    tensor: &Tensor,
    registers: &Registers,
    thread: usize,
    segments: &mut Segments,
    memory: &mut Memory,
) -> Result<Vec<Range<u64>>, FaultKind> {
    let groups = tensor.groups.map(|span| {
        let mut group = Group::default();
        for (dword, index) in group.0.iter_mut().zip(0..span.map_or(0, |span| span.count.into())) {
            *dword = span.map_or(0, |span| registers.scalar(span.part(index, 1)) as u32);
        }
        group
    });
    let [head, shape, ..] = &groups;
    let mut filled: Vec<Range<u64>> = Vec::new();
    let width = shape.field(112, 16);
    if head.field(0, 2) == 0 || width == 0 {
        return Ok(filled);
    }
    let size = 1 << shape.field(16, 2);
    let padding = if shape.has(20) && !tensor.is_store { 4 * (shape.field(25, 7) + 1) } else { 0 };
    let interval = 8 << shape.field(22, 3);
    let in_lds = |address| Place { space: Space::Shared, address, thread };
    for row in rows(&groups, width) {
        for column in 0..width {
            let offset = (row.in_lds + column) * size;
            let near = in_lds(head.field(32, 32) + offset + offset / interval * padding);
            let far = row.in_memory.filter(|_| column < shape.field(48, 32)).map(|start| Place {
                space: Space::Global,
                address: head.field(64, 57).wrapping_add(start.wrapping_add(column).wrapping_mul(size)),
                thread,
            });
            let bytes = &mut [0; 8][..size as usize];
            if tensor.is_store {
                // What lies outside the tensor is not stored, and may be padding past the end of LDS.
                let Some(far) = far else { continue };
                segments.read(memory, near, bytes)?;
                segments.write(memory, far, bytes)?;
                continue;
            }
            far.map_or(Ok(0), |far| segments.read(memory, far, bytes))?;
            segments.write(memory, near, bytes)?;
            match filled.last_mut() {
                Some(last) if last.end == near.address => last.end += size,
                _ => filled.push(near.address..near.address + size),
            }
        }
    }
    let arrives = shape.has(18);
    if arrives {
        let barrier = in_lds(8 * shape.field(32, 16));
        let mut state = [0; 8];
        segments.read(memory, barrier, &mut state)?;
        segments.write(memory, barrier, &arrive(read_le(&state), 1).to_le_bytes())?;
        filled.clear();
    }
    Ok(filled)
}
