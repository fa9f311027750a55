//! gfx1250's own rules and instructions.

use crate::Gpu::Gfx1250;
use crate::instructions::assert_results;
use crate::rules::assert_rules;

#[test]
fn an_access_keeps_its_operands_until_it_is_translated() {
    let replays = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 25, 1), 1; v_mov_b32 v2, 0";
    let two_loads = format!("{replays}; global_load_b32 v3, v2, s[2:3]; global_load_b32 v4, v1, s[2:3]");
    let scalar = format!("{replays}; s_mov_b64 s[4:5], s[0:1]; s_load_b32 s6, s[4:5], 0");
    assert_rules(
        Gfx1250,
        &[
            (&format!("{two_loads} <s_wait_xcnt 1|s_wait_xcnt 2> v_mov_b32 v2, 0"), "s_wait_xcnt 1"),
            (&format!("{two_loads} <s_wait_loadcnt 0|s_wait_loadcnt 1> s_mov_b32 exec_lo, -1"), "s_wait_xcnt 0"),
            (&format!("{scalar} <s_wait_kmcnt 0|s_wait_xcnt 1> s_mov_b32 s4, 0"), "s_wait_xcnt 0"),
        ],
    );
}

#[test]
fn vector_instructions_keep_clear_of_those_that_run_beside_them() {
    let product = "v_wmma_f32_16x16x32_f16 v[24:31], v[8:15], v[16:23], 0; v_nop; v_nop; v_nop";
    assert_rules(
        Gfx1250,
        &[
            ("v_sqrt_f32 v2, v1 <v_nop|s_nop 7> v_mov_b32 v1, v2", "transcendental result"),
            ("v_sqrt_f32 v2, v1 <v_nop|> v_mov_b32 v1, 0", "transcendental's source"),
            (&format!("{product} <v_nop|> v_mov_b32 v1, v24"), "the result of a WMMA"),
            (&format!("{product} <v_nop|> v_mov_b32 v8, 0"), "overwrites a multiplicand"),
        ],
    );
}

#[test]
fn it_has_more_integer_instructions() {
    assert_results(
        Gfx1250,
        &[
            ([7, 9], "v_mad_u32 v1, v2, v3, 5", 68),
            ([7, 9], "v_add_min_u32 v1, v2, v3, 12", 12),
            ([u32::MAX, 1], "v_add_nc_u64 v[2:3], 1, v[2:3]; v_mov_b32 v1, v3", 2),
            ([0, 0], "v_mov_b64 v[2:3], 0x123456789a; v_mov_b32 v1, v3", 0x12),
            ([12, 10], "v_dual_mov_b32 v4, v0 :: v_dual_bitop2_b32 v1, v2, v3 bitop3:0x40", 8),
        ],
    );
}
