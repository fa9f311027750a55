//! The model of time, by what each change to a kernel adds to its cycles.

use warpsmith_sim::amdgcn;
use warpsmith_sim::launch::Launch;

use crate::Gpu::{self, *};
use crate::{LIMITS, kernel, launch};

fn cycles_of(gpu: Gpu, body: &str, launch: &Launch) -> u64 {
    amdgcn::run(&kernel(gpu, body).code_object(), launch, LIMITS).unwrap().cycles.unwrap()
}

/// Beyond those of an empty kernel.
fn cycles(gpu: Gpu, body: &str) -> u64 {
    cycles_of(gpu, body, &launch(1)) - cycles_of(gpu, "", &launch(1))
}

#[test]
fn only_rdna_waits_for_an_ordinary_result() {
    let [independent, dependent] = ["v_mov_b32 v2, 1; v_mov_b32 v3, v0", "v_mov_b32 v2, 1; v_mov_b32 v3, v2"];
    assert_eq!([independent, dependent].map(|body| cycles(Gfx1100, body)), [2, 6]);
    assert_eq!([independent, dependent].map(|body| cycles(Gfx942, body)), [8, 8]);
}

#[test]
fn loads_overlap_each_other_and_the_work_before_their_wait() {
    let [first, second] = ["global_load_dword v2, v1, s[2:3]", "global_load_dword v3, v1, s[2:3]"];
    let (wait, work) = ("s_waitcnt vmcnt(0)", "v_mov_b32 v4, 0;".repeat(20));
    let alone = cycles(Gfx942, &format!("{first}; {wait}"));
    assert_eq!(alone, 328);
    assert_eq!(cycles(Gfx942, &format!("{first}; {work} {wait}")), alone);
    assert_eq!(cycles(Gfx942, &format!("{first}; {second}; {wait}")), alone + 4);
    assert_eq!(cycles(Gfx942, &format!("{first}; {second}; s_waitcnt vmcnt(1)")), alone);
    assert_eq!(cycles(Gfx942, &format!("{first}; {wait}; {second}; {wait}")), 2 * alone);
}

#[test]
fn vector_work_hides_behind_an_mfma() {
    let product = "v_mfma_f32_16x16x16f16 a[0:3], v[2:3], v[4:5], a[0:3]";
    let with = |work: &str| cycles(Gfx942, &format!("{product}; {work} {product}"));
    assert_eq!([0, 3, 4].map(|count| with(&"v_mov_b32 v6, 0;".repeat(count))), [20, 20, 24]);
}

#[test]
fn a_barrier_waits_for_the_slowest_wave_and_blocks_add_up() {
    // Each wave sleeps on one side of the barrier only.
    let body = "v_readfirstlane_b32 s4, v0; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 2; s_nop 15; s_nop 15; BARRIER;
                s_cbranch_scc0 2; s_nop 15; s_nop 15";
    let [apart, together] =
        ["s_nop 0", "s_barrier"].map(|it| cycles_of(Gfx1100, &body.replace("BARRIER", it), &launch(64)));
    assert_eq!(together - apart, 32 - 16);
    assert_eq!(
        cycles_of(Gfx1100, "", &Launch { grid: [3, 1, 1], ..launch(1) }),
        3 * cycles_of(Gfx1100, "", &launch(1))
    );
}
