//! Where poison comes from, how far it spreads, and where it is a fault.

use warpsmith_sim::runtime::FaultKind;

use crate::{assert_result, fault};

#[test]
fn a_broken_promise_is_poison() {
    for body in [
        "%r = add nuw i64 -1, 1",
        "%r = mul nsw i64 4611686018427387904, 2",
        "%r = shl i64 1, 64",
        "%r = lshr exact i64 3, 1",
        "%r = sdiv exact i64 7, 2",
        "%r = or disjoint i64 3, 1",
        "%r = zext nneg i8 -1 to i64",
        "%r = trunc nsw i65 9223372036854775808 to i64",
        "%r = fptoui float -1.0 to i64",
        "%r = extractelement <2 x i64> zeroinitializer, i32 2",
        "%r = call i64 @llvm.ctlz.i64(i64 0, i1 true)",
        "%a = icmp samesign ult i8 -1, 1  %r = zext i1 %a to i64",
        "%a = fdiv ninf double 1.0, 0.0  %r = bitcast double %a to i64",
    ] {
        assert_eq!(fault("", body, 1).kind, FaultKind::Poison("left in byte 0 of argument 0".into()), "{body}");
    }
}

#[test]
fn using_poison_is_a_fault() {
    for (body, role) in [
        ("br i1 poison, label %a, label %a  a: %r = add i64 0, 0", "a branch's condition"),
        ("%r = load i64, ptr poison", "an address"),
        ("%p = alloca i64  store i8 poison, ptr %p  %a = load i64, ptr %p  %r = udiv i64 1, %a", "a divisor"),
    ] {
        assert_eq!(fault("", body, 1).kind, FaultKind::Poison(role.into()));
    }
}

#[test]
fn poison_stays_in_its_lane_and_bytes() {
    assert_result("%a = add <2 x i64> <i64 poison, i64 1>, <i64 1, i64 1>  %r = extractelement <2 x i64> %a, i32 1", 2);
    assert_result("%r = select i1 false, i64 poison, i64 5", 5);
    assert_result("%a = add nuw i64 -1, 8  %r = freeze i64 %a", 7);
    assert_result("%r = and i64 undef, 0", 0);
    assert_result(
        "%p = alloca [2 x i64]  %q = alloca [2 x i64]  store [2 x i64] [i64 9, i64 poison], ptr %p
         call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 16, i1 false)  %r = load i64, ptr %q",
        9,
    );
    assert_result("store i64 poison, ptr %out  %r = add i64 1, 2", 3);
}
