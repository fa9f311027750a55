//! `warpsmith run`: one launch, in the interpreter, in a simulator or on a GPU.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use warpsmith_ir::Module;
use warpsmith_sim::launch::{Launch, Outcome};
use warpsmith_sim::runtime::{Limits, RunError};
use warpsmith_sim::{amdgcn, cuda, interpreter, ptx, r600};

use super::files;
use crate::session::{Linking, Session};
use crate::{Error, Input, Options};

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
        Ok((Launch::read(&self.launch).map_err(Error::input)?, Limits { steps: self.max_steps }))
    }
}

/// PTX starts with `.version`, after any comments. No line of LLVM's text starts with a dot and ends without a colon.
fn as_ptx(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    let text = String::from_utf8_lossy(bytes);
    let is_version = |line: &str| line.trim_start_matches('\u{FEFF}').split_whitespace().next() == Some(".version");
    text.lines().any(is_version).then_some(text)
}

fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        if self.repeat.is_some() && self.device != Device::Cuda {
            return Err(Error::usage("--repeat times a kernel, which needs --device cuda"));
        }
        let (bytes, (launch, limits)) = (files::read(&self.code)?, self.launch.read()?);
        let name = files::name(&self.code);
        let on_gpu =
            |text: &str| cuda::run(text, &launch, self.repeat.unwrap_or(NonZeroU32::MIN)).map_err(Error::input);
        let options = Options { arch: self.arch.clone(), ..Options::new() }.input_name(&name);
        let libraries = files::Program::read(&[], &self.link)?;
        let inputs = [vec![Input::module(&name, &bytes)], libraries.inputs()].concat();
        let outcome = match (as_ptx(&bytes), self.device, &self.arch) {
            (ref text, ..) if !self.link.is_empty() && (text.is_some() || is_elf(&bytes)) => {
                return Err(Error::usage(format_args!("--link is for IR, and {name} is compiled already")));
            }
            (_, Device::Sim, arch) if is_elf(&bytes) => {
                simulate_code_object(&name, &bytes, arch.as_deref(), &launch, limits)?
            }
            (_, Device::Cuda, _) if is_elf(&bytes) => {
                return Err(Error::usage(format_args!("{name} is a code object, which --device cuda cannot run")));
            }
            (Some(text), Device::Sim, _) => simulate(&name, &text, &launch, limits)?,
            (Some(text), Device::Cuda, _) => on_gpu(&text)?,
            (None, _, None) => {
                return Err(Error::usage(format_args!(
                    "{name} is not PTX, so --arch must say which processor it is for"
                )));
            }
            (None, Device::Sim, Some(arch)) => {
                let (outcome, poison) =
                    interpret(&Session::link(&inputs, &options, Linking::Visible)?.module, arch, &launch, limits)?;
                poison.iter().for_each(files::warn);
                outcome
            }
            (None, Device::Cuda, _) => on_gpu(&String::from_utf8_lossy(&crate::compile_all(&inputs, &options)?.code))?,
        };
        let timing = outcome.kernel_time.zip(self.repeat).map(|(time, runs)| format!("{time:?} (median of {runs})\n"));
        files::write(Path::new("-"), [outcome.printed.as_str(), &timing.unwrap_or_default()].concat().as_bytes())?;
        self.out.iter().try_for_each(|folder| outcome.write(folder)).map_err(Error::input)?;
        launch.check(&outcome).map_err(Error::input)
    }
}

pub fn simulate(name: &str, text: &str, launch: &Launch, limits: Limits) -> Result<Outcome, Error> {
    let program = ptx::Program::parse(text).map_err(|cause| Error::input(format_args!("{name}: {cause}")))?;
    program.run(launch, limits).map_err(explain)
}

/// Runs an HSA code object or an R600 object, which must be for `arch` if that is given.
pub fn simulate_code_object(
    name: &str,
    bytes: &[u8],
    arch: Option<&str>,
    launch: &Launch,
    limits: Limits,
) -> Result<Outcome, Error> {
    let unloadable = |cause: &dyn std::error::Error| Error::input(format_args!("{name}: {cause}"));
    // A target id may go on with settings, as in `gfx942:xnack-`.
    let check_processor = |own: &str| match arch.filter(|arch| arch.split(':').next() != Some(own)) {
        Some(arch) => Err(Error::input(format_args!("{name} is code for {own}, not {arch}"))),
        None => Ok(()),
    };
    if r600::is_object(bytes) {
        let object = r600::Object::load(bytes).map_err(|cause| unloadable(&cause))?;
        check_processor(object.processor())?;
        return object.run(launch, limits).map_err(explain);
    }
    let object = amdgcn::CodeObject::load(bytes).map_err(|cause| unloadable(&cause))?;
    check_processor(object.processor())?;
    object.run(launch, limits).map_err(explain)
}

/// The outcome, and the fault of leaving poison in a buffer if the kernel did. Real libraries do, and work.
pub fn interpret(
    module: &Module,
    arch: &str,
    launch: &Launch,
    limits: Limits,
) -> Result<(Outcome, Option<Error>), Error> {
    let explain = |mut failure: RunError| {
        if let RunError::Fault(fault) = &mut failure
            && let Some(origin) = fault.origin
            && let Some(function) = &module.bodies[origin.function]
        {
            let instruction = warpsmith_llvm::print_instruction(module, function, origin.instruction);
            fault.instruction = format!("`{}` in {}", instruction.trim(), module.display(origin.function));
        }
        explain(failure)
    };
    let (outcome, poison) = interpreter::run_allowing_poison(module, arch, launch, limits).map_err(explain)?;
    Ok((outcome, poison.map(|fault| explain(fault.into()))))
}

/// What the kernel printed before a fault is shown with it.
fn explain(failure: RunError) -> Error {
    let error = Error::input(&failure);
    match failure {
        RunError::Fault(fault) => error.with_log(fault.printed),
        RunError::Launch(_) => error,
    }
}
