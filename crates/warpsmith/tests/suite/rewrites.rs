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

#[test]
fn a_switch_of_returns_with_spaced_keys_is_a_table() {
    let squares = [9, 4, 1, 0, 1, 4];
    let context = format!(
        "define internal i32 @pick(i32 %key) noinline {{
          switch i32 %key, label %other [ {} ]
        other:
          ret i32 77
          {}
        }}",
        lines(6, |i| format!("i32 {}, label %case{i}", 4 * i + 1)),
        lines(6, |i| format!("case{i}:\nret i32 {}", squares[i as usize])),
    );
    let ir = kernel(&context, &for_each_thread("%result = call i32 @pick(i32 %thread)"));
    assert!(!optimized(&ir).contains("switch "));
    let expected = Vec::from_iter((0..24).map(|key| if key % 4 == 1 { squares[key / 4] } else { 77 }));
    assert_launch_gives(&ir, &on("sm_80"), &launch(24, 24), &expected);
}

/// Each thread stores the `%result` that these lines make of `%thread`.
fn for_each_thread(body: &str) -> String {
    format!(
        "%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        {body}
        %own = getelementptr i32, ptr %out, i32 %thread
        store i32 %result, ptr %own"
    )
}

#[test]
fn a_stack_array_of_constants_is_read_from_a_table() {
    let body = "%table = alloca [6 x i32]
        call void @llvm.memset.p0.i64(ptr %table, i8 1, i64 24, i1 false)
        store { i32, i8, <2 x i16> } { i32 7, i8 2, <2 x i16> <i16 3, i16 0> }, ptr %table
        %entry = getelementptr inbounds i32, ptr %table, i32 %thread
        %word = load i32, ptr %entry
        %result = and i32 %word, 255";
    let ir = kernel("", &for_each_thread(body));
    assert!(!ptx(&ir, &on("sm_80")).contains(".local"));
    assert_launch_gives(&ir, &on("sm_80"), &launch(6, 6), &[7, 2, 3, 1, 1, 1]);
}

#[test]
fn an_address_that_steps_as_an_integer_stays_in_its_space() {
    let body = "entry:
          %start = ptrtoint ptr addrspacecast (ptr addrspace(3) @tile to ptr) to i64
          %trips = load i32, ptr %out
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %address = phi i64 [ %start, %entry ], [ %chosen, %loop ]
          %ptr = inttoptr i64 %address to ptr
          store i32 5, ptr %ptr
          %stepped = add i64 %address, 4
          %wraps = icmp eq i32 %i, 3
          %chosen = select i1 %wraps, i64 %start, i64 %stepped
          %next = add i32 %i, 1
          %again = icmp ult i32 %i, %trips
          br i1 %again, label %loop, label %end
        end:
          %first = load i32, ptr addrspace(3) @tile
          store i32 %first, ptr %out";
    let ir = kernel("@tile = addrspace(3) global [4 x i32] undef", body);
    assert_has(ptx(&ir, &on("sm_80")), &["st.shared"]);
    assert_gives(&ir, &[5]);
}

#[test]
fn alignment_comes_from_metadata_and_from_an_inlined_parameter() {
    let read = |attribute: &str| {
        format!(
            "define internal <4 x i32> @read(ptr {attribute} %from) {{
              %value = load <4 x i32>, ptr %from, align 4
              ret <4 x i32> %value
            }}
            !0 = !{{i64 16}}"
        )
    };
    for (attribute, attachment, is_wide) in [("align 16", "", true), ("", ", !align !0", true), ("", "", false)] {
        let body = format!(
            "%from = load ptr, ptr %out{attachment}
            %value = call <4 x i32> @read(ptr %from)
            store <4 x i32> %value, ptr %out, align 4"
        );
        let code = ptx(&kernel(&read(attribute), &body), &on("sm_80"));
        assert_eq!(code.contains("ld.v4"), is_wide, "{code}");
    }
}

#[test]
fn a_stack_object_of_an_odd_size_is_aligned_for_a_fill() {
    let body = "%bytes = alloca [33 x i8]
        call void @llvm.memset.p0.i64(ptr %bytes, i8 1, i64 32, i1 false)
        call void @use(ptr %bytes)";
    let code = ptx(&kernel("declare void @use(ptr)", body), &on("sm_80"));
    assert_eq!(code.matches("st.local").count(), 2, "{code}");
}

