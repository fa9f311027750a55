//! The canonical form.

use crate::support::*;

#[test]
fn typed_pointers_and_their_casts_vanish() {
    assert_becomes("", "%q = bitcast i8* %p to i32*\nstore i32 350, i32* %q", &["store i32 350, ptr %p, align 4"]);
    assert_prints("declare void @f({ i8, i8 }* byval, i32* sret)", &["(ptr byval({ i8, i8 }), ptr sret(i32))"]);
}

#[test]
fn an_address_is_a_chain_of_terms() {
    assert_becomes(
        "%s = type { i32, [4 x { i16, i16 }] }",
        "%q = getelementptr inbounds %s, ptr %p, i32 1, i32 1, i64 %i, i32 1",
        &[
            "%1 = getelementptr inbounds i8, ptr %p, i64 24",
            "%2 = getelementptr inbounds [4 x i8], ptr %1, i64 %i",
            "%q = getelementptr inbounds i8, ptr %2, i64 2",
        ],
    );
    assert_becomes("", "%q = getelementptr [2 x {}], ptr %p, i32 0, i32 %a", &["%q = getelementptr i8, ptr %p, i64 0"]);
    assert_becomes(
        "",
        "%q = getelementptr [4294967296 x i8], ptr %p, i32 %a",
        &["%1 = sext i32 %a to i64", "%2 = mul i64 %1, 4294967296", "%q = getelementptr i8, ptr %p, i64 %2"],
    );
}

#[test]
fn a_vector_of_addresses_stays_one() {
    assert_becomes(
        "",
        "%q = getelementptr { i8, i8 }, ptr %p, i32 0, <2 x i32> <i32 1, i32 1>",
        &["%1 = getelementptr i8, ptr %p, i64 1", "%q = getelementptr i8, ptr %1, <2 x i64> zeroinitializer"],
    );
}

#[test]
fn an_offset_that_wraps_loses_its_flags() {
    let context = "target datalayout = \"p:32:32\"";
    let written = "%q = getelementptr inbounds i64, ptr %p, i32 268435456";
    assert_becomes(context, written, &["%q = getelementptr i8, ptr %p, i32 -2147483648"]);
}

#[test]
fn constant_expressions_are_computed_once_at_the_entry() {
    assert_becomes(
        "@g = global i8 0",
        "store i32 %a, ptr %p\nstore i64 ptrtoint (ptr @g to i64), ptr %p\n\
         store { i8, i64 } { i8 1, i64 ptrtoint (ptr @g to i64) }, ptr %p",
        &[
            "%1 = ptrtoint ptr @g to i64",
            "%2 = insertvalue { i8, i64 } { i8 1, i64 poison }, i64 %1, 1",
            "store i32 %a, ptr %p, align 4",
            "store i64 %1, ptr %p, align 4",
            "store { i8, i64 } %2, ptr %p, align 4",
        ],
    );
}

#[test]
fn an_atomic_is_aligned_to_its_size() {
    assert_becomes(
        "",
        "%r = atomicrmw add ptr %p, i64 1 monotonic",
        &["%r = atomicrmw add ptr %p, i64 1 monotonic, align 8"],
    );
}

