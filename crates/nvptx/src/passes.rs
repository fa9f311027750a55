//! The IR passes that only this target has.

pub mod aggregate_params;
pub mod aliases;
pub mod by_value;
pub mod clamps;
pub mod generic_variables;
pub mod images;
pub mod initializers;
pub mod intrinsics;
pub mod invariant_loads;
pub mod kernel_pointers;
pub mod names;
pub mod param_alignment;
pub mod plain_intrinsics;
pub mod ranges;
pub mod reflect;
pub mod sign_bits;
pub mod space_queries;
pub mod structors;
pub mod unreachable;
