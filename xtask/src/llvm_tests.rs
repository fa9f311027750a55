//! `cargo xtask llvm-tests`: how many of LLVM's own tests of code generation we compile, of those that llc does.
//!
//! Each file is compiled once, for the first processor in its `RUN` lines that we support. A file that names none is
//! still ordinary input, so it goes to a default processor. AMD's tests are compiled for HSA, whatever system they name.
//! llc is only asked about the files that we refuse, and those that it refuses too are not counted.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use indicatif::ProgressIterator;
use warpsmith_amdgcn::Subtarget;

use crate::tools;

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM's llvm/test/CodeGen/NVPTX and llvm/test/CodeGen/AMDGPU, or files of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Take only the tests that have a RUN line for this processor, and compile them for it
    #[arg(long)]
    arch: Option<String>,
    /// The program to test [default: the one beside this]
    #[arg(long, value_name = "PATH")]
    warpsmith: Option<PathBuf>,
    /// Fail if we compile less than this share
    #[arg(long, value_name = "PERCENT")]
    bar: Option<f64>,
    #[command(flatten)]
    build: tools::Build,
}

/// The conventions of the graphics pipeline's stages, and of the functions that they call.
const GRAPHICS: [&str; 11] = [
    "amdgpu_vs",
    "amdgpu_ls",
    "amdgpu_hs",
    "amdgpu_es",
    "amdgpu_gs",
    "amdgpu_ps",
    "amdgpu_cs",
    "amdgpu_cs_chain",
    "amdgpu_cs_chain_preserve",
    "amdgpu_gfx",
    "amdgpu_gfx_whole_wave",
];

/// What a `RUN` line of llc says about the machine.
struct Machine {
    triple: String,
    processor: Option<String>,
    features: Vec<String>,
}

impl Machine {
    /// `None` unless the line runs llc for NVIDIA's processors or AMD's GCN, and expects it to succeed.
    fn of(line: &str, module_triple: &str) -> Option<Self> {
        let command = line.split('|').map(str::trim).find(|command| command.starts_with("llc "))?;
        let words: Vec<&str> = command.split([' ', '=']).filter(|word| !word.is_empty()).collect();
        let values = |flag: &'static str| {
            let pairs = words.windows(2).filter(move |pair| pair[0].trim_start_matches('-') == flag);
            pairs.map(|pair| pair[1].trim_matches(['"', '\'']).to_owned())
        };
        let triple = values("mtriple").chain(values("march")).next().unwrap_or(module_triple.into());
        let this = Self { triple, processor: values("mcpu").next_back(), features: values("mattr").collect() };
        (this.is_amd() || this.triple.starts_with("nvptx")).then_some(this)
    }

    fn is_amd(&self) -> bool {
        self.triple.starts_with("amdgcn")
    }

    fn is_supported(&self) -> bool {
        let is_ours = |name: &String| Subtarget::named(name).is_ok();
        self.processor.as_ref().is_some_and(|name| !self.is_amd() || is_ours(name))
    }

    fn on_default_processor(self) -> Self {
        match self.is_amd() {
            true => Self { processor: Some("gfx942".into()), features: Vec::new(), ..self },
            false => Self { processor: Some("sm_80".into()), features: vec!["+ptx78".into()], ..self },
        }
    }

    fn flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.processor.iter().map(|name| format!("-mcpu={name}")));
        flags.extend(self.features.iter().map(|features| format!("-mattr={features}")));
        if self.is_amd() {
            flags.extend(["-mtriple=amdgcn-amd-amdhsa", "-filetype=obj", "-relocation-model=pic"].map(String::from));
        } else {
            flags.push(format!("-mtriple={}", self.triple));
        }
        flags
    }
}

/// A test's commands, with their continuation lines joined.
fn run_lines(source: &str) -> Vec<String> {
    let lines = source.lines().filter_map(|line| Some(line.strip_prefix(';')?.split_once("RUN:")?.1.trim()));
    let joined = Vec::from_iter(lines).join("\n").replace("\\\n", " ");
    joined.lines().map(String::from).collect()
}

