//! What sets the generations apart: their rules, their scratch, and the instructions that only some have.

use warpsmith_sim::launch::Launch;

use crate::Gpu::*;
use crate::instructions::assert_results;
use crate::object::Kernel;
use crate::rules::{assert_rules, assert_rules_of};
use crate::{assert_fails, kernel, launch, run};

#[test]
fn gfx900_needs_fewer_wait_states_than_gfx942() {
    let wide_store = "v_mov_b32 v2, 0; global_store_dwordx3 v1, v[2:4], s[2:3] <s_nop 0|> v_mov_b32 v2, 0";
    assert_rules(Gfx900, &[(wide_store, "overwrites its data")]);
    let carry = "v_cmp_eq_u32 vcc, 0, v0; v_cndmask_b32 v1, 5, v0, vcc";
    assert_eq!(run(&kernel(Gfx900, carry), &launch(2)), Ok(vec![0, 5]));
    assert_fails(&kernel(Gfx942, carry), &launch(2), &["VALU reads it"]);
}

#[test]
fn an_mfma_needs_wait_states_by_its_passes() {
    let product = "v_mfma_f32_16x16x16f16 a[0:3], v[2:3], v[4:5], 0";
    for (gpu, [enough, too_few]) in [(Gfx90a, [10, 9]), (Gfx942, [6, 5]), (Gfx950, [7, 6])] {
        let read = format!("{product} <s_nop {enough}|s_nop {too_few}> v_accvgpr_read_b32 v1, a2");
        assert_rules(gpu, &[(&read, "this use of a2")]);
    }
    assert_rules(
        Gfx942,
        &[
            (&format!("v_mov_b32 v5, 0 <s_nop 1|s_nop 0> {product}; s_nop 7"), "then MFMA reads it"),
            (&format!("v_cmpx_eq_u32 vcc, 0, v1 <s_nop 3|s_nop 2> {product}"), "EXEC, then MFMA"),
            (
                &format!("{product} <s_nop 4|s_nop 3> v_mfma_f32_16x16x16f16 a[4:7], v[2:3], v[4:5], a[2:5]"),
                "5 wait states",
            ),
            (
                "v_mfma_f32_16x16x16f16 v[8:11], v[2:3], v[4:5], v[12:15] <s_nop 2|s_nop 1> v_mov_b32 v12, 0",
                "use of v12",
            ),
        ],
    );
    let swap = "v_mov_b32 v2, 0 <s_nop 1|s_nop 0> v_permlane32_swap_b32 v2, v3";
    assert_rules(Gfx950, &[(swap, "v_permlane swaps it")]);
}

#[test]
fn an_mfma_can_broadcast_its_multiplicands() {
    // Sixteen blocks, each a column times a row. A lane's first sum is in the first row and in its own column.
    let first_sums = |operands: &str| {
        let body = format!(
            "v_cvt_f32_u32 v2, v0; v_mov_b32 v3, 1.0; s_nop 1; v_mfma_f32_4x4x1f32 v[4:7], {operands}; s_nop 4;
             v_cvt_u32_f32 v1, v4"
        );
        run(&kernel(Gfx942, &body), &launch(64)).unwrap()
    };
    assert_eq!(first_sums("v2, v3, 0"), Vec::from_iter((0..64).map(|lane| lane / 4 * 4)));
    assert_eq!(first_sums("v2, v3, 0 cbsz:2 abid:3"), Vec::from_iter((0..64).map(|lane| lane / 16 * 16 + 12)));
    assert_eq!(first_sums("v3, v2, 0 blgp:3"), Vec::from_iter((16..64).chain(0..16)));
    assert_eq!(first_sums("v3, v2, 1.0 blgp:6"), Vec::from_iter((0..64).map(|lane| 33 + lane % 16)));
}

#[test]
fn a_wmma_needs_repeated_multiplicands_and_a_gap_before_its_result_is_one() {
    let zeros = String::from_iter((1..9).map(|register| format!("v_mov_b32 v{register}, 0;")));
    let product = "v_wmma_i32_16x16x16_iu4 v[8:15], v[2:3], v[2:3], 0";
    assert_rules(Gfx1100, &[(&format!("{zeros} <|v_mov_b32 v3, v0> {product}"), "differ between groups")]);
    let chain = "v_wmma_f16_16x16x16_f16 v[8:11], v[4:7], v[4:7], 0 <v_nop|s_nop 7>
                 v_wmma_f16_16x16x16_f16 v[12:15], v[8:11], v[4:7], 0";
    let [apart, overlapping] = ["4:7", "6:9"].map(|a| format!("v_wmma_f16_16x16x16_f16 v[8:11], v[{a}], v[4:7], 0"));
    let overlap = format!("<{apart}|{overlapping}>");
    assert_rules(Gfx1200, &[(chain, "a multiplicand of the next"), (&overlap, "overlaps v[6:9]")]);
}

