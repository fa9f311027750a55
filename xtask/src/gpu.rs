//! `cargo xtask gpu`: how fast the examples run, compiled by warpsmith and by llc. A wrong answer is an error.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use warpsmith::Options;
use warpsmith_sim::cuda;
use warpsmith_sim::launch::Launch;
use warpsmith_sim::ptx::Program;

use crate::examples::EXAMPLES;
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
        let llc = tools::llvm_tool("llc", self.llc.clone())?;
        let on_gpu = self.device == Device::Cuda;
        let unit = if on_gpu { "microseconds" } else { "instructions" };
        println!("{unit:<12} {:>10} {:>10} {:>10} {:>6}", "size", "warpsmith", "llc", "ratio");
        let mut ratios = Vec::new();
        for example in EXAMPLES {
            let (name, size) = (example.name, if on_gpu { example.full } else { example.small });
            let launch = (example.launch)(size);
            let ours = example.compile(&Options::new().arch(&self.arch))?;
            let mut command = Command::new(&llc);
            command.args(["-O3", &format!("-mcpu={}", self.arch), "-o", "-"]).arg(example.path());
            let theirs = tools::pipe(&mut command, &[])?;
            let ours = self.cost(&ours, &launch).with_context(|| format!("warpsmith's {name}"))?;
            let theirs = self.cost(&theirs, &launch).with_context(|| format!("llc's {name}"))?;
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
