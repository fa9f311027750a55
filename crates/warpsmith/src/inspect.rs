//! Reads the kernels' resources off code that is compiled already.

pub(crate) mod code_object;

use crate::backend::nvptx;
use crate::error::contain_panics;
use crate::run::Code;
use crate::{Error, Input, Kernel};

/// The kernels of PTX or of an HSA code object, from any compiler.
///
/// A code object does not record `frame_bytes`, so that is 0.
///
/// ```
/// let ptx = ".version 8.0  .target sm_80  .entry k(.param .u64 out) { .shared .f32 tile[64];  ret; }";
/// let kernels = warpsmith::inspect(&warpsmith::Input::module("k.ptx", ptx.as_bytes()))?;
/// assert_eq!((kernels[0].param_bytes, kernels[0].shared_bytes), (8, 256));
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub fn inspect(input: &Input) -> Result<Vec<Kernel>, Error> {
    let unreadable = |cause: String| Error::input(format_args!("{}: {cause}", input.name));
    contain_panics(|| match Code::of(std::slice::from_ref(input))? {
        Code::Ir => Err(Error::usage(format_args!("{} is neither PTX nor a code object", input.name))),
        Code::Ptx(text) => {
            let (_, entries) = warpsmith_nvptx::inspect(&text).map_err(|cause| unreadable(cause.to_string()))?;
            Ok(entries.iter().map(nvptx::kernel).collect())
        }
        Code::Elf => code_object::inspect(input.bytes).map(|(_, kernels)| kernels).map_err(unreadable),
    })
}
