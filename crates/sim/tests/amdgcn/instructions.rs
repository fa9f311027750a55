//! What instructions compute, above all in the forms that ordinary kernels seldom reach.

use warpsmith_sim::launch::{Buffer, Element, Launch};

use crate::Gpu::{self, *};
use crate::object::Kernel;
use crate::{kernel, launch, run};

/// Runs each body in one thread, with `v2` and `v3` set, and reports all whose result is wrong.
#[track_caller]
pub fn assert_results(gpu: Gpu, cases: &[([u32; 2], &str, u32)]) {
    let wrong = cases.iter().filter_map(|&([a, b], body, expected)| {
        let got = run(&kernel(gpu, &format!("v_mov_b32 v2, {a:#x}; v_mov_b32 v3, {b:#x}; {body}")), &launch(1));
        (got != Ok(vec![expected.into()])).then(|| format!("{body} gives {got:x?}, not {expected:x}"))
    });
    assert_eq!(Vec::from_iter(wrong).join("\n"), "");
}

#[track_caller]
fn assert_lanes(gpu: Gpu, body: &str, expected: impl Fn(u64) -> u64) {
    let lanes = if gpu == Gfx942 { 64 } else { 32 };
    assert_eq!(run(&kernel(gpu, body), &launch(lanes)), Ok((0..lanes.into()).map(expected).collect()), "{body}");
}

const WORDS: [u32; 2] = [0x8899_aabb, 0x1122_3344];
/// 1 and 2, and 3 and 4, as halves.
const HALVES: [u32; 2] = [0x4000_3c00, 0x4400_4200];
const NAN: u32 = 0x7fc0_0000;
const ONE: u32 = 0x3f80_0000;

#[test]
fn both_processors_agree() {
    let cases = [
        (WORDS, "s_mov_b32 s4, 0x80004; s_bfe_i32 s4, -9, s4; v_mov_b32 v1, s4", u32::MAX),
        (WORDS, "s_add_u32 s4, -1, 1; s_addc_u32 s4, 2, 3; v_mov_b32 v1, s4", 6),
        (WORDS, "s_add_i32 s4, 0x7fffffff, 1; s_cselect_b32 s4, 1, 2; v_mov_b32 v1, s4", 1),
        (WORDS, "s_mov_b32 s4, 0; s_cmpk_gt_i32 s4, 0xffff; s_cselect_b32 s4, 1, 2; v_mov_b32 v1, s4", 1),
        (WORDS, "s_mov_b64 s[4:5], 0x80000000; v_mov_b32 v1, s5", 0),
        (WORDS, "s_call_b64 s[4:5], 1; s_branch 2; v_mov_b32 v1, 5; s_setpc_b64 s[4:5]", 5),
        (WORDS, "v_mov_b32 v4, 0x0d0b0c05; v_perm_b32 v1, v2, v3, v4", 0xffff_00aa),
        (WORDS, "v_alignbit_b32 v1, v2, v3, 8", 0xbb11_2233),
        (WORDS, "v_sad_u8 v1, v2, v3, 1", 4 * 0x77 + 1),
        (WORDS, "v_swap_b32 v2, v3; v_mov_b32 v1, v2", WORDS[1]),
        (WORDS, "v_pk_add_u16 v1, v2, v2 clamp", u32::MAX),
        (WORDS, "v_pk_sub_i16 v1, v2, v3 op_sel:[1,0] op_sel_hi:[0,1] clamp", 0x9999_8000),
        (WORDS, "v_mov_b32 v1, v3; v_mad_u16 v1, v2, 1, 1 op_sel:[1,0,0,1]", 0x889a_3344),
        (HALVES, "v_pk_fma_f16 v1, v2, v3, 1.0 op_sel_hi:[1,1,0] neg_hi:[1,0,0]", 0xc700_4400),
        (HALVES, "v_fma_mix_f32 v1, v2, -v3, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]", (-5f32).to_bits()),
        (HALVES, "v_dot2_f32_f16 v1, v2, v3, 1.0", 12f32.to_bits()),
        ([NAN, ONE], "v_min_f32 v1, v2, v3", ONE),
        ([0x7f80_0001, ONE], "v_max_f32 v1, v2, v3", NAN | 1),
        ([NAN, ONE], "v_add_f32 v1, v2, v3 clamp", 0),
        ([NAN, ONE], "v_cvt_i32_f32 v1, v2", 0),
        ([1, ONE], "v_rcp_f32 v1, v2", 0x7f80_0000),
        ([1, ONE], "s_setreg_imm32_b32 hwreg(1, 0, 2), 1; v_add_f32 v1, v2, v3", ONE + 1),
        ([1, ONE], "v_fract_f32 v1, -v2", ONE - 1),
        ([1, ONE], "v_frexp_exp_i32_f32 v1, v2", -148i32 as u32),
        ([1, ONE], "v_cos_f32 v1, 0.5", (-1f32).to_bits()),
        ([0, 0], "v_trig_preop_f64 v[2:3], 1.0, 0; v_mov_b32 v1, v2", 0x6dc9_c882),
        ([0, 0], "v_trig_preop_f64 v[2:3], 1.0, 1; v_mov_b32 v1, v3", 0x3c94_a7f0),
        (WORDS, "ds_write2_b32 v1, v2, v3 offset1:1; ds_read_b32 v1, v1 offset:2; s_waitcnt lgkmcnt(0)", 0x3344_8899),
        ([9, 7], "global_atomic_cmpswap v0, v[2:3], s[2:3]; global_load_dword v1, v0, s[2:3]; s_waitcnt vmcnt(0)", 9),
    ];
    assert_results(Gfx1100, &cases);
    assert_results(Gfx942, &cases);
}

