//! What NVPTX must do at every level. Where the simulator can tell right from wrong, it is the judge.

use warpsmith::OptLevel;
use warpsmith_sim::launch::Arg;
use warpsmith_sim::ptx::Program;

use crate::support::*;

fn reflecting(key: &str) -> String {
    let context = format!("@key = private constant {key}\ndeclare i32 @__nvvm_reflect(ptr)");
    kernel(&context, "%answer = call i32 @__nvvm_reflect(ptr @key)\nstore i32 %answer, ptr %out")
}

#[test]
fn reflect_answers_from_the_processor_the_module_and_the_options() {
    let arch = reflecting(r#"[12 x i8] c"__CUDA_ARCH\00""#);
    let ftz = reflecting(r#"[11 x i8] c"__CUDA_FTZ\00""#);
    assert_gives(&arch, &[800]);
    assert_gives(&format!("{ftz}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 4, !\"nvvm-reflect-ftz\", i32 1}}"), &[1]);
    assert_gives(&reflecting(r#"[16 x i8] c"__CUDA_PREC_DIV\00""#), &[1]);
    assert_launch_gives(&arch, &on("sm_80").reflect("__CUDA_ARCH", 1).reflect("__CUDA_ARCH", 2), &launch(1, 1), &[2]);
}

#[test]
fn reflect_removes_code_that_the_processor_lacks() {
    let context = r#"@key = private constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @__nvvm_reflect(ptr)"#;
    let body = r#"%arch = call i32 @__nvvm_reflect(ptr @key)
          %new = icmp uge i32 %arch, 900
          br i1 %new, label %hopper, label %done
        hopper:
          fence syncscope("cluster") seq_cst
          br label %done
        done:
          %way = phi i32 [ 1, %hopper ], [ 2, %0 ]
          store i32 %way, ptr %out"#;
    assert_gives(&kernel(context, body), &[2]);
    assert_has(ptx(&kernel(context, body), &on("sm_90")), &["fence.sc.cluster"]);
}

#[test]
fn each_misuse_of_reflect_has_its_own_error() {
    let declared = |parameters, body| kernel(&format!("declare i32 @__nvvm_reflect({parameters})"), body);
    for (ir, cause) in [
        (reflecting(r#"[1 x i8] c"A""#), "not terminated"),
        (reflecting(r#"[1 x i8] c"\00""#), "empty key"),
        (declared("ptr", "call i32 @__nvvm_reflect(ptr %out)"), "constant string"),
        (declared("", "call i32 @__nvvm_reflect()"), "one argument"),
        (declared("ptr", "store ptr @__nvvm_reflect, ptr %out"), "call"),
    ] {
        assert_has(refusal(&ir, &on("sm_80")).message(), &["__nvvm_reflect", cause]);
    }
}

#[test]
fn variadic_arguments_keep_their_alignment() {
    let context = "declare void @llvm.va_start.p0(ptr)
        define i64 @difference(i32 %unused, ...) {
          %list = alloca ptr
          call void @llvm.va_start.p0(ptr %list)
          %small = va_arg ptr %list, i32
          %large = va_arg ptr %list, i64
          %wide = zext i32 %small to i64
          %result = sub i64 %large, %wide
          ret i64 %result
        }";
    let body = "%r = call i64 (i32, ...) @difference(i32 0, i32 2, i64 u0x500000009)\nstore i64 %r, ptr %out";
    assert_gives(&kernel(context, body), &[7, 5]);
}

#[test]
fn a_callee_writes_its_own_copy_of_a_byval_argument() {
    let ir = "define i32 @bump(ptr byval([2 x i32]) align 4 %pair) {
          %old = load i32, ptr %pair
          %new = add i32 %old, 1
          store volatile i32 %new, ptr %pair
          %read = load volatile i32, ptr %pair
          ret i32 %read
        }
        define ptx_kernel void @k(ptr %out, ptr byval([2 x i32]) align 4 %pair) {
          %bumped = call i32 @bump(ptr byval([2 x i32]) align 4 %pair)
          store i32 %bumped, ptr %out
          %kept = load i64, ptr %pair, align 4
          %rest = getelementptr i32, ptr %out, i32 1
          store i64 %kept, ptr %rest, align 4
          ret void
        }";
    assert_launch_gives(ir, &on("sm_80"), &launch(1, 3).arg(Arg::Value(vec![5, 0, 0, 0, 9, 0, 0, 0])), &[6, 5, 9]);
}

#[test]
fn a_byval_argument_that_is_only_read_needs_no_stack() {
    let ir = "define ptx_kernel void @k(ptr %out, ptr byval([4 x i32]) align 4 %table, i32 %i) {
          %at = getelementptr i32, ptr %table, i32 %i
          %entry = load i32, ptr %at
          store i32 %entry, ptr %out
          ret void
        }";
    let table = Arg::Value([1u32, 2, 3, 4].into_iter().flat_map(u32::to_le_bytes).collect());
    assert_launch_gives(ir, &on("sm_80"), &launch(1, 1).arg(table).arg(Arg::Value(vec![2, 0, 0, 0])), &[3]);
    assert!(!ptx(ir, &on("sm_80").level(OptLevel::O0)).contains(".local"));
}

#[test]
fn aliases_reach_their_targets() {
    let context = "@pair = addrspace(1) global [2 x i32] [i32 3, i32 4]
        @second = alias i32, getelementptr (i32, ptr addrspace(1) @pair, i32 1)
        define i32 @twice(i32 %x) { %r = shl i32 %x, 1  ret i32 %r }
        @double = alias i32 (i32), ptr @twice";
    let body = "%x = load i32, ptr addrspace(1) @second\n%r = call i32 @double(i32 %x)\nstore i32 %r, ptr %out";
    assert_gives(&kernel(context, body), &[8]);
    assert_has(ptx(&kernel(context, body), &on("sm_80")), &[".alias double, twice"]);
}

#[test]
fn a_kernel_can_be_called() {
    let context = "define ptx_kernel void @inner(ptr %p) { store i32 6, ptr %p  ret void }";
    assert_gives(&kernel(context, "call ptx_kernel void @inner(ptr %out)"), &[6]);
}

#[test]
fn constructors_run_by_priority_and_destructors_in_reverse() {
    let says = |name| {
        format!(
            r#"@{name}.text = private constant [2 x i8] c"{name}\00"
            define internal void @{name}() {{ call i32 @vprintf(ptr @{name}.text, ptr null)  ret void }}"#
        )
    };
    let list = "appending global [2 x { i32, ptr, ptr }] [
        { i32, ptr, ptr } { i32 200, ptr @b, ptr null }, { i32, ptr, ptr } { i32 100, ptr @a, ptr null }]";
    let a = says("a");
    let b = says("b");
    let ir =
        format!("declare i32 @vprintf(ptr, ptr)\n{a}\n{b}\n@llvm.global_ctors = {list}\n@llvm.global_dtors = {list}");
    let program = Program::parse(&ptx(&ir, &on("sm_80"))).unwrap();
    for (kernel, expected) in [("nvptx$device$init", "ab"), ("nvptx$device$fini", "ba")] {
        let launch = warpsmith_sim::launch::Launch::new(kernel, [1; 3], [1; 3]);
        assert_eq!(program.run(&launch, Default::default()).unwrap().printed, expected);
    }
}

#[test]
fn initializers_hold_addresses_even_in_a_cycle() {
    let context = "@a = internal global { ptr, i32 } { ptr @b, i32 1 }
        @b = internal global { ptr, i32 } { ptr getelementptr (i8, ptr @a, i32 8), i32 2 }";
    let body = "%b = load ptr, ptr @a\n%field = load ptr, ptr %b\n%x = load i32, ptr %field\nstore i32 %x, ptr %out";
    assert_gives(&kernel(context, body), &[1]);
}

#[test]
fn names_that_ptx_cannot_spell_stay_distinct() {
    let context = r#"@"a.b" = internal global i32 1
        @"a-b" = internal global i32 20
        @"a_$_b" = internal global i32 300
        @WARP_SZ = internal global i32 4000"#;
    let body = r#"%a = load volatile i32, ptr @"a.b"
        %b = load volatile i32, ptr @"a-b"
        %c = load volatile i32, ptr @"a_$_b"
        %d = load volatile i32, ptr @WARP_SZ
        %ab = add i32 %a, %b
        %cd = add i32 %c, %d
        %sum = add i32 %ab, %cd
        store i32 %sum, ptr %out"#;
    assert_gives(&kernel(context, body), &[4321]);
}

#[test]
fn atomics_that_ptx_lacks_lose_no_update() {
    let body = "%byte = getelementptr i8, ptr %out, i32 1
        atomicrmw add ptr %byte, i8 7 monotonic
        %word = getelementptr i32, ptr %out, i32 1
        atomicrmw fsub ptr %word, float 1.0 seq_cst";
    for arch in ["sm_35", "sm_90"] {
        assert_launch_gives(
            &kernel("", body),
            &on(arch),
            &launch(40, 2),
            &[(280 % 256) << 8, (-40f32).to_bits().into()],
        );
    }
}

#[test]
fn an_atomic_may_reach_the_stack_through_a_generic_pointer() {
    let context = "define void @add(ptr %p) { atomicrmw add ptr %p, i32 3 monotonic  ret void }";
    let body = "%slot = alloca i32
        store i32 4, ptr %slot
        call void @add(ptr %slot)
        %x = load i32, ptr %slot
        store i32 %x, ptr %out
        call void @add(ptr %out)";
    assert_gives(&kernel(context, body), &[10]);
}

#[test]
fn orderings_and_scopes_are_kept() {
    let body = r#"%x = load atomic i32, ptr %out syncscope("block") acquire, align 4
        store atomic i32 %x, ptr %out syncscope("device") release, align 4
        atomicrmw add ptr %out, i32 1 seq_cst"#;
    let parts = ["ld.acquire.cta", "st.release.gpu", "fence.sc.sys", "atom.acquire.sys"];
    assert_has(ptx(&kernel("", body), &on("sm_70")), &parts);
    assert_has(ptx(&kernel("", body), &on("sm_60")), &["ld.volatile", "membar.cta", "membar.gl", "membar.sys"]);
}

#[test]
fn inline_assembly_takes_several_outputs_and_constants() {
    let body = r#"%both = call { i32, i32 } asm "add.u32 $0, $2, $3; mul.lo.u32 $1, $2, $3;", "=&r,=r,r,n"(i32 6, i32 7)
        store { i32, i32 } %both, ptr %out"#;
    assert_gives(&kernel("", body), &[13, 42]);
    assert_has(refusal(&kernel("", r#"call void asm sideeffect "", "y"(i32 1)"#), &on("sm_80")), &["constraint `y`"]);
}

#[test]
fn an_intrinsic_needs_its_processor_and_raises_the_version() {
    let calling = |name: &str| kernel(&format!("declare void @{name}()"), &format!("call void @{name}()"));
    let error = refusal(&calling("llvm.nvvm.cp.async.commit.group"), &on("sm_75"));
    assert_has(error.message(), &["llvm.nvvm.cp.async.commit.group", "sm_80", "sm_75"]);

    let bulk = calling("llvm.nvvm.cp.async.bulk.commit.group");
    assert_has(ptx(&kernel("", ""), &on("sm_90")), &[".version 7.8"]);
    assert_has(ptx(&bulk, &on("sm_90")), &[".version 8.0"]);
    assert_has(refusal(&bulk, &on("sm_90").features("+ptx78")).message(), &["PTX 8.0", "PTX 7.8"]);
}

#[test]
fn a_clamp_that_starts_from_above_keeps_its_nan() {
    for clamp in [
        "%m = call float @llvm.minnum.f32(float %x, float 1.0)  %r = call float @llvm.maxnum.f32(float %m, float 0.0)",
        "%a = fcmp olt float %x, 1.0  %m = select i1 %a, float %x, float 1.0
         %b = fcmp olt float %m, 0.0  %r = select i1 %b, float 0.0, float %m",
    ] {
        let body = format!(
            "store volatile i32 -1, ptr %out  %x = load volatile float, ptr %out  {clamp}  store float %r, ptr %out"
        );
        assert_has(ptx(&kernel("", &body), &on("sm_80")), &["setp.nan.f32"]);
        assert_gives(&kernel("", &body), &[1f32.to_bits().into()]);
    }
}

#[test]
fn source_lines_survive_inlining_and_stay_text() {
    let ir = r#"
        define internal void @inner(ptr %p) !dbg !4 { store i32 7, ptr %p, !dbg !5  ret void }
        define ptx_kernel void @k(ptr %out) !dbg !3 { call void @inner(ptr %out), !dbg !6  ret void }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "a\22\0A\C3\A9.cu", directory: "/src")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "k", file: !1, line: 10, unit: !0, spFlags: DISPFlagDefinition)
        !4 = distinct !DISubprogram(name: "in", file: !1, line: 1, unit: !0, spFlags: DISPFlagDefinition)
        !5 = !DILocation(line: 2, column: 3, scope: !4)
        !6 = !DILocation(line: 11, column: 5, scope: !3)"#;
    let inlined = ".loc 1 11 5\n\t.loc 1 2 3, function_name $L__function2, inlined_at 1 11 5\n";
    assert_has(ptx(ir, &on("sm_90")), &[inlined, r#".file 1 "/src/a\042\012\303\251.cu""#, ".b8 105,110,0"]);
    assert_has(ptx(ir, &on("sm_70")), &[".loc 1 2 3\n"]);
    assert_launch_gives(ir, &on("sm_90"), &launch(1, 1), &[7]);
}
