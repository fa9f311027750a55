//! The sizes past which input is refused. Below them, time and memory grow in step with the input.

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
