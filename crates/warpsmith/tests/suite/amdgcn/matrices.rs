//! Matrix instructions where registers are scarce, and the loads that feed them. [`crate::amd_launches`] has their arithmetic.

use super::*;

/// Each of `count` sums of 16 words goes round a loop, in which each of its elements grows by `2 * x`.
fn sums_in_a_loop(count: u32) -> String {
    let each = |line: &dyn Fn(u32) -> String| (0..count).map(line).collect::<String>();
    let phis = each(&|n| format!("%sum{n} = phi <16 x float> [splat (float {n}.0), %entry], [%next{n}, %loop]\n"));
    let steps = each(&|n| {
        format!(
            "%next{n} = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float 1.0, float %f, <16 x float> %sum{n}, i32 0, i32 0, i32 0)\n"
        )
    });
    let total = each(&|n| {
        format!("%total{} = call float @llvm.vector.reduce.fadd(float %total{n}, <16 x float> %next{n})\n", n + 1)
    });
    let body = format!(
        "%f = uitofp i32 %x to float
        br label %loop
        loop:
        %i = phi i32 [0, %entry], [%j, %loop]
        {phis}{steps}%j = add i32 %i, 1
        %again = icmp ult i32 %j, 100
        br i1 %again, label %loop, label %done
        done:
        %total0 = fadd float 0.0, 0.0
        {total}%r = fptoui float %total{count} to i32"
    );
    mapping("", r#""amdgpu-flat-work-group-size"="1,64""#, &body)
}

#[test]
fn sums_that_do_not_fit_stay_in_accumulation_registers() {
    for (arch, count) in [("gfx90a", 2), ("gfx942", 3), ("gfx942", 16), ("gfx950", 18)] {
        let total = (0..count).map(|start| 16 * (start + 100 * 2 * 3)).sum();
        assert_maps_on(arch, &sums_in_a_loop(count), &[3; 64], |_, _| total);
    }
    let code = output::assembly(&sums_in_a_loop(16), "gfx942");
    let in_loop = &code[code.find("v_mfma").unwrap()..code.rfind("v_mfma").unwrap()];
    assert_has(&code, &["v_mfma_f32_32x32x2_f32 a[", ".amdhsa_private_segment_fixed_size 0"]);
    assert!(!in_loop.contains("v_accvgpr"), "{in_loop}");
}

#[test]
fn scaled_products_of_different_passes_do_not_forward_their_sum() {
    // Each format's number, and a word full of its ones.
    const FP8: (u32, u32) = (0, 0x3838_3838);
    const FP4: (u32, u32) = (4, 0x2222_2222);
    let product = |(format, ones): (u32, u32), sum: &str| {
        let multiplicand = format!("<8 x i32> splat (i32 {ones})");
        format!(
            "call <4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4.v8i32.v8i32({multiplicand}, {multiplicand},
                <4 x float> {sum}, i32 {format}, i32 {format}, i32 0, i32 %x, i32 0, i32 %x)"
        )
    };
    for (first, second) in [(FP4, FP4), (FP8, FP4), (FP4, FP8)] {
        let body = format!(
            "%a = {}\n%b = {}\n%e = extractelement <4 x float> %b, i32 1\n%r = fptoui float %e to i32",
            product(first, "zeroinitializer"),
            product(second, "%a")
        );
        let ir = mapping("", "", &body);
        assert_maps_on("gfx950", &ir, &[128; 64], |_, _| 2 * 128 * 2 * 2);
        let code = output::assembly(&ir, "gfx950");
        let between = &code[code.find("v_mfma").unwrap()..code.rfind("v_mfma").unwrap()];
        assert!(first == second || between.contains("s_nop") || between.lines().count() > 10, "{between}");
    }
}

#[test]
fn a_load_into_lds_is_awaited_by_its_mark() {
    let load = |kind: &str| {
        format!(
            "call void @llvm.amdgcn.global.load.{kind}(ptr addrspace(1) %own, ptr addrspace(3) @tile, i32 4, i32 0, i32 0)\n"
        )
    };
    let waits = |steps: String| {
        let body = format!("{steps}%r = load volatile i32, ptr addrspace(3) @tile");
        let code = output::assembly(&mapping("@tile = addrspace(3) global [64 x i32] undef", "", &body), "gfx950");
        let between = &code[code.rfind("global_load_lds_dword").unwrap()..code.find("ds_read").unwrap()];
        between.lines().filter_map(|line| line.trim().strip_prefix("s_waitcnt ").map(String::from)).collect::<Vec<_>>()
    };
    let stages = (load("async.lds").repeat(2) + "call void @llvm.amdgcn.asyncmark()\n").repeat(3);
    assert_eq!(waits(load("lds")), ["vmcnt(0)"]);
    assert_eq!(waits(stages.clone()), [""; 0]);
    assert_eq!(waits(stages.clone() + "call void @llvm.amdgcn.wait.asyncmark(i16 1)\n"), ["vmcnt(2)"]);
    assert_eq!(waits(stages + "call void @llvm.amdgcn.wait.asyncmark(i16 2)\n"), ["vmcnt(4)"]);
}
