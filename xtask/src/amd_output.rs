//! Our AMD output, judged by LLVM's tools: `llvm-mc` must make of our assembly the bytes that our encoder does, and what
//! `ld.lld` makes of our object must give the same answer as our own code object.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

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

/// As `llvm-mc` lists them.
pub fn spelled_bytes(words: &[u32]) -> String {
    Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()).map(|byte| format!("{byte:#04x}"))).join(",")
}

/// The bytes that `llvm-mc` makes of each line, if it accepts the line as one instruction.
pub fn assemble_each(processor: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Option<String>>> {
    const END: &str = ".byte\t0";
    let mut source = tempfile::NamedTempFile::new()?;
    source
        .write_all(String::from_iter(lines.into_iter().map(|line| format!("{}\n{END}\n", line.as_ref()))).as_bytes())?;
    let listing = assembler(processor)?.arg("-show-encoding").arg(source.path()).stderr(Stdio::null()).output()?.stdout;
    let bytes = |part: &str| Some(part.split_once("; encoding: [")?.1.split_once(']')?.0.to_owned());
    let mut encodings = Vec::from_iter(String::from_utf8(listing)?.split(END).map(bytes));
    encodings.pop();
    Ok(encodings)
}

/// Compares every row of the instruction table, and returns how many instructions that took.
pub fn check_table(processor: &str) -> Result<usize> {
    let samples = sample_instructions(Subtarget::named(processor)?);
    let encodings = assemble_each(processor, samples.iter().map(|sample| &sample.0))?;
    ensure!(encodings.len() == samples.len(), "llvm-mc made {} instructions of {}", encodings.len(), samples.len());
    let mut differences = Vec::new();
    for ((text, words), theirs) in samples.iter().zip(encodings) {
        let ours = spelled_bytes(words);
        let theirs = theirs.unwrap_or_else(|| "no instruction".into());
        if ours != theirs {
            differences.push(format!("`{text}` is {theirs} to llvm-mc, and {ours} to us"));
        }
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
