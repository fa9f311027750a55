//! The address spaces, by LLVM's numbers.

/// The hardware has no generic addresses, so [`window`] makes some up.
pub const GENERIC: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const SHARED: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const PRIVATE: u32 = 5;
/// A kernel's arguments, which lie in constant buffer 0.
pub const PARAMETERS: u32 = 7;
pub const CONSTANT_BUFFERS: std::ops::Range<u32> = 8..24;

/// How many low bits of a generic address are the address within a window.
pub const WINDOW_BITS: u32 = 20;

/// What a generic pointer adds to an address. A buffer has at most 1 GiB, so the top of the range is free.
pub fn window(space: u32) -> Option<u32> {
    match space {
        SHARED => Some(0xFFE0_0000),
        PRIVATE => Some(0xFFC0_0000),
        _ => None,
    }
}
