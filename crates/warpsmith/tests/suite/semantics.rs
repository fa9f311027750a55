//! Corners of LLVM's semantics that an optimizer easily gets wrong. Each kernel runs in the interpreter as it is, and in
//! the simulators after `llc` alone and after the whole compiler.

use warpsmith::{Input, Launch, OptLevel};

use crate::support::*;

const NVIDIA: &[&str] = &["sm_80"];
const AMD: &[&str] = &["gfx942", "gfx1100"];
const BOTH: &[&str] = &["sm_80", "gfx942", "gfx1100"];
const FLUSHES: &str = r#""denormal-fp-math-f32"="preserve-sign""#;

/// `ir` has `@k(ptr addrspace(1) %data)`, with `KERNEL`, `STACK` and `THREAD` for what differs between targets.
#[track_caller]
fn assert_turns(processors: &[&str], ir: &str, threads: u32, before: &[u32], after: &[u32]) {
    let data = Vec::from_iter(before.iter().flat_map(|word| word.to_le_bytes()));
    let launch = Launch::new("k", [1; 3], [threads, 1, 1]).buffer(data);
    for &arch in processors {
        let [kernel, stack, thread] = match NVIDIA.contains(&arch) {
            true => ["ptx_kernel", "addrspace(0)", "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"],
            false => ["amdgpu_kernel", "addrspace(5)", "call i32 @llvm.amdgcn.workitem.id.x()"],
        };
        let ir = ir.replace("KERNEL", kernel).replace("STACK", stack).replace("THREAD", thread);
        let folder = Folder::new();
        folder.write("k.ll", &ir);
        folder.run(&format!("llc -O3 -mcpu={arch} -verify-each -filetype={} k.ll -o k.out", file_type(arch))).quiet();
        let compiled = |level| warpsmith::compile(ir.as_bytes(), &on(arch).level(level)).unwrap().code;
        let programs = [
            ("as it is", ir.clone().into_bytes()),
            ("after llc", std::fs::read(folder.0.path().join("k.out")).unwrap()),
            ("at -O0", compiled(OptLevel::O0)),
            ("at -O3", compiled(OptLevel::O3)),
        ];
        for (stage, code) in programs {
            let ran = warpsmith::run(&[Input::module("k", &code)], &on(arch), &launch);
            let outcome = ran.unwrap_or_else(|error| panic!("{arch}, {stage}: {error}"));
            let words = Vec::from_iter(outcome.buffers[&0].as_chunks().0.iter().copied().map(u32::from_le_bytes));
            assert_eq!(words, after, "on {arch}, {stage}");
        }
    }
}

fn file_type(arch: &str) -> &str {
    if NVIDIA.contains(&arch) { "asm" } else { "obj" }
}

/// Each trip leaves its object's address in `%last`, and reads the object of the trip before.
const CHAIN_OF_OBJECTS: &str = "define KERNEL void @k(ptr addrspace(1) %data) {
    entry:
      %last = alloca ptr STACK, STACK
      %first = alloca i32, STACK
      store i32 0, ptr STACK %first
      store volatile ptr STACK %first, ptr STACK %last
      %trips = load i32, ptr addrspace(1) %data
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %own = alloca i32, STACK
      store i32 100, ptr STACK %own
      %earlier = load volatile ptr STACK, ptr STACK %last
      %sum = load i32, ptr STACK %earlier
      %next = add i32 %i, 1
      %more = add i32 %sum, %next
      store i32 %more, ptr STACK %own
      store volatile ptr STACK %own, ptr STACK %last
      %again = icmp ult i32 %next, %trips
      br i1 %again, label %loop, label %end
    end:
      store i32 %more, ptr addrspace(1) %data
      ret void
    }";

#[test]
fn each_trip_of_a_loop_gets_its_own_stack_object() {
    assert_turns(BOTH, CHAIN_OF_OBJECTS, 1, &[4], &[10]);
    let ir = CHAIN_OF_OBJECTS.replace("KERNEL", "amdgpu_kernel").replace("STACK", "addrspace(5)");
    assert_has(refusal(&ir, &on("cypress")), &["outlives its trip"]);
}

#[test]
fn a_printf_in_a_loop_does_not_grow_the_stack() {
    let body = "br label %loop
      loop:
        %arguments = alloca i32
        store i32 1, ptr %arguments
        %count = call i32 @vprintf(ptr %out, ptr %arguments)
        %again = icmp eq i32 %count, 0
        br i1 %again, label %loop, label %end
      end:";
    let code = ptx(&kernel("declare i32 @vprintf(ptr, ptr)", body), &on("sm_80"));
    assert!(!code.contains("alloca"), "{code}");
}

