//! What a kernel can do wrong, and how it is reported.

use warpsmith_ir::Op;
use warpsmith_sim::runtime::{FaultKind, RunError};

use crate::{fault, module, try_run};

#[test]
fn a_fault_names_its_thread_and_instruction() {
    let module = module(
        "sm_80",
        "",
        "%p = getelementptr i64, ptr %out, i32 %t  %q = getelementptr i64, ptr %p, i32 1  %r = load i64, ptr %q",
    );
    let Err(RunError::Fault(fault)) = try_run(&module, "sm_80", 4) else { panic!("the last thread reads too far") };
    assert!(matches!(fault.kind, FaultKind::OutOfBounds { .. }));
    assert_eq!((fault.thread, &*fault.instruction), ([3, 0, 0], "instruction 4 (load) of block %entry in @k"));
    let origin = fault.origin.unwrap();
    assert!(matches!(module.bodies[origin.function].as_ref().unwrap()[origin.instruction].op, Op::Load { .. }));
}

#[test]
fn each_kind_of_fault() {
    for (declarations, body, message) in [
        ("", "%p = getelementptr i8, ptr %out, i32 4  %r = load i64, ptr %p, align 8", "misaligned read"),
        ("", "%r = udiv i64 1, 0", "division by zero"),
        ("", "%r = srem i64 -9223372036854775808, -1", "signed division overflows"),
        ("", "unreachable  a: %r = add i64 0, 0", "`unreachable` is reached"),
        ("", "br label %a  a: br label %a  b: %r = add i64 0, 0", "passed its limit"),
        ("declare i64 @f()", "%r = call i64 @f()", "@f is called but not defined"),
        ("define i64 @f() { %r = call i64 @f()  ret i64 %r }", "%r = call i64 @f()", "stack overflow"),
        ("define i32 @f() { ret i32 0 }", "%r = call i64 @f()", "is called as i64 ()"),
        ("", "%r = call i64 %out()", "not a function"),
        ("", "%a = freeze [99999999999 x i8] undef  %r = add i64 0, 0", "values take more than"),
        (
            "",
            "%a = lshr i32 %t, 5  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 %a)  %r = add i64 0, 0",
            "only 1 of 2 warps reach barrier 0",
        ),
    ] {
        let fault = fault(declarations, body, 64).to_string();
        assert!(fault.contains(message), "{body}\n{fault}");
    }
}

#[test]
fn a_launch_is_checked() {
    let error = try_run(&module("sm_80", "", "%r = add i64 0, 0"), "pentium", 1).unwrap_err();
    assert!(error.to_string().contains("`pentium` is not a processor"));
}
