//! `warpsmith run`: one launch, in the interpreter, in a simulator or on a GPU.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use warpsmith_sim::launch as sim;
use warpsmith_sim::runtime::Limits;

use super::{files, progress};
use crate::run::execute;
use crate::{Error, Launch, Options};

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
    /// Fail on data races, reads of uninitialized memory and barriers that not all threads reach; IR is compiled first
    #[arg(long)]
    sanitize: bool,
    /// Simulate blocks on at most this many threads, with the same result [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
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
    /// The launch, and the files of its buffers.
    pub fn read(&self) -> Result<(Launch, Vec<PathBuf>), Error> {
        let (spec, buffer_files) = sim::Launch::read_with_paths(&self.launch).map_err(Error::input)?;
        Ok((Launch::of(spec).max_steps(self.max_steps), buffer_files))
    }
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        if self.repeat.is_some() && self.device != Device::Cuda {
            return Err(Error::usage("--repeat times a kernel, which needs --device cuda"));
        }
        let program = files::Program::read(std::slice::from_ref(&self.code), &self.link)?;
        let (mut launch, buffer_files) = self.launch.read()?;
        let mut options = Options { libdevice_places: Some(files::own_environment()), ..Options::new() };
        options.common.arch = self.arch;
        launch.gpu_runs = (self.device == Device::Cuda).then_some(self.repeat.unwrap_or(NonZeroU32::MIN));
        launch.limits.sanitize = self.sanitize;
        launch.limits.threads = self.jobs.map_or(0, NonZeroUsize::get);
        let progress = progress::start(format!("running {}", launch.spec.kernel.escape_debug()), None);
        let outcome = execute(&program.inputs(), &options, &launch)?;
        drop(progress);
        outcome.warnings.iter().for_each(files::warn);
        let timing = outcome.kernel_time.zip(self.repeat).map(|(time, runs)| format!("{time:?} (median of {runs})\n"));
        files::print([outcome.printed.as_str(), &timing.unwrap_or_default()].concat())?;
        if let Some(folder) = &self.out {
            let inputs = [vec![self.code, self.launch.launch], self.link, buffer_files].concat();
            files::write_folder(folder, &Vec::from_iter(outcome.files()), &inputs)?;
        }
        launch.spec.check(&outcome).map_err(Error::input)
    }
}
