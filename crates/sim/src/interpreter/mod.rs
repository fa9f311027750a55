//! Runs a launch on IR, at any stage of compilation and for any target.
//!
//! A function is decoded when it is first called: each value gets a slot of 64-bit words, and each instruction becomes
//! one of a few actions on slots. Lanes of a warp that are at the same instruction then run it together.
//!
//! Poison is a second bit beside each bit, in slots and in memory. Whatever only moves bits keeps it exact, and
//! arithmetic spreads it over the lane. The bits beneath are those that wrapping hardware would give, and `freeze`
//! reveals them. `undef` is zero.
//!
//! This is the oracle for the compiler, so it takes only the IR's data structures and verifier from it, and defines
//! every operation anew.

mod arguments;
mod code;
mod compute;
mod decode;
mod exec;
mod globals;
mod memory;
mod shape;
mod target;
mod word;

use warpsmith_ir::Module;

use self::arguments::Arguments;
use self::code::Program;
use self::globals::Globals;
use self::memory::Device;
use self::shape::Shapes;
use self::target::Target;
use crate::launch::{Launch, LaunchError, Outcome};
use crate::runtime::{Fault, Limits, Machine, Memory, RunError};

/// Interprets a launch of one of the module's kernels.
///
/// `arch` names a processor, such as `sm_80`, `gfx1100` or `cypress`. It decides the size of a warp, the meaning of
/// address spaces, the implicit arguments and reflection's `__CUDA_ARCH`. A fault has an
/// [`origin`](Fault::origin).
pub fn run(module: &Module, arch: &str, launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
    let (outcome, poison) = run_allowing_poison(module, arch, launch, limits)?;
    poison.map_or(Ok(outcome), |fault| Err(fault.into()))
}

/// Like [`run`], but poison that is left in a buffer comes back beside the outcome, which holds the bits beneath it.
///
/// Real libraries leave some: libclc's signed `mul_hi` overflows a `mul nsw`, and works wherever multiplication wraps.
pub fn run_allowing_poison(
    module: &Module,
    arch: &str,
    launch: &Launch,
    limits: Limits,
) -> Result<(Outcome, Option<Box<Fault>>), RunError> {
    let mut target = Target::new(arch, module.types.layout()).map_err(LaunchError::Invalid)?;
    warpsmith_ir::verify(module).map_err(|error| LaunchError::Invalid(format!("the module is not valid: {error}")))?;
    let kernel = arguments::find_kernel(module, &launch.kernel).map_err(LaunchError::Invalid)?;
    target.apply_features(arch, module.prototype(kernel));

    let shapes = Shapes::new(&module.types);
    let mut memory = Memory::new(target.width);
    let globals = Globals::load(module, &target, &shapes, &mut memory).map_err(LaunchError::Invalid)?;
    let mut machine = Machine::new(launch, memory, limits)?;
    let arguments = Arguments::pass(module, kernel, &target, launch, &mut machine)?;

    let program = Program::new(module, target, shapes, globals, arguments);
    let mut device = Device::new(machine);
    exec::run_grid(&program, kernel, &mut device)?;
    let poison = device.check_buffers(&program, launch).err();
    Ok((device.machine.finish(launch), poison))
}

/// While preparing code or data, an error is only its message.
type Prepared<T> = Result<T, String>;
