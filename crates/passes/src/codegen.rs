//! The optimizations of code generation. The code is right without any of them.

pub mod alignment;
pub mod constant_offsets;
pub mod contraction;
pub mod division;
pub(crate) mod forwarding;
pub mod gvn;
pub mod infer_spaces;
pub mod loop_strength;
pub mod narrow;
pub mod pairing;
pub mod placement;
pub mod reassociate;
pub mod rematerialize;
pub mod sink;
pub mod speculate;
pub mod stack_slots;
pub mod straight_line_strength;
pub mod vectorize;

use warpsmith_ir::{Block, Function, Value};

pub use crate::memory::sroa;

/// Visits each instruction of these blocks with its operands resolved. `visit` may replace it and build before it.
#[inline]
pub(crate) fn walk(function: &mut Function, blocks: &[Block], mut visit: impl FnMut(&mut Function, Block, Value)) {
    for &block in blocks {
        let mut cursor = function.first(block);
        while let Some(value) = cursor {
            cursor = function.next(value);
            function.resolve_operands(value);
            visit(function, block, value);
        }
    }
}
