//! `cargo xtask bench`: warpsmith's CPU time beside LLVM's.
//!
//! On a small module most of an LLVM tool's time is its start-up, which a program that links LLVM pays only once. So
//! that is taken off LLVM's time. Nothing is taken off ours. A whole compile is also timed as a call of the library in
//! this process, which has no start-up either, but has the system's allocator instead of the command's own.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use warpsmith::Options;

use crate::tools::{self, geometric_mean};

#[derive(clap::Args)]
pub struct Arguments {
    /// Every .ll and .bc under this folder is compiled [default: the examples]
    folder: Option<PathBuf>,
    #[arg(long, default_value = "sm_90")]
    arch: String,
    /// Features for both compilers, such as +ptx87
    #[arg(long)]
    features: Option<String>,
    /// Optimize too: time `warpsmith compile` and the library beside opt and llc
    #[arg(long)]
    whole: bool,
    /// Take the best of this many runs
    #[arg(long, default_value = "5")]
    runs: NonZeroU32,
    /// LLVM's llc [default: llc-22, or llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// LLVM's opt [default: opt-22, or opt]
    #[arg(long, value_name = "PATH")]
    opt: Option<PathBuf>,
    /// A warpsmith that is built already; the library is then this program's [default: build a release of both]
    #[arg(long, value_name = "PATH")]
    warpsmith: Option<PathBuf>,
}

/// Milliseconds of CPU time.
struct Times {
    command: f64,
    library: Option<f64>,
    llvm: f64,
}

struct Bench<'a> {
    arguments: &'a Arguments,
    warpsmith: &'a Path,
    llc: PathBuf,
    /// Only for whole compiles.
    opt: Option<PathBuf>,
    scratch: &'a Path,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let folder = self.folder.clone().unwrap_or_else(|| tools::root().join("examples"));
        let modules = tools::modules_under(&folder)?;
        ensure!(!modules.is_empty(), "there is no .ll or .bc file under {}", folder.display());
        let llc = tools::llvm_tool("llc", self.llc.clone())?;
        let opt = self.whole.then(|| tools::llvm_tool("opt", self.opt.clone())).transpose()?;
        let Some(warpsmith) = &self.warpsmith else { return restart_in_release() };
        let scratch = tempfile::tempdir()?;
        let bench = Bench { arguments: &self, warpsmith, llc, opt, scratch: scratch.path() };

        let empty = scratch.path().join("empty.ll");
        let triple = if self.is_for_amd() { "amdgcn-amd-amdhsa" } else { "nvptx64-nvidia-cuda" };
        std::fs::write(&empty, format!("target triple = \"{triple}\"\n"))?;
        let start_up = bench.measure(&empty)?;
        println!("Start-up, on an empty module: LLVM {:.2} ms, warpsmith {:.2} ms\n", start_up.llvm, start_up.command);

        println!("{:>10} {:>10} {:>10}  module", "command ms", "library ms", "LLVM ms");
        let mut measured = Vec::new();
        for module in &modules {
            let name = module.strip_prefix(&folder)?.display();
            match bench.measure(module) {
                Ok(times) => {
                    let library = times.library.map_or("-".into(), |time| format!("{time:.2}"));
                    println!("{:>10.2} {library:>10} {:>10.2}  {name}", times.command, times.llvm);
                    measured.push(times);
                }
                Err(cause) => println!("refused: {name}: {cause:#}"),
            }
        }
        ensure!(!measured.is_empty(), "no module was compiled by both");

        println!("\nGeometric mean of LLVM's time over ours:");
        let summarize = |what: &str, ratio: &dyn Fn(&Times) -> Option<f64>| {
            let ratios: Vec<f64> = measured.iter().filter_map(ratio).filter(|&ratio| ratio > 0.0).collect();
            if !ratios.is_empty() {
                println!("{:>10.1} on {} modules, {what}", geometric_mean(&ratios), ratios.len());
            }
        };
        summarize("as whole processes", &|times| Some(times.llvm / times.command));
        summarize("less LLVM's start-up", &|times| Some((times.llvm - start_up.llvm) / times.command));
        summarize("less LLVM's start-up, in the library", &|times| Some((times.llvm - start_up.llvm) / times.library?));
        Ok(())
    }

    fn is_for_amd(&self) -> bool {
        self.arch.starts_with("gfx")
    }
}