#[test]
fn an_alias_scope_declared_in_a_loop_holds_for_one_trip() {
    let ir = "define KERNEL void @k(ptr addrspace(1) %data) {
        entry:
          %slot = getelementptr i32, ptr addrspace(1) %data, i32 1
          %step = load i32, ptr addrspace(1) %slot
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          call void @llvm.experimental.noalias.scope.decl(metadata !2)
          %next = add i32 %i, %step
          %again = icmp ult i32 %i, 2
          %to = getelementptr i32, ptr addrspace(1) %slot, i32 %i
          store i32 9, ptr addrspace(1) %to, !alias.scope !2
          br i1 %again, label %loop, label %end
        end:
          %seen = load i32, ptr addrspace(1) %slot, !noalias !2
          store i32 %seen, ptr addrspace(1) %data
          ret void
        }
        !0 = distinct !{!0}
        !1 = distinct !{!1, !0}
        !2 = !{!1}";
    assert_turns(BOTH, ir, 1, &[0, 1, 0, 0], &[9; 4]);
}

#[test]
fn passing_by_value_reads_the_object() {
    let ir = "define i32 @get(ptr STACK byval(i32) %copy) noinline willreturn speculatable memory(none) {
          %value = load i32, ptr STACK %copy
          ret i32 %value
        }
        define KERNEL void @k(ptr addrspace(1) %data) {
          %object = alloca i32, STACK
          store i32 3, ptr STACK %object
          %first = call i32 @get(ptr STACK byval(i32) %object)
          store i32 40, ptr STACK %object
          %second = call i32 @get(ptr STACK byval(i32) %object)
          %sum = add i32 %first, %second
          store i32 %sum, ptr addrspace(1) %data
          ret void
        }";
    assert_turns(BOTH, ir, 1, &[0], &[43]);
}

#[test]
fn a_called_kernel_has_its_callers_pointers_and_launch() {
    let ir = r#"@tile = internal addrspace(3) global [4 x i32] poison
        define KERNEL void @step(ptr %place, ptr addrspace(1) %data) "nvvm.maxntid"="1" !reqd_work_group_size !0 {
          %t = THREAD
          %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
          store i32 7, ptr addrspace(3) %own
          %same = getelementptr i32, ptr %place, i32 %t
          store i32 %t, ptr %same
          %seen = load i32, ptr addrspace(3) %own
          %out = getelementptr i32, ptr addrspace(1) %data, i32 %t
          store i32 %seen, ptr addrspace(1) %out
          ret void
        }
        define KERNEL void @k(ptr addrspace(1) %data) {
          call void @step(ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr addrspace(1) %data)
          ret void
        }
        !0 = !{i32 1, i32 1, i32 1}"#;
    assert_turns(BOTH, ir, 4, &[9; 4], &[0, 1, 2, 3]);
}

#[test]
fn a_denormal_constant_is_flushed_as_a_variable_is() {
    let ir = format!(
        "define KERNEL void @k(ptr addrspace(1) %data) {FLUSHES} {{
          %is_positive = fcmp ogt float 0x36A0000000000000, 0.0
          %flag = zext i1 %is_positive to i32
          store i32 %flag, ptr addrspace(1) %data
          %canonical = call float @llvm.canonicalize.f32(float 0xB6A0000000000000)
          %second = getelementptr float, ptr addrspace(1) %data, i32 1
          store float %canonical, ptr addrspace(1) %second
          ret void
        }}"
    );
    assert_turns(BOTH, &ir, 1, &[9, 9], &[0, 1 << 31]);
    assert_turns(BOTH, &ir.replace(FLUSHES, ""), 1, &[9, 9], &[1, 1 << 31 | 1]);
}

#[test]
fn fneg_and_fabs_change_only_the_sign() {
    let words = [0x7FA0_7D01, 0xFFC1_FE02, 1, 0x8001_8001];
    for (ty, signs) in [("float", 1u32 << 31), ("<2 x half>", 0x8000_8000), ("<2 x bfloat>", 0x8000_8000)] {
        let negation = (format!("fneg {ty} %x"), words.map(|word| word ^ signs));
        let magnitude = (format!("call {ty} @llvm.fabs({ty} %x)"), words.map(|word| word & !signs));
        for (operation, expected) in [negation, magnitude] {
            let ir = format!(
                "define KERNEL void @k(ptr addrspace(1) %data) {FLUSHES} {{
                  %t = THREAD
                  %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
                  %x = load {ty}, ptr addrspace(1) %own
                  %y = {operation}
                  %is_used = icmp ult i32 %t, 4
                  %chosen = select i1 %is_used, {ty} %y, {ty} zeroinitializer
                  store {ty} %chosen, ptr addrspace(1) %own
                  ret void
                }}"
            );
            assert_turns(BOTH, &ir, 4, &words, &expected);
        }
    }
}

#[test]
fn a_lock_is_released_within_the_trip_that_took_it() {
    let ir = "define KERNEL void @k(ptr addrspace(1) %lock) {
        entry:
          %total = getelementptr i32, ptr addrspace(1) %lock, i32 1
          br label %spin
        spin:
          %was = atomicrmw xchg ptr addrspace(1) %lock, i32 1 acquire
          %is_mine = icmp eq i32 %was, 0
          br i1 %is_mine, label %critical, label %test
        critical:
          %old = load i32, ptr addrspace(1) %total
          %new = add i32 %old, 2
          store i32 %new, ptr addrspace(1) %total
          store atomic i32 0, ptr addrspace(1) %lock release, align 4
          br label %quiet
        quiet:
          br label %test
        test:
          br i1 %is_mine, label %end, label %spin
        end:
          ret void
        }";
    assert_turns(BOTH, ir, 8, &[0, 0], &[0, 16]);
}

