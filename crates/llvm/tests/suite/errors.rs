//! Refusals name their cause, and point at it.

use crate::support::*;

/// `text` has a `^` before the place that the error must point at.
#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let error = read(text.replace('^', "")).expect_err(text);
    assert!(error.message.contains(cause), "{error}");
    assert_eq!(error.offset, text.find('^'), "{error}");
}

#[test]
fn mistakes_in_a_body() {
    for (instructions, cause) in [
        ("add i64 ^%a, 1", "%a has type i32, not i64"),
        ("add i32 ^%nothing, 1", "the value %nothing is not defined"),
        ("br label ^%nowhere", "the label %nowhere is not defined"),
        ("^%a = add i32 1, 1", "%a is defined twice"),
        ("%5 = add i32 1, 1\n^%4 = add i32 1, 1", "out of order"),
        ("add i32 %late, 1\n^%late = add i64 1, 1", "has type i64, but was used earlier as i32"),
        ("^%q = bitcast ptr %q to ptr", "defined as itself"),
        ("^%q = store i32 0, ptr %p", "has no result"),
        ("add i32 1, 1\n^next:", "a terminator"),
        ("add i32 1, ^1.5", "expected an integer"),
        ("add ^exact i32 1, 1", "expected a type, found `exact`"),
        ("load ^%missing, ptr %p", "the type %missing is not defined"),
        ("call void ^@missing()", "@missing is not defined"),
        ("load i32, ptr %p, !range ^!3", "!3 is not defined"),
        ("^load i32, ptr %p, align 3", "not a power of two"),
        ("^getelementptr { i8 }, ptr %p, i32 0, i32 %a", "must be a constant"),
        ("br label %b\nb:\n%r = ^phi i32 [ 0, %b ]", "no input for one of its block's predecessors"),
        ("^call i32 @llvm.nvvm.barrier0(i32 1)", "@llvm.nvvm.barrier0 cannot be called with these types"),
    ] {
        assert_refused(&function(instructions), cause);
    }
}

#[test]
fn mistakes_outside_bodies() {
    for (text, cause) in [
        ("@g = global i8 0\n^@g = global i8 0", "@g is defined twice"),
        ("%t = type { ^%t }\n@g = external global %t", "%t contains itself"),
        ("@p = global ptr ^@g\n@g = addrspace(1) global i8 0", "@g has type ptr addrspace(1), not ptr"),
        ("@g = global [2 x i8] ^[i8 1]", "does not fit its type"),
        ("@g = global [1 x i8] c^\"a", "a string has no end"),
        ("!0 = !{}\n^!0 = !{}", "!0 is defined twice"),
        ("^!0 = distinct !DILexicalBlock(scope: !0)", "debug scopes form a cycle"),
        ("^!0 = !DILocation(scope: !{})", "the wrong kind of node"),
        ("define void @f() {^", "found the end of the input"),
    ] {
        assert_refused(text, cause);
    }
}

#[test]
fn what_the_ir_has_no_place_for() {
    for (instructions, cause) in [
        ("^indirectbr ptr null, []", "`indirectbr` is not supported"),
        ("^indirectbr ptr %p, []", "`indirectbr` is not supported"),
        ("store ptr ^blockaddress(@f, %b), ptr %p", "blockaddress is not supported"),
        ("load ^x86_fp80, ptr %p", "the type x86_fp80 is not supported"),
        ("load ^<vscale x 2 x i32>, ptr %p", "a scalable vector is not supported"),
        ("load ^target(\"riscv.tuple\"), ptr %p", "target(\"riscv.tuple\") is not supported"),
        ("^fence syncscope(\"galaxy\") acquire", "syncscope(\"galaxy\") is not supported"),
        ("^call void %p() [ \"deopt\"(i32 1) ]", "the operand bundle \"deopt\" is not supported"),
    ] {
        assert_refused(&function(instructions), cause);
    }
    assert_refused("declare void @f() ^returns_twice", "returns_twice is not supported");
    assert_refused("declare void @f() ^\"trap-func-name\"=\"g\"", "\"trap-func-name\" is not supported");
    assert_refused("declare^\u{A0}void @f()", "U+00A0, which is not ASCII");
    assert_refused("@i = ^ifunc void (), ptr @r", "ifunc is not supported");
}
