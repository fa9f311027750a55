//! The few calls of NVIDIA's driver API that a launch needs, behind a safe interface.
//!
//! The library is opened when a [`Context`] is, so the program neither links against it nor pays for it at start-up.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::time::Duration;

use libloading::Library;

use super::CudaError;
use crate::launch::Launch;

pub(super) const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const JIT_ERROR_LOG_BUFFER: c_int = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;

type Handle = *mut c_void;

/// Calls a driver function, with the C type of each argument, and turns its status into a `Result`.
///
/// Must be used inside `unsafe`: the types must be the function's, and the arguments valid for it.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {
        match $library.get::<unsafe extern "system" fn($($type),*) -> c_int>(stringify!($name).as_bytes()) {
            Ok(function) => check(&$library, stringify!($name), function($($argument),*)),
            Err(_) => Err(CudaError::MissingFunction(stringify!($name))),
        }
    };
}

fn check(library: &Library, function: &'static str, status: c_int) -> Result<(), CudaError> {
    if status == 0 {
        return Ok(());
    }
    let mut text: *const c_char = null();
    // SAFETY: the signature is the documented one, and the driver leaves null or a static string in `text`.
    let description = unsafe {
        type Describe = unsafe extern "system" fn(c_int, *mut *const c_char) -> c_int;
        if let Ok(describe) = library.get::<Describe>(b"cuGetErrorString") {
            describe(status, &mut text);
        }
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy().into() }
    };
    Err(CudaError::Driver { function, status, description })
}

/// A private context on the first GPU. Dropping it frees everything made in it, even after a kernel has faulted.
pub(super) struct Context {
    /// Never unloaded, because the driver starts threads that outlive its contexts.
    library: ManuallyDrop<Library>,
    handle: Handle,
}

/// A kernel of a loaded module.
pub(super) struct Kernel<'a> {
    context: &'a Context,
    function: Handle,
    start: Handle,
    stop: Handle,
}

impl Context {
    pub fn open(library: &str) -> Result<Context, CudaError> {
        let mut device = 0;
        let mut context = null_mut();
        // SAFETY: loading the driver has no preconditions, and the pointers are to live locals.
        unsafe {
            let library =
                ManuallyDrop::new(Library::new(library).map_err(|error| CudaError::NoDriver(error.to_string()))?);
            call!(library, cuInit(0 => c_uint))?;
            call!(library, cuDeviceGet(&mut device => *mut c_int, 0 => c_int))?;
            call!(library, cuCtxCreate_v2(&mut context => *mut Handle, 0 => c_uint, device => c_int))?;
            Ok(Context { library, handle: context })
        }
    }

    /// Compiles `ptx` and finds a kernel in it.
    pub fn load(&self, ptx: &str, name: &str) -> Result<Kernel<'_>, CudaError> {
        let c_string = |text| CString::new(text).map_err(|_| CudaError::Rejected("the text holds a NUL byte".into()));
        let ptx = c_string(ptx)?;
        let name = c_string(name)?;
        let mut log = vec![0u8; 16 << 10];
        let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [Handle; 2] = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        let mut module = null_mut();
        let mut kernel = Kernel { context: self, function: null_mut(), start: null_mut(), stop: null_mut() };
        // SAFETY: the strings are terminated, and the log is as long as its option says.
        unsafe {
            let loaded = call!(self.library, cuModuleLoadDataEx(&mut module => *mut Handle,
                ptx.as_ptr() => *const c_char, 2 => c_uint,
                options.as_mut_ptr() => *mut c_int, values.as_mut_ptr() => *mut Handle));
            loaded.map_err(|error| match CStr::from_bytes_until_nul(&log) {
                Ok(log) if !log.is_empty() => CudaError::Rejected(log.to_string_lossy().into()),
                _ => error,
            })?;
            call!(self.library, cuModuleGetFunction(&mut kernel.function => *mut Handle, module => Handle,
                name.as_ptr() => *const c_char))?;
            call!(self.library, cuEventCreate(&mut kernel.start => *mut Handle, 0 => c_uint))?;
            call!(self.library, cuEventCreate(&mut kernel.stop => *mut Handle, 0 => c_uint))?;
        }
        Ok(kernel)
    }

    pub fn allocate(&self, size: usize) -> Result<u64, CudaError> {
        let mut address = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { call!(self.library, cuMemAlloc_v2(&mut address => *mut u64, size.max(1) => usize))? };
        Ok(address)
    }

    pub fn upload(&self, address: u64, bytes: &[u8]) -> Result<(), CudaError> {
        // SAFETY: the host range is a slice, and the driver checks the device range.
        unsafe {
            call!(self.library, cuMemcpyHtoD_v2(address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize))
        }
    }

    pub fn download(&self, address: u64, bytes: &mut [u8]) -> Result<(), CudaError> {
        // SAFETY: the host range is a slice, and the driver checks the device range.
        unsafe {
            call!(self.library, cuMemcpyDtoH_v2(bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize))
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is live, and every `Kernel` that borrowed it is gone.
        _ = unsafe { call!(self.library, cuCtxDestroy_v2(self.handle => Handle)) };
    }
}

impl Kernel<'_> {
    /// The size of each parameter. Needs a driver for CUDA 12.4 or later.
    fn param_sizes(&self) -> Result<Vec<usize>, CudaError> {
        const ERROR_INVALID_VALUE: c_int = 1;
        let mut sizes = Vec::new();
        loop {
            let mut offset = 0;
            let mut size = 0;
            // SAFETY: the function is live, and the pointers are to live locals.
            let found = unsafe {
                call!(self.context.library, cuFuncGetParamInfo(self.function => Handle, sizes.len() => usize,
                    &mut offset => *mut usize, &mut size => *mut usize))
            };
            match found {
                Ok(()) => sizes.push(size),
                Err(CudaError::Driver { status: ERROR_INVALID_VALUE, .. }) => return Ok(sizes),
                Err(error) => return Err(error),
            }
        }
    }

    /// Runs the kernel to its end and returns the time that it took on the GPU.
    pub fn launch(&self, launch: &Launch, args: &[Vec<u8>]) -> Result<Duration, CudaError> {
        crate::launch::check_arg_sizes(&launch.kernel, args, &self.param_sizes()?)?;
        let pointers: Vec<*const u8> = args.iter().map(|bytes| bytes.as_ptr()).collect();
        let library = &self.context.library;
        let [gx, gy, gz] = launch.grid;
        let [bx, by, bz] = launch.block;
        let mut milliseconds = 0.0f32;
        // SAFETY: the handles are live, and each argument was just checked to be as long as the driver will read.
        unsafe {
            call!(library, cuFuncSetAttribute(self.function => Handle,
                FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => c_int, launch.shared as c_int => c_int))?;
            call!(library, cuEventRecord(self.start => Handle, null_mut() => Handle))?;
            call!(library, cuLaunchKernel(self.function => Handle, gx => c_uint, gy => c_uint, gz => c_uint,
                bx => c_uint, by => c_uint, bz => c_uint, launch.shared => c_uint, null_mut() => Handle,
                pointers.as_ptr() => *const *const u8, null_mut() => *mut Handle))?;
            call!(library, cuEventRecord(self.stop => Handle, null_mut() => Handle))?;
            call!(library, cuCtxSynchronize())?;
            call!(library, cuEventElapsedTime(&mut milliseconds => *mut f32,
                self.start => Handle, self.stop => Handle))?;
        }
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_driver_is_named() {
        let error = super::Context::open("libwarpsmith-absent-driver.so").err().expect("there is no such library");
        assert!(error.to_string().contains("no CUDA driver"), "{error}");
    }
}
