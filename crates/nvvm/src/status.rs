//! `nvvmResult`.

use std::ffi::{CStr, c_int};

/// The codes that this library returns.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(C)]
pub enum Status {
    Success = 0,
    OutOfMemory = 1,
    IrVersionMismatch = 3,
    InvalidInput = 4,
    InvalidProgram = 5,
    InvalidIr = 6,
    InvalidOption = 7,
    NoModuleInProgram = 8,
    Compilation = 9,
}

pub fn name(code: c_int) -> &'static CStr {
    match code {
        0 => c"NVVM_SUCCESS",
        1 => c"NVVM_ERROR_OUT_OF_MEMORY",
        2 => c"NVVM_ERROR_PROGRAM_CREATION_FAILURE",
        3 => c"NVVM_ERROR_IR_VERSION_MISMATCH",
        4 => c"NVVM_ERROR_INVALID_INPUT",
        5 => c"NVVM_ERROR_INVALID_PROGRAM",
        6 => c"NVVM_ERROR_INVALID_IR",
        7 => c"NVVM_ERROR_INVALID_OPTION",
        8 => c"NVVM_ERROR_NO_MODULE_IN_PROGRAM",
        9 => c"NVVM_ERROR_COMPILATION",
        10 => c"NVVM_ERROR_CANCELLED",
        _ => c"NVVM_ERROR not found",
    }
}
