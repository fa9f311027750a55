//! One thread, a few instructions, and the cases where their definitions have corners.

use crate::assert_results;

#[test]
fn constants() {
    assert_results(
        "",
        &[
            ("mov.u32 r, 010 + 0x10 * 0b11 - (1 << 2);", 52),
            ("mov.u32 r, -7 / 2 == -3 ? WARP_SZ : 1;", 32),
            ("mov.u32 r, (.u64)-1 > 0;", 1),
            ("mov.f32 r, -1.5e-0 * 2.0;", 0xc040_0000),
            ("mov.f64 d, 0f3F800000; /* a\n comment */", 0x3ff0 << 48),
        ],
    );
}

#[test]
fn integer_arithmetic() {
    assert_results(
        "",
        &[
            ("add.sat.s32 r, 0x7fffffff, 1;", 0x7fff_ffff),
            ("sub.sat.s32 r, -2, 0x7fffffff;", 0x8000_0000),
            ("mov.b32 a, 0x0001ffff; add.s16x2 r, a, a;", 0x0002_fffe),
            ("mov.b32 a, 0xfffe0005; mov.b32 b, 0xffff0003; max.s16x2.relu r, a, b;", 5),
            ("mul.hi.s32 r, -2, 3;", 0xffff_ffff),
            ("mul.hi.u64 d, -1, -1;", u64::MAX - 1),
            ("mul.wide.s16 r, -2, 3;", 0xffff_fffa),
            ("mul24.hi.s32 r, 0x800000, 0x000100;", 0xffff_8000),
            ("mad.hi.sat.s32 r, 0x7fffffff, 0x7fffffff, 0x7fffffff;", 0x7fff_ffff),
            ("div.s32 r, 0x80000000, -1;", 0x8000_0000),
            ("rem.s32 r, -7, 2;", 0xffff_ffff),
            ("abs.s64 d, -5;", 5),
            ("sad.s32 r, -3, 4, 10;", 17),
            ("vabsdiff4.u32.u32.u32.add r, 0x01ff0005, 0x03000005, 3;", 260),
            ("mov.b32 a, 0x7fff0001; vadd2.s32.s32.s32.sat r.h1, a, a.h10, 9;", 0x7fff_0009),
            ("vset4.s32.s32.lt r, 0xff000100, 0, 0;", 0x0100_0000),
            ("dp4a.s32.u32 r, 0xff010203, 0x80010101, 200;", 78),
            ("dp2a.hi.u32.s32 r, 0x00020003, 0xff050000, 0;", 13),
        ],
    );
}

#[test]
fn carry_chains() {
    assert_results(
        "",
        &[
            ("add.cc.u32 a, -1, 1; addc.cc.u32 b, -1, 0; addc.u32 r, 5, 0;", 6),
            ("sub.cc.u64 e, 0, 1; subc.cc.u64 e, 1, 0; subc.u64 d, 5, 0;", 5),
            ("sub.cc.u32 a, 0, 1; subc.u32 r, 5, 0;", 4),
            ("sub.cc.u32 a, 1, 1; addc.u32 r, 0, 0;", 1),
            ("mad.lo.cc.u32 a, -1, -1, -1; madc.hi.u32 r, -1, -1, 0;", 0xffff_ffff),
        ],
    );
}

