//! What a command does to the files that it reads and writes.
#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{Folder, WARPSMITH, assert_has};

#[test]
fn output_goes_into_the_file_that_is_there() {
    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    folder.write("out.ptx", &"longer than the code ".repeat(1000));
    fs::set_permissions(path("out.ptx"), Permissions::from_mode(0o600)).unwrap();
    fs::hard_link(path("out.ptx"), path("twin.ptx")).unwrap();
    let held = File::open(path("out.ptx")).unwrap();
    folder.run("compile saxpy.ll --arch sm_90 -o out.ptx").quiet();
    let code = folder.run("compile saxpy.ll --arch sm_90").quiet();
    assert_eq!(std::io::read_to_string(held).unwrap(), code);
    assert_eq!(folder.read("twin.ptx"), code);
    assert_eq!(fs::metadata(path("out.ptx")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn dev_stdout_appends_where_the_shell_does() {
    let folder = Folder::new();
    folder.write("log", "earlier\n");
    let log = File::options().append(true).open(folder.0.path().join("log")).unwrap();
    let mut command = Command::new(WARPSMITH);
    command.args(["llc", "saxpy.ll", "-o", "/dev/stdout"]).current_dir(folder.0.path()).stdout(log);
    assert!(command.status().unwrap().success());
    assert_eq!(folder.read("log"), format!("earlier\n{}", folder.run("llc saxpy.ll -o -").quiet()));
}

#[test]
fn no_input_is_written_over() {
    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    let source = folder.read("saxpy.ll");
    folder.write("in.s", &source);
    folder.write("library.ll", "");
    symlink("in.s", path("alias")).unwrap();
    symlink("y.npy", path("arg3.npy")).unwrap();
    let buffer = fs::read(path("y.npy")).unwrap();
    let files = folder.file_count();
    for arguments in [
        "llc in.s",
        "opt in.s -o ./in.s",
        "link library.ll in.s -o alias",
        "compile library.ll --link in.s --arch sm_90 -o in.s",
        "compile in.s --arch sm_90 -o new.ptx --report in.s",
        "llbc in.s -o in.s",
        "run in.s --arch sm_90 --launch launch.toml --out .",
    ] {
        folder.run(arguments).fails(2, &["would destroy the input"]);
    }
    folder.run("compile in.s --arch sm_90 -o both --report both").fails(2, &["two outputs"]);
    assert_eq!((folder.read("in.s"), fs::read(path("y.npy")).unwrap(), folder.file_count()), (source, buffer, files));
}

#[test]
fn encodings_are_read_or_named() {
    let folder = Folder::new();
    let code = folder.run("compile saxpy.ll --arch sm_80").quiet();
    folder.write("marked.ptx", &format!("\u{FEFF}{code}"));
    folder.run("run marked.ptx --launch launch.toml").quiet();
    for (name, arguments) in [
        ("saxpy.ll", "compile wide --arch sm_80"),
        ("marked.ptx", "run wide --launch launch.toml"),
        ("launch.toml", "run marked.ptx --launch wide"),
    ] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes = Vec::from_iter(folder.read(name).encode_utf16().flat_map(order));
            fs::write(folder.0.path().join("wide"), bytes).unwrap();
            folder.run(arguments).fails(1, &["wide", "UTF-16"]);
        }
    }
    folder.write("x.npy", "PK\x03\x04");
    assert_has(folder.run("run marked.ptx --launch launch.toml").stderr, &["x.npy", ".npz"]);
}
