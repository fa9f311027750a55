//! This target's own passes on the IR.

pub mod by_value;
mod divergence;
pub mod indexed_objects;
pub mod intrinsics;
pub mod kernel_pointers;
pub mod launch_facts;
pub mod prepare;
pub mod symbols;
pub mod uniform_atomics;
pub mod waterfall;
