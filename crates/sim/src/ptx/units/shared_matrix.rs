//! Matrices in shared memory, as the descriptors of `wgmma` and `tcgen05` lay them out.
//!
//! From PTX ISA 9.1: "Swizzling Modes", "Canonical Layouts", "Matrix Descriptor Format" and "Shared memory descriptor".

use std::ops::Range;

use super::matrix::{Matrix, value};
use crate::bits::{bit, field};
use crate::ptx::types::Type;
use crate::runtime::{FaultKind, Memory, Space};

/// The unit that swizzles and bulk copies move.
pub const CHUNK: usize = 16;
pub type Chunk = [u8; CHUNK];

/// A permutation of the atoms within each 128 bytes, chosen by the low bits of the number of those 128 bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Swizzle {
    /// The bytes that the atoms are permuted within.
    pub span: u64,
    pub atom: u64,
}

impl Swizzle {
    pub const NONE: Swizzle = Swizzle::of(16);
    pub const WIDE_ATOMS: Swizzle = Swizzle { span: 128, atom: 32 };

    pub const fn of(span: u64) -> Swizzle {
        Swizzle { span, atom: CHUNK as u64 }
    }

    /// The pattern starts `phase` times 128 bytes after a multiple of its period.
    pub fn apply(self, address: u64, phase: u64) -> u64 {
        address ^ ((address / 128).wrapping_sub(phase) % (self.span / self.atom) * self.atom)
    }
}

#[derive(Clone, Copy)]
pub struct SharedMatrix {
    start: u64,
    leading: u64,
    stride: u64,
    swizzle: Swizzle,
    base_offset: u64,
}

/// The elements of a multiplicand.
#[derive(Clone, Copy)]
pub struct Packing {
    pub ty: Type,
    /// They are packed from the start of each chunk. Padding follows those of 4 or 6 bits that count as bytes.
    pub per_chunk: usize,
    /// Whether a chunk runs along m or n, and not along k.
    pub is_transposed: bool,
}

impl SharedMatrix {
    fn new(descriptor: u64, swizzle: Swizzle) -> Self {
        let [start, leading, stride] = [0, 16, 32].map(|low| field(descriptor, low, 14) << 4);
        SharedMatrix { start, leading, stride, swizzle, base_offset: field(descriptor, 49, 3) }
    }

    pub fn of_wgmma(descriptor: u64) -> Self {
        let swizzle = match field(descriptor, 62, 2) {
            0 => Swizzle::NONE,
            mode => Swizzle::of(256 >> mode),
        };
        Self::new(descriptor, swizzle)
    }

    pub fn of_tcgen05(descriptor: u64) -> Result<Self, FaultKind> {
        if bit(descriptor, 52) {
            return Err(FaultKind::Unsupported("a matrix descriptor with an absolute leading address".into()));
        }
        let swizzle = match field(descriptor, 61, 3) {
            0 => Swizzle::NONE,
            1 => Swizzle::WIDE_ATOMS,
            mode @ (2 | 4 | 6) => Swizzle::of(256 >> (mode / 2)),
            mode => return Err(FaultKind::Undefined(format!("a matrix descriptor with swizzling mode {mode}"))),
        };
        Ok(Self::new(descriptor, swizzle))
    }

    /// The shared address, in a block of rank 0, of a line's `chunk`th chunk. A transposed matrix's lines go along k.
    pub fn chunk_address(self, line: usize, chunk: usize, is_transposed: bool) -> u64 {
        let line = line as u64;
        let byte = (chunk * CHUNK) as u64;
        let span = self.swizzle.span;
        let atom_lines = if self.swizzle == Swizzle::WIDE_ATOMS { 4 } else { 8 };
        let (across_lines, along_line) = match is_transposed && self.swizzle == Swizzle::NONE {
            true => (self.leading, self.stride),
            false => (self.stride, self.leading),
        };
        let offset =
            line / atom_lines * across_lines + line % atom_lines * span + byte / span * along_line + byte % span;
        Memory::FIRST_SHARED + self.swizzle.apply(self.start + offset, self.base_offset)
    }

    /// Some rows of a multiplicand that is `depth` long along k. `load` gives the chunk at an address.
    pub fn read(
        self,
        Packing { ty, per_chunk, is_transposed }: Packing,
        rows: Range<usize>,
        depth: usize,
        mut load: impl FnMut(u64) -> Result<Chunk, FaultKind>,
    ) -> Result<Matrix, FaultKind> {
        let mut matrix = Matrix::zeros(rows.len(), depth);
        let (lines, along) = if is_transposed { (0..depth, rows.clone()) } else { (rows.clone(), 0..depth) };
        for line in lines {
            for chunk in along.start / per_chunk..along.end.div_ceil(per_chunk) {
                let bits = u128::from_le_bytes(load(self.chunk_address(line, chunk, is_transposed))?);
                let first = chunk * per_chunk;
                for position in first.max(along.start)..along.end.min(first + per_chunk) {
                    let (row, k) = if is_transposed { (position, line) } else { (line, position) };
                    matrix[(row - rows.start, k)] = value(ty, (bits >> ((position - first) as u32 * ty.bits)) as u64);
                }
            }
        }
        Ok(matrix)
    }
}

pub fn load_chunk(memory: &mut Memory, thread: usize, address: u64) -> Result<Chunk, FaultKind> {
    let bytes = memory.load(thread, Space::Shared, address, CHUNK, CHUNK as u64)?;
    Ok(bytes.try_into().expect("a chunk was loaded"))
}
