//! Exit codes, files, flags and each command.

use crate::support::*;

const UNREADABLE: &str = "define void @f() {\n  frobnicate\n}\n";

#[test]
fn success_prints_only_the_output() {
    let folder = Folder::new();
    assert_eq!(folder.run("compile saxpy.ll --arch sm_90 -o out.ptx").quiet(), "");
    assert_has(folder.read("out.ptx"), &[".target sm_90", ".entry saxpy"]);
    assert_eq!(folder.run("compile saxpy.ll --arch sm_90").quiet(), folder.read("out.ptx"));
}

#[test]
fn refused_input_is_exit_1_with_its_place() {
    let folder = Folder::new();
    folder.write("bad.ll", UNREADABLE);
    folder.run("compile bad.ll --arch sm_90").fails(1, &["bad.ll:2:3", "frobnicate"]);
    folder.run("llc missing.ll").fails(1, &["cannot read missing.ll"]);
    folder.run("llc saxpy.ll -o no/folder.ptx").fails(1, &["cannot write"]);
}

#[test]
fn wrong_usage_is_exit_2() {
    let folder = Folder::new();
    for (arguments, cause) in [
        ("", "Usage"),
        ("compile saxpy.ll --arch sm_91", "sm_91"),
        ("compile saxpy.ll --arch sm_90 --features +ptx70", "PTX 7.8"),
        ("compile saxpy.ll -O4", "4"),
        ("llc saxpy.ll -no-such-flag", "-no-such-flag"),
        ("llc saxpy.ll -mcpu", "needs a value"),
        ("llc saxpy.ll saxpy.ll", "one input"),
        ("llc saxpy.ll -filetype=obj", "ptxas"),
        ("llc saxpy.ll -disable-pass=legalize", "cannot be switched off"),
        ("opt saxpy.ll -passes=no-such-pass", "no-such-pass"),
        ("run saxpy.ll --launch launch.toml", "--arch"),
    ] {
        folder.run(arguments).fails(2, &[cause]);
    }
}

#[test]
fn a_failure_makes_no_file_and_damages_none() {
    let folder = Folder::new();
    folder.write("early.ll", UNREADABLE);
    folder.write("late.ll", &kernel("", "fence syncscope(\"cluster\") seq_cst"));
    folder.write("old.ptx", "precious");
    let files = folder.file_count();
    for command in ["compile early.ll --arch sm_80", "compile late.ll --arch sm_80", "llc late.ll -mcpu=sm_80"] {
        folder.run(&format!("{command} -o new.ptx")).fails(1, &["error"]);
        folder.run(&format!("{command} -o old.ptx")).fails(1, &["error"]);
    }
    assert_eq!((folder.file_count(), folder.read("old.ptx").as_str()), (files, "precious"));
}

#[test]
fn every_spelling_of_llc_gives_the_same_code() {
    let folder = Folder::new();
    let expected = folder.run("llc -O3 -mcpu=sm_86 -mattr=+ptx80 saxpy.ll -o -").quiet();
    assert_has(&expected, &[".version 8.0", ".target sm_86"]);
    for arguments in [
        "llc --O3 --mcpu sm_86 --mattr +ptx80 -o=- saxpy.ll",
        "llc -O=3 -mcpu sm_86 --mattr=+ptx80 -filetype asm -relocation-model=pic -",
        "llc -O3 -mcpu=sm_86 -mattr=+ptx80",
    ] {
        assert_eq!(folder.pipe(WARPSMITH.as_ref(), arguments, &folder.read("saxpy.ll")).quiet(), expected);
    }
    let whole =
        folder.pipe(WARPSMITH.as_ref(), "compile - --arch sm_86 --features +ptx80 -o -", &folder.read("saxpy.ll"));
    assert_has(whole.quiet(), &[".version 8.0", ".target sm_86", ".entry saxpy"]);
    folder.run("llc -O3 -mcpu=sm_86 -mattr=+ptx80 saxpy.ll").quiet();
    assert_eq!(folder.read("saxpy.s"), expected);
}

#[test]
fn it_answers_to_the_names_of_llvms_tools() {
    let folder = Folder::new();
    for tool in ["llc", "opt"] {
        let program = folder.0.path().join(format!("warpsmith-{tool}{}", std::env::consts::EXE_SUFFIX));
        std::fs::hard_link(WARPSMITH, &program).unwrap();
        let expected = folder.run(&format!("{tool} saxpy.ll -o -")).quiet();
        assert_eq!(folder.pipe(&program, "saxpy.ll -o -", "").quiet(), expected);
    }
}

