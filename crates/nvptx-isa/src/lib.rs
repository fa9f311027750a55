//! NVIDIA processors, PTX versions and the NVVM intrinsics.
//!
//! [`lookup`] reads the name of an `llvm.nvvm.*` declaration and gives an [`Intrinsic`], which knows its signature
//! and effects. [`Intrinsic::spell`] turns a call of it into a PTX template, with the [`Needs`] that say which
//! [`Processor`]s and [`PtxVersion`]s can run it.
//!
//! There are thousands of names but few ideas, so each family of intrinsics is a small grammar, and no list of names
//! exists anywhere.
//!
//! ```
//! use warpsmith_ir::Type;
//! use warpsmith_nvptx_isa::{Argument, lookup};
//!
//! let float = Argument { ty: Type::F32, bits: 32, constant: None };
//! let spelling = lookup("fmax.nan.f").unwrap().spell(&[Type::F32], &[float, float])?;
//! assert_eq!(spelling.text, "max.NaN.f32 $r0, $0, $1;");
//! assert_eq!(spelling.needs.to_string(), "sm_80 or later");
//! # Ok::<(), String>(())
//! ```

mod families;
mod form;
mod intrinsic;
mod name;
mod needs;
mod processor;
mod signature;
pub mod space;

pub use families::lookup;
pub use intrinsic::{Intrinsic, Spelling};
pub use needs::Needs;
pub use processor::{Processor, PtxVersion};
pub use signature::Argument;
