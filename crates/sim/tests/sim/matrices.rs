//! Tensor cores. Stock Triton's kernels, in `python/tests`, check the layouts against NumPy.

use super::{assert_threads, run, try_run};

#[test]
fn a_tile_is_stored_and_moved_transposed() {
    let fill = "shl.b32 a, t, 1; add.u32 b, a, 1; shl.b32 b, b, 16; or.b32 b, a, b;";
    let transposed = |lane: u64| {
        let first = lane % 4 * 16 + lane / 4;
        (first + 8) << 16 | first
    };
    assert_threads("", &format!("{fill} movmatrix.sync.aligned.m8n8.trans.b16 r, b;"), 32, transposed);
    let stored = format!(
        "{fill} mov.u32 a, tile; mad.lo.u32 a, t, 16, a; stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [a], {{b}};
         mov.u32 a, tile; mad.lo.u32 a, t, 4, a; ld.shared.u32 r, [a];"
    );
    assert_threads(".shared .align 16 .b8 tile[128];", &stored, 32, transposed);
}

#[test]
fn doubles_multiply_in_the_manuals_layout() {
    // A[i][k] is 4i + k, and so is B[k][i].
    let body = ".reg .f64 x, y; cvt.rn.f64.u32 x, t;
        mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {x, y}, {x}, {x}, {0.0, 1.0}; cvt.rzi.u32.f64 r, y;";
    assert_threads("", body, 32, |lane| {
        let row = lane / 4;
        let column = lane % 4 * 2 + 1;
        1 + (0..4).map(|k| (4 * row + k) * (4 * column + k)).sum::<u64>()
    });
}

#[test]
fn wmma_honours_layouts_and_strides() {
    let list =
        |count: usize, value: fn(usize) -> usize| Vec::from_iter((0..count).map(|at| value(at).to_string())).join(",");
    let memory = format!(
        ".global .align 32 .s8 x[1024] = {{{}}}; .global .align 32 .s8 y[128] = {{{}}}; .global .align 32 .s32 z[256];",
        list(1024, |at| at % 7),
        list(128, |at| at % 5)
    );
    let body = ".reg .b32 f<4>, w, c<8>;
        wmma.load.a.sync.aligned.row.m32n8k16.global.s8 {f0, f1, f2, f3}, [x], 32;
        wmma.load.b.sync.aligned.row.m32n8k16.global.s8 {w}, [y];
        wmma.mma.sync.aligned.row.row.m32n8k16.s32.s8.s8.s32 {c0, c1, c2, c3, c4, c5, c6, c7}, {f0, f1, f2, f3}, {w},
            {0, 0, 0, 0, 0, 0, 0, 0};
        wmma.store.d.sync.aligned.col.m32n8k16.global.s32 [z], {c0, c1, c2, c3, c4, c5, c6, c7};
        mov.u64 e, z; mad.wide.u32 e, t, 4, e; ld.global.u32 r, [e + 384];";
    assert_threads(&memory, body, 32, |row| (0..16).map(|k| (32 * row + k) % 7 * ((8 * k + 3) % 5)).sum());
}

const ONES: &str = "mov.u32 a, tile; mad.lo.u32 b, t, 4, a; st.shared.u32 [b], 0x01010101; bar.sync 0;
    bfe.u32 a, a, 4, 14; or.b32 a, a, 0x80000; cvt.u64.u32 e, a;";
const TILE: &str = ".shared .align 1024 .b8 tile[512];";

#[test]
fn a_warpgroups_product_must_be_waited_for() {
    let product = |before_wait: &str| {
        let body = format!(
            ".reg .b32 c<4>; {ONES}
             wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {{c0, c1, c2, c3}}, {{t, t, t, t}}, e, 0;
             add.u32 b, c2, 1; wgmma.commit_group.sync.aligned; add.u32 b, b, 1; {before_wait} wgmma.wait_group.sync.aligned 0; add.u32 r, c0, 0;"
        );
        try_run(TILE, &body, 128).map(|outcome| outcome.buffers[&0].bits().nth(127)).map_err(|it| it.to_string())
    };
    assert_eq!(product("mov.b32 a, c1;"), Ok(Some(2 * (124 + 125 + 126 + 127))));
    assert!(product("mov.b32 a, c1; add.u32 a, a, 1;").unwrap_err().contains("accumulator is used before"));
    let fault = product("st.shared.u32 [tile], 0;").unwrap_err();
    assert!(fault.contains("changed before") && fault.contains("mma_async"), "{fault}");
}

#[test]
fn a_product_in_tensor_memory_is_there_after_its_commit() {
    let memory = format!("{TILE} .shared .u32 columns; .shared .u64 done;");
    let product = |wait: &str| {
        let body = format!(
            ".reg .b32 base, mine; setp.lt.u32 q, t, 32;
             @q tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [columns], 32;
             setp.eq.u32 q, t, 0; @q mbarrier.init.shared.b64 [done], 1; {ONES}
             ld.shared.u32 base, [columns]; shr.u32 mine, t, 5; mad.lo.u32 mine, mine, 0x200000, base;
             tcgen05.st.sync.aligned.32x32b.x8.b32 [mine + 8], {{t, t, t, t, t, t, t, t}}; bar.sync 0;
             @q tcgen05.mma.cta_group::1.kind::i8 [base], [base + 8], e, 0x08020020, 0;
             @q tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];
             {wait} tcgen05.ld.sync.aligned.32x32b.x1.b32 {{r}}, [mine + 7];"
        );
        run(&memory, &body, 128)
    };
    let expected = Vec::from_iter((0..128).map(|row| 8 * row));
    assert_eq!(product("again: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra again;"), expected);
    assert_ne!(product(""), expected);
}

#[test]
fn the_smallest_floats_convert() {
    super::assert_results(
        "",
        &[
            (".reg .b8 n; cvt.rn.satfinite.e2m1x2.f32 n, 100.0, -1.4; cvt.rn.f16x2.e2m1x2 r, n;", 0x4600_be00),
            ("cvt.rn.satfinite.e3m2x2.f32 h, 1.0, -28.0; cvt.u32.u16 r, h;", 0x0c3f),
            ("cvt.rp.ue8m0x2.f32 h, 3.0, 2.0; cvt.rn.bf16x2.ue8m0x2 r, h;", 0x4080_4000),
        ],
    );
}
