//! A compile's result in C's shapes. Each struct starts as the header has it, and then owns what its pointers point to.

use std::ffi::{CString, c_char};
use std::ptr;

use compiler::{Error, ErrorKind, Output};

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Status {
    Ok,
    Usage,
    Input,
    Internal,
}

pub struct Failure {
    status: Status,
    log: String,
}

impl Failure {
    pub fn usage(message: String) -> Self {
        Self { status: Status::Usage, log: format!("error: {message}\n") }
    }

    pub fn internal() -> Self {
        Self { status: Status::Internal, log: "error: internal compiler error\n".into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage => Status::Usage,
            ErrorKind::Internal => Status::Internal,
            _ => Status::Input,
        };
        Self { status, log: format!("{}error: {error}\n", error.log()) }
    }
}

pub struct CompileResult {
    pub status: Status,
    pub log: CString,
    /// With a zero at its end. Empty after an error.
    code: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub remarks: Vec<Remark>,
}

impl CompileResult {
    pub fn code(&self) -> Option<&[u8]> {
        self.code.split_last().map(|(_zero, code)| code)
    }
}

/// A name in the IR may hold a zero, which must not cut a message short.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\00")).unwrap_or_default()
}

impl From<Failure> for CompileResult {
    fn from(Failure { status, log }: Failure) -> Self {
        Self { status, log: c_string(&log), code: Vec::new(), kernels: Vec::new(), remarks: Vec::new() }
    }
}

impl From<Output> for CompileResult {
    fn from(mut output: Output) -> Self {
        output.log.extend(output.warnings.iter().map(|warning| format!("warning: {warning}\n")));
        output.code.push(0);
        Self {
            status: Status::Ok,
            log: c_string(&output.log),
            code: output.code,
            kernels: output.kernels.iter().map(Kernel::from).collect(),
            remarks: output.remarks.iter().map(Remark::from).collect(),
        }
    }
}

#[repr(C)]
pub struct Param {
    pub offset: u64,
    pub size: u64,
    pub align: u64,
}

#[repr(C)]
pub struct Registers {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    pub occupancy: u32,
    pub wave_size: u32,
}

#[repr(C)]
pub struct Kernel {
    pub name: *const c_char,
    pub params: *const Param,
    pub param_count: usize,
    pub param_bytes: u64,
    pub shared_bytes: u64,
    pub frame_bytes: u64,
    pub stack_bytes: u64,
    pub has_dynamic_stack: bool,
    pub max_threads: u32,
    pub block: [u32; 3],
    pub cluster: [u32; 3],
    pub registers: Option<Box<Registers>>,
    owned: (Vec<u8>, Vec<Param>),
}

impl From<&compiler::Kernel> for Kernel {
    fn from(kernel: &compiler::Kernel) -> Self {
        let name = c_string(&kernel.name).into_bytes_with_nul();
        let param = |&compiler::Param { offset, size, align, .. }| Param { offset, size, align };
        let params: Vec<Param> = kernel.params.iter().map(param).collect();
        let registers = |used: compiler::Registers| {
            let compiler::Registers { sgprs, vgprs, agprs, sgpr_spills, vgpr_spills, occupancy, wave_size, .. } = used;
            Box::new(Registers { sgprs, vgprs, agprs, sgpr_spills, vgpr_spills, occupancy, wave_size })
        };
        Self {
            name: name.as_ptr().cast(),
            params: params.as_ptr(),
            param_count: params.len(),
            param_bytes: kernel.param_bytes,
            shared_bytes: kernel.shared_bytes,
            frame_bytes: kernel.frame_bytes,
            stack_bytes: kernel.stack_bytes,
            has_dynamic_stack: kernel.has_dynamic_stack,
            max_threads: kernel.launch_bounds.max_threads.unwrap_or(0),
            block: kernel.launch_bounds.block.unwrap_or_default(),
            cluster: kernel.launch_bounds.cluster.unwrap_or_default(),
            registers: kernel.registers.map(registers),
            owned: (name, params),
        }
    }
}

#[repr(C)]
pub struct Remark {
    pub topic: *const c_char,
    pub function: *const c_char,
    pub message: *const c_char,
    pub reason: *const c_char,
    pub file: *const c_char,
    pub line: u32,
    pub column: u32,
    owned: Vec<Vec<u8>>,
}

impl From<&compiler::Remark> for Remark {
    fn from(remark: &compiler::Remark) -> Self {
        let mut owned = Vec::new();
        let mut keep = |text: &str| owned.push_mut(c_string(text).into_bytes_with_nul()).as_ptr().cast();
        let place = remark.place.as_ref();
        Self {
            topic: keep(remark.topic),
            function: keep(&remark.function),
            message: keep(&remark.message),
            reason: keep(&remark.reason),
            file: place.map_or(ptr::null(), |place| keep(&place.file)),
            line: place.map_or(0, |place| place.line),
            column: place.map_or(0, |place| place.column),
            owned,
        }
    }
}
