//! Inline assembly, run.

use super::*;

fn statement(text: &str, constraints: &str, args: &str) -> String {
    mapping("", "", &format!("%r = call i32 asm sideeffect \"{text}\", \"{constraints}\"({args})"))
}

#[test]
fn an_output_can_be_written_twice_and_an_input_outlives_it() {
    let body = r#"%y = call i32 asm "v_add_u32 $0, $1, $2\0Av_lshl_add_u32 $0, $0, 3, $1 ; a remark", "=&v,v,v"(i32 %x, i32 %t)
        %r = xor i32 %y, %x"#;
    assert_maps(&mapping("", "", body), &noise(70), |t, x| (x.wrapping_add(t) << 3).wrapping_add(x) ^ x);
}

#[test]
fn registers_that_it_names_are_variables() {
    let text = "v_mov_b32 v9, 0x12345\\0As_mov_b32 s7, $2\\0As_add_u32 s7, s7, 1\\0Av_xor_b32 v9, s7, v9\\0Av_sub_u32 v3, v4, v9";
    let ir = statement(text, "={v3},{v4},i,~{v9},~{s7},~{scc}", "i32 %x, i32 -300");
    assert_maps(&ir, &noise(70), |_, x| x.wrapping_sub(0x12345 ^ -299i32 as u32));
}

#[test]
fn masks_modifiers_and_float_constants_are_read() {
    let text = "v_cvt_f32_u32 $0, $1\\0Av_fma_f32 $0, -$0, 2.0, 1e2\\0Av_cmp_lt_f32 VCC, |$0|, 0.25e2\\0Av_cndmask_b32 $0, 7, $1, VCC";
    for arch in PROCESSORS {
        let ir =
            statement(&text.replace("VCC", if lanes(arch) == 64 { "vcc" } else { "vcc_lo" }), "=&v,v,~{vcc}", "i32 %t");
        assert_maps_on(arch, &ir, &noise(70), |t, _| if (100 - 2 * t as i32).abs() < 25 { t } else { 7 });
    }
}

#[test]
fn it_can_reach_memory_and_other_lanes() {
    let words = noise(64);
    let load = statement("global_load_dword $0, $1, off offset:-4", "=v,v", "ptr addrspace(1) %next");
    let load = load.replace("%r =", "%next = getelementptr i32, ptr addrspace(1) %own, i32 1\n%y =");
    assert_maps(&load.replace("store i32 %r", "%r = add i32 %y, 1\nstore i32 %r"), &words, |_, x| x.wrapping_add(1));
    let sum = statement("v_add_u32_dpp $0, $1, $0 row_shr:1 row_mask:0xf bank_mask:0xf", "=v,v,0", "i32 %x, i32 %t");
    assert_maps(&sum, &words, |t, _| if t % 16 == 0 { t } else { words[t as usize - 1].wrapping_add(t) });
}

#[test]
fn what_it_cannot_be_is_refused() {
    let cases = [
        ("v_frobnicate $0", "=v", "", "`v_frobnicate` is not among the instructions"),
        ("v_permlane64_b32 $0, $1", "=v,v", "i32 %x", "may use for gfx942"),
        ("s_movrels_b32 $0, s4", "=s", "", "must be in an operand"),
        ("s_set_gpr_idx_on s4, 1", "=s", "", "which registers other instructions reach"),
        ("s_rfe_b64 s[0:1]", "=s", "", "trap handlers"),
        ("v_add_u16 $0, 1.0, $1", "=v,v", "i32 %x", "`1.0` is not a constant"),
        ("v_add_f64 v[0:1], [v0,v2], 1.0", "=v", "", "`[v0,v2]` is not"),
        ("v_dot2c_f32_f16 $0, $1, $1 clamp", "=v,v", "i32 %x", "these modifiers"),
        ("v_mov_b32 $0", "=v", "", "too few operands"),
        ("v_mov_b32 $0, 1, 2", "=v", "", "one operand too many"),
        ("v_mov_b32 $0, $7", "=v", "", "`$7` is not a constant"),
        ("v_mov_b32 $0, v5", "=v", "", "no assembly before it"),
        ("v_add_u32 $0, -$1, $1", "=v,v", "i32 %x", "cannot have a modifier"),
        ("v_add_u32 $0, $1, $2", "=v,s,s", "i32 1, i32 2", "too many scalars"),
        ("s_mov_b32 $0, 1", "=v", "", "wrong file"),
        ("s_cselect_b32 $0, 1, 0", "=s", "", "SCC"),
        ("global_load_dword $0, $1, off", "=v,v", "i32 %x", "its address"),
        ("s_cbranch_scc0 4", "=v", "", "branches"),
        ("v_mov_b32 $0, 1", "=*m", "", "constraint"),
    ];
    for (text, constraints, args, cause) in cases {
        assert_has(refusal(&statement(text, constraints, args), &on("gfx942")), &["@k", cause]);
    }
}