#[test]
fn gfx1100_has_more_errata_with_waves_of_64() {
    let cases = [
        (
            "v_cndmask_b32 v2, 0, 1, s4; s_mov_b64 s[4:5], 0 <s_waitcnt_depctr 0xfffe|s_nop 7> s_mov_b32 s6, s5",
            "VALUMaskWriteHazard",
        ),
        ("v_cndmask_b32 v2, 0, 1, s4 <v_mov_b32 v2, s8|> s_mov_b32 s4, 0; v_mov_b32 v2, s4", "VALUMaskWriteHazard"),
        (
            "v_mov_b32 v2, 0; s_mov_b64 exec, -1; v_mov_b32 v3, 0 <s_waitcnt_depctr 0xfff|> v_add_f32 v1, v2, v3",
            "VALUPartialForwardingHazard",
        ),
        ("<|v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v5>", "only a wave of 32"),
    ];
    assert_rules_of(|body| kernel(Gfx1100, body).with_waves_of_64(), &cases);
    for (case, _) in cases {
        let (before, rest) = case.split_once('<').unwrap();
        let body = format!("{before};{}", rest.split_once('|').unwrap().1.replace('>', ";"));
        assert_eq!(run(&kernel(Gfx1100, &body), &launch(32)).err(), None, "{body}");
    }
}

#[test]
fn gfx1200_has_counters_errata_and_barriers_of_its_own() {
    let load = "global_load_b32 v2, v1, s[2:3]";
    assert_rules(
        Gfx1200,
        &[
            ("s_load_b32 s4, s[0:1], 0 <s_wait_kmcnt 0|s_wait_dscnt 0> s_mov_b32 s5, s4", "s_wait_kmcnt 0"),
            (
                &format!("{load} <s_wait_loadcnt_dscnt 0x3f|s_wait_storecnt_dscnt 0> v_mov_b32 v1, v2"),
                "s_wait_loadcnt 0",
            ),
            (&format!("{load} <s_wait_loadcnt 0|> {load}"), "v2 is overwritten"),
            ("v_mov_b32 v2, s4; s_mov_b32 s5, 0 <s_wait_alu 0xfffe|s_wait_alu 0xf1ff> v_mov_b32 v2, s5", "sa_sdst"),
            ("<v_mov_b32 v2, s6|v_mov_b32 v2, s4> v_readfirstlane_b32 s5, v0; v_mov_b32 v2, s5", "va_sdst"),
            ("v_mov_b32 v2, vcc_lo; v_cmp_eq_u32 vcc_lo, 0, v0 <s_wait_alu 0xfffd|> v_mov_b32 v2, vcc_lo", "va_vcc"),
            ("<s_barrier_signal -1|> s_barrier_wait -1", "must alternate"),
            (
                "v_lshlrev_b32 v2, 2, v0; ds_store_b32 v2, v0 <s_wait_dscnt 0|> s_barrier_signal -1; s_barrier_wait -1;
                 ds_load_b32 v1, v1; s_wait_dscnt 0",
                "wave 0 did not wait",
            ),
        ],
    );
    let last = Launch { grid: [5, 1, 1], ..launch(1) };
    assert_eq!(run(&kernel(Gfx1200, "v_mov_b32 v1, ttmp9"), &last), Ok(vec![4]));
}

#[test]
fn older_processors_set_scratch_up_themselves() {
    // The address of all scratch follows the pointer to the arguments, and the wave's offset follows the block's id.
    let flat = |gpu, set: &str, body: &str| {
        let access = "scratch_store_dword v1, v0, off; s_nop 0; scratch_load_dword v1, v1, off; s_waitcnt vmcnt(0)";
        let start = "s_mov_b64 s[4:5], s[2:3]";
        let mut kernel = kernel(gpu, &format!("{body}; s_addc_u32 s5, s5, 0; {set}; {access}"));
        kernel.code.splice(..0, crate::assembler::assemble(gpu, start));
        Kernel { properties: kernel.properties | 1 << 5, ..kernel }
    };
    let cases = [("<s_add_u32 s4, s4, s16|s_add_u32 s4, s4, 0>", "`flat_scratch` does not point")];
    assert_rules_of(|body| flat(Gfx900, "s_mov_b64 flat_scratch, s[4:5]", body), &cases);
    let set = "s_setreg_b32 hwreg(20), s4; s_setreg_b32 hwreg(21), s5";
    assert_rules_of(|body| flat(Gfx1030, set, body), &cases);

    // Here a resource comes first.
    let buffered = |body: &str| {
        let access = "buffer_store_dword v0, off, s[8:11], 0 offset:8; s_movk_i32 s4, 0x100;
                      buffer_load_dword v1, off, s[8:11], s4 offset:4; s_waitcnt vmcnt(0)";
        let start = "s_mov_b64 s[8:9], s[0:1]; s_mov_b64 s[10:11], s[2:3]; s_mov_b64 s[0:1], s[4:5]";
        let mut kernel = kernel(Gfx900, &format!("{body}; s_addc_u32 s9, s9, 0; {access}"));
        kernel.code.splice(..0, crate::assembler::assemble(Gfx900, start));
        Kernel { properties: kernel.properties | 1, ..kernel }
    };
    assert_eq!(run(&buffered("s_add_u32 s8, s8, s16"), &launch(128)), Ok((0..128).collect()));
    assert_fails(&buffered("s_add_u32 s8, s8, 0"), &launch(1), &["this wave's scratch"]);
}

