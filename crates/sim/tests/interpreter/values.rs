//! Operations on one thread's values.

use crate::assert_result;

#[test]
fn integers_of_any_width() {
    assert_result("%a = sdiv i7 -64, 3  %r = sext i7 %a to i64", -21i64 as u64);
    assert_result("%a = mul i200 -1, -3  %b = shl i200 %a, 190  %c = lshr i200 %b, 189  %r = trunc i200 %c to i64", 6);
    assert_result("%r = call i64 @llvm.fshl.i64(i64 1, i64 -1, i64 68)", 0x1f);
    assert_result("%a = call i24 @llvm.bitreverse.i24(i24 3)  %r = zext i24 %a to i64", 0xc0_0000);
    assert_result("%r = call i64 @llvm.sshl.sat.i64(i64 -3, i64 62)", 1 << 63);
    assert_result(
        "%a = call {i64, i1} @llvm.umul.with.overflow.i64(i64 -1, i64 -1)
         %b = extractvalue {i64, i1} %a, 1  %r = zext i1 %b to i64",
        1,
    );
}

#[test]
fn floats_of_every_format() {
    assert_result("%a = fadd half 1.0, 0xH1000  %b = bitcast half %a to i16  %r = zext i16 %b to i64", 0x3c00);
    assert_result("%a = uitofp i200 -1 to double  %r = bitcast double %a to i64", 2f64.powi(200).to_bits());
    assert_result("%r = call i64 @llvm.fptosi.sat.i64.bf16(bfloat 0xRFF80)", 1 << 63);
    assert_result("%a = frem double 1.0e20, 7.0  %r = fptoui double %a to i64", 2);
    assert_result(
        "%a = uitofp i8 2 to fp128  %b = call fp128 @llvm.sqrt.f128(fp128 %a)
         %c = bitcast fp128 %b to i128  %r = trunc i128 %c to i64",
        0xc908_b2fb_1366_ea95,
    );
}

#[test]
fn vectors_pack_their_lanes() {
    assert_result("%a = bitcast <3 x i5> <i5 1, i5 2, i5 -1> to i15  %r = zext i15 %a to i64", 0b11111_00010_00001);
    assert_result("%r = call i64 @llvm.vector.reduce.mul.v3i64(<3 x i64> <i64 2, i64 3, i64 7>)", 42);
    assert_result(
        "%p = alloca i64  store i64 -1, ptr %p  store {i8, i32} {i8 1, i32 2}, ptr %p  %r = load i64, ptr %p",
        0x2_ffff_ff01,
    );
}

#[test]
fn nvvm_arithmetic_and_inline_ptx() {
    assert_result("%a = call i32 @llvm.nvvm.f2i.rm(float -0.5)  %r = sext i32 %a to i64", u64::MAX);
    assert_result(
        "%a = call double @llvm.nvvm.add.rp.d(double 1.0, double 1.0e-30)  %r = bitcast double %a to i64",
        1f64.to_bits() + 1,
    );
    assert_result("%a = call i32 @llvm.nvvm.idp2a.u.u(i32 3, i32 327680, i1 true, i32 1)  %r = zext i32 %a to i64", 16);
    assert_result(r#"%r = call i64 asm "mad.wide.s32 $0, $1, $2, $0;", "=l,r,n,0"(i32 6, i32 -7, i64 50)"#, 8);
}
