//! Inline assembly with branches, changes of EXEC and partial writes.

use super::*;

/// Spells `EXEC`, `VCC`, `_MASK` and the type `%mask` for a processor's waves.
fn for_waves(arch: &str, body: &str) -> String {
    let [exec, vcc, suffix, ty] =
        if lanes(arch) == 64 { ["exec", "vcc", "_b64", "i64"] } else { ["exec_lo", "vcc_lo", "_b32", "i32"] };
    let body = body.replace("EXEC", exec).replace("VCC", vcc).replace("_MASK", suffix).replace("%mask", ty);
    mapping("", "", &body.replace(" | ", "\\0A"))
}

#[track_caller]
fn assert_runs(body: &str, expected: impl Fn(u32, u32) -> u32) {
    for arch in PROCESSORS.into_iter().chain(["gfx1010"]) {
        assert_maps_on(arch, &for_waves(arch, body), &noise(70), &expected);
    }
}

#[test]
fn a_loop_runs_and_its_neighbours_survive() {
    let body = r#"%y = call i32 asm "s_mov_b32 s32, 0 | v_mov_b32 $0, 0 | again${:uid}: v_add_u32 $0, $0, $1 | s_add_u32 s32, s32, 1 | s_cmp_lt_u32 s32, $2 | s_cbranch_scc1 again${:uid}", "=&v,v,s"(i32 %x, i32 5)
        %r = xor i32 %y, %t"#;
    assert_runs(body, |t, x| x.wrapping_mul(5) ^ t);
}

#[test]
fn numbered_labels_are_found_both_ways() {
    let body = r#"%r = call i32 asm "s_branch 2f | 1: | v_add_u32 $0, 1, $0 | s_branch 1f | 2: v_lshlrev_b32 $0, 1, $0 | s_branch 1b | v_mov_b32 $0, 0 | 1:", "=v,0"(i32 %x)"#;
    assert_runs(body, |_, x| (x << 1).wrapping_add(1));
}

#[test]
fn a_branch_can_test_vcc_of_an_earlier_statement() {
    let body = r#"call void asm sideeffect "v_cmp_lt_u32 VCC, 63, $0", "v,~{vcc}"(i32 %t)
        %r = call i32 asm sideeffect "s_cbranch_vccz 1f | v_not_b32 $0, $0 | 1:", "=v,0"(i32 %x)"#;
    assert_runs(body, |t, x| if t < 64 { x } else { !x });
}

#[test]
fn a_write_under_a_narrow_mask_keeps_the_other_lanes() {
    let body = r#"%both = call { i32, %mask } asm "v_cmp_gt_u32 VCC, 9, $3 | s_and_saveexec_MASK $1, VCC | s_cbranch_execz 1f | v_mov_b32 $0, 7 | 1: s_mov_MASK EXEC, $1", "=v,=&s,0,v,~{vcc}"(i32 %x, i32 %t)
        %r = extractvalue { i32, %mask } %both, 0"#;
    assert_runs(body, |t, x| if t < 9 { 7 } else { x });
}

#[test]
fn exec_holds_from_one_statement_to_the_next() {
    let body = r#"%saved = call %mask asm sideeffect "s_mov_MASK $0, EXEC | v_cmpx_gt_u32 EXEC, 9, $1", "=&s,v"(i32 %t)
        %y = call i32 asm sideeffect "v_mov_b32 $0, 7", "=v,0"(i32 %x)
        %z = call i32 asm sideeffect "s_mov_MASK EXEC, $1 | v_add_u32 $0, $2, $3", "=v,s,v,v"(%mask %saved, i32 %y, i32 %t)
        %r = sub i32 %z, %x"#;
    assert_runs(body, |t, x| if t < 9 { (7 + t).wrapping_sub(x) } else { t });
}

#[test]
fn a_store_between_two_writes_of_exec_is_masked() {
    let body = r#"%saved = call i64 @llvm.read_register.i64(metadata !{!"exec"})
        %some = and i64 %saved, 5
        call void @llvm.write_register.i64(metadata !{!"exec"}, i64 %some)
        store volatile i32 0, ptr addrspace(1) %own
        call void @llvm.write_register.i64(metadata !{!"exec"}, i64 %saved)
        %r = load volatile i32, ptr addrspace(1) %own"#;
    let declarations =
        "declare i64 @llvm.read_register.i64(metadata)\ndeclare void @llvm.write_register.i64(metadata, i64)";
    assert_maps(&mapping(declarations, "", body), &noise(32), |t, x| if t == 0 || t == 2 { 0 } else { x });
}

#[test]
fn it_runs_in_a_function_and_under_a_divergent_branch() {
    let callee = r#"define i32 @f(i32 %x, i32 %t) noinline {
          %y = call i32 asm "s_mov_b32 s40, 3\0A1: v_add_u32 $0, 2, $0\0As_sub_u32 s40, s40, 1\0As_cmp_lg_u32 s40, 0\0As_cbranch_scc1 1b", "=v,0"(i32 %x)
          %z = add i32 %y, %t
          ret i32 %z
        }"#;
    let body = "%odd = trunc i32 %t to i1
        br i1 %odd, label %then, label %join
        then: %y = call i32 @f(i32 %x, i32 %t)
        br label %join
        join: %r = phi i32 [ %x, %entry ], [ %y, %then ]";
    assert_maps(&mapping(callee, "", body), &noise(70), |t, x| if t % 2 == 1 { x.wrapping_add(6 + t) } else { x });
}

