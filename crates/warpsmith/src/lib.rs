//! A GPU compiler back end in pure Rust: LLVM IR in, NVIDIA or AMD code out.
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
mod cli;
mod error;
mod flags;
mod input;
#[cfg(feature = "run")]
mod inspect;
mod kernel;
mod libdevice;
mod options;
mod output;
mod remark;
mod rocm;
#[cfg(feature = "run")]
mod run;
mod session;

#[cfg(feature = "cli")]
pub use crate::cli::command_line;
pub use crate::error::{Error, ErrorKind};
pub use crate::input::Input;
#[cfg(feature = "run")]
pub use crate::inspect::inspect;
pub use crate::kernel::{Kernel, LaunchBounds, Param, Registers};
pub use crate::options::{Emit, OptLevel, Options};
pub use crate::output::Output;
pub use crate::remark::{Place, Remark};
#[cfg(feature = "run")]
pub use crate::run::{Launch, Outcome, Utilization, check, run};
use crate::session::{Linking, Session};

/// Optimizes and compiles one module of LLVM IR, text or bitcode.
///
/// Unless the options say otherwise, libdevice's `__CUDA_PREC_SQRT` and `__CUDA_PREC_DIV` are 1.
pub fn compile(input: &[u8], options: &Options) -> Result<Output, Error> {
    compile_all(&[Input::module(options.name(), input)], options)
}

/// Links modules and libraries into one program, and compiles that as [`compile`] does.
///
/// ```
/// use warpsmith::{Input, Options};
///
/// let kernel = "declare i32 @answer()
///               define ptx_kernel void @k(ptr %out) { %n = call i32 @answer()  store i32 %n, ptr %out  ret void }";
/// let library = "define i32 @answer() { ret i32 42 }
///                define i32 @unused() { ret i32 0 }";
/// let inputs = [Input::module("k.ll", kernel.as_bytes()), Input::library("lib.ll", library.as_bytes())];
/// let ptx = String::from_utf8(warpsmith::compile_all(&inputs, &Options::new().arch("sm_90"))?.code)?;
/// assert!(ptx.contains("42") && !ptx.contains(".func"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn compile_all(inputs: &[Input], options: &Options) -> Result<Output, Error> {
    let options = options.clone().with_precise_defaults();
    error::contain_panics(|| Session::link(inputs, &options, Linking::ForTarget)?.compile())
}

/// Checks that the inputs are valid IR and link, without compiling them.
pub fn verify(inputs: &[Input], options: &Options) -> Result<(), Error> {
    error::contain_panics(|| Session::link(inputs, options, Linking::ForTarget).map(drop))
}
