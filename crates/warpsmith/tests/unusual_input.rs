//! Valid IR that GPU front ends seldom write.

use warpsmith::{OptLevel, Options};
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::ptx::Program;

fn compile(ir: &str, level: OptLevel) -> Result<String, String> {
    let options = Options::new().arch("sm_80").level(level).flag("-verify-each").unwrap();
    let output = warpsmith::compile(ir.as_bytes(), &options).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(output.code).unwrap())
}

fn kernel(body: &str) -> String {
    format!("define ptx_kernel void @k(ptr %p) {{\n{body}\nret void\n}}\n")
}

/// Runs `@k` on bytes that start as `before`.
#[track_caller]
fn assert_turns(ir: &str, before: &[i8], after: &[i8]) {
    for level in [OptLevel::O0, OptLevel::O3] {
        let ptx = compile(ir, level).unwrap_or_else(|error| panic!("{error}\n{ir}"));
        let bytes = Buffer::from_bits(Element::U8, before.iter().map(|&byte| u64::from(byte as u8)));
        let launch = Launch::new("k", [1; 3], [1; 3]).arg(bytes);
        let outcome = Program::parse(&ptx).unwrap().run(&launch, Default::default()).unwrap();
        assert_eq!(Vec::from_iter(outcome.buffers[&0].bits().map(|byte| byte as i8)), after, "{level:?}\n{ir}");
    }
}

/// `body` makes `%r` from `%a` and `%b`, and all three are `<4 x i8>`. `%m` has the lanes where `%b` is negative.
#[track_caller]
fn assert_lanes(body: &str, a: [i8; 4], b: [i8; 4], expected: [i8; 4]) {
    let ir = kernel(&format!(
        "%q = getelementptr i8, ptr %p, i32 4
         %a = load <4 x i8>, ptr %p
         %b = load <4 x i8>, ptr %q
         %m = icmp slt <4 x i8> %b, zeroinitializer
         {body}
         store <4 x i8> %r, ptr %p"
    ));
    assert_turns(&ir, &[a, b].concat(), &[expected, b].concat());
}

fn on_both(name: &str, more: &str) -> String {
    format!("%r = call <4 x i8> @llvm.{name}.v4i8(<4 x i8> %a, <4 x i8> %b{more})")
}

