//! This target's own passes on the IR.

pub mod buffer_pointers;
pub mod by_value;
pub mod cluster_barriers;
mod conventions;
mod copies;
mod divergence;
pub mod expansions;
pub mod incompatible;
pub mod intrinsics;
pub mod joins;
pub mod kernel_pointers;
pub mod launch_facts;
pub mod loop_steps;
pub mod modes;
pub mod module_lds;
pub mod prepare;
pub mod printf;
pub mod promote_alloca;
pub mod scratch_atomics;
pub mod stack_sizes;
pub mod strict_float;
pub mod symbols;
pub mod uniform_atomics;
pub mod uniform_indices;
pub mod waterfall;
mod wave;
pub mod whole_wave;
