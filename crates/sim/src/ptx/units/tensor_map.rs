//! Tensor maps, and the boxes of a tensor that they describe.
//!
//! NVIDIA's layout of a map is opaque, so this one is the simulator's own, and `docs/launches.md` gives it to hosts.
//! The fields and their values are those of `tensormap.replace` (PTX ISA 9.1, table 33).

use std::ops::Range;

use super::shared_matrix::{CHUNK, Swizzle};
use crate::bits::read_le;
use crate::float::Format;
use crate::ptx::types::{Kind, Type};
use crate::runtime::FaultKind;

pub const SIZE: usize = 128;
const MAX_RANK: usize = 5;
const MAX_BOX_EXTENT: u64 = 256;
/// No box that is larger fits in shared memory.
const MAX_BOX_BYTES: u64 = 1 << 18;

#[derive(Clone, Copy)]
pub struct Field {
    offset: usize,
    size: usize,
    /// One for each dimension, or just one.
    pub count: usize,
}

impl Field {
    const ADDRESS: Field = Field::new(0, 8, 1);
    /// Less one.
    const RANK: Field = Field::new(8, 1, 1);
    const ELEMENT_TYPE: Field = Field::new(9, 1, 1);
    const INTERLEAVE: Field = Field::new(10, 1, 1);
    const SWIZZLE: Field = Field::new(11, 1, 1);
    const ATOMICITY: Field = Field::new(12, 1, 1);
    const FILL: Field = Field::new(13, 1, 1);
    const BOX_EXTENTS: Field = Field::new(16, 4, MAX_RANK);
    const EXTENTS: Field = Field::new(36, 4, MAX_RANK);
    const ELEMENT_STRIDES: Field = Field::new(56, 4, MAX_RANK);
    /// In bytes, from the second dimension on.
    const STRIDES: Field = Field::new(80, 8, MAX_RANK - 1);

    const fn new(offset: usize, size: usize, count: usize) -> Field {
        Field { offset, size, count }
    }

    pub fn named(name: &str) -> Option<Field> {
        Some(match name {
            "global_address" => Self::ADDRESS,
            "rank" => Self::RANK,
            "elemtype" => Self::ELEMENT_TYPE,
            "interleave_layout" => Self::INTERLEAVE,
            "swizzle_mode" => Self::SWIZZLE,
            "swizzle_atomicity" => Self::ATOMICITY,
            "fill_mode" => Self::FILL,
            "box_dim" => Self::BOX_EXTENTS,
            "global_dim" => Self::EXTENTS,
            "element_stride" => Self::ELEMENT_STRIDES,
            "global_stride" => Self::STRIDES,
            _ => return None,
        })
    }

    pub fn bytes(self, ordinal: usize) -> Range<usize> {
        let start = self.offset + ordinal * self.size;
        start..start + self.size
    }
}

struct Dimension {
    extent: u64,
    /// In bytes. That of the first dimension is unused.
    stride: u64,
    /// How many elements a box has, and how far apart they are.
    count: u64,
    step: u64,
}

pub struct TensorMap {
    address: u64,
    pub ty: Type,
    /// The bytes of global memory behind each chunk of shared memory. The rest is padding.
    pub chunk_size: usize,
    pub fills_with_nan: bool,
    swizzle: Swizzle,
    dimensions: Vec<Dimension>,
}

/// A chunk of a box.
pub struct Piece {
    pub shared: u64,
    /// The global address of its first byte, and which of its bytes are inside the tensor.
    pub global: u64,
    pub inside: Range<usize>,
}

fn invalid<T>(what: impl std::fmt::Display) -> Result<T, FaultKind> {
    Err(FaultKind::Undefined(format!("the tensor map is invalid: {what}")))
}

fn unsupported<T>(what: &str) -> Result<T, FaultKind> {
    Err(FaultKind::Unsupported(format!("a tensor map with {what}")))
}

