//! Code objects and dispatches: what a kernel starts with, and what is refused.

use serde_json::json;
use warpsmith_sim::amdgcn::{self, CodeObject};
use warpsmith_sim::launch::Launch;

use crate::Gpu::*;
use crate::object::Kernel;
use crate::{LIMITS, assert_fails, kernel, launch, run};

#[test]
fn only_the_hidden_arguments_that_are_described_are_filled() {
    let mut kernel = kernel(Gfx1100, "s_load_dword s4, s[0:1], 8; s_waitcnt lgkmcnt(0); v_mov_b32 v1, s4");
    let launch = Launch { grid: [3, 1, 1], shared: 40, ..launch(1) };
    assert!(run(&kernel, &launch).unwrap()[0] > 1 << 24);
    let buffer = kernel.args[0].clone();
    for (kind, expected) in [("block_count_x", 3), ("group_size_y", 1), ("dynamic_lds_size", 40), ("remainder_x", 0)] {
        kernel.args = json!([buffer, { ".offset": 8, ".size": 4, ".value_kind": format!("hidden_{kind}") }]);
        assert_eq!(run(&kernel, &launch), Ok(vec![expected]), "{kind}");
    }
}

#[test]
fn ids_are_where_the_descriptor_asks() {
    let mut kernel = kernel(Gfx1100, "v_lshl_or_b32 v1, s15, 20, v0; v_lshrrev_b32 v0, 10, v0");
    kernel.rsrc2 |= 1 << 11;
    let last = 4 << 20;
    assert_eq!(
        run(&kernel, &Launch { grid: [5, 1, 1], block: [1, 2, 1], ..launch(2) }),
        Ok(vec![last, last | 1 << 10])
    );
}

#[test]
fn dynamic_lds_and_a_dynamic_stack_extend_their_segments() {
    let mut kernel = kernel(Gfx942, "ds_write_b32 v1, v0 offset:512; scratch_store_dword v1, v0, off offset:16");
    let launch = Launch { shared: 4, ..launch(1) };
    assert_fails(&kernel, &launch, &["16 bytes of scratch"]);
    kernel.properties |= Kernel::DYNAMIC_STACK;
    assert_eq!(run(&kernel, &launch), Ok(vec![0]));
    assert_fails(&kernel, &Launch { shared: 65_536, ..launch }, &["66048 bytes of LDS"]);
}

#[test]
fn relocations_are_applied() {
    // The pointer lies 0xc0 bytes before the code, and this is 0x14 bytes into it.
    let body = "s_getpc_b64 s[4:5]; s_load_dword s6, s[4:5], -0xd8; s_waitcnt lgkmcnt(0);
                s_sub_u32 s4, s4, s6; v_mov_b32 v1, s4";
    assert_eq!(run(&kernel(Gfx942, body), &launch(1)), Ok(vec![0x18]));
}

#[test]
fn what_a_runtime_would_refuse_is_refused() {
    let good = || kernel(Gfx942, "");
    assert_fails(&good(), &Launch { kernel: "j".into(), ..launch(1) }, &["no kernel `j`", "\"k\""]);
    assert_fails(&good(), &launch(513), &["at most 512 threads"]);
    assert_fails(&good(), &Launch { args: vec![], ..launch(1) }, &["takes 1 arguments"]);
    assert_fails(&Kernel { flags: 0xFE, ..good() }, &launch(1), &["the simulator knows", "gfx906"]);
    assert_fails(&Kernel { properties: 1 << 10, ..good() }, &launch(1), &["waves of 32"]);
    assert_fails(&Kernel { rsrc2: 1 << 1, ..good() }, &launch(1), &["asks for 2 user SGPRs"]);
}

#[test]
fn a_listing_names_each_instruction() {
    let object = CodeObject::load(&kernel(Gfx1100, "").code_object()).unwrap();
    let start = [(0x500, Ok("s_load_b64".into())), (0x508, Ok("v_mov_b32".into()))];
    assert_eq!(object.instructions()[..2], start);
}

#[test]
fn damage_never_panics() {
    let file = kernel(Gfx942, "ds_write_b32 v1, v0 offset:508; v_add3_u32 v1, s4, s4, v0").code_object();
    let fails = |file: &[u8]| amdgcn::run(file, &launch(2), LIMITS).is_err();
    assert!(!fails(&file));
    assert!((0..file.len()).step_by(7).all(|size| fails(&file[..size])));
    let flipped = (0..8 * file.len()).step_by(3).filter(|bit| {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        fails(&damaged)
    });
    assert!(flipped.count() > 500);
}

#[test]
fn random_instructions_never_panic() {
    for gpu in [Gfx900, Gfx950, Gfx1030, Gfx1100, Gfx1200] {
        let mut kernel = kernel(gpu, "");
        let mut ran = 0;
        let end = crate::assembler::assemble(gpu, "s_endpgm").repeat(3);
        // Every register exists, so that most operands pass.
        kernel.rsrc1 |= if matches!(gpu, Gfx900 | Gfx950) { 15 << 6 | 28 } else { 31 };
        for seed in 0..8000 {
            let [bits, mask] = [seed, !seed].map(|seed| warpsmith_sim::runtime::junk(seed).wrapping_mul(seed | 1));
            let sparse = bits.rotate_left(29) & (mask | 0xffff_0000);
            kernel.code = [&sparse.to_le_bytes()[..], &end].concat();
            ran += usize::from(run(&kernel, &launch(3)).is_ok());
        }
        assert!(ran > 100, "only {ran} run");
    }
}
