//! The functions of `include/warpsmith.h`, which states their contracts.

#![allow(unsafe_code, clippy::missing_safety_doc)]

mod options;
mod result;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::panic::catch_unwind;
use std::{ptr, slice};

use compiler::Output;

use crate::result::{CompileResult, Failure, Kernel, Remark, Status};

#[repr(C)]
pub struct Input {
    name: *const c_char,
    bytes: *const c_void,
    size: usize,
    is_library: bool,
}

/// C has no empty arrays, so those may be null.
unsafe fn array<'a, T>(first: *const T, count: usize, what: &str) -> Result<&'a [T], Failure> {
    match (count, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(Failure::usage(format!("{what} is NULL, but has a size of {count}"))),
        (_, false) => Ok(unsafe { slice::from_raw_parts(first, count) }),
    }
}

unsafe fn string<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

unsafe fn compile(inputs: &[Input], options: &[*const c_char]) -> Result<Output, Failure> {
    let mut settings = compiler::Options::new();
    for &option in options {
        let option = unsafe { string(option) }.ok_or_else(|| Failure::usage("an option is NULL".into()))?;
        settings = options::apply(settings, &option)?;
    }
    let mut files = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let name = unsafe { string(input.name) }.unwrap_or_else(|| format!("<input {index}>").into());
        let bytes = unsafe { array(input.bytes.cast(), input.size, &name) }?;
        let kind = if input.is_library { compiler::Input::library } else { compiler::Input::module };
        files.push(kind(name, bytes));
    }
    Ok(compiler::compile_all(&files, &settings)?)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpsmith_compile(
    inputs: *const Input,
    input_count: usize,
    options: *const *const c_char,
    option_count: usize,
) -> Box<CompileResult> {
    let work = || unsafe {
        let inputs = array(inputs, input_count, "`inputs`")?;
        compile(inputs, array(options, option_count, "`options`")?).map(CompileResult::from)
    };
    let outcome = catch_unwind(work).unwrap_or_else(|_| Err(Failure::internal()));
    Box::new(outcome.unwrap_or_else(CompileResult::from))
}

#[unsafe(no_mangle)]
pub extern "C" fn warpsmith_result_status(result: Option<&CompileResult>) -> Status {
    result.map_or(Status::Usage, |result| result.status)
}

#[unsafe(no_mangle)]
pub extern "C" fn warpsmith_result_log(result: Option<&CompileResult>) -> *const c_char {
    result.map_or(c"the result is NULL", |result| &result.log).as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpsmith_result_code(result: Option<&CompileResult>, size: *mut usize) -> *const c_void {
    let code = result.and_then(CompileResult::code);
    if !size.is_null() {
        unsafe { size.write(code.map_or(0, <[u8]>::len)) };
    }
    code.map_or(ptr::null(), |code| code.as_ptr().cast())
}

#[unsafe(no_mangle)]
pub extern "C" fn warpsmith_result_kernel(result: Option<&CompileResult>, index: usize) -> Option<&Kernel> {
    result?.kernels.get(index)
}

#[unsafe(no_mangle)]
pub extern "C" fn warpsmith_result_remark(result: Option<&CompileResult>, index: usize) -> Option<&Remark> {
    result?.remarks.get(index)
}

#[unsafe(no_mangle)]
pub extern "C" fn warpsmith_result_free(_: Option<Box<CompileResult>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn warpsmith_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests;
