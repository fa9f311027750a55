//! The functions as a careless C caller meets them. `examples/c` checks the header against the library.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use super::{Input, warpsmith_compile, warpsmith_result_code, warpsmith_result_kernel, warpsmith_result_status};
use crate::result::{CompileResult, Status};

const KERNEL: &str = "define ptx_kernel void @k(i8 %n, ptr %out) { store i8 %n, ptr %out  ret void }";

fn compile(ir: &str, options: &[&CStr]) -> Box<CompileResult> {
    let input = Input { name: null(), bytes: ir.as_ptr().cast(), size: ir.len(), is_library: false };
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    unsafe { warpsmith_compile(&input, 1, options.as_ptr(), options.len()) }
}

#[track_caller]
fn assert_fails(result: &CompileResult, status: Status, cause: &str) {
    let log = result.log.to_string_lossy();
    assert!(result.status == status && log.contains(cause), "{:?}: {log}", result.status);
    assert!(unsafe { warpsmith_result_code(Some(result), null_mut()) }.is_null());
    assert!(warpsmith_result_kernel(Some(result), 0).is_none());
}

#[test]
fn text_is_a_c_string_of_the_stated_size() {
    for arch in [c"--arch=sm_90", c"--arch=gfx942", c"--arch=cypress"] {
        let result = compile(&KERNEL.replace("ptr", "ptr addrspace(1)"), &[arch, c"--emit=asm", c"-O1"]);
        assert_eq!(result.status, Status::Ok, "{:?}", result.log);
        let mut size = 0;
        let text = unsafe { CStr::from_ptr(warpsmith_result_code(Some(&result), &mut size).cast()) };
        assert_eq!(text.count_bytes(), size);
        assert_eq!(unsafe { CStr::from_ptr(result.kernels[0].name) }, c"k");
    }
}

#[test]
fn errors_name_their_cause() {
    assert_fails(&compile("define vod @k()", &[c"--arch=sm_90"]), Status::Input, "<input 0>:1:8");
    assert_fails(&compile(KERNEL, &[c"--arch=sm_9"]), Status::Usage, "sm_9");
    assert_fails(&compile(KERNEL, &[c"--emit=exe"]), Status::Usage, "llvm-ir");
    assert_fails(&compile(KERNEL, &[c"--jobs=many"]), Status::Usage, "a number");
    assert_fails(&compile(KERNEL, &[c"--fast"]), Status::Usage, "unknown flag");
}

#[test]
fn null_pointers_are_wrong_usage() {
    let empty = Input { name: c"empty".as_ptr(), bytes: null(), size: 4, is_library: false };
    assert_fails(&*unsafe { warpsmith_compile(null(), 1, null(), 0) }, Status::Usage, "`inputs` is NULL");
    assert_fails(&*unsafe { warpsmith_compile(&empty, 1, null(), 0) }, Status::Usage, "empty is NULL");
    assert_fails(&*unsafe { warpsmith_compile(&empty, 1, &null(), 1) }, Status::Usage, "an option is NULL");
    assert_ne!(unsafe { warpsmith_compile(null(), 0, null(), 0) }.status, Status::Internal);
    assert_eq!(warpsmith_result_status(None), Status::Usage);
}
