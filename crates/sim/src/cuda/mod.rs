//! Runs a launch on a real NVIDIA GPU, through the driver found at run time.

mod driver;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use driver::Context;

use crate::launch::{Launch, LaunchError, Outcome};

/// Why a launch did not run on the GPU.
#[derive(Debug, thiserror::Error)]
pub enum CudaError {
    #[error("no CUDA driver was found; running on a GPU needs NVIDIA's driver ({0})")]
    NoDriver(String),
    #[error("the CUDA driver lacks `{0}`; it must support CUDA 12.4 or later")]
    MissingFunction(&'static str),
    #[error("the CUDA driver refused the PTX: {0}")]
    Rejected(String),
    #[error("{function} failed: {description} (CUDA error {status})")]
    Driver { function: &'static str, status: i32, description: String },
    #[error(transparent)]
    Launch(#[from] LaunchError),
}

/// Runs `launch` from the module `ptx` on the first GPU, `repeat` times, and reports the median kernel time.
///
/// Every run starts from the launch's initial buffers. The outcome holds those of the first run, the only one that
/// also sees the module's variables as they were initialized. The driver itself writes what the kernel prints.
pub fn run(ptx: &str, launch: &Launch, repeat: NonZeroU32) -> Result<Outcome, CudaError> {
    launch.validate()?;
    if !launch.mappings.is_empty() || launch.is_cooperative || launch.variables.is_some() {
        let message = "mapped memory, cooperative launches and variables are only for the simulators";
        return Err(LaunchError::Invalid(message.into()).into());
    }
    let context = Context::open(driver::LIBRARY)?;
    let kernel = context.load(ptx, &launch.kernel)?;
    let mut addresses = BTreeMap::new();
    for (index, buffer) in launch.buffers() {
        addresses.insert(index, context.allocate(buffer.bytes().len())?);
    }
    let args = launch.arg_bytes(size_of::<u64>(), |index| addresses[&index]);
    let run_once = || {
        for (index, buffer) in launch.buffers() {
            context.upload(addresses[&index], buffer.bytes())?;
        }
        kernel.launch(launch, &args)
    };

    let mut times = vec![run_once()?];
    let mut buffers = BTreeMap::new();
    for (index, initial) in launch.buffers() {
        let mut buffer = initial.clone();
        context.download(addresses[&index], buffer.bytes_mut())?;
        buffers.insert(index, buffer);
    }
    for _ in 1..repeat.get() {
        times.push(run_once()?);
    }
    times.sort();
    Ok(Outcome { buffers, kernel_time: Some(times[times.len() / 2]), ..Outcome::default() })
}
