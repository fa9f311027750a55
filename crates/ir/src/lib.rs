//! The SSA intermediate representation.

mod data_layout;
mod effects;
pub mod limits;
mod types;

pub use data_layout::{Align, DataLayout, PointerLayout};
pub use effects::Effects;
pub use types::{Aggregate, FloatKind, Signature, Type, TypeKind, Types};