fn is_graphics(source: &str) -> bool {
    let code = source.lines().map(|line| line.split(';').next().unwrap_or(line));
    code.flat_map(str::split_whitespace).any(|word| GRAPHICS.contains(&word))
}

/// A complaint without the names and numbers that are particular to one file. An intrinsic keeps its family.
fn kind_of(complaint: &str) -> String {
    let general = |word: &str| match word {
        _ if word.starts_with("@llvm.") => Vec::from_iter(word.split('.').take(3)).join("."),
        _ if word.starts_with(['@', '%']) => "NAME".into(),
        _ if word.starts_with(|first: char| first.is_ascii_digit()) => "N".into(),
        _ => word.into(),
    };
    let cause = complaint.split_once("): ").map_or(complaint, |(_, cause)| cause);
    Vec::from_iter(cause.split(' ').map(general)).join(" ")
}

#[derive(Default)]
struct Tally {
    compiled: usize,
    /// The files of each kind of refusal.
    refused: BTreeMap<String, Vec<String>>,
}

impl Tally {
    fn total(&self) -> usize {
        self.compiled + self.refused.values().map(Vec::len).sum::<usize>()
    }

    fn report(&self, vendor: &str) {
        let mut kinds = Vec::from_iter(&self.refused);
        kinds.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));
        for (kind, files) in kinds {
            println!("{:4} {kind}", files.len());
            for file in files {
                println!("       {file}");
            }
        }
        println!("{vendor}: {} of {}", self.compiled, self.total());
    }
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.build.restart_optimized()?;
        let llc = tools::llvm_tool("llc", None)?;
        let warpsmith = self.warpsmith.clone().unwrap_or(std::env::current_exe()?.with_file_name("warpsmith"));
        let mut nvidia = Tally::default();
        let mut amd = Tally::default();
        for path in self.files()?.iter().progress() {
            let source = fs::read(path)?;
            let Some(machine) = self.machine_for(&String::from_utf8_lossy(&source)) else { continue };
            let compile =
                |command: &mut Command| tools::pipe_bytes(command.args(machine.flags()).args(["-o", "-"]), &source);
            let tally = if machine.is_amd() { &mut amd } else { &mut nvidia };
            match compile(Command::new(&warpsmith).args(["llc", "-"])) {
                Ok(_) => tally.compiled += 1,
                Err(_) if compile(&mut Command::new(&llc)).is_err() => {}
                Err(complaint) => {
                    let file = format!("{} for {}", path.display(), machine.processor.unwrap_or_default());
                    tally.refused.entry(kind_of(&complaint.to_string())).or_default().push(file);
                }
            }
        }
        nvidia.report("NVPTX");
        amd.report("AMDGPU");
        let total = nvidia.total() + amd.total();
        ensure!(total > 0, "there is no such test");
        let share = 100.0 * (nvidia.compiled + amd.compiled) as f64 / total as f64;
        println!("warpsmith compiles {share:.1}% of {total} tests");
        ensure!(self.bar.is_none_or(|bar| share >= bar), "that is below the bar");
        Ok(())
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let under = |path: &Path| if path.is_dir() { tools::modules_under(path) } else { Ok(vec![path.into()]) };
        Ok(self.paths.iter().map(|path| under(path)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// `None` if the file is no test of compute code for llc.
    fn machine_for(&self, source: &str) -> Option<Machine> {
        if is_graphics(source) {
            return None;
        }
        let triple = source.lines().find_map(|line| line.strip_prefix("target triple = \"")?.strip_suffix('"'));
        let lines = run_lines(source);
        let machines = || lines.iter().filter_map(|line| Machine::of(line, triple.unwrap_or_default()));
        if self.arch.is_some() {
            return machines().find(|machine| machine.processor == self.arch);
        }
        machines().find(Machine::is_supported).or_else(|| machines().next().map(Machine::on_default_processor))
    }
}
