//! An assembler that needs no LLVM: it looks each instruction up in a list of what `llvm-mc` made of it.
//!
//! To add a test's new instructions to `encodings/`, run it with `LLVM_MC=llvm-mc-22`. `cargo xtask check-tools`
//! checks the lists.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, fs};

use crate::Gpu;

pub fn assemble(gpu: Gpu, program: &str) -> Vec<u8> {
    static FILES: Mutex<()> = Mutex::new(());
    let _alone = FILES.lock();
    let processor = format!("{gpu:?}").to_lowercase();
    let path = format!("{}/tests/amdgcn/encodings/{processor}.txt", env!("CARGO_MANIFEST_DIR"));
    let list = fs::read_to_string(&path).unwrap();
    let known = list.lines().filter_map(|line| line.split_once(" ; ")).map(|(text, bytes)| (text, bytes.to_owned()));
    let mut encodings = BTreeMap::from_iter(known);
    let instructions = Vec::from_iter(program.split(';').map(str::trim).filter(|text| !text.is_empty()));
    for &text in &instructions {
        if !encodings.contains_key(text) {
            encodings.insert(text, ask_llvm(&processor, text));
            fs::write(&path, String::from_iter(encodings.iter().map(|(text, bytes)| format!("{text} ; {bytes}\n"))))
                .unwrap();
        }
    }
    let bytes = instructions.iter().flat_map(|text| encodings[text].split(' '));
    bytes.map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

fn ask_llvm(processor: &str, text: &str) -> String {
    let Some(program) = env::var_os("LLVM_MC") else { panic!("`{text}` is not listed; set LLVM_MC to add it") };
    let mut command = Command::new(program);
    command.args(["-triple=amdgcn", "-show-encoding", "-mcpu", processor]);
    command.args(processor.starts_with("gfx12").then_some("-mattr=+real-true16"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{text}").unwrap();
    let listing = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let Some((_, bytes)) = listing.split_once("encoding: [") else { panic!("llvm-mc refuses `{text}`") };
    bytes.trim_end().trim_end_matches(']').replace("0x", "").replace(',', " ")
}
