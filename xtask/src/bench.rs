//! `cargo xtask bench`: the CPU time of `warpsmith llc` beside LLVM's, as whole processes.
//!
//! On a small module most of llc's time is its start-up, which a program that links LLVM pays only once. So each ratio
//! is also given with that taken off llc's time. Nothing is taken off ours.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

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
    /// Take the best of this many runs
    #[arg(long, default_value = "5")]
    runs: NonZeroU32,
    /// LLVM's llc [default: llc-22, or llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// A warpsmith that is built already [default: build a release]
    #[arg(long, value_name = "PATH")]
    warpsmith: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let folder = self.folder.clone().unwrap_or_else(|| tools::root().join("examples"));
        let modules = tools::modules_under(&folder)?;
        ensure!(!modules.is_empty(), "there is no .ll or .bc file under {}", folder.display());
        let llc = tools::llvm_tool("llc", self.llc.clone())?;
        let warpsmith = self.warpsmith.clone().map_or_else(build_release, Ok)?;
        let scratch = tempfile::tempdir()?;
        let empty = scratch.path().join("empty.ll");
        let output = scratch.path().join("out.ptx");
        std::fs::write(&empty, "target triple = \"nvptx64-nvidia-cuda\"\n")?;
        let ours = |module: &Path| self.milliseconds(Command::new(&warpsmith).arg("llc"), module, &output);
        let theirs = |module: &Path| self.milliseconds(&mut Command::new(&llc), module, &output);
        let start_up = theirs(&empty)?;
        println!("Start-up, on an empty module: llc {start_up:.2} ms, warpsmith {:.2} ms\n", ours(&empty)?);

        println!("{:>12} {:>10} {:>7} {:>14}  module", "warpsmith ms", "llc ms", "ratio", "less start-up");
        let mut whole = Vec::new();
        let mut net = Vec::new();
        let mut refused = Vec::new();
        for module in &modules {
            let name = module.strip_prefix(&folder)?.display();
            match ours(module).and_then(|ours| Ok((ours, theirs(module)?))) {
                Ok((ours, theirs)) => {
                    let beyond = (theirs > start_up).then(|| (theirs - start_up) / ours);
                    let shown = beyond.map_or("-".into(), |ratio| format!("{ratio:.1}"));
                    println!("{ours:>12.2} {theirs:>10.2} {:>7.1} {shown:>14}  {name}", theirs / ours);
                    whole.push(theirs / ours);
                    net.extend(beyond);
                }
                Err(cause) => refused.push(format!("{name}: {cause:#}")),
            }
        }
        refused.iter().for_each(|line| println!("refused: {line}"));
        ensure!(!whole.is_empty(), "no module was compiled by both");
        println!("\nGeometric mean of llc's time over ours: {:.1} on {} modules", geometric_mean(&whole), whole.len());
        if !net.is_empty() {
            println!("Less llc's start-up: {:.1} on the {} that outlast it", geometric_mean(&net), net.len());
        }
        Ok(())
    }

    fn milliseconds(&self, compiler: &mut Command, module: &Path, output: &Path) -> Result<f64> {
        compiler.args(["-O3", &format!("-mcpu={}", self.arch)]).arg(module).arg("-o").arg(output);
        compiler.args(self.features.iter().map(|features| format!("-mattr={features}")));
        (0..self.runs.get()).try_fold(f64::INFINITY, |best, _| {
            let before = microseconds_of_children()?;
            let code = tools::pipe(compiler, &[]).and_then(|_| Ok(std::fs::read_to_string(output)?))?;
            // Without a triple, llc may compile for the host.
            ensure!(code.contains(".target sm_"), "{} writes no PTX", compiler.get_program().display());
            Ok(best.min((microseconds_of_children()? - before) as f64 / 1000.0))
        })
    }
}

fn build_release() -> Result<PathBuf> {
    let built = tools::cargo().args(["build", "--release", "--package", "warpsmith"]).status()?;
    ensure!(built.success(), "the release build fails");
    let this = std::env::current_exe()?;
    Ok(this.ancestors().nth(2).context("xtask is not in a target folder")?.join("release/warpsmith"))
}

/// User and system time of all the children that have ended.
#[cfg(unix)]
fn microseconds_of_children() -> Result<i64> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds())
}

#[cfg(not(unix))]
fn microseconds_of_children() -> Result<i64> {
    anyhow::bail!("measuring CPU time needs Unix")
}
