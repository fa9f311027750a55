//! The AMD simulator, judged by LLVM's tools.
//!
//! On llc's code for a kernel it must give the interpreter's answer and name each instruction as `llvm-objdump` does.
//! With any one wait or hazard `s_nop` taken out of that code, it must fail.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use warpsmith_sim::amdgcn::{self, CodeObject};
use warpsmith_sim::launch::{Buffer, Element, Launch, Outcome};
use warpsmith_sim::runtime::{FaultKind, Limits, RunError, junk};

use crate::tools;

pub const PROCESSORS: [&str; 2] = ["gfx942", "gfx1100"];

/// It has one block, so every instruction runs, and none of the waits that llc adds only to be safe.
const KERNEL: &str = include_str!("amd_simulator.ll");

pub struct Llvm<'a> {
    processor: &'a str,
    scratch: &'a Path,
}

impl<'a> Llvm<'a> {
    pub fn new(processor: &'a str, scratch: &'a Path) -> Self {
        Llvm { processor, scratch }
    }

    fn tool(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(tools::llvm_tool(name, None)?);
        command.arg(format!("--mcpu={}", self.processor));
        Ok(command)
    }

    fn link(&self, assembly: &str) -> Result<PathBuf> {
        let (object, linked) = (self.scratch.join("kernel.o"), self.scratch.join("kernel.hsaco"));
        let flags = ["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-o"];
        tools::pipe(self.tool("llvm-mc")?.args(flags).arg(&object), assembly.as_bytes())?;
        tools::pipe(
            Command::new(tools::llvm_tool("ld.lld", None)?).arg("-shared").arg(object).arg("-o").arg(&linked),
            &[],
        )?;
        Ok(linked)
    }

    /// Returns how many waits and `s_nop`s were taken out.
    pub fn check_simulator(&self) -> Result<usize> {
        let words = Buffer::from_bits(Element::U32, (0..1024).map(|seed| junk(seed) >> 33));
        let launch = Launch::new("k", [1; 3], [128, 1, 1]).arg(words.clone()).arg(words);
        let simulate = |path: &Path| anyhow::Ok(amdgcn::run(&fs::read(path)?, &launch, Limits::default()));
        let assembly = tools::pipe(self.tool("llc")?.arg("-O3"), KERNEL.as_bytes())?;
        let linked = self.link(&assembly)?;
        launch.compare(&simulate(&linked)??, &self.interpret(&launch)?)?;
        self.compare_names(&linked)?;

        let lines = Vec::from_iter(assembly.lines());
        let is_remedy = |line: &str| ["s_waitcnt", "s_nop"].iter().any(|name| line.trim_start().starts_with(name));
        let remedies = Vec::from_iter((0..lines.len()).filter(|&index| is_remedy(lines[index])));
        for &index in &remedies {
            let without = [&lines[..index], &lines[index + 1..]].concat().join("\n");
            match simulate(&self.link(&without)?)? {
                Err(RunError::Fault(fault))
                    if matches!(fault.kind, FaultKind::MissingWait(_) | FaultKind::Hazard(_)) => {}
                _ => bail!("no rule is broken without `{}`, before `{}`", lines[index].trim(), lines[index + 1].trim()),
            }
        }
        let hazard_remedy = if self.processor == "gfx942" { "s_nop" } else { "s_waitcnt_depctr" };
        ensure!(assembly.contains(hazard_remedy), "llc's code has no `{hazard_remedy}` to take out");
        Ok(remedies.len())
    }

    fn interpret(&self, launch: &Launch) -> Result<Outcome> {
        let layout = |_: &str, own: &str| Ok(warpsmith_ir::DataLayout::parse(own)?);
        let module = warpsmith_llvm::read(
            KERNEL.as_bytes(),
            &warpsmith_llvm::ReadOptions { keep_names: true, layout: &layout },
        )?;
        Ok(warpsmith_sim::interpreter::run(&module, self.processor, launch, Limits::default())?)
    }

    fn compare_names(&self, linked: &Path) -> Result<()> {
        let listing = tools::pipe(self.tool("llvm-objdump")?.arg("-d").arg(linked), &[])?;
        for (address, name) in CodeObject::load(&fs::read(linked)?)?.instructions() {
            let (name, place) = (name?, format!("// {address:012X}:"));
            let theirs = listing.lines().find(|line| line.contains(&place)).unwrap_or_default();
            ensure!(name.split(" :: ").all(|name| theirs.contains(name)), "`{name}` is `{theirs}` to llvm-objdump");
        }
        Ok(())
    }

    /// The simulator's tests take their machine code from a list, which must be what `llvm-mc` says.
    pub fn check_encodings(&self) -> Result<()> {
        let list = tools::root().join(format!("crates/sim/tests/amdgcn/encodings/{}.txt", self.processor));
        let list = fs::read_to_string(list)?;
        // To the assembler, the listed bytes are a comment.
        let listing = tools::pipe(self.tool("llvm-mc")?.args(["-triple=amdgcn", "-show-encoding"]), list.as_bytes())?;
        let mut encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
        for line in list.lines() {
            let bytes = encodings.next().unwrap_or_default().replace("0x", "").replace(',', " ");
            ensure!(line.ends_with(&format!(" ; {bytes}")), "llvm-mc gives {bytes} for {line}");
        }
        Ok(())
    }
}
