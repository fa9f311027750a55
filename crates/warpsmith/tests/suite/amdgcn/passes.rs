//! AMD's own passes, each seen to fire.

use super::*;

/// Each pass, a kernel's body, and what its code has only with the pass.
const CASES: [(&str, &str, &str); 15] = [
    (
        "amdgpu-split-buffer-offsets",
        "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 128, i32 822243328)
         %row = shl nuw i32 %t, 6
         %e1 = or disjoint i32 %row, 8
         %e2 = or disjoint i32 %row, 16
         %o1 = lshr i32 %e1, 1
         %o2 = lshr i32 %e2, 1
         %a = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 %o1, i32 0, i32 0)
         %b = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 %o2, i32 0, i32 0)
         %r = xor i32 %a, %b",
        "offen offset:4",
    ),
    (
        "opt-phis",
        "%c = icmp eq i32 %t, 0
         br i1 %c, label %then, label %done
         then:
         %y = mul i32 %x, %x
         br label %done
         done:
         %r = phi i32 [%y, %then], [%x, %entry]",
        "!v_mov_b32",
    ),
    (
        "amdgpu-promote-alloca",
        "%array = alloca [4 x i32], addrspace(5)
         store <4 x i32> <i32 5, i32 9, i32 2, i32 7>, ptr addrspace(5) %array
         %p = getelementptr i32, ptr addrspace(5) %array, i32 %x
         %r = load i32, ptr addrspace(5) %p",
        "!scratch_load",
    ),
    (
        "amdgpu-sink-steps",
        "br label %loop
         loop:
         %i = phi i32 [0, %entry], [%next, %latch]
         %next = add i32 %i, 1
         %c = icmp eq i32 %i, %x
         br i1 %c, label %then, label %latch
         then:
         store volatile i32 %i, ptr addrspace(1) %data
         br label %latch
         latch:
         %more = icmp ult i32 %next, 99
         br i1 %more, label %loop, label %done
         done:
         %r = add i32 %x, 1",
        "!s_branch",
    ),
    (
        "sink",
        "%first = load i32, ptr addrspace(3) @shared
         %c = icmp eq i32 %t, 0
         br i1 %c, label %then, label %done
         then:
         store volatile i32 %first, ptr addrspace(1) %data
         br label %done
         done:
         %r = add i32 %x, 1",
        "lgkmcnt(0)\n\tglobal_store_b32",
    ),
    ("amdgpu-issue-hints", "%y = mul i32 %x, %x\n%r = mul i32 %y, %y", "s_delay_alu"),
    (
        "amdgpu-combine",
        "%y = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 5, i32 15, i1 false)\n%r = add i32 %y, %x",
        "v_add_nc_u32_dpp",
    ),
    (
        "amdgpu-dual-issue",
        "%y = and i32 %x, 5\nstore volatile <2 x i32> <i32 1, i32 2>, ptr addrspace(1) %own\n%r = add i32 %y, 1",
        "v_dual_mov_b32",
    ),
    ("amdgpu-combine", "%y = shl i32 %x, 3\n%r = add i32 %y, %t", "v_lshl_add_u32"),
    (
        "amdgpu-merge-accesses",
        "%p = inttoptr i32 %x to ptr addrspace(3)
         %q = getelementptr i32, ptr addrspace(3) %p, i32 9
         %a = load i32, ptr addrspace(3) %p
         %b = load i32, ptr addrspace(3) %q
         %r = add i32 %a, %b",
        "ds_load_2addr_b32",
    ),
    (
        "machine-scheduler",
        "%y = mul i32 %x, %x
         %far = getelementptr i32, ptr addrspace(1) %own, i32 100
         %z = load i32, ptr addrspace(1) %far
         %r = xor i32 %y, %z",
        "vmcnt(1)",
    ),
    (
        "amdgpu-shrink",
        "%f = bitcast i32 %x to float
         %u = uitofp i32 %t to float
         %g = call float @llvm.fma.f32(float %u, float %u, float %f)
         %r = bitcast float %g to i32",
        "v_fmac_f32",
    ),
    (
        "amdgpu-align-lds",
        "%next = getelementptr i32, ptr addrspace(3) @shared, i32 1
         store i32 %x, ptr addrspace(3) @shared
         store i32 %t, ptr addrspace(3) %next
         %r = add i32 %x, 1",
        "ds_store_b64",
    ),
    (
        "amdgpu-contract",
        "%f = bitcast i32 %x to float
         %p = fmul contract float %f, %f
         %g = fadd contract float %p, 2.0
         %r = bitcast float %g to i32",
        "v_fma_f32",
    ),
    (
        "branch-folder",
        "%c = icmp eq i32 %t, 0
         br i1 %c, label %then, label %done
         then:
         store volatile i32 1, ptr addrspace(1) %data
         br label %done
         done:
         %r = add i32 %x, 1",
        "!s_xor_b32 exec_lo",
    ),
];