#[test]
fn generic_intrinsics_need_no_declaration_or_right_suffix() {
    for (written, printed) in [
        ("float @llvm.exp2.float(float %x)", "float @llvm.exp2.f32(float %x)"),
        ("i32 @llvm.ctlz.i32(i32 %a)", "i32 @llvm.ctlz.i32(i32 %a, i1 false)"),
        ("i32 @llvm.expect.with.probability.i32(i32 %a, i32 1, double 0.5)", "i32 @llvm.expect.i32(i32 %a, i32 1)"),
        (
            "i8 @llvm.experimental.vector.reduce.or.i8.v2i8(<2 x i8> undef)",
            "i8 @llvm.vector.reduce.or.v2i8(<2 x i8> undef)",
        ),
        ("i64 @warpsmith.concat(i32 %a, float %x)", "i64 @warpsmith.concat.i64.i32.f32(i32 %a, float %x)"),
        ("i8 @warpsmith.slice(i64 %i, i32 8)", "i8 @warpsmith.slice.i8.i64(i64 %i, i32 8)"),
        ("i32 @llvm.nvvm.ldu.global.i.i32.p0i32(i32* %p, i32 4)", "i32 @llvm.nvvm.ldu.global.i.i32.p0(ptr %p, i32 4)"),
    ] {
        assert_becomes("", &format!("%r = call {written}"), &[&format!("%r = call {printed}")]);
    }
    assert_becomes(
        "",
        "call void @llvm.memset.p0i8.i64(i8* %p, i8 0, i64 %i, i32 4, i1 true)",
        &["call void @llvm.memset.p0.i64(ptr align 4 %p, i8 0, i64 %i, i1 true)"],
    );
}

#[test]
fn constant_operands_become_parts_of_names() {
    let becomes = |call: &str, expected: &str| assert_becomes("", call, &[expected]);
    becomes("call void @llvm.nvvm.membar(i32 4)", "call void @llvm.nvvm.fence.sc.cluster()");
    becomes("call void @llvm.nvvm.cluster.barrier(i32 16)", "call void @llvm.nvvm.barrier.cluster.arrive.relaxed()");
    becomes("call void @llvm.cuda.syncthreads()", "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)");
    becomes(
        "%r = call float @llvm.nvvm.fadd.ftz.sat.f32(float %x, float %x, i32 3)",
        "%r = call float @llvm.nvvm.add.rm.ftz.sat.f(float %x, float %x)",
    );
    for call in ["call void @llvm.nvvm.membar(i32 3)", "call float @llvm.nvvm.fmul.f32(float %x, float %x, i32 %a)"] {
        assert!(read(function(call)).unwrap_err().to_string().contains("types or constants"), "{call}");
    }
}

#[test]
fn hints_are_dropped() {
    assert_becomes(
        "",
        "%t = call token @llvm.experimental.convergence.entry()\n\
         %b = call i32 @llvm.ssa.copy.i32(i32 %a) [ \"convergencectrl\"(token %t) ]\n\
         call void @llvm.lifetime.start.p0(i64 4, ptr %p)\n\
         store i32 %b, ptr %p",
        &["store i32 %a, ptr %p, align 4"],
    );
}

