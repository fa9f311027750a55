//! `warpsmith run`: one launch, in the interpreter, in a simulator or on a GPU.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use warpsmith_sim::launch::Launch;
use warpsmith_sim::runtime::Limits;

use super::{files, progress};
use crate::{Error, Options, execute};

#[derive(Args)]
pub struct Arguments {
    /// LLVM IR, which is interpreted, or PTX, an HSA code object or an R600 object from any compiler
    code: PathBuf,
    /// The processor, such as sm_80 or gfx1100; IR needs it
    #[arg(long)]
    arch: Option<String>,
    /// For IR: a library, such as libdevice, from which only what is used is taken
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    #[command(flatten)]
    launch: LaunchFile,
    /// Write each buffer as arg<N>.npy, and stats.json, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where to run; for cuda, IR is compiled first
    #[arg(long, value_enum, default_value = "sim")]
    device: Device,
    /// On a GPU, run this many times and report the median kernel time
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
}

#[derive(Args)]
pub struct LaunchFile {
    /// The kernel, its grid and its arguments
    #[arg(long, value_name = "FILE")]
    launch: PathBuf,
    /// Stop a simulation after this many instructions
    #[arg(long, value_name = "N", default_value_t = Limits::default().steps)]
    max_steps: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Device {
    /// The interpreter or the simulator
    Sim,
    /// An NVIDIA GPU, through its driver
    Cuda,
}

impl LaunchFile {
    pub fn read(&self) -> Result<(Launch, Limits), Error> {
        Ok((Launch::read(&self.launch).map_err(Error::input)?, Limits::steps(self.max_steps)))
    }
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        if self.repeat.is_some() && self.device != Device::Cuda {
            return Err(Error::usage("--repeat times a kernel, which needs --device cuda"));
        }
        let program = files::Program::read(std::slice::from_ref(&self.code), &self.link)?;
        let (launch, buffer_files) = Launch::read_with_paths(&self.launch.launch).map_err(Error::input)?;
        let limits = Limits::steps(self.launch.max_steps);
        let options = Options { arch: self.arch, libdevice_places: Some(files::own_environment()), ..Options::new() };
        let device = match self.device {
            Device::Sim => execute::Device::Simulator(limits),
            Device::Cuda => execute::Device::Cuda(self.repeat.unwrap_or(NonZeroU32::MIN)),
        };
        let progress = progress::start(format!("running {}", launch.kernel.escape_debug()), None);
        let (outcome, warning) = execute::execute(&program.inputs(), &options, &launch, device)?;
        drop(progress);
        warning.iter().for_each(files::warn);
        outcome.warnings.iter().for_each(files::warn);
        let timing = outcome.kernel_time.zip(self.repeat).map(|(time, runs)| format!("{time:?} (median of {runs})\n"));
        files::print([outcome.printed.as_str(), &timing.unwrap_or_default()].concat())?;
        if let Some(folder) = &self.out {
            let inputs = [vec![self.code, self.launch.launch], self.link, buffer_files].concat();
            files::write_folder(folder, &Vec::from_iter(outcome.files()), &inputs)?;
        }
        launch.check(&outcome).map_err(Error::input)
    }
}
