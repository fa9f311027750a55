//! The model of time, by what each change to a kernel adds to its cycles.

use warpsmith_sim::amdgcn;
use warpsmith_sim::launch::{Launch, Utilization};

use crate::Gpu::{self, *};
use crate::assembler::assemble;
use crate::object::Kernel;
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
    let independent = "v_mov_b32 v2, 1; v_mov_b32 v3, v0";
    let dependent = "v_mov_b32 v2, 1; v_mov_b32 v3, v2";
    assert_eq!([independent, dependent].map(|body| cycles(Gfx1100, body)), [2, 6]);
    assert_eq!([independent, dependent].map(|body| cycles(Gfx942, body)), [8, 8]);
}

#[test]
fn loads_overlap_each_other_and_the_work_before_their_wait() {
    let first = "global_load_dword v2, v1, s[2:3]";
    let second = "global_load_dword v3, v1, s[2:3]";
    let wait = "s_waitcnt vmcnt(0)";
    let work = "v_mov_b32 v4, 0;".repeat(20);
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

fn together(kernel: &Kernel, blocks: u32, threads: u32) -> Utilization {
    let launch = Launch { grid: [blocks, 1, 1], ..launch(threads) };
    amdgcn::run(&kernel.code_object(), &launch, LIMITS).unwrap().compute_unit.unwrap()
}

/// Runs `body` 20 times.
fn looped(gpu: Gpu, body: &str) -> Kernel {
    let dwords = assemble(gpu, body).len() / 4 + 3;
    kernel(
        gpu,
        &format!("s_movk_i32 s4, 20; {body}; s_sub_u32 s4, s4, 1; s_cmp_eq_u32 s4, 0; s_cbranch_scc0 -{dwords}"),
    )
}

const MFMA: &str = "v_mfma_f32_16x16x16f16 a[0:3], v[2:3], v[4:5], a[0:3];";

#[test]
fn one_wave_takes_as_long_in_either_model() {
    for gpu in [Gfx942, Gfx1100] {
        let kernel = looped(gpu, "global_load_dword v2, v1, s[2:3]; s_waitcnt vmcnt(0); v_mov_b32 v3, v2");
        let outcome = amdgcn::run(&kernel.code_object(), &launch(1), LIMITS).unwrap();
        let cycles = outcome.cycles.unwrap();
        assert_eq!(outcome.compute_unit, Some(Utilization { cycles, waves_per_simd: 1, matrix_busy: 0.0 }));
    }
}

#[test]
fn a_second_wave_fills_the_matrix_pipe_while_the_first_waits() {
    // The 20 MFMAs take 320 cycles, and so does the load.
    let kernel = looped(Gfx942, &format!("global_load_dword v6, v1, s[2:3]; s_waitcnt vmcnt(0); {}", MFMA.repeat(20)));
    let [one, two, three] = [1, 2, 3].map(|blocks| together(&kernel, blocks, 256));
    assert_eq!([one, two, three].map(|it| it.waves_per_simd), [1, 2, 3]);
    assert_eq!(one.matrix_busy, 20.0 * 320.0 / one.cycles as f64);
    assert!((0.45..0.5).contains(&one.matrix_busy), "{one:?}");
    assert!(two.cycles < one.cycles * 11 / 10 && two.matrix_busy > 0.85, "{two:?}");
    assert!(three.cycles > 3 * 20 * 320, "{three:?}");
}

#[test]
fn registers_and_lds_limit_the_resident_waves() {
    let small = || kernel(Gfx942, "");
    let waves = |kernel: Kernel| together(&kernel, 12, 256).waves_per_simd;
    assert_eq!(waves(small()), 8);
    assert_eq!(waves(Kernel { rsrc1: small().rsrc1 & !63 | (168 / 8 - 1), ..small() }), 3);
    assert_eq!(waves(Kernel { lds: 32 << 10, ..small() }), 2);
    let alone = Kernel { lds: 64 << 10, ..small() };
    assert_eq!(together(&alone, 3, 256).cycles, 3 * together(&alone, 1, 256).cycles);
}

#[test]
fn packed_singles_do_not_run_beside_an_mfma() {
    let cycles = |work: &str| together(&kernel(Gfx942, &format!("{MFMA} {work}; {MFMA}")), 1, 64).cycles;
    assert_eq!(cycles("v_mov_b32 v6, 0; v_mov_b32 v7, 0"), cycles(""));
    assert_eq!(cycles("v_pk_add_f32 v[6:7], v[6:7], v[6:7]"), cycles("") + 4);
}

#[test]
fn waves_together_meet_at_barriers() {
    let body = "v_readfirstlane_b32 s4, v0; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 2; s_nop 15; s_nop 15; BARRIER;
                s_cbranch_scc0 2; s_nop 15; s_nop 15";
    let [apart, met] =
        ["s_nop 0", "s_barrier"].map(|it| together(&kernel(Gfx1100, &body.replace("BARRIER", it)), 1, 64).cycles);
    assert_eq!(met - apart, 32 - 16);
}

#[test]
fn a_wave_with_priority_goes_before_an_older_one() {
    // Waves 0 and 4 share a SIMD. The older has 640 cycles of MFMAs, and the younger one MFMA amid as long a pause.
    let cycles = |priority: &str| {
        let younger = format!("{priority}; s_nop 15; {MFMA} {} s_endpgm", "s_nop 15;".repeat(10));
        let skip = assemble(Gfx942, &younger).len() / 4;
        let choose = format!("v_readfirstlane_b32 s4, v0; s_cmp_eq_u32 s4, 0x100; s_cbranch_scc0 {skip}");
        together(&kernel(Gfx942, &format!("{choose}; {younger}; {}", MFMA.repeat(40))), 1, 320).cycles
    };
    assert!(cycles("s_setprio 1") + 500 < cycles("s_setprio 0"));
}
