//! `libnvvm.so`: the 14 functions of NVIDIA's `nvvm.h`, on top of warpsmith.
//!
//! This file is the C boundary and nothing else. Pointers are as that header describes them; a null one is an error
//! code, never a crash. Each program has its own lock, so any thread may use any program.

#![allow(unsafe_code, non_snake_case, reason = "this is a C interface, with C's names")]
#![allow(clippy::missing_safety_doc, reason = "every function has the contract of its namesake in nvvm.h")]

mod options;
mod program;
mod status;
#[cfg(test)]
mod tests;

use std::ffi::{CStr, c_char, c_int};
use std::sync::{Mutex, PoisonError};

use crate::program::{Action, Program};
use crate::status::Status;

/// What an `nvvmProgram` points to.
type Handle = Mutex<Program>;

/// The versions of the interface, of NVVM IR and of its debug metadata, as NVIDIA's library gives them.
const VERSION: [c_int; 2] = [2, 0];
const IR_VERSION: [c_int; 4] = [2, 0, 3, 2];
/// The newest LLVM whose IR is sure to be read, for every architecture.
const LLVM_VERSION: c_int = 22;

fn with(program: Option<&Handle>, work: impl FnOnce(&mut Program) -> Status) -> Status {
    program.map_or(Status::InvalidProgram, |handle| work(&mut handle.lock().unwrap_or_else(PoisonError::into_inner)))
}

unsafe fn give<T>(to: *mut T, value: T) -> Status {
    if !to.is_null() {
        unsafe { to.write(value) };
    }
    Status::Success
}

unsafe fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}

/// Copies bytes and a terminating zero.
unsafe fn give_text(to: *mut c_char, bytes: &[u8]) -> Status {
    if to.is_null() {
        return Status::InvalidInput;
    }
    unsafe {
        to.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        give(to.add(bytes.len()), 0)
    }
}

unsafe fn add(
    program: Option<&Handle>,
    buffer: *const c_char,
    size: usize,
    name: *const c_char,
    is_lazy: bool,
) -> Status {
    with(program, |program| {
        if buffer.is_null() || size == 0 {
            return Status::InvalidInput;
        }
        let (bytes, name) = unsafe { (std::slice::from_raw_parts(buffer.cast(), size), text(name)) };
        program.add(name.unwrap_or_else(|| "<unnamed>".into()), bytes, is_lazy)
    })
}

unsafe fn run(program: Option<&Handle>, count: c_int, options: *const *const c_char, action: Action) -> Status {
    with(program, |program| {
        let options: Option<Vec<String>> = match usize::try_from(count) {
            Ok(count) if count == 0 || !options.is_null() => {
                (0..count).map(|index| unsafe { text(*options.add(index)) }).collect()
            }
            _ => None,
        };
        options.map_or(Status::InvalidOption, |options| program.run(action, &options))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn nvvmGetErrorString(result: c_int) -> *const c_char {
    status::name(result).as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmVersion(major: *mut c_int, minor: *mut c_int) -> Status {
    for (to, number) in [major, minor].into_iter().zip(VERSION) {
        _ = unsafe { give(to, number) };
    }
    Status::Success
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmIRVersion(
    major: *mut c_int,
    minor: *mut c_int,
    major_debug: *mut c_int,
    minor_debug: *mut c_int,
) -> Status {
    [major, minor, major_debug, minor_debug]
        .into_iter()
        .zip(IR_VERSION)
        .for_each(|(to, number)| _ = unsafe { give(to, number) });
    Status::Success
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmLLVMVersion(arch: *const c_char, major: *mut c_int) -> Status {
    match unsafe { text(arch) }.and_then(|arch| options::processor(&arch)) {
        Some(_) if !major.is_null() => unsafe { give(major, LLVM_VERSION) },
        _ => Status::InvalidInput,
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmCreateProgram(program: *mut *mut Handle) -> Status {
    if program.is_null() { Status::InvalidProgram } else { unsafe { give(program, Box::into_raw(Box::default())) } }
}

#[unsafe(no_mangle)]
pub extern "C" fn nvvmDestroyProgram(program: Option<&mut Option<Box<Handle>>>) -> Status {
    program.and_then(Option::take).map_or(Status::InvalidProgram, |_| Status::Success)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmAddModuleToProgram(
    program: Option<&Handle>,
    buffer: *const c_char,
    size: usize,
    name: *const c_char,
) -> Status {
    unsafe { add(program, buffer, size, name, false) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmLazyAddModuleToProgram(
    program: Option<&Handle>,
    buffer: *const c_char,
    size: usize,
    name: *const c_char,
) -> Status {
    unsafe { add(program, buffer, size, name, true) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmCompileProgram(
    program: Option<&Handle>,
    count: c_int,
    options: *const *const c_char,
) -> Status {
    unsafe { run(program, count, options, Action::Compile) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmVerifyProgram(
    program: Option<&Handle>,
    count: c_int,
    options: *const *const c_char,
) -> Status {
    unsafe { run(program, count, options, Action::Verify) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmGetCompiledResultSize(program: Option<&Handle>, size: *mut usize) -> Status {
    with(program, |program| unsafe { give(size, program.result.len() + 1) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmGetCompiledResult(program: Option<&Handle>, buffer: *mut c_char) -> Status {
    with(program, |program| unsafe { give_text(buffer, &program.result) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmGetProgramLogSize(program: Option<&Handle>, size: *mut usize) -> Status {
    with(program, |program| unsafe { give(size, program.log.len() + 1) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvvmGetProgramLog(program: Option<&Handle>, buffer: *mut c_char) -> Status {
    with(program, |program| unsafe { give_text(buffer, program.log.as_bytes()) })
}
