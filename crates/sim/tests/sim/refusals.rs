//! PTX that must be refused, and launches that do not fit their kernel.

use warpsmith_sim::launch::{Arg, Launch};
use warpsmith_sim::ptx::Program;

use crate::{LIMITS, launch, module};

#[test]
fn bad_statements_are_refused_with_their_line() {
    let deep_scopes = "{".repeat(1000);
    let deep_expression = format!("mov.u32 r, {};", "(".repeat(100_000));
    let cases = [
        ("frobnicate.u32 r;", "`frobnicate.u32` is unknown"),
        ("add.u32 r, d, 1;", "`d` is .b64, which does not fit an operand of type .u32"),
        (".reg .f32 f; add.u32 r, f, 1;", "`f` is .f32"),
        ("shl.b64 d, d, d;", "type .u32"),
        ("ld.u64 r, [out];", "`r` is .b32"),
        ("ld.global.u32 r, [a];", "cannot hold a global address"),
        ("ld.shared.u32 r, [results];", "not in shared memory"),
        ("@r mov.b32 r, 1;", "type .pred"),
        ("add.b32 r, a, b;", "no form with type .b32"),
        ("add.rn.u32 r, a, b;", "`.rn` is unknown"),
        ("fma.f32 r, a, a, a;", "rounding modifier"),
        ("setp.lt.b32 p, a, b;", "needs a comparison"),
        ("add.u32 r, a;", "too few operands"),
        ("neg.s32 r, a, b;", "too many operands"),
        (".reg .b32 %r<4>; mov.b32 %r4, 1;", "`%r4` is not declared"),
        ("bra nowhere;", "no label `nowhere`"),
        ("mov.u32 r, 1 / 0;", "division by zero"),
        (".global .u8 huge[1 << 60];", "no room"),
        (".global .u8 two[2] = {1, 2, 3};", "more than 2 elements"),
        ("mov.u32 r, é;", "found `é`"),
        (&deep_scopes, "nested too deeply"),
        (&deep_expression, "nested too deeply"),
    ];
    for (body, expected) in cases {
        let error = Program::parse(&module("", body)).err().unwrap_or_else(|| panic!("{body} was accepted"));
        assert!(error.line == 3 && error.message.contains(expected), "{body}\ngave {error}");
    }
}

#[test]
fn text_cut_short_is_refused() {
    let text =
        module(".global .u64 x[] = {0xFF(generic(x) + 1)};", "/* c */ { .pragma \"nounroll\"; add.f32 r, a, 1.5e+3; }");
    for end in 0..text.len() {
        assert!(!Program::parse(&text[..end]).is_ok_and(|program| program.kernels().count() > 0), "{}", &text[..end]);
    }
}

#[test]
fn a_launch_must_fit_its_kernel() {
    let bare = Launch::new("k", [1; 3], [1; 3]);
    let cases = [
        (module("", ""), Launch::new("other", [1; 3], [1; 3]), "no kernel `other`; the module has [\"k\"]"),
        (module("", ""), bare.clone(), "takes 1 arguments, but the launch gives 0"),
        (module("", ""), bare.arg(Arg::Value(vec![0; 4])), "takes 8 bytes, but the launch gives 4"),
        (module("", "").replace("results) {", "results) .maxntid 32 {"), launch(64), "at most 32 threads"),
        (module(".extern .global .u32 x;", "ld.u32 r, [x];"), launch(1), "`x` is used but not defined"),
    ];
    for (text, launch, expected) in cases {
        let message = Program::parse(&text).unwrap().run(&launch, LIMITS).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