#[test]
fn a_partial_write_keeps_the_rest() {
    let run = |arch, text: &str, expected: fn(u32, u32) -> u32| {
        let body = format!("%r = call i32 asm \"{text}\", \"=v,0,v\"(i32 %x, i32 %t)");
        assert_maps_on(arch, &for_waves(arch, &body), &noise(70), expected);
    };
    for arch in ["gfx900", "gfx942", "gfx1030"] {
        run(arch, "v_mov_b32_sdwa $0, $2 dst_sel:BYTE_1 src0_sel:BYTE_0", |t, x| x & !0xFF00 | t << 8);
        run(arch, "v_add_u32_sdwa $0, sext($1), $2 src0_sel:BYTE_1", |t, x| ((x >> 8) as i8 as u32).wrapping_add(t));
        run(arch, "v_mad_u16 $0, $2, 3, $1 op_sel:[0,0,1,1]", |t, x| x.wrapping_add((3 * t) << 16));
    }
    run("gfx1100", "v_mov_b16 $0.h, $2.l", |t, x| x & 0xFFFF | t << 16);
    run("gfx1100", "v_mov_b16 $0.l, $2.l", |t, x| x & !0xFFFF | t);
    run("gfx942", "v_swap_b32 $0, $2", |t, _| t);
}

#[test]
fn a_constraint_can_name_half_a_register() {
    let body = r#"%a = trunc i32 %x to i16
        %b = trunc i32 %t to i16
        %y = call i16 asm "v_sub_nc_u16 $0, $1, $2", "={v3.h},{v0.h},{v0.l}"(i16 %a, i16 %b)
        %r = zext i16 %y to i32"#;
    assert_maps_on("gfx1100", &mapping("", "", body), &noise(70), |t, x| x.wrapping_sub(t) & 0xFFFF);
}

#[test]
fn an_input_that_the_text_ignores_is_still_computed() {
    let body = "%y = mul i32 %x, %x\ncall void asm sideeffect \"\", \"v\"(i32 %y)\n%r = add i32 %x, 1";
    let options = on("gfx942").emit(warpsmith::Emit::Assembly);
    let code = warpsmith::compile(mapping("", "", body).as_bytes(), &options).unwrap().code;
    assert_has(String::from_utf8(code).unwrap(), &["v_mul_lo_u32"]);
}

#[test]
fn a_label_must_be_defined_once_in_its_statement() {
    for (text, cause) in
        [("s_branch away", "own statement"), ("a: | a: | s_branch a", "twice"), ("1: s_branch 1f", "own")]
    {
        let body = format!("%r = call i32 asm sideeffect \"{text}\", \"=v\"()");
        assert_has(refusal(&for_waves("gfx942", &body), &on("gfx942")), &["@k", cause]);
    }
}

#[test]
fn scalar_instructions_can_update_their_result() {
    let body = r#"%y = call i32 asm "s_addk_i32 $0, -3 | s_bitset1_b32 $0, 20 | s_cmp_gt_i32 $0, 9 | s_cmov_b32 $0, 77 | s_mulk_i32 $0, 2", "=s,0"(i32 5)
        %r = add i32 %x, %y"#;
    assert_runs(body, |_, x| x.wrapping_add(154));
}

#[test]
fn a_constant_that_no_field_can_hold_goes_through_registers() {
    let wide = r#"%y = call i64 asm "s_mov_b64 $0, 0x12345678", "=s"()
        %z = trunc i64 %y to i32
        %r = call i32 asm "v_pk_add_u16 $0, 0x1000200, $1", "=v,s"(i32 %z)"#;
    assert_maps_on("gfx1100", &for_waves("gfx1100", wide), &[0], |_, _| 0x1334_5878);
}

#[test]
fn a_load_can_fill_half_a_register_or_go_to_lds() {
    let half = r#"%r = call i32 asm sideeffect "global_load_short_d16_hi $0, $2, off", "=v,0,v"(i32 %t, ptr addrspace(1) %own)"#;
    assert_maps_on("gfx1030", &for_waves("gfx1030", half), &noise(70), |t, x| x << 16 | t);
    let body = r#"call void asm sideeffect "s_mov_b32 m0, $0\0Aglobal_load_lds_dword $1, off\0As_waitcnt vmcnt(0)", "s,v,~{memory}"(ptr addrspace(3) @staged, ptr addrspace(1) %own)
        %slot = getelementptr i32, ptr addrspace(3) @staged, i32 %t
        %y = load i32, ptr addrspace(3) %slot
        %r = add i32 %y, 1"#;
    let ir = mapping("@staged = addrspace(3) global [64 x i32] poison", "", body);
    assert_maps_on("gfx942", &ir, &noise(64), |_, x| x.wrapping_add(1));
}
