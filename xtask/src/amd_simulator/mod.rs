//! The AMD simulator, judged by LLVM's tools.
//!
//! On llc's code for a kernel it must give the interpreter's answer and name each instruction as `llvm-objdump` does.
//! With any one wait taken out of that code, or any `s_nop` made shorter, it must fail.

mod opcodes;
mod variant;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use warpsmith_sim::amdgcn::CodeObject;
use warpsmith_sim::launch::{Buffer, Element, Launch, Outcome};
use warpsmith_sim::runtime::{FaultKind, Limits, RunError, junk};

pub use self::variant::Variant;
use crate::amd_runs::cases::{self, Gpu};
use crate::tools;

pub const PROCESSORS: [&str; 2] = ["gfx942", "gfx1100"];

/// One processor for each instruction set.
pub const INSTRUCTION_SETS: [&str; 10] =
    ["gfx900", "gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1150", "gfx1200", "gfx1250"];

/// It has one block, so every instruction runs, and none of the waits that llc adds only to be safe.
const KERNEL: &str = include_str!("kernel.ll");

fn load(path: &Path) -> Result<CodeObject> {
    Ok(CodeObject::load(&fs::read(path)?)?.tolerating_llvm())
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

    /// A tool that names the halves of gfx12's VGPRs, as it does gfx11's unasked.
    fn true16_tool(&self, name: &str) -> Result<Command> {
        let mut command = self.tool(name)?;
        command.args(self.variant.name.starts_with("gfx12").then_some("--mattr=+real-true16"));
        Ok(command)
    }

    /// A relocatable object, which the simulator links itself.
    fn assemble(&self, assembly: &str) -> Result<PathBuf> {
        let object = self.scratch.join("kernel.o");
        let flags = ["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-o"];
        tools::pipe(self.tool("llvm-mc")?.args(flags).arg(&object), assembly.as_bytes())?;
        Ok(object)
    }

    /// The text of each instruction, by its address.
    fn disassemble(&self, object: &Path) -> Result<BTreeMap<u64, String>> {
        let listing = tools::pipe(self.true16_tool("llvm-objdump")?.args(["-d", "-z"]).arg(object), &[])?;
        let lines = listing.lines().filter_map(|line| {
            let (text, comment) = line.split_once("// ")?;
            Some((u64::from_str_radix(comment.split_once(':')?.0, 16).ok()?, text.trim().into()))
        });
        Ok(lines.collect())
    }

    /// Returns how many waits and `s_nop`s were weakened.
    pub fn check_simulator(&self) -> Result<usize> {
        let words = Buffer::from_bits(Element::U32, (0..1024).map(|seed| junk(seed) >> 33));
        let launch = Launch::new("k", [1; 3], [128, 1, 1]).arg(words.clone()).arg(words);
        let assembly = tools::pipe(self.tool("llc")?.arg("-O3"), KERNEL.as_bytes())?;
        let object = self.assemble(&assembly)?;
        launch.compare(&load(&object)?.run(&launch, Limits::default())?, &self.interpret(&launch)?)?;
        self.compare_names(&object)?;
        let mut count = self.weaken_each(&assembly, &launch, &["s_wait", "s_nop"])?;

        let gpu = Gpu { name: &self.variant.name, wave_size: self.variant.wave_size() };
        for case in cases::all(gpu).iter().filter(|case| case.name.starts_with("mfma") || case.name == "dpp.scan") {
            let assembly = tools::pipe(self.tool("llc")?.arg("-O3"), case.ir.as_bytes())?;
            count += self.weaken_each(&assembly, &case.launch, &["s_nop"]).context(case.name.clone())?;
        }
        ensure!(count > 0, "llc's code has no wait to take out");
        Ok(count)
    }

    /// Takes out each of these instructions in turn, or one wait state of a longer `s_nop`, and requires a fault.
    fn weaken_each(&self, assembly: &str, launch: &Launch, remedies: &[&str]) -> Result<usize> {
        let lines = Vec::from_iter(assembly.lines().map(str::trim_end));
        let is_remedy = |&index: &usize| remedies.iter().any(|name| lines[index].trim_start().starts_with(name));
        let remedies = Vec::from_iter((0..lines.len()).filter(is_remedy));
        for &index in &remedies {
            let states = lines[index].trim().strip_prefix("s_nop ").and_then(|count| count.parse::<u32>().ok());
            let weaker =
                states.and_then(|count| count.checked_sub(1)).map_or(String::new(), |less| format!("s_nop {less}"));
            let changed = [&lines[..index], &[&weaker], &lines[index + 1..]].concat().join("\n");
            match load(&self.assemble(&changed)?)?.run(launch, Limits::default()) {
                Err(RunError::Fault(fault))
                    if matches!(fault.kind, FaultKind::MissingWait(_) | FaultKind::Hazard(_)) => {}
                _ => bail!(
                    "no rule is broken with less than `{}`, before `{}`",
                    lines[index].trim(),
                    lines[index + 1].trim()
                ),
            }
        }
        Ok(remedies.len())
    }

    fn interpret(&self, launch: &Launch) -> Result<Outcome> {
        let layout = |_: &str, stated: &str| Ok(warpsmith_ir::DataLayout::parse(stated)?);
        let module = warpsmith_llvm::read(
            KERNEL.as_bytes(),
            &warpsmith_llvm::ReadOptions {
                keep_names: true,
                keep_variables: false,
                keep_alignments: true,
                layout: &layout,
            },
        )?;
        Ok(warpsmith_sim::interpreter::run(&module, &self.variant.name, launch, Limits::default())?)
    }

    /// The simulator must know every instruction in a code object, by the name that `llvm-objdump` gives it.
    pub fn compare_names(&self, path: &Path) -> Result<()> {
        let theirs = self.disassemble(path)?;
        for (address, name) in load(path)?.instructions() {
            let theirs = theirs.get(&address).map_or("", String::as_str);
            let name = name.with_context(|| format!("`{theirs}`"))?;
            ensure!(name.split(" :: ").all(|name| theirs.contains(name)), "`{name}` is `{theirs}` to llvm-objdump");
        }
        Ok(())
    }

    /// The simulator's tests take their machine code from a list, which must be what `llvm-mc` says.
    pub fn check_encodings(&self) -> Result<()> {
        let list = tools::root().join(format!("crates/sim/tests/amdgcn/encodings/{}.txt", self.variant.name));
        let list = if list.exists() { fs::read_to_string(list)? } else { String::new() };
        // To the assembler, the listed bytes are a comment.
        let listing =
            tools::pipe(self.true16_tool("llvm-mc")?.args(["-triple=amdgcn", "-show-encoding"]), list.as_bytes())?;
        let mut encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
        for line in list.lines() {
            let bytes = encodings.next().unwrap_or_default().replace("0x", "").replace(',', " ");
            ensure!(line.ends_with(&format!(" ; {bytes}")), "llvm-mc gives {bytes} for {line}");
        }
        Ok(())
    }
}
