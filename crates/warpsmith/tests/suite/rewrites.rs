//! Optimizations that front ends count on, at sizes past any short search, and through the whole pipeline. Whether their
//! results are right is the random kernels' job.

use crate::support::*;

fn run(command: &str, ir: &str) -> String {
    Folder::new().pipe(WARPSMITH.as_ref(), &format!("{command} -verify-each"), ir).quiet()
}

fn optimized(ir: &str) -> String {
    run("opt -S -O3 -mcpu=sm_80", ir)
}

fn lines(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A loop that may be skipped, and that leaves its last product in flight. `skipped` is the sum without the loop, and
/// `kept` what the loop hands on.
fn wgmma_loop(skipped: &str, kept: &str) -> String {
    format!(
        r#"define ptx_kernel void @k(ptr %out, i64 %a, i32 %n, float %other) {{
        entry:
          %any = icmp sgt i32 %n, 0
          br i1 %any, label %loop, label %done
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %sum = phi float [ 0.0, %entry ], [ %held, %loop ]
          %product = call float asm sideeffect "wgmma.mma_async.sync.aligned {{$0}}, $2;", "=f,0,l"(float %sum, i64 %a)
          call void asm sideeffect "wgmma.commit_group.sync.aligned;", ""()
          %held = call float asm sideeffect "wgmma.wait_group.sync.aligned 1;", "=f,0"(float %product)
          %next = add i32 %i, 1
          %again = icmp slt i32 %next, %n
          br i1 %again, label %loop, label %done
        done:
          %last = phi float [ {skipped}, %entry ], [ {kept}, %loop ]
          %result = call float asm sideeffect "wgmma.wait_group.sync.aligned 0;", "=f,0"(float %last)
          store float %result, ptr %out
          ret void
        }}"#
    )
}

#[test]
fn an_accumulator_in_flight_keeps_its_register() {
    for skipped in ["0.0", "1.0", "%other"] {
        for level in [0, 3] {
            let ptx = run(&format!("llc -O{level} -mcpu=sm_90a"), &wgmma_loop(skipped, "%held"));
            let accumulator = ptx.split_once("aligned {").unwrap().1.split_once('}').unwrap().0;
            assert_has(&ptx, &[&format!("], {accumulator};")]);
        }
    }
}

#[test]
fn the_verifier_finds_a_copy_in_flight() {
    let ran = Folder::new().pipe(WARPSMITH.as_ref(), "llc -mcpu=sm_90a -verify-each", &wgmma_loop("0.0", "%sum"));
    ran.fails(1, &["is copied while an instruction is writing it"]);
}

#[test]
fn a_wide_accumulator_is_not_kept_beside_its_update() {
    let ir = format!(
        "define void @f(ptr %out, i1 %more, [200 x float] %old) {{
        entry:
          br i1 %more, label %last, label %join
        last:
          %new = call [200 x float] @step([200 x float] %old)
          br label %join
        join:
          %both = phi [200 x float] [ %new, %last ], [ %old, %entry ]
          %chosen = select i1 %more, [200 x float] %both, [200 x float] %old
          {}
          ret void
        }}
        declare [200 x float] @step([200 x float])",
        lines(200, |i| format!(
            "%v{i} = extractvalue [200 x float] %chosen, {i}\nstore volatile float %v{i}, ptr %out"
        ))
    );
    let ir = optimized(&ir);
    assert_eq!((ir.matches("phi float").count(), ir.matches("select").count()), (200, 0));
}

#[test]
fn loads_and_dead_stores_are_found_past_many_stores() {
    let round = |name: &str| {
        lines(300, |i| {
            format!(
                "%{name}.p{i} = getelementptr i32, ptr %a, i32 {i}\n%{name}.v{i} = load i32, ptr %{name}.p{i}
                %{name}.w{i} = mul i32 %{name}.v{i}, %x\nstore i32 %{name}.w{i}, ptr %{name}.p{i}"
            )
        })
    };
    let ir = optimized(&format!("define void @f(ptr %a, i32 %x) {{\n{}{}ret void }}", round("one"), round("two")));
    assert_eq!((ir.matches("load ").count(), ir.matches("store ").count()), (300, 300));
}

#[test]
fn a_load_is_hoisted_past_many_stores() {
    let stores = lines(100, |i| format!("%p{i} = getelementptr i32, ptr %row, i32 {i}\nstore i32 %v, ptr %p{i}"));
    let ir = optimized(&format!(
        "define void @f(ptr noalias %a, ptr %b, i32 %n) {{
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %row = getelementptr [100 x i32], ptr %a, i32 %i
          %v = load i32, ptr %b
          {stores}
          %next = add i32 %i, 1
          %again = icmp slt i32 %next, %n
          br i1 %again, label %loop, label %end
        end:
          ret void
        }}"
    ));
    assert!(ir.find("load ") < ir.find("phi "), "{ir}");
}

