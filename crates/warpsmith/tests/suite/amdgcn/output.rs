//! The forms of the output, the command line, and what is refused.

use warpsmith::Emit;

use super::*;

#[track_caller]
pub fn assembly(ir: &str, arch: &str) -> String {
    ptx(ir, &on(arch).emit(Emit::Assembly))
}

fn simple() -> String {
    mapping("", "", "%r = add i32 %x, %t")
}

#[test]
fn each_form_is_written_on_request() {
    let folder = Folder::new();
    folder.write("k.ll", &simple());
    folder.run("compile k.ll --arch gfx942:xnack- -o k.hsaco").quiet();
    folder.run("compile k.ll --arch gfx942 --emit obj --flag=-amdhsa-code-object-version=5 -o five.o").quiet();
    folder.run("llc k.ll -mcpu=gfx1100 -filetype=obj").quiet();
    // The version of the ABI, the type of the file, and its flags.
    let header = |name: &str| {
        let bytes = std::fs::read(folder.0.path().join(name)).unwrap();
        assert!(bytes.starts_with(b"\x7fELF"));
        (bytes[8], bytes[16], u16::from_le_bytes([bytes[48], bytes[49]]))
    };
    assert_eq!(["k.hsaco", "five.o", "k.o"].map(header), [(4, 3, 0x64C), (3, 1, 0x54C), (4, 1, 0x41)]);
    assert_has(
        folder.run("llc k.ll -mcpu=gfx1100 -mattr=+cumode -o -").quiet(),
        &["s_endpgm", "workgroup_processor_mode 0"],
    );
    assert_has(folder.run("info k.ll --arch gfx1100").quiet(), &["vgprs", "occupancy", " k\n"]);
}

#[test]
fn check_follows_a_launch_through_every_stage() {
    let folder = Folder::new();
    folder.write("k.ll", &mapping("", "", "%r = udiv i32 %t, 7"));
    folder.write("k.toml", "kernel = \"k\"\ngrid = [1, 1, 1]\nblock = [40, 1, 1]\n[[arg]]\nbuffer = \"x.npy\"");
    for arch in ["gfx1100", "gfx942"] {
        assert_has(folder.run(&format!("check k.ll --arch {arch} --launch k.toml")).quiet(), &["the same after each"]);
    }
}

#[test]
fn uniformity_is_printed_beside_the_instructions() {
    let folder = Folder::new();
    folder.write("k.ll", &mapping("", "", "%same = load i32, ptr addrspace(1) %data\n%r = add i32 %same, %t"));
    let ran = folder.run("opt -passes=print<uniformity> -disable-output -mcpu=gfx942 k.ll");
    assert_has(&ran.stderr, &["DIVERGENT:   %r = add", "\n             %same = load"]);
}

#[test]
fn names_stay_names_in_assembly() {
    let context = r#"@"v0" = addrspace(1) global i32 1
        @"a\22b; c" = addrspace(1) global ptr addrspace(1) @v0"#;
    let ir = mapping(context, "", "%r = load i32, ptr addrspace(1) @v0");
    assert_has(assembly(&ir, "gfx1100"), &["\"v0\"@gotpcrel32@lo+4", "\"a\\\"b; c\":", ".quad \"v0\"+0"]);
    let broken_line = ir.replace("; c", "\\0As_endpgm");
    assert_has(refusal(&broken_line, &on("gfx1100").emit(Emit::Assembly)), &["cannot spell the name"]);
    assert_maps(&broken_line, &[7], |_, _| 1);
}

#[test]
fn refusals_name_the_function_and_the_cause() {
    let cases = [
        (
            "",
            "%r = call i32 @llvm.amdgcn.permlane64.i32(i32 %x)",
            "`v_permlane64_b32`, which is not supported on gfx942",
        ),
        ("", "%r = call i32 @llvm.amdgcn.strict.wqm.i32(i32 %x)", "strict.wqm.i32 is not supported"),
        ("", "%r = call i32 @llvm.amdgcn.wave.reduce.fadd.i32(i32 %x, i32 0)", "of the wrong type"),
        ("", "%r = call i32 @llvm.amdgcn.perm(i32 %x)", "it takes 3 arguments, not 1"),
        ("", r#"%r = call i32 asm "s_setpc_b64 s[4:5]", "=v"()"#, "computed jumps"),
        (
            "@big = addrspace(3) global [70000 x i8] undef",
            "%r = load volatile i32, ptr addrspace(3) @big",
            "gfx942 has 65536",
        ),
        ("@set = addrspace(3) global i32 1", "%r = load volatile i32, ptr addrspace(3) @set", "@set has one"),
    ];
    for (context, body, cause) in cases {
        assert_has(refusal(&mapping(context, "", body), &on("gfx942")), &["@k", cause]);
    }
    assert_has(refusal(&simple(), &on("gfx700")), &["gfx700", "gfx1100"]);
}
