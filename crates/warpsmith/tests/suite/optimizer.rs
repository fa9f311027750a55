//! What the optimizer must and must not do to whole programs. Each pass alone is in `passes.rs`.

use warpsmith::{Emit, OptLevel};

use crate::support::*;

fn optimized(ir: &str) -> String {
    ptx(ir, &on("sm_80").emit(Emit::LlvmIr))
}

/// A loop over `0..bound` with these hints.
fn hinted_loop(bound: &str, body: &str, hint: &str) -> String {
    format!(
        "define ptx_kernel void @k(ptr %out, i32 %n) {{
         entry:  br label %test
         test:   %i = phi i32 [ 0, %entry ], [ %next, %body ]  %more = icmp slt i32 %i, {bound}
                 br i1 %more, label %body, label %done
         body:   %at = getelementptr i32, ptr %out, i32 %i  store i32 %i, ptr %at  {body}
                 %next = add nsw i32 %i, 1  br label %test, !llvm.loop !0
         done:   ret void
         }}
         !0 = distinct !{{!0, !1}}
         !1 = !{{{hint}}}"
    )
}

const BARRIER: &str = "call void @llvm.nvvm.barrier0()";

#[test]
fn unrolling_follows_the_hints() {
    for (bound, body, hint, stores) in [
        ("4", "", "!\"llvm.loop.mustprogress\"", 4),
        ("4", "", "!\"llvm.loop.unroll.disable\"", 1),
        ("600", "", "!\"llvm.loop.unroll.enable\"", 600),
        ("%n", "", "!\"llvm.loop.unroll.full\"", 1),
        ("600", "", "!\"llvm.loop.unroll.count\", i32 3", 3),
        ("%n", "", "!\"llvm.loop.unroll.count\", i32 3", 4),
        ("%n", "", "!\"llvm.loop.unroll.runtime.disable\"", 1),
        // No remainder is left of a loop with a barrier.
        ("%n", BARRIER, "!\"llvm.loop.mustprogress\"", 1),
        ("%n", BARRIER, "!\"llvm.loop.unroll.count\", i32 3", 3),
    ] {
        let ir = hinted_loop(bound, body, hint);
        assert_eq!(optimized(&ir).matches("store i32").count(), stores, "{bound}, {hint}:\n{}", optimized(&ir));
        for count in if bound == "%n" { vec![0, 1, 2, 3, 4, 7, 9] } else { vec![bound.parse().unwrap()] } {
            let expected = Vec::from_iter((0..count).chain([0]));
            let launch =
                launch(1, expected.len()).arg(warpsmith_sim::launch::Arg::Value((count as u32).to_le_bytes().into()));
            assert_launch_gives(&ir, &on("sm_80"), &launch, &expected);
        }
    }
    assert_has(ptx(&hinted_loop("%n", "", "!\"llvm.loop.unroll.disable\""), &on("sm_80")), &["nounroll"]);
}

#[test]
fn a_barrier_is_never_threaded_even_behind_an_unmarked_call() {
    for (sync, copies) in [(BARRIER, 1), ("call void @hides_barrier()", 1), ("call void @plain()", 2)] {
        let context = format!("declare void @plain()  define void @hides_barrier() noinline {{ {BARRIER}  ret void }}");
        let body = format!(
            "%c = load volatile i1, ptr %out  br i1 %c, label %a, label %join
             a:  store volatile i32 1, ptr %out  br label %join
             join:  {sync}  br i1 %c, label %b, label %done
             b:  store volatile i32 2, ptr %out  br label %done
             done:"
        );
        let ir = optimized(&kernel(&context, &body));
        let kernel_text = &ir[ir.find("define ptx_kernel").unwrap()..];
        assert_eq!(kernel_text[..kernel_text.find("\n}").unwrap()].matches("call void").count(), copies, "{ir}");
    }
}

