//! Code that hardware would often get right, and that must fail all the same.

use warpsmith_sim::amdgcn::CodeObject;

use crate::Gpu::{self, *};
use crate::object::Kernel;
use crate::{LIMITS, assert_fails, kernel, launch, run};

/// Each case has `<enough|too little>` in it, and must run with the first but fail with the second.
#[track_caller]
pub fn assert_rules(gpu: Gpu, cases: &[(&str, &str)]) {
    assert_rules_of(|body| kernel(gpu, body), cases);
}

#[track_caller]
pub fn assert_rules_of(kernel: impl Fn(&str) -> Kernel, cases: &[(&str, &str)]) {
    for (case, complaint) in cases {
        let [before, enough, too_little, after] = Vec::from_iter(case.split(['<', '|', '>']))[..] else { panic!() };
        let with = |remedy| kernel(&format!("{before};{remedy};{after}"));
        assert_eq!(run(&with(enough), &launch(128)).err(), None, "{case}");
        assert_fails(&with(too_little), &launch(128), &[complaint]);
    }
}

#[test]
fn a_load_is_out_of_bounds_until_a_wait_proves_it_complete() {
    let both = [
        ("s_load_dword s4, s[0:1], 0 <s_waitcnt lgkmcnt(0)|s_waitcnt vmcnt(0)> s_mov_b32 s5, s4", "s4 is read"),
        ("s_load_dword s4, s[0:1], 0 <s_waitcnt lgkmcnt(0)|> s_mov_b32 s4, 0", "s4 is overwritten"),
        (
            "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 0
             <s_waitcnt lgkmcnt(0)|s_waitcnt lgkmcnt(1)> s_mov_b32 s6, s4",
            "lgkmcnt(0)",
        ),
        (
            "global_load_dword v2, v1, s[2:3]; global_load_dword v3, v1, s[2:3]
             <s_waitcnt vmcnt(1)|s_waitcnt vmcnt(2)> v_mov_b32 v1, v2",
            "vmcnt(1)",
        ),
        (
            "ds_read_b32 v2, v1 <ds_read_b32 v3, v1|s_load_dword s4, s[0:1], 0> s_waitcnt lgkmcnt(1); v_mov_b32 v1, v2",
            "v2 is read",
        ),
        ("global_load_dword v2, v1, s[2:3] <global_load_dword v2, v1, s[2:3]|ds_read_b32 v2, v1>", "v2 is overwritten"),
        (
            "v_mov_b32 v2, s2; v_mov_b32 v3, s3; flat_load_dword v1, v[2:3]
             <s_waitcnt vmcnt(0) lgkmcnt(0)|s_waitcnt vmcnt(0)>",
            "lgkmcnt(0)",
        ),
        (
            "v_lshlrev_b32 v2, 2, v0; ds_write_b32 v2, v0 <s_waitcnt lgkmcnt(0)|> s_barrier;
             ds_read_b32 v1, v1; s_waitcnt lgkmcnt(0)",
            "wave 0 did not wait",
        ),
    ];
    assert_rules(Gfx942, &both);
    assert_rules(Gfx1100, &both);
}

#[test]
fn only_gfx942_counts_stores_with_loads() {
    let body =
        "global_load_dword v2, v1, s[2:3]; global_store_dword v1, v0, s[2:3]; s_waitcnt vmcnt(1); v_mov_b32 v1, v2";
    assert_eq!(run(&kernel(Gfx942, body), &launch(1)), Ok(vec![7]));
    let message = [
        "missing wait: v2 is read while `global_load_b32` at 0x514 may still be writing v2",
        "at 0x528 in k+0x28: v_mov_b32 (7E020302)",
    ];
    assert_fails(&kernel(Gfx1100, body), &launch(1), &message);
}

