//! Running a kernel, with no GPU or on one.

mod check;
pub(crate) mod execute;
mod launch;

use std::collections::BTreeMap;
use std::time::Duration;

use warpsmith_sim::launch as sim;

#[cfg(feature = "cli")]
pub(crate) use self::check::Event;
pub(crate) use self::check::check_stages;
pub(crate) use self::execute::{Code, execute};
pub use self::launch::Launch;
use crate::error::contain_panics;
use crate::{Error, Input, Options};

/// What a launch leaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The contents of each buffer, by the position of its argument.
    pub buffers: BTreeMap<usize, Vec<u8>>,
    /// The contents of each part of memory that was [mapped](Launch::map), in order.
    pub mappings: Vec<Vec<u8>>,
    /// The contents of the module's variables, if the launch [gave any](Launch::variables).
    pub variables: BTreeMap<String, Vec<u8>>,
    /// What a simulated kernel printed.
    pub printed: String,
    pub warnings: Vec<String>,
    /// How many a simulator issued, each counted once for its warp or wave.
    pub instructions: Option<u64>,
    /// How long the AMD simulator's model says that it took.
    pub cycles: Option<u64>,
    pub compute_unit: Option<Utilization>,
    /// How long the kernel took on a GPU.
    pub kernel_time: Option<Duration>,
}

/// How a launch uses one of AMD's compute units, when the simulator's model runs its waves together.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Utilization {
    pub cycles: u64,
    pub waves_per_simd: u64,
    /// The share of the cycles, from 0 to 1, in which a SIMD runs a matrix instruction.
    pub matrix_busy: f64,
}

/// Runs a kernel of PTX, of a code object or of LLVM IR, which needs [`Options::arch`] and may come with libraries.
///
/// ```
/// use warpsmith::{Input, Launch, Options};
///
/// let ir = "define ptx_kernel void @k(ptr %out, i8 %n) { store i8 %n, ptr %out  ret void }";
/// let options = Options::new().arch("gfx1100");
/// let code = warpsmith::compile(ir.as_bytes(), &options)?.code;
/// let launch = Launch::new("k", [1, 1, 1], [1, 1, 1]).buffer([0]).value([42]);
/// assert_eq!(warpsmith::run(&[Input::module("k.hsaco", &code)], &options, &launch)?.buffers[&0], [42]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub fn run(inputs: &[Input], options: &Options, launch: &Launch) -> Result<Outcome, Error> {
    let outcome = contain_panics(|| execute(inputs, options, launch))?;
    launch.spec.check(&outcome).map_err(Error::input)?;
    let utilization =
        |sim::Utilization { cycles, waves_per_simd, matrix_busy }| Utilization { cycles, waves_per_simd, matrix_busy };
    Ok(Outcome {
        buffers: outcome.buffers.iter().map(|(&index, buffer)| (index, buffer.bytes().to_vec())).collect(),
        mappings: outcome.mappings,
        variables: outcome.variables,
        printed: outcome.printed,
        warnings: outcome.warnings,
        instructions: outcome.instructions,
        cycles: outcome.cycles,
        compute_unit: outcome.compute_unit.map(utilization),
        kernel_time: outcome.kernel_time,
    })
}

/// Simulates a launch after every stage of a compile, and returns how many stages that was.
///
/// The error names the first stage that changes the buffers.
pub fn check(inputs: &[Input], options: &Options, launch: &Launch) -> Result<usize, Error> {
    contain_panics(|| check_stages(inputs, options, launch, &mut |_| {}))
}