#[track_caller]
fn assert_refused(body: &str, reason: &str) {
    let error = compile(&kernel(body), OptLevel::O3).unwrap_err();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn fixed_point_rounds_down_and_saturates() {
    let check = |name, a, b, expected| assert_lanes(&on_both(name, ", i32 2"), a, b, expected);
    check("smul.fix", [6, -3, 3, 0], [8, 3, 3, 9], [12, -3, 2, 0]);
    check("smul.fix.sat", [100, -100, -128, 6], [100, 100, -128, 8], [127, -128, 127, 12]);
    check("umul.fix.sat", [-1, -128, 3, 0], [-1, 2, 3, 9], [-1, 64, 2, 0]);
    check("sdiv.fix", [12, -1, 1, -4], [8, 3, -3, -3], [6, -2, -2, 5]);
    check("sdiv.fix.sat", [-128, 100, -100, -8], [-1, 1, 1, 4], [127, 127, -128, -8]);
    check("udiv.fix.sat", [-1, -128, 1, 0], [1, 8, 3, 9], [-1, 64, 1, 0]);
    assert_refused("%r = call i8 @llvm.smul.fix.i8(i8 1, i8 1, i32 9)", "types or constants");
}

#[test]
fn products_without_carries() {
    assert_lanes(&on_both("clmul", ""), [3, 7, -1, 1], [3, 5, -1, -128], [5, 27, 85, -128]);
}

#[test]
fn lanes_move() {
    let check = |body: &str, expected| assert_lanes(body, [1, 2, 3, 4], [5, -6, 7, -8], expected);
    check(&on_both("vector.splice", ", i32 -1"), [4, 5, -6, 7]);
    check(&on_both("vector.splice.left", ", i32 1"), [2, 3, 4, 5]);
    check(&on_both("vector.splice.right", ", i32 1"), [4, 5, -6, 7]);
    check(
        "%i = call <8 x i8> @llvm.vector.interleave2.v8i8(<4 x i8> %a, <4 x i8> %b)
         %r = call <4 x i8> @llvm.vector.extract.v4i8.v8i8(<8 x i8> %i, i64 4)",
        [3, 7, 4, -8],
    );
    check(
        "%w = load <8 x i8>, ptr %p
         %d = call {<4 x i8>, <4 x i8>} @llvm.vector.deinterleave2.v8i8(<8 x i8> %w)
         %r = extractvalue {<4 x i8>, <4 x i8>} %d, 1",
        [2, 4, -6, -8],
    );
}

#[test]
fn active_lanes_are_packed_and_spread() {
    let check = |body: &str, expected| assert_lanes(body, [1, 2, 3, 4], [5, -6, 7, -8], expected);
    check(
        "%r = call <4 x i8> @llvm.experimental.vector.compress(<4 x i8> %a, <4 x i1> %m, <4 x i8> %b)",
        [2, 4, 7, -8],
    );
    check("%r = call <4 x i8> @llvm.masked.expandload.v4i8(ptr align 4 %p, <4 x i1> %m, <4 x i8> %b)", [5, 1, 7, 2]);
    check(
        "call void @llvm.masked.compressstore.v4i8(<4 x i8> %b, ptr %p, <4 x i1> %m)
         %r = load <4 x i8>, ptr %p",
        [-6, -8, 3, 4],
    );
    check(
        "%first = call i8 @llvm.experimental.cttz.elts.i8.v4i1(<4 x i1> %m, i1 false)
         %base = sub i8 -2, %first
         %active = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i8(i8 %base, i8 -1)
         %r = zext <4 x i1> %active to <4 x i8>",
        [1, 1, 0, 0],
    );
}

#[test]
fn strict_arithmetic_rounds_to_nearest() {
    let body = |rounding: &str| {
        let strict = "llvm.experimental.constrained";
        let quiet = r#"metadata !"fpexcept.strict""#;
        let modes = format!(r#"metadata !"round.{rounding}", {quiet}"#);
        format!(
            r#"%n = load i8, ptr %p
               %x = call float @{strict}.sitofp.f32.i8(i8 %n, {modes})
               %y = call float @{strict}.fmul.f32(float %x, float 4.0, {modes})
               %z = call float @{strict}.sqrt.f32(float %y, {modes})
               %c = call i1 @{strict}.fcmps.f32(float %z, float %x, metadata !"olt", {quiet})
               %i = call i8 @{strict}.fptosi.i8.f32(float %z, {quiet})
               %r = select i1 %c, i8 %i, i8 0
               store i8 %r, ptr %p"#
        )
    };
    assert_turns(&kernel(&body("dynamic")), &[9], &[6]);
    assert_refused(&body("upward"), "rounding mode");
}

#[test]
fn sincos_is_as_exact_as_its_parts() {
    let body = |flags: &str| {
        format!(
            "%x = load float, ptr %p
             %r = call {flags} {{float, float}} @llvm.sincos.f32(float %x)
             store {{float, float}} %r, ptr %p"
        )
    };
    assert_turns(&kernel(&body("afn")), &[0; 8], &[0, 0, 0, 0, 0, 0, -128, 63]);
    assert_turns(&kernel(&body("")), &[0; 8], &[0, 0, 0, 0, 0, 0, -128, 63]);
    assert!(!compile(&kernel(&body("")), OptLevel::O3).unwrap().contains("sin.approx"));
}

#[test]
fn questions_about_the_machine_have_fixed_answers() {
    let body = r#"%frame = call ptr @llvm.frameaddress.p0(i32 0)
        %known = icmp ne ptr %frame, null
        br i1 %known, label %fail, label %go
      fail:
        call void @llvm.ubsantrap(i8 3)
        unreachable
      go:
        %allowed = call i1 @llvm.allow.runtime.check(metadata !"bounds")
        %target = call ptr @llvm.load.relative.i32(ptr %p, i32 4)
        store i1 %allowed, ptr %target"#;
    assert_turns(&kernel(body), &[0, 0, 0, 0, 2, 0, 0, 0], &[0, 0, 1, 0, 2, 0, 0, 0]);
}

#[test]
fn an_invoke_returns_normally() {
    let ir = "
        declare i32 @personality(...)
        define i8 @twice(i8 %x) {
          %y = add i8 %x, %x
          ret i8 %y
        }
        define ptx_kernel void @k(ptr %p) personality ptr @personality {
        entry:
          %x = load i8, ptr %p
          %y = invoke i8 @twice(i8 %x) cold to label %done unwind label %pad
        pad:
          %seen = phi i8 [ %x, %entry ]
          %caught = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
          store i8 %seen, ptr %p
          resume { ptr, i32 } %caught
        done:
          store i8 %y, ptr %p
          ret void
        }";
    assert_turns(ir, &[21], &[42]);
}

#[test]
fn assembly_operands() {
    let add = |operand: &str| {
        format!(
            r#"%x = load i32, ptr %p
               %r = call i32 asm "add.s32 $0, $1, {operand};", "=r,nr,n"(i32 %x, i32 2)
               store i32 %r, ptr %p"#
        )
    };
    assert_turns(&kernel(&add("${2:c}")), &[5, 0, 0, 0], &[7, 0, 0, 0]);
    assert_turns(&kernel(&add("$2").replace("nr,n", "X,X")), &[5, 0, 0, 0], &[7, 0, 0, 0]);
    assert_turns(&kernel(&add("${2:n}")), &[5, 0, 0, 0], &[3, 0, 0, 0]);
    assert_refused(&add("${0:n}"), "modifier `n` needs an integer constant");
    assert_refused(&add("${2:z}"), "modifier `z`");
}

#[test]
fn an_unassigned_address_space_is_generic() {
    let body = "%q = addrspacecast ptr %p to ptr addrspace(2)
        store i8 3, ptr addrspace(2) %q
        store i8 4, ptr %p
        %x = load i8, ptr addrspace(2) %q
        %next = getelementptr i8, ptr addrspace(2) %q, i32 1
        store i8 %x, ptr addrspace(2) %next";
    assert_turns(&kernel(body), &[0, 0], &[4, 4]);
}

#[test]
fn an_update_takes_a_scope_that_the_processor_lacks() {
    for scope in ["cluster", "workgroup", "agent"] {
        let body = format!(r#"%old = atomicrmw add ptr %p, i32 2 syncscope("{scope}") seq_cst"#);
        assert_turns(&kernel(&body), &[5, 0, 0, 0], &[7, 0, 0, 0]);
    }
}

#[test]
fn a_texture_handle_can_be_stored() {
    let body = "%h = call i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1) @image)\nstore i64 %h, ptr %p";
    let context = r#"@image = addrspace(1) global i64 0
        !nvvm.annotations = !{!0}
        !0 = !{ptr addrspace(1) @image, !"texture", i32 1}"#;
    let ptx = compile(&(kernel(body) + context), OptLevel::O3).unwrap();
    assert!(ptx.lines().any(|line| line.contains("mov.u64") && line.ends_with("image;")), "{ptx}");
}

#[test]
fn a_carriage_return_ends_a_comment() {
    let ir = format!("; first\ntarget triple = \"nvptx64\"\n{}", kernel("; second\nstore i8 7, ptr %p"));
    assert_turns(&ir.replace('\n', "\r"), &[0], &[7]);
}

#[test]
fn a_constant_handle_goes_in_a_register() {
    let ptx =
        compile(&kernel("%w = call i32 @llvm.nvvm.txq.width(i64 1)\nstore i32 %w, ptr %p"), OptLevel::O3).unwrap();
    assert!(ptx.lines().any(|line| line.contains("txq") && line.contains("%rd")), "{ptx}");
}

#[test]
fn read_only_loads_of_two_bytes() {
    for (name, align) in [("ldu", 2), ("ldg", 0)] {
        let body = format!(
            "%v = call <2 x i8> @llvm.nvvm.{name}.global.i.v2i8.p0(ptr %p, i32 {align})
             %q = getelementptr i8, ptr %p, i32 2
             store <2 x i8> %v, ptr %q"
        );
        assert_turns(&kernel(&body), &[1, 2, 0, 0], &[1, 2, 1, 2]);
    }
}

#[test]
fn a_kernel_parameter_keeps_a_high_alignment() {
    let ptx = compile("define ptx_kernel void @k(ptr byval(i32) align 256 %p) { ret void }", OptLevel::O3).unwrap();
    assert!(ptx.contains(".param .align 256"), "{ptx}");
}