#[test]
fn an_offset_can_be_an_input_and_a_count_can_be_in_brackets() {
    let text = "global_load_b32 $0, $1 off offset:$2\\0As_wait_loadcnt_dscnt(0)";
    let words = noise(8);
    let ir = statement(text, "=v,v,n", "ptr addrspace(1) %data, i32 12");
    assert_maps_on("gfx1201", &ir, &words, |_, _| words[3]);
}

/// As Gluon kernels quantize to MXFP4, and find the first lane that holds a value.
#[test]
fn it_narrows_to_four_bits_and_searches_masks() {
    let words = noise(64);
    let text =
        "v_cvt_f32_u32 $0, $1\\0Av_cvt_scalef32_pk_fp4_f32 $0, $0, -2.0, 2.0 op_sel:[0,0,0];\\0Av_and_b32 $0, 0xff, $0";
    // Half of the thread's id, to the nearest of 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and to the even one of two; then -1.
    let codes = [0, 1, 2, 3, 4, 4, 5, 6, 6, 6, 6];
    assert_maps_on("gfx950", &statement(text, "=&v,v", "i32 %t"), &words, |t, _| {
        0xA0 | codes.get(t as usize).unwrap_or(&7)
    });
    let body = r#"%mask = call i64 asm "v_cmp_lt_u32_e64 $0, 40, $1", "=&s,v"(i32 %t)
        %lane = call i32 asm "s_ff1_i32_b64 $0, $1", "=s,s"(i64 %mask)
        %r = call i32 asm "v_readlane_b32 $0, $1, $2", "=s,v,s"(i32 %x, i32 %lane)"#;
    assert_maps_on("gfx950", &mapping("", "", body), &words, |_, _| words[41]);
}

#[test]
fn it_reads_parts_of_dwords_and_works_on_16_bits() {
    let words = noise(64);
    let parts = "v_add_u32_sdwa $0, $1, $1 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_2 src1_sel:WORD_0";
    for arch in ["gfx900", "gfx942", "gfx1030"] {
        assert_maps_on(arch, &statement(parts, "=v,v", "i32 %x"), &words, |_, x| (x >> 16 & 255) + (x & 0xFFFF));
    }
    let halves = statement("v_mul_lo_u16 $0, $1, $1\\0Av_and_b32 $0, 0xffff, $0", "=&v,v", "i32 %x");
    assert_maps(&halves, &words, |_, x| x.wrapping_mul(x) & 0xFFFF);
}

#[test]
fn capitals_comments_and_expressions_read_as_in_llvm_mc() {
    let body = r#"%r = call i32 asm "V_XOR_B32 $0, 1 + 2 << 3, $1 /* 17, \0A as a shift binds tighter */", "=v|s,^VA"(i32 %x)"#;
    assert_maps(&mapping("", "", body), &noise(8), |_, x| x ^ 17);
}

#[test]
fn lanes_move_by_named_patterns() {
    let swizzle = r#"%r = call i32 asm "ds_swizzle_b32 $0, $1 offset:swizzle(SWAP, 2)", "=v,v"(i32 %t)"#;
    assert_maps(&mapping("", "", swizzle), &noise(32), |t, _| t ^ 2);
    let picks = r#"%r = call i32 asm "v_mov_b32_dpp $0, $1 dpp8:[7, 6, 5, 4, 3, 2, 1, 0]", "=v,v"(i32 %t)"#;
    assert_maps_on("gfx1030", &mapping("", "", picks), &noise(32), |t, _| t ^ 7);
}