#[test]
fn each_pass_fires() {
    let folder = Folder::new();
    for (pass, body, sign) in CASES {
        let ir = mapping("@shared = internal addrspace(3) global [4 x i32] undef, align 4", "", body);
        let code = |flags: &str| {
            folder.pipe(WARPSMITH.as_ref(), &format!("llc -O3 -mcpu=gfx1100 -verify-each {flags}"), &ir).quiet()
        };
        let shows = |code: &str| sign.strip_prefix('!').map_or(code.contains(sign), |removed| !code.contains(removed));
        let with = code("");
        let without = code(&format!("-disable-pass={pass}"));
        assert!(shows(&with) && !shows(&without), "{pass} and `{sign}`:\n{with}\n{without}");
    }
}

#[test]
fn codegenprepare_widens_what_is_uniform_and_speeds_loose_division() {
    let body = "%u = load i16, ptr addrspace(1) %data
        %uniform = add i16 %u, %u
        %d = trunc i32 %x to i16
        %divergent = sub i16 %d, %uniform
        %f = sitofp i16 %divergent to float
        %loose = fdiv float %f, 3.0, !fpmath !0
        %kept = fdiv float 1.0, %loose, !fpmath !0
        %r = bitcast float %kept to i32";
    let ir = mapping("!0 = !{float 2.5}", r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#, body);
    let command = "opt -mcpu=gfx942 -passes=amdgpu-codegenprepare -amdgpu-codegenprepare-widen-16-bit-ops";
    let printed = Folder::new().pipe(WARPSMITH.as_ref(), command, &ir).quiet();
    assert_has(printed, &["add nuw nsw i32", "sub i16", "@llvm.amdgcn.fdiv.fast(float %f", "fdiv float 1.0"]);
}

#[test]
fn every_pass_is_in_the_manual() {
    let manual = std::fs::read_to_string(in_project("docs/amdgcn.md")).unwrap();
    let passes = Folder::new().run("llc -O3 -mcpu=gfx942 -print-pipeline-passes").quiet();
    let missing = Vec::from_iter(passes.trim().split(',').filter(|pass| !manual.contains(&format!("`{pass}`"))));
    assert!(missing.is_empty(), "the manual does not name {missing:?}");
}

/// tinygrad writes every loop so.
#[test]
fn a_loop_that_steps_first_gets_wide_loads() {
    let body = "br label %test
        test:
        %i = phi i32 [0, %entry], [%next, %body]
        %r = phi i32 [0, %entry], [%sum, %body]
        %next = add i32 %i, 1
        %more = icmp ult i32 %i, 400
        br i1 %more, label %body, label %done
        body:
        %index = add nsw i32 %t, %i
        %p = getelementptr inbounds i32, ptr addrspace(1) @table, i32 %index
        %word = load i32, ptr addrspace(1) %p
        %sum = add i32 %r, %word
        br label %test
        done:";
    let table = Vec::from_iter((0..464).map(|index| format!("i32 {index}"))).join(", ");
    let ir = mapping(&format!("@table = addrspace(1) constant [464 x i32] [{table}]"), "", body);
    assert_maps(&ir, &noise(64), |t, _| (t..t + 400).sum());
    assert_has(output::assembly(&ir, "gfx1100"), &["global_load_b128"]);
}
