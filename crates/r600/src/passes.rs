//! The target's own passes on IR.

pub mod arithmetic;
pub mod conversions;
pub mod entries;
pub mod exact;
pub mod generic;