#[test]
fn bits() {
    assert_results(
        "",
        &[
            ("shl.b32 r, 1, 32;", 0),
            ("shr.s32 r, -8, 100;", 0xffff_ffff),
            ("shf.l.wrap.b32 r, 0x80000000, 1, 33;", 3),
            ("shf.r.clamp.b32 r, 1, 2, 40;", 2),
            ("bfe.s32 r, 0x80000000, 28, 8;", 0xffff_fff8),
            ("bfe.s32 r, 0x80000000, 200, 1;", 0xffff_ffff),
            ("bfe.u64 d, -1, 60, 0x108;", 15),
            ("bfi.b32 r, 0xff, 1, 28, 8;", 0xf000_0001),
            ("prmt.b32 r, 0x83020100, 0x07060504, 0x7b41;", 0x07ff_0401),
            ("prmt.b32.b4e r, 0x03020100, 0x07060504, 1;", 0x0607_0001),
            ("lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a),
            ("szext.clamp.s32 r, 0x80, 8;", 0xffff_ff80),
            ("szext.wrap.u32 r, -1, 32;", 0),
            ("bmsk.clamp.b32 r, 4, 40;", 0xffff_fff0),
            ("bfind.s32 r, -2;", 0),
            ("bfind.shiftamt.u64 r, 1;", 63),
            ("fns.b32 r, 0xaaaaaaaa, 2, -1;", 1),
            ("clz.b32 r, 0;", 32),
            ("brev.b32 r, 6;", 0x6000_0000),
        ],
    );
}

#[test]
fn floating_point() {
    assert_results(
        "",
        &[
            ("add.rp.f32 r, 1.0, 0f00000001;", 0x3f80_0001),
            ("add.rp.ftz.f32 r, 1.0, 0f00000001;", 0x3f80_0000),
            ("sub.rm.f32 r, 1.0, 1.0;", 0x8000_0000),
            ("mul.rz.f32 r, 1e30, 1e30;", 0x7f7f_ffff),
            ("mul.ftz.f32 r, 0f80800000, 0.5;", 0x8000_0000),
            ("add.sat.f32 r, 0f7fc00000, 1.0;", 0),
            ("fma.rn.f32 r, 0f3f800001, 0f3f800001, 0fbf800002;", 0x2880_0000),
            ("div.rz.f32 r, 1.0, 3.0;", 0x3eaa_aaaa),
            ("div.approx.f32 r, 1e38, 1e38;", 0),
            ("sqrt.rp.f32 r, 2.0;", 0x3fb5_04f4),
            ("rcp.rp.f64 d, 3.0;", 0x3fd5_5555_5555_5556),
            ("rcp.approx.ftz.f64 d, 3.0;", 0x3fd5_5555 << 32),
            ("ex2.approx.f32 r, 3.0;", 0x4100_0000),
            ("mov.b16 h, 0x4000; fma.rn.f32.f16 r, h, h, 1.0; sub.f32.f16 r, h, r;", 0xc040_0000),
            ("min.f32 r, 0f7fc00000, 2.0;", 0x4000_0000),
            ("min.NaN.f32 r, 0f7fc00000, 2.0;", 0x7fff_ffff),
            ("min.f32 r, 0.0, -0.0;", 0x8000_0000),
            ("max.xorsign.abs.f32 r, -4.0, 2.0;", 0xc080_0000),
            ("copysign.f32 r, -1.0, 2.0;", 0xc000_0000),
            ("mov.b32 a, 0x4000bc00; mov.b32 b, 0; fma.rn.relu.f16x2 r, a, a, a;", 0x4600_0000),
            ("mov.b32 a, 0x3f804000; mul.bf16x2 r, a, a;", 0x3f80_4080),
            ("mov.b64 e, 0x3f80000040000000; add.rn.f32x2 d, e, e;", 0x4000_0000_4080_0000),
        ],
    );
}

#[test]
fn conversions() {
    assert_results(
        "",
        &[
            ("mov.b32 a, 0x180; cvt.s32.s8 r, a;", 0xffff_ff80),
            ("cvt.sat.u8.s32 r, -5;", 0),
            ("cvt.s8.u32 r, 0xff;", 0xffff_ffff),
            ("cvt.rni.s32.f32 r, 2.5;", 2),
            ("cvt.rzi.u32.f32 r, -1.0;", 0),
            ("cvt.rzi.s32.f32 r, 1e20;", 0x7fff_ffff),
            ("cvt.rzi.s64.f32 d, 0f7fc00000;", 1 << 63),
            ("cvt.rz.f32.u64 r, -1;", 0x5f7f_ffff),
            ("cvt.rmi.f32.f32 r, -0.5;", 0xbf80_0000),
            ("cvt.rn.f16x2.f32 r, 1.0, 1e9;", 0x3c00_7c00),
            ("cvt.rn.relu.satfinite.f16x2.f32 r, -1.0, 1e9;", 0x7bff),
            ("mov.b16 h, 1; cvt.f32.f16 r, h;", 0x3380_0000),
            ("cvt.rna.tf32.f32 r, 0f3f801000;", 0x3f80_2000),
            ("cvt.rn.satfinite.e4m3x2.f32 h, 1000.0, 1.0; cvt.rn.f16x2.e4m3x2 r, h;", 0x5f00_3c00),
            ("cvt.pack.sat.s8.s32.b32 r, 300, -300, 0xabcd;", 0xabcd_7f80),
        ],
    );
}

#[test]
fn comparisons_and_moves() {
    assert_results(
        "",
        &[
            ("setp.ltu.f32 p, 0f7fc00000, 1.0; selp.u32 r, 1, 2, p;", 1),
            ("setp.ne.f32 p, 0f7fc00000, 1.0; selp.u32 r, 1, 2, p;", 2),
            ("mov.pred p, 0; setp.lt.and.s32 p|q, 1, -1, !p; selp.u32 r, 1, 2, q;", 1),
            ("set.lo.f32.u32 r, 1, -1;", 0x3f80_0000),
            ("mov.b32 a, 0x3c000000; mov.b32 b, 0; set.gt.u32.f16x2 r, a, b;", 0xffff_0000),
            ("slct.u32.f32 r, 1, 2, -0.0;", 1),
            ("testp.subnormal.f32 p, 0f00000001; selp.u32 r, 1, 2, p;", 1),
            ("mov.b32 {h, g}, 0x11112222; mov.b64 d, {g, h, 3, h};", 0x2222_0003_2222_1111),
            (".reg .b128 w; mov.b128 w, {1, 2}; mov.b128 {_, d}, w;", 2),
            (".reg .v2 .u32 v; mov.v2.u32 v, {4, 5}; mov.v2.u32 v, {v.y, v.x}; mov.b64 d, {v.x, v.y};", 4 << 32 | 5),
        ],
    );
}