#[test]
fn a_carry_outlasts_its_statement() {
    let body = r#"%low = call i32 asm sideeffect "v_add_co_u32 $0, vcc, $1, $1", "=v,v,~{vcc}"(i32 %x)
        %r = call i32 asm sideeffect "v_addc_co_u32 $0, vcc, 0, $1, vcc", "=v,v,~{vcc}"(i32 %low)"#;
    assert_maps_on("gfx942", &mapping("", "", body), &noise(64), |_, x| x.rotate_left(1));
}

#[test]
fn both_halves_of_a_dual_issue_read_before_either_writes() {
    let text = "v_mov_b32 v0, $1\\0Av_mov_b32 v1, $2\\0Av_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, 5, v0\\0Av_sub_nc_u32 $0, v1, v0";
    for arch in ["gfx1100", "gfx1200", "gfx1250"] {
        let ir = statement(text, "=v,v,v,~{v0},~{v1}", "i32 %x, i32 %t");
        assert_maps_on(arch, &ir, &noise(40), |t, x| x.wrapping_add(5).wrapping_sub(t));
    }
}

#[test]
fn bound_ctrl_0_reads_zeros_only_before_rdna3() {
    let ir = statement("v_mov_b32_dpp $0, $1 row_shr:1 bound_ctrl:0", "=v,v,0", "i32 %t, i32 77");
    for (arch, first) in [("gfx942", 0), ("gfx1030", 0), ("gfx1100", 77), ("gfx1200", 77)] {
        assert_maps_on(arch, &ir, &noise(32), |t, _| if t % 16 == 0 { first } else { t - 1 });
    }
}

#[test]
fn long_encodings_and_carries_move_between_lanes() {
    let words = noise(32);
    let neighbour = |t: u32| words[t as usize ^ 1];
    let sum = statement("v_add3_u32_e64_dpp $0, $1, $2, 3 quad_perm:[1,0,3,2]", "=&v,v,v", "i32 %x, i32 %t");
    assert_maps_on("gfx1100", &sum, &words, |t, _| neighbour(t).wrapping_add(t + 3));
    let text = "v_add_co_u32_dpp $0, vcc, $1, $1 quad_perm:[1,0,3,2]\\0Av_cndmask_b32 $0, 0, 1, vcc";
    let carry = statement(text, "=&v,v,~{vcc}", "i32 %x");
    assert_maps_on("gfx942", &carry, &words, |t, x| neighbour(t).overflowing_add(x).1.into());
}

#[test]
fn a_comparison_reads_parts_of_dwords() {
    let text = "v_cmp_lt_u32_sdwa vcc, $1, $1 src0_sel:BYTE_0 src1_sel:BYTE_1\\0Av_cndmask_b32 $0, 0, 1, vcc";
    for arch in ["gfx803", "gfx900", "gfx942"] {
        let ir = statement(text, "=v,v,~{vcc}", "i32 %x");
        assert_maps_on(arch, &ir, &noise(70), |_, x| ((x as u8) < (x >> 8) as u8).into());
    }
}

/// The simulator has no images, so this reads the code.
#[test]
fn an_image_is_waited_for_and_its_coordinates_are_gathered() {
    let text = "image_sample_c_lz $0, [$2, $1, $2], $3, $4 dmask:1 dim:2D";
    let ir = statement(text, "=v,v,v,s,s", "i32 %x, i32 %t, <8 x i32> zeroinitializer, <4 x i32> zeroinitializer");
    for (arch, wait) in [("gfx1030", "s_waitcnt vmcnt(0)"), ("gfx1200", "s_wait_samplecnt 0")] {
        let code = output::assembly(&ir, arch);
        assert_has(code.split_once("image_sample_c_lz").unwrap().1, &["SQ_RSRC_IMG_2D", wait]);
    }
}

#[test]
fn m0_indexes_the_registers_of_an_operand() {
    let text =
        "s_mov_b32 m0, 2\\0Av_movreld_b32 v5, $1\\0As_mov_b32 m0, 3\\0Av_movrels_b32 $0, v4\\0Av_add_nc_u32 $0, $0, v6";
    let ir = statement(text, "=&v,v,{v[4:7]},~{m0}", "i32 %x, <4 x i32> <i32 10, i32 20, i32 30, i32 40>");
    for arch in ["gfx1030", "gfx1200"] {
        assert_maps_on(arch, &ir, &noise(40), |_, x| x.wrapping_add(30));
    }
}
