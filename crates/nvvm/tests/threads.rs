//! Many compiles from many threads. It is a program of its own so that it can count every allocation.
#![allow(unsafe_code, reason = "it is a C client")]

use std::alloc::System;
use std::ptr::null_mut;

use nvvm::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const KERNEL: &[u8] = b"declare i32 @twice(i32)
    define ptx_kernel void @k(ptr %p, i32 %n) { %m = call i32 @twice(i32 %n)  store i32 %m, ptr %p  ret void }";
const LIBRARY: &[u8] = b"define i32 @twice(i32 %n) { %m = add i32 %n, %n  ret i32 %m }";

fn compile() -> Vec<u8> {
    let mut handle = null_mut();
    let mut size = 0;
    unsafe {
        nvvmCreateProgram(&raw mut handle);
        let program = handle.as_ref();
        nvvmAddModuleToProgram(program, KERNEL.as_ptr().cast(), KERNEL.len(), c"k".as_ptr());
        nvvmLazyAddModuleToProgram(program, LIBRARY.as_ptr().cast(), LIBRARY.len(), c"library".as_ptr());
        nvvmCompileProgram(program, 1, &c"-arch=compute_90".as_ptr());
        nvvmGetCompiledResultSize(program, &raw mut size);
        let mut code = vec![0; size];
        nvvmGetCompiledResult(program, code.as_mut_ptr().cast());
        nvvmDestroyProgram(Some(&mut Some(Box::from_raw(handle))));
        code
    }
}

#[test]
fn ten_thousand_compiles_give_the_same_bytes_and_keep_no_memory() {
    let expected = compile();
    assert!(String::from_utf8_lossy(&expected).contains("st.global"));
    let held_after = |each: usize| {
        std::thread::scope(|scope| {
            let threads = [(); 8].map(|()| scope.spawn(|| (0..each).all(|_| compile() == expected)));
            assert!(threads.into_iter().all(|thread| thread.join().unwrap()));
        });
        let stats = ALLOCATOR.stats();
        stats.bytes_allocated - stats.bytes_deallocated
    };
    let before = held_after(1);
    let after = held_after(1250);
    // The harness allocates a little meanwhile, but not a byte for each compile.
    assert!(after < before + 10_000, "{before} bytes were held before, and {after} after");
}