#[test]
fn old_nvvm_intrinsics_keep_their_meaning() {
    for (written, printed) in [
        ("i32 @llvm.nvvm.max.ui(i32 %a, i32 1)", &["%r = call i32 @llvm.umax.i32(i32 %a, i32 1)"][..]),
        ("i32 @llvm.nvvm.popc.ll(i64 %i)", &["%1 = call i64 @llvm.ctpop.i64(i64 %i)", "%r = trunc i64 %1 to i32"]),
        ("float @llvm.nvvm.fabs.ftz.f(float %x)", &["%r = call float @llvm.nvvm.fabs.ftz.f32(float %x)"]),
        ("float @llvm.nvvm.h2f(i16 1)", &["%1 = bitcast i16 1 to half", "%r = fpext half %1 to float"]),
        (
            "i32 @llvm.nvvm.atomic.load.inc.32.p0i32(i32* %p, i32 %a)",
            &[r#"%r = atomicrmw uinc_wrap ptr %p, i32 %a syncscope("device") monotonic, align 4"#],
        ),
        (
            "i32 @llvm.nvvm.ldg.global.i.i32.p0(ptr %p, i32 2)",
            &[
                "%1 = addrspacecast ptr %p to ptr addrspace(1)",
                "%r = load i32, ptr addrspace(1) %1, align 2, !invariant.load !{}",
            ],
        ),
        (
            "i32 @llvm.nvvm.barrier0.or(i32 %a)",
            &[
                "%1 = icmp ne i32 %a, 0",
                "%2 = call i1 @llvm.nvvm.barrier.cta.red.or.aligned.all(i32 0, i1 %1)",
                "%r = zext i1 %2 to i32",
            ],
        ),
        (
            "i16 @llvm.nvvm.neg.bf16(i16 1)",
            &[
                "%1 = bitcast i16 1 to bfloat",
                "%2 = call bfloat @llvm.nvvm.neg.bf16(bfloat %1)",
                "%r = bitcast bfloat %2 to i16",
            ],
        ),
    ] {
        assert_becomes("", &format!("%r = call {written}"), printed);
    }
}

#[test]
fn an_old_name_and_its_new_one_share_a_symbol() {
    let text = print(
        function("call void @llvm.nvvm.barrier0()") + "declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)",
    );
    assert_eq!(text.matches("declare").count(), 1, "{text}");
}

#[test]
fn old_declarations_get_their_current_types() {
    assert_prints(
        "declare void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d\
         (ptr addrspace(3), ptr addrspace(3), ptr, i32, i16, i64, i1, i1)",
        &["(ptr addrspace(7), ptr addrspace(3), ptr, i32, i16, i64, i1, i1, i32)"],
    );
}

#[test]
fn old_amd_atomics_are_instructions() {
    assert_prints(
        &function("call i32 @llvm.amdgcn.atomic.dec.i32.p0(ptr %p, i32 %a, i32 2, i32 0, i1 true)"),
        &["atomicrmw volatile udec_wrap ptr %p, i32 %a syncscope(\"agent\") monotonic", "!noalias.addrspace"],
    );
}

#[test]
fn annotations_become_attributes() {
    assert_prints(
        "@t = global i64 0\n\
         define void @k(ptr byval(i32) %a, i64 %b) { ret void }\n\
         !nvvm.annotations = !{!0, !1, !2}\n\
         !0 = !{ptr @k, !\"kernel\", i32 1, !\"reqntidz\", i32 2, !\"align\", i32 131088}\n\
         !1 = !{ptr @k, !\"reqntidx\", i32 32, !\"minctasm\", i32 4, !\"grid_constant\", !{i32 1}}\n\
         !2 = !{ptr @t, !\"texture\", i32 1}",
        &[
            "define ptx_kernel void @k(ptr byval(i32) \"nvvm.grid_constant\" %a, i64 alignstack(16) %b)",
            "{ \"nvvm.reqntid\"=\"32,1,2\" \"nvvm.minctasm\"=\"4\" }",
            "!nvvm.annotations = !{!0}\n\n!0 = !{ptr @t, !\"texture\", i32 1}",
        ],
    );
}

#[test]
fn attributes_of_every_age() {
    for (written, printed) in [
        ("readonly argmemonly", "memory(argmem: read)"),
        (
            "memory(read, errnomem: write, inaccessiblemem: none, target_mem0: none)",
            "memory(readwrite, argmem: read, inaccessiblemem: none)",
        ),
        ("\"nvptx-f32ftz\"=\"true\"", "\"denormal-fp-math-f32\"=\"preserve-sign\""),
        ("denormal_fpenv(float: preservesign|dynamic)", "\"denormal-fp-math-f32\"=\"preserve-sign,dynamic\""),
        ("denormal_fpenv(positivezero)", "\"denormal-fp-math\"=\"positive-zero,positive-zero\""),
    ] {
        assert_prints(&format!("declare void @f() {written}"), &[&format!("{{ {printed} }}")]);
    }
}

#[test]
fn an_asm_goto_that_names_no_label_falls_through() {
    let goto = |text: &str| {
        function(&format!(
            "callbr void asm \"{text}\", \"r,!i\"(i32 %a) to label %next [label %other]\nother: ret void\nnext:"
        ))
    };
    assert_prints(
        &goto("use $0, $$1"),
        &[r#"call void asm "use $0, $$1", "r"(i32 %a)"#, "switch i32 0, label %next ["],
    );
    assert!(read(goto("jump ${1:l}")).is_err_and(|error| error.to_string().contains("branches to a label")));
}