#[test]
fn only_rdna_counts_the_scalar_offset_against_a_buffers_size() {
    let body = "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 8; s_mov_b32 s7, 0x31027000; v_lshlrev_b32 v2, 2, v0;
                buffer_load_dword v1, v2, s[4:7], 4 offen; s_waitcnt vmcnt(0)";
    assert_eq!(run(&kernel(Gfx942, body), &launch(4)), Ok(vec![7, 7, 0, 0]));
    assert_eq!(run(&kernel(Gfx1100, body), &launch(4)), Ok(vec![7, 0, 0, 0]));
}

#[test]
fn the_newer_instructions_compute_what_the_manuals_say() {
    const NAN: u32 = 0x7fc0_0000;
    let [one, two, half] = [1.0, 2.0, 0.5].map(f32::to_bits);
    // The product is 1 + 2^-11 + 2^-24, which only a fused operation keeps whole.
    let near_one = [one + (1 << 11), (-1.0 - 2f32.powi(-11)).to_bits()];
    assert_results(
        Gfx900,
        &[(near_one, "v_mad_f32 v1, v2, v2, v3", 0), (near_one, "v_fma_f32 v1, v2, v2, v3", 0x3380_0000)],
    );
    assert_results(
        Gfx950,
        &[
            ([0b1100, 0b1010], "v_bitop3_b32 v1, v2, v3, 15 bitop3:0x2c", 0b0110),
            ([one, 0x3f81_8000], "v_cvt_pk_bf16_f32 v1, v2, v3", 0x3f82_3f80),
            ([0x1000, 0xffff_fff0], "v_ashr_pk_i8_i32 v1, v2, v3, 2", 0xfc7f),
            ([one, two], "v_cvt_scalef32_pk_fp8_f32 v1, v2, v3, 2.0 op_sel:[0,0,0,1]", 0x3830_0000),
            ([0x3830_0000, two], "v_cvt_scalef32_pk_f16_fp8 v1, v2, v3 op_sel:[1,0,0]", 0x4000_3c00),
        ],
    );
    assert_results(
        Gfx1200,
        &[
            ([0x1234_5678, 0], "v_mov_b16 v1.h, v2.l", 0x5678_0000),
            ([0x1234_5678, 0], "v_swap_b16 v1.l, v2.h", 0x1234),
            ([one, NAN], "v_minimum_f32 v1, v2, v3", NAN),
            ([one, NAN], "v_min_num_f32 v1, v2, v3", one),
            ([0x3838_3838, 0x3030_3030], "v_dot4_f32_fp8_fp8 v1, v2, v3, 0", two),
            ([0; 2], "s_mov_b32 s4, 1.0; s_fmac_f32 s4, 2.0, 0.5; v_mov_b32 v1, s4", two),
            ([0; 2], "s_fmamk_f32 s4, 2.0, 0x3f000000, 1.0; v_mov_b32 v1, s4", two),
            ([0; 2], "s_cmp_nge_f32 0x7fc00000, 1.0; s_cselect_b32 s4, 1, 2; v_mov_b32 v1, s4", 1),
            ([0; 2], "s_mul_u64 s[4:5], 0x80000000, 6; v_mov_b32 v1, s5", 3),
            ([0; 2], "v_s_rcp_f32 s4, 2.0; v_mov_b32 v1, s4", half),
        ],
    );
}

#[test]
fn a_load_into_lds_is_waited_for_like_any_other() {
    let body = "v_lshlrev_b32 v2, 2, v0; s_mov_b32 m0, 0; s_nop 0; global_load_lds_dword v2, s[2:3]
                <s_waitcnt vmcnt(0)|s_waitcnt lgkmcnt(0)> ds_read_b32 v1, v1; s_waitcnt lgkmcnt(0)";
    assert_rules(Gfx942, &[(body, "wave 0 did not wait for `global_load_lds_dword`")]);
}

#[test]
fn a_transposing_load_gives_each_lane_a_column() {
    // Each 16-bit element of LDS is its own index.
    let body = "v_lshlrev_b32 v2, 3, v0; v_mov_b32 v4, 0x40004; v_mul_u32_u24 v4, v4, v0; v_add_u32 v5, 0x30002, v4;
                v_add_u32 v4, 0x10000, v4; ds_write_b64 v2, v[4:5]; ds_read_b64_tr_b16 v[4:5], v2;
                s_waitcnt lgkmcnt(0); v_mov_b32 v1, v5";
    let last_two_rows = |lane: u64| (lane / 16 * 64 + lane % 16) * 0x1_0001 + (48 << 16 | 32);
    assert_eq!(run(&kernel(Gfx950, body), &launch(64)), Ok((0..64).map(last_two_rows).collect()));
    assert_fails(&kernel(Gfx950, body), &launch(63), &["every lane active"]);
}