#[test]
fn nothing_is_hoisted_into_a_smaller_register_budget() {
    let is_hoisted = |statement: &str| {
        let ir = optimized(&format!(
            "define ptx_kernel void @k(ptr %out, i32 %n) {{
            entry:
              br label %loop
            loop:
              {statement}
              %square = mul i32 %n, %n
              store volatile i32 %square, ptr %out
              br label %loop
            }}"
        ));
        ir.find("mul ") < ir.find("br ")
    };
    assert!(is_hoisted(""));
    assert!(!is_hoisted(r#"call void asm sideeffect "setmaxnreg.dec.sync.aligned.u32 24;", ""()"#));
}

#[test]
fn floats_are_not_paired_where_they_would_spill() {
    let is_paired = |budget: u32| {
        let body = format!(
            "call void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32 {budget})
            %factor = load float, ptr %out
            %more = fcmp ogt float %factor, 0.0
            br i1 %more, label %scale, label %end
            scale:
            {}{}{}
            br label %end
            end:",
            lines(32, |i| format!("%v{i} = load volatile <2 x float>, ptr %out")),
            lines(64, |i| {
                format!(
                    "%e{i} = extractelement <2 x float> %v{}, i32 {}\n%m{i} = fmul float %e{i}, %factor",
                    i / 2,
                    i % 2
                )
            }),
            lines(64, |i| format!("store volatile float %m{i}, ptr %out")),
        );
        ptx(&kernel("", &body), &on("sm_100a").features("+ptx86")).contains("f32x2")
    };
    assert_eq!([is_paired(200), is_paired(24)], [true, false]);
}

/// Code after a loop may name a scope that the loop declares. Once that is unrolled, the scope must not be taken to hold
/// for the whole function.
#[test]
fn unrolling_leaves_no_scope_without_its_declaration() {
    let ir = "define void @f(ptr %a, ptr %b) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          call void @llvm.experimental.noalias.scope.decl(metadata !2)
          %next = add i32 %i, 1
          %again = icmp ult i32 %next, 2
          br i1 %again, label %loop, label %end
        end:
          %value = load i32, ptr %a, !alias.scope !2
          store i32 %value, ptr %b, !noalias !2
          ret void
        }
        !0 = distinct !{!0}
        !1 = distinct !{!1, !0}
        !2 = !{!1}";
    let unrolled = run("opt -S -mcpu=sm_80 -passes=loop-unroll-full", ir);
    assert!(!unrolled.contains("phi ") && !unrolled.contains("!alias.scope"), "{unrolled}");
}

#[test]
fn a_counter_is_bounded_by_its_loops_test() {
    let stays_signed = |test: &str| {
        let ir = format!(
            "define void @f(ptr %out) {{
            entry:
              br label %loop
            loop:
              %i = phi i32 [ 0, %entry ], [ %next, %loop ]
              %scaled = shl i32 %i, 11
              %quotient = sdiv i32 %scaled, 3
              store volatile i32 %quotient, ptr %out
              %next = add nsw i32 %i, 1
              %again = icmp {test}
              br i1 %again, label %loop, label %end
            end:
              ret void
            }}"
        );
        run("opt -S -mcpu=sm_80 -passes=instcombine", &ir).contains("sdiv")
    };
    let tests = ["slt i32 %next, 1048576", "ne i32 %next, 1000", "slt i32 %next, 1048577", "ne i32 %next, 0"];
    assert_eq!(tests.map(stays_signed), [false, false, true, true]);
}

#[test]
fn a_call_on_the_way_to_a_trap_is_not_inlined() {
    let calls = |end: &str| {
        let ir = format!(
            "define void @print(ptr %out) {{\n{}ret void }}
            define void @f(ptr %out) {{\ncall void @print(ptr %out)\n{end} }}",
            lines(100, |i| format!("store volatile i32 {i}, ptr %out"))
        );
        optimized(&ir).contains("call void @print")
    };
    assert_eq!([calls("call void @llvm.trap()\nunreachable"), calls("ret void")], [true, false]);
    assert!(calls("call void @llvm.trap()\nret void"));
    assert!(calls("call void @llvm.trap()\nfence seq_cst\nret void"));
}

#[test]
fn neighbours_merge_when_the_first_index_has_no_constant() {
    let store = |i: u32| {
        let index = if i == 0 { "%first".into() } else { format!("%index{i}") };
        format!(
            "%index{i} = add nsw i32 %first, {i}
            %wide{i} = sext i32 {index} to i64
            %to{i} = getelementptr i32, ptr %out, i64 %wide{i}
            store i32 %thread, ptr %to{i}, align {}",
            if i == 0 { 16 } else { 4 }
        )
    };
    let start = "%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n%first = shl i32 %thread, 2\n";
    assert_has(run("llc -O3 -mcpu=sm_80", &kernel("", &(start.to_owned() + &lines(4, store)))), &["st.global.v4"]);
}
