//! A GPU compiler back end in pure Rust: LLVM IR in, PTX out.
//!
//! ```
//! let ir = r#"
//!     define ptx_kernel void @answer(ptr %out) {
//!       store i32 42, ptr %out
//!       ret void
//!     }
//! "#;
//! let output = warpsmith::compile(ir.as_bytes(), &warpsmith::Options::new().arch("sm_90"))?;
//! assert_eq!(output.kernels[0].name, "answer");
//! assert!(String::from_utf8_lossy(&output.code).contains(".entry answer"));
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! [`compile`] does not print, exit or keep global state, and any number of threads may call it at once. This crate is
//! the whole stable API; the `warpsmith-*` crates under it are internal.

mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod flags;
mod options;
mod output;
mod session;

pub use crate::error::{Error, ErrorKind};
pub use crate::options::{Emit, OptLevel, Options};
pub use crate::output::{Kernel, Output};

/// Compiles one module of LLVM IR, text or bitcode.
///
/// Unless the options say otherwise, libdevice's `__CUDA_PREC_SQRT` and `__CUDA_PREC_DIV` are 1.
pub fn compile(input: &[u8], options: &Options) -> Result<Output, Error> {
    let options = options.clone().with_precise_defaults();
    error::contain_panics(|| session::Session::open(input, &options)?.generate_code())
}