#[test]
fn debugging_flags_report_and_leave_the_code_alone() {
    let folder = Folder::new();
    let llc = |flags: &str| folder.run(&format!("llc -mcpu=sm_80 saxpy.ll -o - {flags}"));
    let plain = llc("-verify-each").quiet();
    for (flag, parts) in [
        ("-print-before=gvn", ["gvn", "define ptx_kernel"]),
        ("-print-after=nvptx-isel", ["nvptx-isel", "ld.param"]),
        ("-print-after-all", ["legalize", "register-coalescer"]),
        ("-time-passes", ["read", "legalize"]),
        ("-opt-bisect-limit=-1", ["sroa", "gvn"]),
    ] {
        let ran = llc(flag);
        assert_eq!(ran.stdout, plain, "{flag}");
        assert_has(ran.stderr, &parts);
    }
}

#[test]
fn passes_can_be_stopped_and_switched_off() {
    let folder = Folder::new();
    let llc = |flags: &str| folder.run(&format!("llc -mcpu=sm_80 saxpy.ll -o - {flags}")).stdout;
    assert_has(llc("-stop-after=infer-address-spaces"), &["load float, ptr addrspace(1)"]);
    assert_has(llc(""), &["ld.global.nc"]);
    for flag in ["-disable-pass=nvptx-tag-invariant-loads", "-opt-bisect-limit=0"] {
        let code = llc(flag);
        assert!(code.contains(".entry saxpy") && !code.contains(".nc"), "{flag}:\n{code}");
    }
}

#[test]
fn run_takes_ir_and_ptx_and_compares() {
    let folder = Folder::new();
    folder.run("compile saxpy.ll --arch sm_90 -o saxpy.ptx").quiet();
    for code in ["saxpy.ptx", "saxpy.ll --arch sm_90"] {
        assert_eq!(folder.run(&format!("run {code} --launch launch.toml --out out")).quiet(), "");
        assert_has(folder.read("out/stats.json"), &["instructions"]);
        assert!(folder.0.path().join("out/arg3.npy").is_file());
    }
    folder.write("wrong.toml", &folder.read("launch.toml").replace("2.5", "3.5"));
    folder.run("run saxpy.ptx --launch wrong.toml").fails(1, &["argument 3: element 1 "]);
    folder.write("long.toml", &folder.read("launch.toml").replace("200", "201"));
    folder.run("run saxpy.ptx --launch long.toml").fails(1, &["out-of-bounds", "thread [8, 0, 0] of block [3, 0, 0]"]);
}

#[test]
fn check_tells_a_wrong_input_from_a_wrong_pass() {
    let folder = Folder::new();
    assert_has(folder.run("check saxpy.ll --arch sm_90 --launch launch.toml").quiet(), &["the buffers are the same"]);
    folder.write("wrong.toml", &folder.read("launch.toml").replace("2.5", "3.5"));
    folder.run("check saxpy.ll --arch sm_90 --launch wrong.toml").fails(1, &["before any pass"]);
}

#[test]
fn info_reports_each_kernel() {
    let folder = Folder::new();
    folder.write("gemm.ll", &std::fs::read_to_string(in_project("examples/gemm.ll")).unwrap());
    let report: serde_json::Value = folder.run("info gemm.ll --arch sm_90 --json").quiet().parse().unwrap();
    let kernel = &report["kernels"][0];
    assert_eq!((&report["arch"], &kernel["name"]), (&"sm_90".into(), &"gemm".into()));
    for (key, number) in [("param_bytes", 32), ("shared_bytes", 2048), ("stack_bytes", 0), ("generic_accesses", 0)] {
        assert_eq!(kernel[key], number, "{key}");
    }
    assert_has(folder.run("info gemm.ll --arch sm_90").quiet(), &["shared", "2048", "gemm"]);
}

#[test]
fn opt_takes_llvms_pipelines_and_thresholds() {
    let folder = Folder::new();
    folder.write(
        "k.ll",
        "define void @touch(ptr %p) { store volatile i32 1, ptr %p  ret void }
        define ptx_kernel void @k(ptr %p) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          call void @touch(ptr %p)
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, 20
          br i1 %more, label %loop, label %done
        done:
          ret void
        }",
    );
    let opt = |flags: &str| folder.run(&format!("opt k.ll -mcpu=sm_80 {flags}")).quiet();
    let listed =
        opt("-print-pipeline-passes -passes=function<eager-inv>(mem2reg,lcssa,simplifycfg<a;b=1,2>),constmerge");
    assert_eq!(listed, "sroa,simplifycfg,globalopt\n");
    let stores = |flags: &str| opt(&format!("-passes=lto<O3> {flags}")).matches("store volatile").count();
    assert_eq!(stores(""), 21);
    assert_eq!(stores("-amdgpu-internalize-symbols"), 20);
    assert_eq!(stores("-unroll-threshold=0"), 2);
    assert_eq!(stores("-inline-threshold=0"), 1);
}
