//! This target's own passes on the IR.

pub mod by_value;
mod divergence;
pub mod expansions;
pub mod indexed_objects;
pub mod intrinsics;
pub mod kernel_pointers;
pub mod launch_facts;
pub mod loop_steps;
pub mod prepare;
pub mod stack_sizes;
pub mod symbols;
pub mod uniform_atomics;
pub mod waterfall;
mod wave;