impl TensorMap {
    pub fn decode(bytes: &[u8]) -> Result<TensorMap, FaultKind> {
        let get = |field: Field, ordinal: usize| read_le(&bytes[field.bytes(ordinal)]);
        const TYPES: [&str; 13] =
            ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16", "tf32", "tf32"];
        let (ty, chunk_size) = match get(Field::ELEMENT_TYPE, 0) as usize {
            13 => (Type::new(Kind::Unsigned, 4), CHUNK),
            14 => (Type::new(Kind::Unsigned, 4), 8),
            15 => return unsupported("6-bit elements"),
            code => match TYPES.get(code).and_then(|name| Type::parse(name)) {
                Some(ty) => (ty, CHUNK),
                None => return invalid(format_args!("there is no element type {code}")),
            },
        };
        let swizzle = match (get(Field::SWIZZLE, 0), get(Field::ATOMICITY, 0)) {
            (mode @ 0..=3, 0) => Swizzle::of(16 << mode),
            (3, 1) => Swizzle::WIDE_ATOMS,
            (3, 3) => Swizzle { span: 128, atom: 64 },
            _ => return unsupported("this swizzle"),
        };
        let rank = get(Field::RANK, 0) as usize + 1;
        if get(Field::INTERLEAVE, 0) != 0 {
            return unsupported("an interleaved layout");
        } else if rank > MAX_RANK {
            return invalid(format_args!("it has {rank} dimensions"));
        }
        let mut dimensions = Vec::new();
        for axis in 0..rank {
            let box_extent = get(Field::BOX_EXTENTS, axis);
            let step = if axis == 0 { 1 } else { get(Field::ELEMENT_STRIDES, axis) };
            let stride = axis.checked_sub(1).map_or(0, |ordinal| get(Field::STRIDES, ordinal));
            if !(1..=MAX_BOX_EXTENT).contains(&box_extent) || step == 0 {
                return invalid(format_args!("its box has {box_extent} elements in steps of {step} along axis {axis}"));
            } else if !stride.is_multiple_of(CHUNK as u64) {
                return invalid(format_args!("its stride of {stride} bytes is not a multiple of {CHUNK}"));
            }
            dimensions.push(Dimension {
                extent: get(Field::EXTENTS, axis),
                stride,
                count: box_extent.div_ceil(step),
                step,
            });
        }
        let address = get(Field::ADDRESS, 0);
        let map = TensorMap { address, ty, chunk_size, fills_with_nan: get(Field::FILL, 0) == 1, swizzle, dimensions };
        map.check().map(|()| map)
    }

    fn check(&self) -> Result<(), FaultKind> {
        let row_bytes = self.bytes_of(self.dimensions[0].count as i64) as u64;
        let padded_row = row_bytes / self.chunk_size as u64 * CHUNK as u64;
        let rows: u64 = self.dimensions[1..].iter().map(|dimension| dimension.count).product();
        if !self.address.is_multiple_of(CHUNK as u64) {
            invalid(format_args!("its address {:#x} is not a multiple of {CHUNK}", self.address))
        } else if row_bytes == 0
            || !row_bytes.is_multiple_of(self.chunk_size as u64)
            || rows * padded_row > MAX_BOX_BYTES
        {
            invalid(format_args!("its box has {rows} rows of {row_bytes} bytes"))
        } else if self.swizzle != Swizzle::NONE && padded_row > self.swizzle.span {
            invalid(format_args!("its rows of {padded_row} bytes are wider than its swizzle"))
        } else if self.swizzle != Swizzle::NONE && padded_row < self.swizzle.span && rows > 1 {
            unsupported("rows that are narrower than its swizzle")
        } else {
            Ok(())
        }
    }

    pub fn rank(&self) -> usize {
        self.dimensions.len()
    }

    /// A load rounds such elements to that precision.
    pub fn rounds_to_tf32(&self) -> bool {
        self.ty.format() == Some(Format::TF32)
    }

    fn bytes_of(&self, elements: i64) -> i64 {
        elements * i64::from(self.ty.bits) / 8
    }

    /// The chunks of the boxes that start at `corners`, which lie one after another from `shared` on.
    pub fn pieces(&self, corners: &[Vec<i64>], shared: u64) -> Result<Vec<Piece>, FaultKind> {
        const BOX_ALIGNMENT: u64 = 128;
        if !shared.is_multiple_of(BOX_ALIGNMENT) {
            return Err(FaultKind::Undefined(format!("a box at {shared:#x}, not a multiple of {BOX_ALIGNMENT}")));
        }
        let (inner, outer) = self.dimensions.split_first().expect("a tensor has a dimension");
        let row_end = self.bytes_of(inner.extent as i64);
        let mut pieces = Vec::new();
        for corner in corners {
            let first_byte = self.bytes_of(corner[0]);
            if first_byte % CHUNK as i64 != 0 {
                return Err(FaultKind::Undefined(format!(
                    "a box at byte {first_byte} of a row, not a multiple of {CHUNK}"
                )));
            }
            for row in 0..outer.iter().map(|dimension| dimension.count).product() {
                let mut rest: u64 = row;
                let mut row_address = Some(self.address);
                for (dimension, &start) in outer.iter().zip(&corner[1..]) {
                    let index = start + (rest % dimension.count * dimension.step) as i64;
                    rest /= dimension.count;
                    let index = u64::try_from(index).ok().filter(|&index| index < dimension.extent);
                    row_address =
                        row_address.zip(index).map(|(at, index)| at.wrapping_add(index.wrapping_mul(dimension.stride)));
                }
                for byte in (first_byte..first_byte + self.bytes_of(inner.count as i64)).step_by(self.chunk_size) {
                    let clamp = |edge: i64| (edge - byte).clamp(0, self.chunk_size as i64) as usize;
                    pieces.push(Piece {
                        shared: self.swizzle.apply(shared + (pieces.len() * CHUNK) as u64, 0),
                        global: row_address.unwrap_or(0).wrapping_add_signed(byte),
                        inside: if row_address.is_some() { clamp(0)..clamp(row_end) } else { 0..0 },
                    });
                }
            }
        }
        Ok(pieces)
    }
}
