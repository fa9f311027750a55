//! What the text reader accepts.

use std::cell::RefCell;

use warpsmith_ir::DataLayout;
use warpsmith_llvm::ReadOptions;

use crate::support::*;

#[test]
fn space_and_comments_do_not_matter() {
    let plain = print("define i32 @f(i32 %a) {\n  %b = add i32 %a, 1\n  ret i32 %b\n}\n");
    assert_eq!(print("\u{FEFF}; é\r\ndefine\ti32 @f(i32 %a){%b=add i32 %a,1 /* } */\r\nret i32 %b};"), plain);
}

#[test]
fn the_layout_is_asked_for_once_wherever_the_target_is() {
    let asked = RefCell::new(Vec::new());
    let layout = |triple: &str, layout: &str| {
        asked.borrow_mut().push(format!("{triple} {layout}"));
        Ok(DataLayout::parse("i32:128")?)
    };
    let text = "@g = global [2 x i32] undef\ntarget datalayout = \"e\"\n  target triple = \"nvptx\"";
    let module = warpsmith_llvm::read(
        text.as_bytes(),
        &ReadOptions { keep_names: false, keep_variables: true, keep_alignments: true, layout: &layout },
    )
    .unwrap();
    assert_eq!(*asked.borrow(), ["nvptx e"]);
    assert_eq!(module.types.size(module.symbols.values().next().unwrap().variable().unwrap().ty), 32);
}

#[test]
fn symbols_keep_the_order_of_their_definitions() {
    let module = read("@a = global ptr @c\n@b = global i8 0\n@c = global i8 0").unwrap();
    assert!(module.symbols.values().map(|data| &*data.name).eq(["a", "b", "c"]));
}

#[test]
fn named_types_may_come_late_and_point_to_themselves() {
    let text =
        "@g = global %a zeroinitializer\n%a = type { {%b}*, void (%a)*, i8 }\n%b = type { %a }\n%c = type { x86_fp80 }";
    assert_prints(text, &["%a = type { ptr, ptr, i8 }"]);
}

#[test]
fn numbers_may_be_implied_or_skipped() {
    let text = "define i32 @f(i32, i32 %\"1\") { add i32 %0, %\"1\"  br label %3  %9 = add i32 %2, 1  ret i32 %9 }";
    assert_prints(text, &["%2 = add i32 %0, %\"1\"", "3:\n  %4 = add i32 %2, 1"]);
}

#[test]
fn numbers_in_every_spelling() {
    for (written, printed) in [
        ("i8 255", "i8 -1"),
        ("i64 -9223372036854775808", "i64 -9223372036854775808"),
        ("i128 -1", "i128 -1"),
        ("i128 u0x10000000000000000", "i128 18446744073709551616"),
        ("i16 s0x80", "i16 -128"),
        ("float 1.000000e-01", "float 0x3FB99999A0000000"),
        ("float f0x3F800000", "float 1.000000e+00"),
        ("float -inf", "float 0xFFF0000000000000"),
        ("float +snan(0x1)", "float 0x7FF0000020000000"),
        ("double -qnan", "double 0xFFF8000000000000"),
        ("double +0x1.8p+3", "double 1.200000e+01"),
        ("double -0.0", "double -0.000000e+00"),
        ("bfloat +nan(0x3F)", "bfloat 0xR7FFF"),
        ("half 0.1", "half 0xH2E66"),
        ("half 0x3FF0000000000000", "half 0xH3C00"),
        ("fp128 2.0", "fp128 0xL00000000000000004000000000000000"),
    ] {
        assert_prints(&format!("@g = global {written}"), &[&format!("global {printed}\n")]);
    }
}

#[test]
fn hints_for_other_processors_are_skipped() {
    let text = "declare void @f(ptr nest initializes((0, 4)) captures(address)) uwtable(sync) #0 #7\n\
                attributes #0 = { ssp brand_new(1) nounwind align=16 }";
    assert_prints(text, &["declare void @f(ptr) #0 align 16", "attributes #0 = { nounwind }"]);
}

#[test]
fn damaged_text_is_survived() {
    survive_damage(LANGUAGE.as_bytes());
}
