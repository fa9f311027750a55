//! `cargo xtask gpu`: how fast the examples run, compiled by warpsmith and by llc. A wrong answer is an error.

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use warpsmith::Options;
use warpsmith_sim::cuda;
use warpsmith_sim::launch::Launch;
use warpsmith_sim::ptx::Program;

use crate::examples::{EXAMPLES, Example};
use crate::tools;

#[derive(clap::Args)]
pub struct Arguments {
    /// The driver compiles this processor's PTX for any later one
    #[arg(long, default_value = "sm_75")]
    arch: String,
    #[arg(long, value_enum, default_value = "cuda")]
    device: Device,
    /// Take the median of this many runs on a GPU
    #[arg(long, default_value = "21")]
    repeat: NonZeroU32,
    /// LLVM's llc [default: llc-22, or llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Compile nothing, and take the PTX that `gpu-kit` has put in this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["arch", "llc"])]
    code: Option<PathBuf>,
}

/// An example as each compiler makes it.
pub struct Code {
    ours: String,
    llc: String,
}

impl Code {
    pub fn compile(example: &Example, arch: &str, llc: &Path) -> Result<Self> {
        let mut command = Command::new(llc);
        command.args(["-O3", &format!("-mcpu={arch}"), "-o", "-"]).arg(example.path());
        Ok(Self { ours: example.compile(&Options::new().arch(arch))?, llc: tools::pipe(&mut command, &[])? })
    }

    fn path(folder: &Path, example: &Example, compiler: &str) -> PathBuf {
        folder.join(format!("{}.{compiler}.ptx", example.name))
    }

    pub fn write(&self, folder: &Path, example: &Example) -> Result<()> {
        fs::write(Self::path(folder, example, "warpsmith"), &self.ours)?;
        Ok(fs::write(Self::path(folder, example, "llc"), &self.llc)?)
    }

    fn read(folder: &Path, example: &Example) -> Result<Self> {
        let read = |compiler: &str| {
            let path = Self::path(folder, example, compiler);
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        Ok(Self { ours: read("warpsmith")?, llc: read("llc")? })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Device {
    /// The first GPU, at full size, in microseconds
    Cuda,
    /// The simulator, at a small size, in instructions issued
    Sim,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let on_gpu = self.device == Device::Cuda;
        let unit = if on_gpu { "microseconds" } else { "instructions" };
        println!("{unit:<12} {:>10} {:>10} {:>10} {:>6}", "size", "warpsmith", "llc", "ratio");
        let mut ratios = Vec::new();
        for example in EXAMPLES {
            let name = example.name;
            let size = if on_gpu { example.full } else { example.small };
            let launch = (example.launch)(size);
            let code = match &self.code {
                Some(folder) => Code::read(folder, &example)?,
                None => Code::compile(&example, &self.arch, &tools::llvm_tool("llc", self.llc.clone())?)?,
            };
            let ours = self.cost(&code.ours, &launch).with_context(|| format!("warpsmith's {name}"))?;
            let theirs = self.cost(&code.llc, &launch).with_context(|| format!("llc's {name}"))?;
            let digits = usize::from(on_gpu);
            println!("{name:<12} {size:>10} {ours:>10.digits$} {theirs:>10.digits$} {:>6.3}", ours / theirs);
            ratios.push(ours / theirs);
        }
        println!("\nEvery answer is right. Geometric mean of ours over llc's: {:.3}", tools::geometric_mean(&ratios));
        Ok(())
    }

    fn cost(&self, ptx: &str, launch: &Launch) -> Result<f64> {
        let outcome = match self.device {
            Device::Cuda => cuda::run(ptx, launch, self.repeat)?,
            Device::Sim => Program::parse(ptx)?.run(launch, Default::default())?,
        };
        launch.check(&outcome)?;
        let time = outcome.kernel_time.map(|time| time.as_secs_f64() * 1e6);
        time.or(outcome.instructions.map(|count| count as f64)).context("the device reports no cost")
    }
}
