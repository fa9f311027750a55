//! The Rust API.

use warpsmith::{Emit, ErrorKind, Options};

use crate::support::*;

#[test]
fn a_syntax_error_has_a_position() {
    let error = refusal("define void @f() {\n  ret vod\n}", &on("sm_80").input_name("typo.ll"));
    assert_eq!((error.kind(), error.position()), (ErrorKind::Input, Some((2, 7))));
    assert!(!error.message().contains('\n'));
    assert_has(&error, &[error.message(), "typo.ll:2:7", "ret vod"]);
}

#[test]
fn a_very_long_line_is_not_quoted() {
    let error = refusal(&format!("\n{}vod", " ".repeat(1 << 20)), &on("sm_80").input_name("long.ll"));
    assert!(error.to_string().ends_with("--> long.ll:2:1048577"), "{error}");
}

#[test]
fn an_empty_module_compiles_for_every_target() {
    for (arch, start) in [("sm_80", "//"), ("gfx942", "\x7fELF"), ("cypress", "\x7fELF")] {
        assert!(warpsmith::compile(b"", &on(arch)).unwrap().code.starts_with(start.as_bytes()), "{arch}");
    }
}

#[test]
fn a_later_error_has_a_symbol_and_an_instruction() {
    let error = refusal(&kernel("", "%a = add i32 %b, 1\n%b = add i32 2, 3"), &on("sm_80"));
    assert_eq!((error.kind(), error.symbol(), error.position()), (ErrorKind::Input, Some("@k"), None));
    assert_has(error, &["dominate", "%a = add i32 %b, 1"]);
}

#[test]
fn a_wrong_target_in_the_module_is_an_input_error() {
    for (triple, attribute) in [
        ("amdgcn-amd-amdhsa", r#""target-features"="cumode""#),
        ("amdgcn-amd-amdhsa", r#""target-cpu"="gfx1""#),
        ("r600--", r#""target-cpu"="oak""#),
    ] {
        let module = format!("target triple = \"{triple}\"\ndefine amdgpu_kernel void @k() {attribute} {{ ret void }}");
        assert_eq!(refusal(&module, &Options::new()).kind(), ErrorKind::Input, "{attribute}");
    }
}

#[test]
fn wrong_options_are_usage_errors() {
    for options in [on("sm_1"), on("sm_80").features("+ptx1"), on("sm_80").flag("-print-after=nothing").unwrap()] {
        assert_eq!(refusal(&kernel("", ""), &options).kind(), ErrorKind::Usage);
    }
    for flag in ["-nothing", "-fp-contract=maybe", "-fp-contract"] {
        assert_eq!(Options::new().flag(flag).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn the_option_overrides_a_functions_processor() {
    let ir = r#"define void @f() "target-cpu"="sm_86" "target-features"="+ptx80" { ret void }"#;
    assert_has(ptx(ir, &Options::new()), &[".target sm_86", ".version 8.0"]);
    assert_has(ptx(ir, &on("sm_70")), &[".target sm_70", ".version 6.0"]);
}

#[test]
fn emitted_ir_compiles_to_the_same_code() {
    let ir = std::fs::read_to_string(in_project("examples/softmax.ll")).unwrap();
    let options = on("sm_80").level(warpsmith::OptLevel::O0);
    let printed = ptx(&ir, &options.clone().emit(Emit::LlvmIr));
    assert_has(&printed, &["define ptx_kernel void @softmax"]);
    assert_eq!(ptx(&printed, &options), ptx(&ir, &options));
}

#[test]
fn threads_give_identical_bytes() {
    let ir = std::fs::read_to_string(in_project("examples/gemm.ll")).unwrap();
    let compile = |arch| ptx(&ir, &on(arch));
    let alone = ["sm_70", "sm_100"].map(|arch| (arch, compile(arch)));
    std::thread::scope(|scope| {
        for (arch, expected) in alone.iter().cycle().take(8) {
            scope.spawn(move || assert_eq!(&compile(arch), expected));
        }
    });
}
