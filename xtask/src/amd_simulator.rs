//! The AMD simulator, judged by LLVM's tools.
//!
//! On llc's code for a kernel it must give the interpreter's answer and name each instruction as `llvm-objdump` does.
//! With any one wait or hazard `s_nop` taken out of that code, it must fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use warpsmith_sim::amdgcn::{self, CodeObject};
use warpsmith_sim::launch::{Buffer, Element, Launch, Outcome};
use warpsmith_sim::runtime::{FaultKind, Limits, RunError, junk};

use crate::tools;

pub const PROCESSORS: [&str; 2] = ["gfx942", "gfx1100"];

/// It has one block, so every instruction runs, and none of the waits that llc adds only to be safe.
const KERNEL: &str = include_str!("amd_simulator.ll");

/// A processor and its features, as in `gfx1100+wavefrontsize64:+cumode`.
#[derive(Clone)]
pub struct Variant {
    pub name: String,
    features: String,
}

impl<T: AsRef<str>> From<T> for Variant {
    fn from(text: T) -> Self {
        let text = text.as_ref();
        let (name, features) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
        Variant { name: name.into(), features: features.into() }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.features)
    }
}

impl Variant {
    pub fn is_rdna(&self) -> bool {
        self.name.starts_with("gfx1")
    }

    pub fn wave_size(&self) -> usize {
        if self.is_rdna() && !self.features.contains("+wavefrontsize64") { 32 } else { 64 }
    }

    pub fn features_flag(&self) -> Option<String> {
        (!self.features.is_empty()).then(|| format!("--mattr={}", self.features.replace(':', ",")))
    }

    /// The object file that `llc`, or a command with its flags, makes of some IR.
    pub fn compile(&self, llc: &mut Command, ir: &str) -> Result<Vec<u8>> {
        llc.arg(format!("-mcpu={}", self.name)).args(self.features_flag());
        tools::pipe_bytes(llc.args(["-filetype=obj", "-relocation-model=pic", "-", "-o", "-"]), ir.as_bytes())
    }
}

pub struct Llvm<'a> {
    variant: &'a Variant,
    scratch: &'a Path,
}

impl<'a> Llvm<'a> {
    pub fn new(variant: &'a Variant, scratch: &'a Path) -> Self {
        Llvm { variant, scratch }
    }

    fn tool(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(tools::llvm_tool(name, None)?);
        command.arg(format!("--mcpu={}", self.variant.name)).args(self.variant.features_flag());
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
        let hazard_remedy = if self.variant.name == "gfx942" { "s_nop" } else { "s_waitcnt_depctr" };
        ensure!(assembly.contains(hazard_remedy), "llc's code has no `{hazard_remedy}` to take out");
        Ok(remedies.len())
    }

    fn interpret(&self, launch: &Launch) -> Result<Outcome> {
        let layout = |_: &str, own: &str| Ok(warpsmith_ir::DataLayout::parse(own)?);
        let module = warpsmith_llvm::read(
            KERNEL.as_bytes(),
            &warpsmith_llvm::ReadOptions { keep_names: true, layout: &layout },
        )?;
        Ok(warpsmith_sim::interpreter::run(&module, &self.variant.name, launch, Limits::default())?)
    }

    /// The simulator must know every instruction in a code object, by the name that `llvm-objdump` gives it.
    pub fn compare_names(&self, path: &Path) -> Result<()> {
        let listing = tools::pipe(self.tool("llvm-objdump")?.arg("-d").arg(path), &[])?;
        let lines = listing.lines().filter_map(|line| {
            let (text, comment) = line.split_once("// ")?;
            Some((u64::from_str_radix(comment.split_once(':')?.0, 16).ok()?, text.trim()))
        });
        let theirs = BTreeMap::from_iter(lines);
        for (address, name) in CodeObject::load(&fs::read(path)?)?.instructions() {
            let theirs = theirs.get(&address).copied().unwrap_or_default();
            let name = name.with_context(|| format!("`{theirs}`"))?;
            ensure!(name.split(" :: ").all(|name| theirs.contains(name)), "`{name}` is `{theirs}` to llvm-objdump");
        }
        Ok(())
    }

    /// The simulator's tests take their machine code from a list, which must be what `llvm-mc` says.
    pub fn check_encodings(&self) -> Result<()> {
        let list = tools::root().join(format!("crates/sim/tests/amdgcn/encodings/{}.txt", self.variant.name));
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
