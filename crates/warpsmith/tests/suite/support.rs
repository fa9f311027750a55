//! Compiling and running small kernels, and driving the command in a folder of its own.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use warpsmith::{Error, OptLevel, Options};
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::ptx::Program;

pub const WARPSMITH: &str = env!("CARGO_BIN_EXE_warpsmith");

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn on(arch: &str) -> Options {
    Options::new().arch(arch).flag("-verify-each").unwrap()
}

/// A module of `context` and the kernel `@k(ptr %out)`.
pub fn kernel(context: &str, body: &str) -> String {
    format!("{context}\ndefine ptx_kernel void @k(ptr %out) {{\n{body}\nret void\n}}\n")
}

#[track_caller]
pub fn ptx(ir: &str, options: &Options) -> String {
    let output = warpsmith::compile(ir.as_bytes(), options).unwrap_or_else(|error| panic!("{error}"));
    String::from_utf8(output.code).unwrap()
}

#[track_caller]
pub fn refusal(ir: &str, options: &Options) -> Error {
    warpsmith::compile(ir.as_bytes(), options).map(drop).expect_err("it should be refused")
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// A launch of `@k` whose first argument is `words` zeros.
pub fn launch(threads: u32, words: usize) -> Launch {
    Launch::new("k", [1; 3], [threads, 1, 1]).arg(Buffer::from_bits(Element::U32, vec![0; words]))
}

/// Checks what the launch leaves in its first argument, at the lowest level and the highest.
#[track_caller]
pub fn assert_launch_gives(ir: &str, options: &Options, launch: &Launch, expected: &[u64]) {
    for level in [OptLevel::O0, OptLevel::O3] {
        let code = ptx(ir, &options.clone().level(level));
        let program = Program::parse(&code).unwrap_or_else(|error| panic!("{error}\n{code}"));
        let outcome = program.run(launch, Default::default()).unwrap_or_else(|error| panic!("{error}\n{code}"));
        assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), expected, "at {level:?}:\n{code}");
    }
}

#[track_caller]
pub fn assert_gives(ir: &str, expected: &[u64]) {
    assert_launch_gives(ir, &on("sm_80"), &launch(1, expected.len()), expected);
}

/// Set `WARPSMITH_SAMPLES` for a longer run.
pub fn samples() -> usize {
    std::env::var("WARPSMITH_SAMPLES").map_or(1024, |count| count.parse().unwrap())
}

/// SplitMix64.
pub fn random(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }
}

pub struct Folder(pub tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// What it printed, given that it succeeded with no complaint.
    #[track_caller]
    pub fn quiet(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (0, ""));
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, status: i32, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (status, ""), "{}", self.stderr);
        assert_has(self.stderr, parts);
    }
}

impl Folder {
    /// It starts with the saxpy example and its launch.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let launch = fs::read_dir(in_project("examples/saxpy")).unwrap().map(|entry| entry.unwrap().path());
        for file in launch.chain([in_project("examples/saxpy.ll")]) {
            fs::copy(&file, folder.0.path().join(file.file_name().unwrap())).unwrap();
        }
        folder
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn file_count(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.pipe(WARPSMITH.as_ref(), arguments, "")
    }

    pub fn pipe(&self, program: &Path, arguments: &str, input: &str) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
        let mut command = Command::new(program);
        let output =
            command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(file).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