#[test]
fn a_large_array_becomes_values() {
    let stores = lines(1000, |i| format!("%p{i} = getelementptr i32, ptr %a, i32 {i}\nstore i32 %x, ptr %p{i}"));
    let ir =
        format!("define i32 @f(i32 %x) {{\n%a = alloca [1000 x i32]\n{stores}%v = load i32, ptr %p7\nret i32 %v }}");
    assert!(!run("opt -S -mcpu=sm_80 -passes=sroa", &ir).contains("alloca"));
}

#[test]
fn many_objects_share_slots() {
    let mark = |event: &str, first: u32| {
        lines(200, |i| format!("call void @use(ptr %a{0})\ncall void @llvm.lifetime.{event}.p0(ptr %a{0})", first + i))
    };
    let phase =
        |first| lines(200, |i| format!("call void @llvm.lifetime.start.p0(ptr %a{})", first + i)) + &mark("end", first);
    let objects = lines(400, |i| format!("%a{i} = alloca [4 x i32]"));
    let ir = format!("declare void @use(ptr)\ndefine void @f() {{\n{objects}{}{}ret void }}", phase(0), phase(200));
    assert_has(run("llc -O3 -mcpu=sm_80", &ir), &["[3200]"]);
}

/// Calls a function with `noalias` parameters in a loop that is unrolled.
fn restrict_kernel(name: &str) -> String {
    format!(
        "define ptx_kernel void @{name}(ptr addrspace(1) align 16 %out, ptr addrspace(1) align 16 %in) {{
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %to = getelementptr [2 x float], ptr addrspace(1) %out, i32 %i
          %from = getelementptr [2 x float], ptr addrspace(1) %in, i32 %i
          call void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from)
          %next = add i32 %i, 1
          %again = icmp ult i32 %next, 4
          br i1 %again, label %loop, label %end
        end:
          ret void
        }}"
    )
}

const RESTRICT_COPY: &str = "
    define internal void @copy(ptr addrspace(1) noalias %to, ptr addrspace(1) noalias %from) {
      %a = load float, ptr addrspace(1) %from
      store float %a, ptr addrspace(1) %to
      %from.1 = getelementptr float, ptr addrspace(1) %from, i32 1
      %to.1 = getelementptr float, ptr addrspace(1) %to, i32 1
      %b = load float, ptr addrspace(1) %from.1
      store float %b, ptr addrspace(1) %to.1
      ret void
    }";

#[test]
fn noalias_parameters_hold_within_each_inlined_call_and_not_between() {
    let code = ptx(&(restrict_kernel("k") + RESTRICT_COPY), &on("sm_80"));
    assert_eq!(code.matches("ld.global.v2").count(), 4, "{code}");
}

#[test]
fn deferred_edits_do_not_depend_on_threads() {
    let ir = lines(40, |i| restrict_kernel(&format!("k{i}"))) + RESTRICT_COPY;
    let [alone, together] = [1, 4].map(|jobs| run(&format!("opt -S -O3 -mcpu=sm_80 -j={jobs}"), &ir));
    assert_has(&alone, &["!alias.scope"]);
    assert_eq!(alone, together);
}

#[test]
fn a_dynamic_denormal_mode_follows_the_caller() {
    let calls = |mode: &str| {
        let ir = format!(
            r#"define internal float @halve(float %x) "denormal-fp-math"="{mode}" {{
              %half = fmul float %x, 0.5
              ret float %half
            }}
            define float @f(float %x) "denormal-fp-math-f32"="preserve-sign" {{
              %half = call float @halve(float %x)
              ret float %half
            }}"#
        );
        optimized(&ir).contains("call ")
    };
    assert_eq!([calls("dynamic,dynamic"), calls("ieee,ieee")], [false, true]);
}

#[test]
fn matrix_instructions_weigh_against_unrolling() {
    let ir = "define <16 x float> @f(<4 x half> %a) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %s0 = phi <16 x float> [ zeroinitializer, %entry ], [ %s5, %loop ]
          STEPS
          %next = add nsw i32 %i, 1
          %again = icmp slt i32 %next, 4096
          br i1 %again, label %loop, label %end
        end:
          ret <16 x float> %s5
        }";
    let step = |i: u32| {
        let arguments = format!("<4 x half> %a, <4 x half> %a, <16 x float> %s{i}, i32 0, i32 0, i32 0");
        format!("%s{} = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16({arguments})", i + 1)
    };
    let ir = ir.replace("STEPS", &lines(5, step));
    assert_eq!(run("opt -S -O3 -mcpu=gfx942", &ir).matches("call <16 x float>").count(), 5);
}
