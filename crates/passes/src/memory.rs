//! The passes that take values out of memory, and delete needless accesses.

pub mod copies;
pub mod dead_stores;
pub(crate) mod initializers;
pub mod pointer_choices;
pub mod sroa;
pub mod tables;
