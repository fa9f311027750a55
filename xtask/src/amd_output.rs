//! Our AMD output, judged by LLVM's tools: `llvm-mc` must make of our assembly the bytes that our encoder does, and what
//! `ld.lld` makes of our object must give the same answer as our own code object.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use warpsmith::Emit;
use warpsmith_amdgcn::{Subtarget, sample_instructions};
use warpsmith_fuzz::Case;

use crate::tools;

fn assembler(processor: &str) -> Result<Command> {
    let mut command = Command::new(tools::llvm_tool("llvm-mc", None)?);
    command.args(["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={processor}")]);
    Ok(command)
}

/// Compares every row of the instruction table, and returns how many instructions that took.
pub fn check_table(processor: &str) -> Result<usize> {
    let samples = sample_instructions(Subtarget::named(processor)?);
    let source: String = samples.iter().flat_map(|sample| [&sample.0, "\n"]).collect();
    let listing = tools::pipe(assembler(processor)?.arg("-show-encoding"), source.as_bytes())?;
    let encodings: Vec<&str> =
        listing.lines().filter_map(|line| line.split_once("; encoding: [")?.1.strip_suffix(']')).collect();
    ensure!(encodings.len() == samples.len(), "llvm-mc made {} instructions of {}", encodings.len(), samples.len());
    let mut differences = Vec::new();
    for ((text, words), theirs) in samples.iter().zip(encodings) {
        let ours: Vec<String> =
            words.iter().flat_map(|word| word.to_le_bytes()).map(|byte| format!("{byte:#04x}")).collect();
        let ours = ours.join(",");
        differences.extend((ours != theirs).then(|| format!("`{text}` is {theirs} to llvm-mc, and {ours} to us")));
    }
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(samples.len())
}

/// Links an object, and returns the code object and a dump of all that it loads.
fn link(object: &Path) -> Result<(Vec<u8>, String)> {
    let linked = object.with_extension("hsaco");
    tools::pipe(
        Command::new(tools::llvm_tool("ld.lld", None)?).arg("-shared").arg(object).arg("-o").arg(&linked),
        &[],
    )?;
    let mut dump = Command::new(tools::llvm_tool("llvm-objdump", None)?);
    dump.args(["--full-contents", "-j", ".text", "-j", ".rodata", "-j", ".data", "-j", ".note", "-"]);
    let bytes = fs::read(linked)?;
    let contents = tools::pipe(&mut dump, &bytes)?;
    Ok((bytes, contents))
}

pub fn check_kernel(case: &Case, scratch: &Path) -> Result<()> {
    let compile = |emit: Emit| anyhow::Ok(warpsmith::compile(case.ir.as_bytes(), &case.options()?.emit(emit))?.code);
    let ours = scratch.join("ours.o");
    let theirs = scratch.join("theirs.o");
    fs::write(&ours, compile(Emit::Object)?)?;
    tools::pipe(assembler(&case.settings.arch)?.args(["-filetype=obj", "-o"]).arg(&theirs), &compile(Emit::Assembly)?)?;
    let (linked, ours) = link(&ours)?;
    let (_, theirs) = link(&theirs)?;
    let difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
    ensure!(ours == theirs, "our object and llvm-mc's differ: {difference:?}");
    Ok(warpsmith_fuzz::judge(case, &move |_| Ok(linked.clone()))?)
}
