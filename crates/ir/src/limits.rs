//! The sizes past which input is refused. Below them, time and memory grow in step with the input.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

pub const INPUT_BYTES: u64 = 1 << 30;
/// Levels of types within types, or constants within constants.
pub const NESTING: u32 = 256;
pub const INTEGER_BITS: u32 = 1 << 16;
pub const VECTOR_LANES: u32 = 1 << 16;
/// The widest lane of a vector: what is left of a type's id beside the lane count.
pub const LANE_BITS: u32 = (1 << 12) - 1;
/// The highest address space, so that any pointer can be a vector's lane.
pub const ADDRESS_SPACE: u32 = LANE_BITS;
/// Leaves room to add and align sizes in 64 bits without overflow.
pub const TYPE_BYTES: u64 = 1 << 48;
/// The largest array or struct that code may hold as one value, since each of its scalars needs a register.
pub const VALUE_BYTES: u64 = 1 << 19;
/// The instructions that operations on very wide integers and vectors may become, in one module.
pub const WIDE_OPERATIONS: u64 = 3 << 19;
/// How much more initializers may hold than the input spells out, as with zeros before a last value.
pub const IMPLIED_BYTES: u64 = 1 << 27;

fn too_long() -> io::Error {
    io::Error::other("it is past the limit of 1 GiB")
}

/// Reads a file of at most [`INPUT_BYTES`].
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > INPUT_BYTES { Err(too_long()) } else { read_stream(file, size as usize) }
}

/// Reads at most [`INPUT_BYTES`], and never asks for more memory than that.
pub fn read_stream(mut source: impl Read, expected: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut room = expected.max(1 << 12) as u64 + 1;
    loop {
        // Left to itself, the vector would double past the limit.
        room = room.min(INPUT_BYTES + 1 - bytes.len() as u64);
        bytes.try_reserve_exact(room as usize)?;
        if (source.by_ref().take(room).read_to_end(&mut bytes)? as u64) < room {
            return Ok(bytes);
        }
        if bytes.len() as u64 > INPUT_BYTES {
            return Err(too_long());
        }
        room = bytes.len() as u64;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stream_is_read_whole_whatever_was_expected() {
        for (size, expected) in [(0, 0), (4097, 0), (8194, 0), (100_000, 5000), (100_000, 100_000), (10, 100_000)] {
            let bytes = Vec::from_iter((0..size).map(|index| index as u8));
            assert_eq!(super::read_stream(&*bytes, expected).unwrap(), bytes);
        }
    }
}
