//! Input that is short to write and huge to compile, and outputs that cannot be written.

use warpsmith::{ErrorKind, OptLevel};

use crate::support::*;

fn operation(op: &str, ty: &str) -> String {
    kernel("", &format!("%a = load volatile {ty}, ptr %out  %b = {op} {ty} %a, %a  store {ty} %b, ptr %out"))
}

/// Many uses of one wide value `%a`. In the line, `TYPE` is its type and `#` counts up.
fn repeated(ty: &str, line: &str, count: usize) -> String {
    let lines = String::from_iter((0..count).map(|index| line.replace('#', &index.to_string()) + "\n"));
    let body = format!("%a = load volatile TYPE, ptr %out  %n = load volatile i32, ptr %out\n{lines}");
    kernel("", &body.replace("TYPE", ty))
}

/// Runs the command line under a `ulimit`.
#[cfg(target_os = "linux")]
fn run_under(folder: &Folder, limit: &str, arguments: &str) -> Ran {
    folder.pipe("sh".as_ref(), "-s", &format!("ulimit {limit}; exec '{WARPSMITH}' {arguments}"))
}

#[test]
fn what_would_fill_memory_is_refused_on_every_target() {
    let padded = "addrspace(1) global { [100000000 x i8], i8 } { [100000000 x i8] zeroinitializer, i8 1 }";
    for (ir, cause) in [
        (operation("mul", "i65536"), "as wide as i65536"),
        (operation("fdiv", "<65536 x float>"), "as wide as <65536 x float>"),
        (operation("mul", "<65536 x i4095>"), "as wide as <65536 x i4095>"),
        (
            kernel(
                "",
                "store [1000000000 x i8] zeroinitializer, ptr %out, align 1\n store volatile [1000000 x i8] undef, ptr %out",
            ),
            "keep it in memory",
        ),
        ("define ptx_kernel void @k([1000000000 x i8] %unused) { ret void }".into(), "keep it in memory"),
        (kernel("", "%a = load volatile { i8, [0 x <65536 x i128>], i8 }, ptr %out"), "keep it in memory"),
        (kernel(&format!("@a = {padded}\n@b = {padded}"), ""), "the initializers"),
    ] {
        for arch in ["sm_80", "gfx1100", "cypress"] {
            let error = refusal(&ir, &on(arch));
            assert_eq!(error.kind(), ErrorKind::Input);
            assert_has(error, &[cause, "limit"]);
        }
    }
}

#[test]
fn a_move_of_one_lane_or_member_that_touches_all_is_weighed() {
    for (ty, line, count) in [
        ("<32768 x i32>", "%b# = extractelement TYPE %a, i32 %n", 20),
        ("<32768 x i32>", "%b# = insertelement TYPE %a, i32 #, i32 %n", 20),
        ("<32768 x i32>", "%b# = insertelement TYPE %a, i32 %n, i32 #", 60),
        ("[262144 x i8]", "%b# = insertvalue TYPE %a, i8 1, #", 200),
        ("{ [65536 x i32] }", "%b# = insertvalue TYPE %a, i32 %n, 0, #", 300),
    ] {
        let error = refusal(&repeated(ty, line, count), &on("gfx1100").level(OptLevel::O0));
        assert_has(error, &["as wide as", "limit"]);
    }
}

/// A load of an array becomes a chain of insertions. With a copy of the whole for each, this takes gigabytes.
#[cfg(target_os = "linux")]
#[test]
fn the_members_of_a_long_array_take_little_memory() {
    let folder = Folder::new();
    let line = "%b# = extractvalue TYPE %a, 0, #  store volatile i32 %b#, ptr %out";
    folder.write("long.ll", &repeated("{ [16384 x i32] }", line, 8).replace("load volatile {", "load {"));
    for arch in ["sm_80", "gfx1100", "cypress"] {
        run_under(&folder, "-v 1000000", &format!("compile long.ll -O0 --arch {arch} -o {arch}")).quiet();
    }
}

/// The phi becomes a constant after the extractions have been built, so they are not folded.
#[cfg(target_os = "linux")]
#[test]
fn the_members_of_a_long_constant_take_little_memory() {
    let folder = Folder::new();
    let ty = "[32768 x i32]";
    let uses =
        (0..5000).map(|at| format!("%b{at} = extractvalue {ty} %a, {at}  store volatile i32 %b{at}, ptr %out\n"));
    let phi = format!("%a = phi {ty} [ zeroinitializer, %live ], [ poison, %dead ]");
    let start = format!("br label %live\n live: br label %join\n dead: br label %join\n join: {phi}\n");
    folder.write("long.ll", &kernel("", &(start + &String::from_iter(uses))));
    run_under(&folder, "-v 1000000", "compile long.ll -O0 --arch gfx1100 -o out").quiet();
}

#[test]
fn wide_types_and_zeros_below_the_limits_compile() {
    assert_has(ptx(&operation("add", "i65536"), &on("sm_80")), &["[%rd2+8176]"]);
    let zeros = "@a = addrspace(1) global { i8, [4000000000 x i8] } { i8 1, [4000000000 x i8] zeroinitializer }";
    assert_has(ptx(&kernel(zeros, ""), &on("sm_80")), &["[4000000001] = {1}"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_and_a_closed_pipe_are_errors() {
    use std::process::Command;

    let folder = Folder::new();
    folder.run("compile saxpy.ll --arch sm_90 -o /dev/full").fails(1, &["cannot write /dev/full", "No space"]);
    for arguments in ["compile saxpy.ll --arch sm_90", "opt saxpy.ll", "info saxpy.ll --arch sm_90", "llc --help"] {
        let (_, closed) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        let output = Command::new(WARPSMITH)
            .args(arguments.split(' '))
            .current_dir(folder.0.path())
            .stdout(closed)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert_has(String::from_utf8_lossy(&output.stderr), &["cannot write to standard output"]);
    }
}

/// A limit on the size of files stands in for a disk that fills up half way.
#[cfg(target_os = "linux")]
#[test]
fn a_write_that_fails_half_way_leaves_nothing() {
    let folder = Folder::new();
    folder.write("old.ptx", "precious");
    let files = folder.file_count();
    for command in
        ["compile saxpy.ll --arch sm_90 -o old.ptx", "run saxpy.ll --arch sm_90 --launch launch.toml --out ."]
    {
        run_under(&folder, "-f 1", command).fails(1, &["cannot write", "too large"]);
    }
    assert_eq!((folder.file_count(), folder.read("old.ptx").as_str()), (files, "precious"));

    // Here the failure comes after old bytes have been overwritten.
    folder.write("long.ptx", &"precious".repeat(1000));
    run_under(&folder, "-f 1", "compile saxpy.ll --arch sm_90 -o long.ptx").fails(1, &["cannot write", "too large"]);
    assert_eq!(folder.read("long.ptx"), "");
}
