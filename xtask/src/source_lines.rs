//! Our source lines, as the tools that profilers build on read them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use warpsmith::{Emit, Options};

use crate::tools;

const MODULE: &str = "crates/warpsmith/tests/lines/tally.ll";
/// The inlined function's line, and the kernel's that access memory.
const LINES: [&str; 4] = ["3", "8", "9", "10"];

fn run(tool: &str, arguments: &[&str], scratch: &Path) -> Result<String> {
    tools::pipe(Command::new(tools::llvm_tool(tool, None)?).args(arguments).current_dir(scratch), &[])
}

/// The address, line and column of each row.
fn rows(file: &str, scratch: &Path) -> Result<Vec<Vec<String>>> {
    let dump = run("llvm-dwarfdump", &["--debug-line", file], scratch)?;
    let rows = dump.lines().filter(|line| line.starts_with("0x") && !line.contains("end_sequence"));
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace().take(3).map(String::from))));
    ensure!(LINES.iter().all(|line| rows.iter().any(|row| row[1] == *line)), "{file} lacks a line: {rows:?}");
    Ok(rows)
}

pub fn check(ptxas: &Path, scratch: &Path) -> Result<()> {
    let ir = fs::read(tools::root().join(MODULE))?;
    let write = |file: &str, options: Options| {
        anyhow::Ok(fs::write(scratch.join(file), warpsmith::compile(&ir, &options)?.code)?)
    };
    write("lines.ptx", Options::new().arch("sm_90"))?;
    tools::pipe(
        Command::new(ptxas).args(["-arch=sm_90", "-lineinfo", "lines.ptx", "-o", "lines.cubin"]).current_dir(scratch),
        &[],
    )?;
    rows("lines.cubin", scratch)?;

    for (file, emit) in [("lines.s", Emit::Assembly), ("lines.o", Emit::Object), ("lines.hsaco", Emit::Loadable)] {
        write(file, Options::new().arch("gfx942").emit(emit))?;
    }
    run(
        "llvm-mc",
        &["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "lines.s", "-o", "theirs.o"],
        scratch,
    )?;
    ensure!(rows("lines.o", scratch)? == rows("theirs.o", scratch)?, "our line table and llvm-mc's differ");
    run("ld.lld", &["-shared", "lines.o", "-o", "theirs.hsaco"], scratch)?;
    for file in ["lines.hsaco", "theirs.hsaco"] {
        run("llvm-dwarfdump", &["--verify", file], scratch)?;
        let listing = run("llvm-objdump", &["--disassemble", "--line-numbers", file], scratch)?;
        ensure!(LINES.iter().all(|line| listing.contains(&format!("tally.cu:{line}\n"))), "{file} lacks a line");
    }
    Ok(())
}