impl Bench<'_> {
    fn measure(&self, module: &Path) -> Result<Times> {
        let Arguments { arch, features, .. } = self.arguments;
        let with_flags = |mut tool: Command| {
            tool.args(["-O3", &format!("-mcpu={arch}")]);
            tool.args(features.iter().map(|features| format!("-mattr={features}")));
            tool
        };
        let generate = |tool: Command, input: &Path| {
            let mut tool = with_flags(tool);
            tool.args(self.arguments.is_for_amd().then_some("-filetype=obj"));
            self.time_compiler(tool, input)
        };
        let mut ours = Command::new(self.warpsmith);
        let Some(opt) = &self.opt else {
            ours.arg("llc");
            let llvm = generate(Command::new(&self.llc), module)?;
            return Ok(Times { command: generate(ours, module)?, library: None, llvm });
        };

        ours.args(["compile", "--no-libdevice", "--arch", arch]);
        ours.args(features.iter().map(|features| format!("--features={features}")));
        let command = self.time_compiler(ours, module)?;

        let source = std::fs::read(module)?;
        let options = Options::new().arch(arch).features(features.as_deref().unwrap_or(""));
        let library = self.best_time(|| Ok(warpsmith::compile(&source, &options).map(drop)?))?;

        let optimized = self.scratch.join("optimized.bc");
        let optimizing = self.time_tool(with_flags(Command::new(opt)), module, &optimized)?;
        let llvm = optimizing + generate(Command::new(&self.llc), &optimized)?;
        Ok(Times { command, library: Some(library), llvm })
    }

    fn time_compiler(&self, compiler: Command, input: &Path) -> Result<f64> {
        let output = self.scratch.join("code");
        let time = self.time_tool(compiler, input, &output)?;
        // Without a triple, llc may compile for the host.
        let mark = if self.arguments.is_for_amd() { "AMDGPU" } else { ".target sm_" };
        let code = std::fs::read(output)?;
        ensure!(String::from_utf8_lossy(&code).contains(mark), "the code is not for {}", self.arguments.arch);
        Ok(time)
    }

    fn time_tool(&self, mut tool: Command, input: &Path, output: &Path) -> Result<f64> {
        tool.arg(input).arg("-o").arg(output);
        self.best_time(|| tools::pipe(&mut tool, &[]).map(drop))
    }

    fn best_time(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut best = f64::INFINITY;
        for _ in 0..self.arguments.runs.get() {
            let before = cpu_microseconds()?;
            work()?;
            best = best.min((cpu_microseconds()? - before) as f64 / 1000.0);
        }
        Ok(best)
    }
}

/// The library is linked into this program, so that must be a release build too.
fn restart_in_release() -> Result<()> {
    let built = tools::cargo().args(["build", "--release", "--package", "warpsmith", "--package", "xtask"]).status()?;
    ensure!(built.success(), "the release build fails");
    let this = std::env::current_exe()?;
    let release = this.ancestors().nth(2).context("xtask is not in a target folder")?.join("release");
    let mut again = Command::new(release.join("xtask"));
    again.args(std::env::args_os().skip(1)).arg("--warpsmith").arg(release.join("warpsmith"));
    std::process::exit(again.status()?.code().unwrap_or(1));
}

/// User and system time of this process and of all its children that have ended.
#[cfg(unix)]
fn cpu_microseconds() -> Result<i64> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let time = |who| getrusage(who).map(|usage| (usage.user_time() + usage.system_time()).num_microseconds());
    Ok(time(UsageWho::RUSAGE_SELF)? + time(UsageWho::RUSAGE_CHILDREN)?)
}

#[cfg(not(unix))]
fn cpu_microseconds() -> Result<i64> {
    anyhow::bail!("measuring CPU time needs Unix")
}
