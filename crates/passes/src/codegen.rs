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