#[test]
fn gfx942_needs_its_wait_states() {
    assert_rules(
        Gfx942,
        &[
            ("s_setreg_imm32_b32 hwreg(1, 0, 2), 0 <s_nop 1|s_nop 0> s_getreg_b32 s4, hwreg(1)", "s_setreg, then"),
            ("s_mov_b32 m0, 1 <s_nop 0|> s_movrels_b32 s4, s2", "then s_movrel"),
            ("v_cmp_eq_u32 vcc, 0, v0 <s_nop 4|s_nop 3> v_mov_b32 v1, src_vccz", "VCCZ"),
            ("v_readfirstlane_b32 s4, v0 <s_nop 3|s_nop 2> v_readlane_b32 s5, v0, s4", "selects a lane"),
            ("v_cmp_eq_u32 vcc, 0, v0 <s_nop 3|s_nop 2> v_div_fmas_f32 v1, v0, v0, v0", "then v_div_fmas"),
            ("v_readfirstlane_b32 s4, v1 <s_nop 4|s_nop 3> scratch_store_dword off, v0, s4", "VMEM reads it"),
            ("v_cmp_eq_u32 vcc, 0, v0 <s_nop 1|s_nop 0> v_cndmask_b32 v1, 0, v0, vcc", "2 wait states, and has 1"),
            ("v_cmp_eq_u32 vcc, 0, v0 <s_nop 0|> s_branch 1; s_nop 7; v_mov_b32 v1, vcc_lo", "VALU reads it"),
            ("v_cmpx_eq_u32 vcc, 0, v1 <s_nop 4|s_nop 3> v_mov_b32 v1, v0 row_mirror", "EXEC, then DPP"),
            ("v_cmpx_eq_u32 vcc, 0, v1 <s_nop 3|s_nop 2> v_readfirstlane_b32 s4, v0", "EXEC, then v_readlane"),
            ("v_mov_b32 v2, 1 <s_nop 1|s_nop 0> v_mov_b32 v1, v2 row_mirror", "DPP reads it"),
            ("v_mov_b32 v2, 1 <s_nop 0|> v_readfirstlane_b32 s4, v2", "v_readlane reads it"),
            ("v_mov_b32_sdwa v2, v0 dst_sel:WORD_1 <s_nop 0|> v_mov_b32 v1, v2", "SDWA or op_sel"),
            ("v_rcp_f32 v2, v0 <v_rcp_f32 v3, v2|> v_mov_b32 v1, v2", "transcendental"),
            ("scratch_store_dwordx3 off, v[2:4], off <s_nop 1|s_nop 0> v_mov_b32 v3, 0", "overwrites its data"),
            ("v_dot4c_i32_i8 v2, v0, v0; v_dot4c_i32_i8 v2, v0, v0 <s_nop 2|s_nop 1> v_mov_b32 v1, v2", "dot product"),
            ("s_load_dword s4, s[0:1], 0 <s_nop 0|> s_load_dword s0, s[0:1], 0", "XNACK"),
        ],
    );
}

#[test]
fn gfx1100_has_errata() {
    let five = "v_mov_b32 v3, 0;".repeat(5);
    assert_rules(
        Gfx1100,
        &[
            ("v_rcp_f32 v2, v0 <s_waitcnt_depctr 0xfff|s_nop 7> v_mov_b32 v1, v2", "VALUTransUseHazard"),
            (&format!("v_rcp_f32 v2, v0; {five} <v_mov_b32 v3, 0|> v_mov_b32 v1, v2"), "VALUTransUseHazard"),
            ("v_cmpx_eq_u32 0, v1 <v_mov_b32 v3, 0|s_nop 7> v_permlane16_b32 v1, v0, 0, 0", "VcmpxPermlaneHazard"),
            ("v_mov_b32 v2, 1 <v_mov_b32 v3, 0|v_mad_u64_u32 v[1:2], null, v2, v2, 0>", "64-bit multiply-add"),
            ("v_mov_b32 v2, 1 <s_mov_b32 s4, 2|s_mov_b32 s4, 3> scratch_store_b8 v2, v0, s4", "carry out of bit 1"),
        ],
    );
    let unpadded = Kernel { rsrc2: 2 << 1, ..kernel(Gfx1100, "") };
    assert_fails(&unpadded, &launch(1), &["initializes 2 SGPRs"]);
}

#[test]
fn a_kernel_gets_only_what_it_declares() {
    let both = [
        ("<v_mov_b32 v15, 0|v_mov_b32 v16, 0>", "v16 is used, but the descriptor leaves the kernel 16 VGPRs"),
        ("<ds_write_b32 v1, v0 offset:508|ds_write_b32 v1, v0 offset:512>", "512 bytes of LDS"),
        (
            "<scratch_store_dword v1, v0, off offset:12|scratch_store_dword v1, v0, off offset:16>",
            "16 bytes of scratch",
        ),
        ("<global_store_dword v1, v0, s[2:3]|global_store_dword v1, v0, s[0:1]>", "read-only"),
        ("<global_store_dword v1, v0, s[2:3]|global_store_dword v1, v0, s[2:3] offset:512>", "of argument 0"),
        ("<s_load_dword s4, s[0:1], 0|s_load_dword s4, s[0:1], 2>", "misaligned"),
        ("<s_branch 0|s_branch 1000>", "not code"),
    ];
    assert_rules(Gfx1100, &both);
    assert_rules(Gfx1100, &[("<s_mov_b32 m0, 13|s_mov_b32 m0, 14> v_movreld_b32 v2, 0", "v16 is used")]);
    assert_rules(Gfx942, &both);
    let own = [
        ("<s_mov_b32 s17, 0|s_mov_b32 s18, 0>", "18 SGPRs"),
        ("<v_accvgpr_write_b32 a7, 0|v_accvgpr_write_b32 a8, 0>", "8 AGPRs"),
    ];
    assert_rules(Gfx942, &own);
}