/// Thread `t` leaves the loop in trip `t / 2`, and then asks who is with it.
fn ballot_on_leaving(token: &str) -> String {
    format!(
        r#"define KERNEL void @k(ptr addrspace(1) %data) convergent {{
        entry:
          %outer = call token @llvm.experimental.convergence.entry()
          %t = THREAD
          %last = lshr i32 %t, 1
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %heart = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
          %next = add i32 %i, 1
          %again = icmp ult i32 %i, %last
          br i1 %again, label %loop, label %end
        end:
          %near = call i64 @llvm.amdgcn.ballot.i64(i1 true) [ "convergencectrl"(token {token}) ]
          %all = call i64 @llvm.amdgcn.ballot.i64(i1 true) [ "convergencectrl"(token %outer) ]
          %high = shl i64 %all, 8
          %both = or i64 %high, %near
          %word = trunc i64 %both to i32
          %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
          store i32 %word, ptr addrspace(1) %own
          ret void
        }}"#
    )
}

#[test]
fn a_convergence_token_ties_a_call_after_a_loop_to_its_trip() {
    assert_turns(AMD, &ballot_on_leaving("%heart"), 4, &[0; 4], &[0xF03, 0xF03, 0xF0C, 0xF0C]);
    assert_turns(AMD, &ballot_on_leaving("%outer"), 4, &[0; 4], &[0xF0F; 4]);
}

#[test]
fn the_carry_flag_outlives_a_statement_of_assembly() {
    let ir = r#"define KERNEL void @k(ptr addrspace(1) %data) {
          %t = THREAD
          %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
          %x = load i32, ptr addrspace(1) %own
          %low = call i32 asm sideeffect "add.cc.u32 $0, $1, 1;", "=r,r"(i32 %x)
          %kept = call i32 asm sideeffect "mov.u32 $0, $1;", "=r,r"(i32 %low)
          %high = call i32 asm sideeffect "addc.u32 $0, $1, 10;", "=r,r"(i32 %kept)
          store i32 %high, ptr addrspace(1) %own
          ret void
        }"#;
    assert_turns(NVIDIA, ir, 2, &[u32::MAX, 5], &[11, 16]);
}

#[test]
fn a_fence_orders_one_way_where_ptx_can() {
    let fences = kernel("", "fence acquire  store volatile i32 0, ptr %out  fence release");
    assert_has(ptx(&fences, &on("sm_90").features("+ptx86")), &["fence.acquire.sys", "fence.release.sys"]);
    for older in [on("sm_90").features("+ptx85"), on("sm_89").features("+ptx86")] {
        assert_eq!(ptx(&fences, &older).matches("fence.acq_rel.sys").count(), 2);
    }
}

#[test]
fn only_a_sequentially_consistent_update_has_a_fence() {
    let legacy = kernel("", "%old = call float @llvm.nvvm.atomic.load.add.f32.p0(ptr %out, float 1.0)");
    let ordered = kernel("", "%old = atomicrmw fadd ptr %out, float 1.0 seq_cst");
    let relaxing = on("sm_80").flag("-nvptx-relaxed-atomics").unwrap();
    for (code, spelling) in
        [(ptx(&legacy, &on("sm_80")), ".relaxed.gpu"), (ptx(&ordered, &relaxing), "atom.global.add")]
    {
        assert!(code.contains(spelling) && !code.contains("fence"), "{code}");
    }
    assert_has(ptx(&ordered, &on("sm_80")), &["fence.sc.sys"]);
    let folder = Folder::new();
    folder.write("k.ll", &ordered);
    assert_has(folder.run("info k.ll --arch sm_80").quiet(), &["has a fence", "-nvptx-relaxed-atomics"]);
}

#[test]
fn only_a_bounded_chain_of_musttail_calls_is_taken() {
    let chain = |last: &str| {
        format!(
            "declare void @end(ptr)
            define void @first(ptr %p) {{ musttail call void @second(ptr %p)  ret void }}
            define void @second(ptr %p) {{ musttail call void {last}(ptr %p)  ret void }}"
        )
    };
    assert_has(ptx(&chain("@end"), &on("sm_80")), &["call"]);
    for last in ["@first", "%p"] {
        assert_has(refusal(&chain(last), &on("sm_80")), &["musttail"]);
    }
}

#[test]
fn a_layout_that_pads_every_struct_is_refused() {
    assert_has(refusal(r#"target datalayout = "e-a:32""#, &on("sm_80")), &["`a:32`"]);
}

#[test]
fn a_layout_with_pointers_that_no_gpu_has_is_refused() {
    let usual = [("sm_80", "e"), ("gfx942", "e-p2:32:32-p3:32:32-p5:32:32"), ("cypress", "e-p:32:32")];
    for (arch, layout) in usual {
        for pointer in ["p42:24:32", "p42:128:128", "p42:64:64:64:32"] {
            assert_has(refusal(&format!(r#"target datalayout = "{layout}-{pointer}""#), &on(arch)), &["pointer"]);
        }
    }
}