#[test]
fn the_processors_differ() {
    let high_load =
        "scratch_store_dword v1, v2, off; scratch_load_sbyte_d16_hi v3, v1, off; s_waitcnt vmcnt(0); v_mov_b32 v1, v3";
    let half_add = "v_add_f16 v2, v2, v3; v_mov_b32 v1, v2";
    let exchange = |name| format!("ds_write_b32 v1, v2; {name} v1, v2, v3; ds_read_b32 v1, v1; s_waitcnt lgkmcnt(0)");
    assert_results(
        Gfx942,
        &[
            (WORDS, high_load, 0xffbb_0000),
            (HALVES, half_add, 0x4400),
            (WORDS, &exchange("ds_cmpst_b32"), WORDS[1]),
            (WORDS, "v_add_u32_sdwa v1, sext(v2), v3 src0_sel:BYTE_3 src1_sel:WORD_1", 0x1122 - 0x78),
            (WORDS, "v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0xffff_bb00),
            (WORDS, "v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]; v_mov_b32 v1, v3", WORDS[0]),
            ([0, ONE], "v_pk_add_f32 v[2:3], v[2:3], 1.0 op_sel_hi:[1,0]; v_mov_b32 v1, v3", 2f32.to_bits()),
            (WORDS, "v_accvgpr_write_b32 a1, v2; v_accvgpr_read_b32 v1, a1", WORDS[0]),
            (WORDS, "s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v1, v2; s_set_gpr_idx_off", WORDS[1]),
        ],
    );
    assert_results(
        Gfx1100,
        &[
            (WORDS, high_load, 0xffbb_3344),
            (HALVES, half_add, 0x4000_4400),
            (WORDS, &exchange("ds_cmpstore_b32"), WORDS[0]),
            (WORDS, "v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v1, v2", WORDS[0]),
            (WORDS, "v_dot4_i32_iu8 v1, v2, 1, 0 neg_lo:[1,0,0]", 0xffff_ffbb),
            (WORDS, "s_mov_b32 m0, 1; v_movrels_b32 v1, v2", WORDS[1]),
        ],
    );
}

#[test]
fn the_descriptor_sets_the_float_mode() {
    let with_mode = |body, cleared: u64| {
        let kernel = kernel(Gfx1100, body);
        run(&Kernel { rsrc1: kernel.rsrc1 & !cleared, ..kernel }, &launch(1)).unwrap()[0]
    };
    let flushing = Kernel::KEEPS_F32_SUBNORMALS;
    let doubled = "v_add_f32 v1, 1.0, 0 mul:2";
    assert_eq!([0, flushing].map(|cleared| with_mode("v_add_f32 v1, 1, 1", cleared)), [2, 0]);
    assert_eq!([flushing, flushing | Kernel::IEEE].map(|cleared| with_mode(doubled, cleared)), [ONE.into(), 1 << 30]);
}

#[test]
fn lanes_exchange_values() {
    for gpu in [Gfx942, Gfx1100] {
        assert_lanes(gpu, "v_mov_b32 v1, v0 quad_perm:[1,0,3,2]", |lane| lane ^ 1);
        assert_lanes(gpu, "v_or_b32 v1, v0, v0 row_shr:1", |lane| if lane % 16 == 0 { 0 } else { lane | (lane - 1) });
        assert_lanes(gpu, "v_mov_b32 v1, v0 row_ror:4 bank_mask:1", |lane| if lane % 16 < 4 { lane + 12 } else { 0 });
        assert_lanes(gpu, "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,8); s_waitcnt lgkmcnt(0)", |lane| lane ^ 8);
        assert_lanes(gpu, "ds_bpermute_b32 v1, v0, v0 offset:4; s_waitcnt lgkmcnt(0)", |lane| lane / 4 + 1);
        assert_lanes(gpu, "ds_permute_b32 v1, v1, v0 offset:8; s_waitcnt lgkmcnt(0); v_min_u32 v1, 1, v1", |lane| {
            (lane == 2).into()
        });
        assert_lanes(gpu, "v_readlane_b32 s4, v0, 9; s_nop 1; v_writelane_b32 v1, s4, 3", |lane| {
            9 * u64::from(lane == 3)
        });
        assert_lanes(gpu, "v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", |lane| lane);
    }
    assert_lanes(Gfx942, "v_mov_b32 v1, v0 row_bcast:31", |lane| if lane < 32 { 0 } else { 31 });
    assert_lanes(Gfx1100, "v_mov_b32 v1, v0 dpp8:[7,6,5,4,3,2,1,0]", |lane| lane ^ 7);
    assert_lanes(Gfx1100, "v_permlanex16_b32 v1, v0, 0, -1", |lane| (!lane & 16) + lane / 8 % 2 * 15);
}

#[test]
fn the_division_sequence_is_exact_at_the_ends_of_the_range() {
    let body = "v_lshlrev_b32 v2, 3, v0; global_load_b64 v[2:3], v2, s[2:3] offset:1024; s_waitcnt vmcnt(0);
        v_div_scale_f32 v4, null, v3, v3, v2; v_rcp_f32 v5, v4; s_waitcnt_depctr 0xfff;
        v_fma_f32 v6, -v4, v5, 1.0; v_fmac_f32 v5, v6, v5; v_div_scale_f32 v6, vcc_lo, v2, v3, v2;
        v_mul_f32 v7, v6, v5; v_fma_f32 v8, -v4, v7, v6; v_fmac_f32 v7, v8, v5; v_fma_f32 v4, -v4, v7, v6;
        v_div_fmas_f32 v4, v4, v5, v7; v_div_fixup_f32 v1, v4, v3, v2";
    let numbers = [
        0.0,
        1e-45,
        -3e-42,
        1.1e-38,
        7e-35,
        3e-31,
        1e-20,
        0.3,
        -1.0,
        3.0,
        7e9,
        3e29,
        9e37,
        -2e38,
        f32::MAX,
        f32::INFINITY,
    ];
    let pairs = Vec::from_iter(numbers.iter().flat_map(|&n| numbers.map(|d| [n, d])));
    let words = [0.0; 256].into_iter().chain(pairs.concat()).map(|number| number.to_bits().into());
    let buffer = Buffer::from_bits(Element::U32, words);
    let results = run(&kernel(Gfx1100, body), &Launch { args: vec![buffer.into()], ..launch(256) }).unwrap();
    for ([n, d], bits) in pairs.into_iter().zip(results) {
        let got = f32::from_bits(bits as u32);
        assert!(got.to_bits() == (n / d).to_bits() || got.is_nan() && (n / d).is_nan(), "{n:e} / {d:e} gives {got:e}");
    }
}
