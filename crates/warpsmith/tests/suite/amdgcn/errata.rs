//! The rules of single processors. The simulator fails code that breaks one.

use super::output::assembly;
use super::*;

#[test]
fn a_shift_count_is_never_in_the_last_vgpr_of_gfx90a() {
    // With each number of values that are live across it, the count lands in another register.
    for (live, keeps_source) in (0..16).flat_map(|live| [(live, false), (live, true)]) {
        let loads = String::from_iter((0..live).map(|n| format!("%v{n} = load volatile i32, ptr addrspace(1) %own\n")));
        let stores = String::from_iter((0..live).map(|n| format!("store volatile i32 %v{n}, ptr addrspace(1) %own\n")));
        let kept = if keeps_source { "store volatile i64 %wide, ptr addrspace(1) @wide" } else { "" };
        let body = format!(
            "%wide = load volatile i64, ptr addrspace(1) @wide
            {loads}%count = load volatile i32, ptr addrspace(1) %own
            %by = zext i32 %count to i64
            %shifted = lshr i64 %wide, %by
            store volatile i64 %shifted, ptr addrspace(1) @sink
            {stores}{kept}
            %r = trunc i64 %shifted to i32"
        );
        let context = "@wide = addrspace(1) global i64 u0x123456789ABCDEF\n@sink = addrspace(1) global i64 0";
        assert_maps_on("gfx90a", &mapping(context, "", &body), &[0, 7, 40], |_, x| {
            (0x0123_4567_89AB_CDEF_u64 >> x) as u32
        });
    }
}

#[test]
fn in_a_wave_of_64_a_mask_does_not_overwrite_its_source() {
    let body = "%a = load i32, ptr addrspace(4) @limits
        %second = getelementptr i32, ptr addrspace(4) @limits, i32 1
        %b = load i32, ptr addrspace(4) %second
        %above = icmp ugt i32 %t, %a
        %below = icmp ult i32 %t, %b
        %either = xor i1 %above, %below
        %r = zext i1 %either to i32";
    let ir = mapping("@limits = addrspace(4) externally_initialized global [2 x i32] [i32 9, i32 50]", "", body);
    for arch in ["gfx1030+wavefrontsize64", "gfx1100+wavefrontsize64", "gfx1201+wavefrontsize64"] {
        assert_maps_on(arch, &ir, &[0; 64], |t, _| u32::from((t > 9) != (t < 50)));
    }
}

#[test]
fn gfx942_widens_each_byte_of_8_bit_floats_by_sdwa() {
    let body = r#"%one = call float @llvm.amdgcn.cvt.f32.fp8(i32 %x, i32 3)
        %two = call <2 x float> @llvm.amdgcn.cvt.pk.f32.fp8(i32 %x, i1 true)
        %third = extractelement <2 x float> %two, i32 0
        %first = call float asm "v_cvt_f32_fp8 $0, $1", "=v,v"(i32 %x)
        %partial = fadd float %one, %third
        %sum = fadd float %partial, %first
        %r = fptoui float %sum to i32"#;
    // From the lowest byte up: 1, 2, 4 and 8.
    assert_maps_on("gfx942", &mapping("", "", body), &[0x5850_4840], |_, _| 8 + 4 + 1);
}

#[test]
fn a_trap_that_may_pass_interrupts_the_host() {
    let ir = "define amdgpu_kernel void @k() {\ncall void @llvm.trap()\nunreachable\n}";
    assert_has(assembly(ir, "gfx1100"), &["s_trap 2", "s_sendmsg_rtn_b32", "s_sendmsg 1", "s_sethalt"]);
    assert!(!assembly(ir, "gfx1150").contains("s_sendmsg"));
}

/// In the short form, the top bit of a 16-bit source's number picks the upper half of a lower VGPR.
#[test]
fn rdna4_widens_two_bytes_from_a_high_vgpr() {
    let body = r#"%pair = call <2 x float> asm "v_cvt_pk_f32_fp8 $0, $1", "=v,{v200}"(i32 %x)
        %second = extractelement <2 x float> %pair, i32 1
        %r = fptoui float %second to i32"#;
    let ir = mapping("", r#""amdgpu-flat-work-group-size"="1,32""#, body);
    assert_maps_on("gfx1201", &ir, &[0x3800, 0x4000], |t, _| t + 1);
}