/// An assembler refuses these, so they are made by changing the bits of a legal instruction.
#[test]
fn illegal_and_unknown_encodings_are_refused() {
    let cases = [
        (Gfx942, "v_add3_u32 v1, s4, s4, v0", 32, "the constant bus carries 1"),
        (Gfx942, "v_add_f64 v[2:3], v[4:5], v[4:5]", 0, "must start at an even register"),
        (Gfx1100, "s_mov_b64 s[4:5], 0", 16, "s[5:6] is not aligned"),
        (Gfx1100, "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v5", 32, "from the same bank"),
        (Gfx1100, "v_pk_add_f16 v1, v0, v0", 22, "the simulator lacks VOP3P opcode 79"),
    ];
    for (gpu, instruction, bit, complaint) in cases {
        let mut kernel = Kernel::new(gpu, crate::assembler::assemble(gpu, &format!("{instruction}; s_endpgm")));
        assert_eq!(run(&kernel, &launch(1)).err(), None);
        kernel.code[bit / 8] ^= 1 << (bit % 8);
        assert_fails(&kernel, &launch(1), &[complaint, "at 0x500"]);
    }
}

#[test]
fn the_scalar_cache_is_not_coherent_with_stores() {
    let store = "global_store_dword v1, v0, s[2:3]";
    let load = "s_load_dword s4, s[2:3], 0";
    let in_one_wave = |body: String| (kernel(Gfx942, &body), launch(64));
    let (stale, launch) = in_one_wave(format!("{store}; s_waitcnt vmcnt(0); {load}; s_waitcnt lgkmcnt(0)"));
    assert_fails(&stale, &launch, &["may be stale"]);
    let (early, launch) = in_one_wave(format!("{load}; {store}; s_waitcnt lgkmcnt(0)"));
    assert_fails(&early, &launch, &["still in flight"]);
    let (right, launch) =
        in_one_wave(format!("{store}; s_waitcnt vmcnt(0); s_dcache_inv; {load}; s_waitcnt lgkmcnt(0); {store}"));
    assert_eq!(run(&right, &launch).err(), None);
}

#[test]
fn only_the_errata_that_llvm_provokes_can_be_warnings() {
    let tolerant = |gpu, body: &str| {
        let object = CodeObject::load(&kernel(gpu, body).code_object()).unwrap();
        object.tolerating_llvm().run(&launch(64), LIMITS)
    };
    let twice = "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v6;".repeat(2);
    let warnings = tolerant(Gfx1100, &twice).unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("of one parity")), "{warnings:?}");
    assert!(tolerant(Gfx942, "v_cvt_f32_fp8_e32 v2, v1").is_err());
}

#[test]
fn single_instructions_provoke_errata() {
    let parity = "<v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v5|v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v6>";
    assert_rules(Gfx1100, &[(parity, "of one parity")]);
    let overwrite = "<v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v4|v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v3, v2>";
    assert_rules(Gfx1200, &[(overwrite, "which the second reads")]);
    assert_rules(Gfx942, &[("<v_cvt_f32_fp8_sdwa v2, v1|v_cvt_f32_fp8_e32 v2, v1>", "unreliable")]);
    // In a wave of 64, a mask that is written as one register is a pair.
    let mask = "<v_cmp_eq_u32_e64 s4, s6, v0|v_cmp_eq_u32_e64 s4, s4, v0>";
    assert_rules_of(|body| kernel(Gfx1100, body).with_waves_of_64(), &[(mask, "the first pass")]);
    let without_agprs = |body: &str| {
        let kernel = kernel(Gfx90a, body);
        Kernel { rsrc1: kernel.rsrc1 & !63 | 1, ..kernel }
    };
    let shift = "<v_lshlrev_b64 v[2:3], v7, v[2:3]|v_lshlrev_b64 v[2:3], v15, v[2:3]>";
    assert_rules_of(without_agprs, &[(shift, "last VGPR")]);
}
