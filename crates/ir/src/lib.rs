//! The SSA intermediate representation that every stage up to instruction selection works on.
//!
//! It has LLVM's semantics in flat arenas. A [`Module`] holds the tables that functions share; each [`Function`] holds
//! its own values, constants included, so passes edit bodies without locks. Readers build exactly what a file says;
//! passes build through a [`Builder`], which folds as it goes.

mod attributes;
mod builder;
mod cfg;
mod constant;
mod data_layout;
mod disjoint_sets;
mod effects;
mod encoding;
mod entity;
mod error;
pub mod fold;
mod function;
mod ids;
mod intrinsic;
mod keywords;
pub mod limits;
mod memory;
mod metadata;
mod module;
mod op;
mod operators;
mod source;
mod symbol;
mod types;
mod verify;

pub use cranelift_entity::packed_option::PackedOption;
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};

pub use crate::attributes::*;
pub use crate::builder::*;
pub use crate::cfg::*;
pub use crate::constant::*;
pub use crate::data_layout::*;
pub use crate::disjoint_sets::DisjointSets;
pub use crate::effects::*;
pub use crate::encoding::refuse_utf16;
pub use crate::entity::*;
pub use crate::error::*;
pub use crate::function::*;
pub use crate::ids::*;
pub use crate::intrinsic::*;
pub use crate::memory::*;
pub use crate::metadata::*;
pub use crate::module::*;
pub use crate::op::*;
pub use crate::operators::*;
pub use crate::source::*;
pub use crate::symbol::*;
pub use crate::types::*;
pub use crate::verify::*;