#[test]
fn an_array_indexed_by_a_counter_becomes_registers() {
    let body = "%array = alloca [4 x i32]  br label %fill
        fill:  %i = phi i32 [ 0, %0 ], [ %next, %fill ]  %at = getelementptr i32, ptr %array, i32 %i
               %square = mul i32 %i, %i  store i32 %square, ptr %at
               %next = add i32 %i, 1  %more = icmp ult i32 %next, 4  br i1 %more, label %fill, label %done
        done:  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %out, ptr align 4 %array, i64 16, i1 false)";
    assert!(!ptx(&kernel("", body), &on("sm_80")).contains(".local"));
    assert_gives(&kernel("", body), &[0, 1, 4, 9]);
}

#[test]
fn reflect_guards_hold_through_slots_and_helpers_at_every_level() {
    let context = r#"@key = private constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @__nvvm_reflect(ptr)
        define internal i32 @arch() { %arch = call i32 @__nvvm_reflect(ptr @key)  ret i32 %arch }
        define i1 @has_clusters() { %arch = call i32 @arch()  %has = icmp uge i32 %arch, 900  ret i1 %has }"#;
    let body =
        "%slot = alloca i1  %has = call i1 @has_clusters()  store i1 %has, ptr %slot  %again = load i1, ptr %slot
        store i32 7, ptr %out  br i1 %again, label %new, label %done
        new:  %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()  store i32 %rank, ptr %out  br label %done
        done:";
    assert_gives(&kernel(context, body), &[7]);
}

#[test]
fn inlining_respects_attributes_linkage_and_recursion() {
    let calls = |callee: &str, level| {
        let ir = kernel(callee, "%x = load i32, ptr %out  %y = call i32 @f(i32 %x)  store i32 %y, ptr %out");
        ptx(&ir, &on("sm_80").level(level).emit(Emit::LlvmIr)).contains("%y = call i32 @f")
    };
    let callee = |linkage: &str, attribute: &str| {
        format!("define {linkage} i32 @f(i32 %x) {attribute} {{ %y = add i32 %x, 1  ret i32 %y }}")
    };
    assert!(!calls(&callee("", ""), OptLevel::O1) && !calls(&callee("", "alwaysinline"), OptLevel::O0));
    assert!(
        calls(&callee("", ""), OptLevel::O0)
            && calls(&callee("", "noinline"), OptLevel::O3)
            && calls(&callee("weak", ""), OptLevel::O3)
    );
    assert!(calls("define i32 @f(i32 %x) alwaysinline { %z = call i32 @f(i32 %x)  ret i32 %z }", OptLevel::O3));
}

/// Each function calls the one before it twice, so inlining them all would take 2^60 instructions.
#[test]
fn doubling_calls_do_not_explode() {
    let level = |depth: u32| {
        format!(
            "define internal void @f{}(ptr %p) {{ call void @f{depth}(ptr %p)  call void @f{depth}(ptr %p)  ret void }}\n",
            depth + 1
        )
    };
    let context = (0..60).map(level).collect::<String>()
        + "define internal void @f0(ptr %p) { store volatile i32 0, ptr %p  ret void }";
    assert!(optimized(&kernel(&context, "call void @f60(ptr %out)")).lines().count() < 50_000);
}

#[test]
fn a_counter_that_starts_negative_may_pass_zero() {
    let body = "%limit = load volatile i32, ptr %out  br label %loop
        loop:  %i = phi i32 [ -2, %0 ], [ %next, %loop ]  %next = add nsw i32 %i, 1
               %wide = zext i32 %next to i64  %high = lshr i64 %wide, 32  %low = trunc i64 %high to i32  store volatile i32 %low, ptr %out
               %more = icmp sle i32 %next, %limit  br i1 %more, label %loop, label %done
        done:";
    assert!(!optimized(&kernel("", body)).contains("add nuw"));
    assert_gives(&kernel("", body), &[0]);
}
