//! AMD's address spaces.

pub const FLAT: u32 = 0;
pub const GLOBAL: u32 = 1;
/// The global data share, GDS.
pub const REGION: u32 = 2;
/// The local data share, LDS.
pub const SHARED: u32 = 3;
pub const CONSTANT: u32 = 4;
/// Scratch memory: each thread's stack.
pub const PRIVATE: u32 = 5;
/// Constant memory through 32-bit pointers.
pub const CONSTANT_32: u32 = 6;
/// A buffer's descriptor, and an offset.
pub const BUFFER_FAT: u32 = 7;
/// A descriptor alone.
pub const BUFFER_RESOURCE: u32 = 8;
/// A descriptor, an index and an offset.
pub const BUFFER_STRIDED: u32 = 9;

/// Whether an access through a pointer is a `Buffer` instruction.
pub fn is_buffer(space: u32) -> bool {
    matches!(space, BUFFER_FAT | BUFFER_STRIDED)
}

/// Whether a pointer is an offset into a segment. Offset 0 is a valid address there, so a flat null becomes -1.
pub fn is_segment(space: u32) -> bool {
    matches!(space, SHARED | PRIVATE)
}

/// The bits of a flat null that has been cast to a space.
pub fn null(space: u32) -> u128 {
    if is_segment(space) { u32::MAX.into() } else { 0 }
}

/// Whether its variables have no bytes in the code object.
pub fn is_data_share(space: u32) -> bool {
    matches!(space, SHARED | REGION)
}

pub fn is_constant(space: u32) -> bool {
    matches!(space, CONSTANT | CONSTANT_32)
}

pub fn overlap(a: u32, b: u32) -> bool {
    a == b || a == FLAT || b == FLAT || !is_segment(a) && !is_segment(b)
}
