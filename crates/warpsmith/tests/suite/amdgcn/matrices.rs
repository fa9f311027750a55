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
