//! One launch of code of any kind, told apart by content.

use std::borrow::Cow;

use warpsmith_ir::{Module, SourceMap, refuse_utf16};
use warpsmith_sim::launch::{Launch, Outcome};
use warpsmith_sim::runtime::{Limits, RunError};
use warpsmith_sim::{amdgcn, cuda, interpreter, ptx, r600};

use crate::session::{Linking, Session};
use crate::{Emit, Error, Input, Options};

/// What the first input holds. Only IR can have other inputs beside it.
pub enum Code<'a> {
    Ir,
    Ptx(Cow<'a, str>),
    Elf,
}

impl<'a> Code<'a> {
    pub fn of(inputs: &[Input<'a>]) -> Result<Self, Error> {
        let Input { name, bytes, .. } = inputs.first().ok_or_else(|| Error::usage("there is no code"))?;
        refuse_utf16(bytes).map_err(|cause| Error::input(format_args!("{name}: {cause}")))?;
        let code = if bytes.starts_with(b"\x7fELF") { Self::Elf } else { as_ptx(bytes).map_or(Self::Ir, Self::Ptx) };
        if inputs.len() > 1 && !matches!(code, Self::Ir) {
            return Err(Error::usage(format_args!("{name} is compiled already, and --link is for IR")));
        }
        Ok(code)
    }
}

pub fn execute(inputs: &[Input], options: &Options, request: &super::Launch) -> Result<Outcome, Error> {
    let code = Code::of(inputs)?;
    let Input { name, bytes, .. } = &inputs[0];
    let super::Launch { spec: launch, limits, gpu_runs } = request;
    let refuse = |cause: &str| Err(Error::usage(format_args!("{name} {cause}")));
    let on_gpu = |text: &str, runs| cuda::run(text, launch, runs).map_err(Error::input);
    if launch.variables.is_some() && !matches!(code, Code::Ptx(_)) {
        return refuse("is not PTX, which a launch with variables needs");
    }
    if launch.is_cooperative && (matches!(code, Code::Ir) || r600::is_object(bytes)) {
        return refuse("is neither PTX nor an HSA code object, which a cooperative launch needs");
    }
    match (code, *gpu_runs, options.common.arch.as_deref()) {
        (_, Some(_), _) if limits.sanitize => Err(Error::usage("the sanitizer is in the simulators, not on a GPU")),
        (Code::Elf, None, _) if limits.sanitize && r600::is_object(bytes) => {
            refuse("is for R600, which has no sanitizer")
        }
        (Code::Ir, None, Some(_)) if limits.sanitize => {
            let code = crate::compile_all(inputs, &options.clone().emit(Emit::Loadable))?.code;
            execute(&[Input::module(&**name, &code)], options, request)
        }
        (Code::Elf, None, arch) => simulate_code_object(name, bytes, arch, launch, *limits),
        (Code::Elf, Some(_), _) => refuse("is a code object, which --device cuda cannot run"),
        (Code::Ptx(text), None, _) => simulate(name, &text, launch, *limits),
        (Code::Ptx(text), Some(runs), _) => on_gpu(&text, runs),
        (Code::Ir, _, None) => refuse("is not PTX, so --arch must say which processor it is for"),
        (Code::Ir, None, Some(arch)) => {
            let session = Session::link(inputs, options, Linking::Visible)?;
            session.require_libdevice()?;
            let (mut outcome, poison) = interpret(&session.module, arch, launch, *limits)?;
            outcome.warnings.extend(poison.map(|fault| fault.to_string()));
            Ok(outcome)
        }
        (Code::Ir, Some(runs), _) => on_gpu(&String::from_utf8_lossy(&crate::compile_all(inputs, options)?.code), runs),
    }
}

/// PTX starts with `.version`, after any comments. No line of LLVM's text starts with a dot and ends without a colon.
fn as_ptx(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes));
    let is_version = |line: &str| line.split_whitespace().next() == Some(".version");
    text.lines().any(is_version).then_some(text)
}

fn simulate(name: &str, text: &str, launch: &Launch, limits: Limits) -> Result<Outcome, Error> {
    let program = ptx::Program::parse(text).map_err(|cause| Error::input(format_args!("{name}: {cause}")))?;
    program.run(launch, limits).map_err(explain)
}

/// Runs an HSA code object or an R600 object, which must be for `arch` if that is given.
fn simulate_code_object(
    name: &str,
    bytes: &[u8],
    arch: Option<&str>,
    launch: &Launch,
    limits: Limits,
) -> Result<Outcome, Error> {
    let unloadable = |cause: &dyn std::error::Error| Error::input(format_args!("{name}: {cause}"));
    if r600::is_object(bytes) {
        let object = r600::Object::load(bytes).map_err(|cause| unloadable(&cause))?;
        check_processor(name, object.processor(), arch)?;
        return object.run(launch, limits).map_err(explain);
    }
    let object = amdgcn::CodeObject::load(bytes).map_err(|cause| unloadable(&cause))?;
    check_processor(name, object.processor(), arch)?;
    object.tolerating_llvm().run(launch, limits).map_err(explain)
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
            let sources = SourceMap::new(module);
            let places = function.location(origin.instruction).into_iter().flat_map(|place| sources.inlining(place));
            for place in places.filter(|place| place.line > 0) {
                fault.instruction += &format!("\n  from {}", sources.spell(place));
            }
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

/// Fails if finished code is for another processor than the one that was asked for.
pub(crate) fn check_processor(input: &str, built_for: &str, asked_for: Option<&str>) -> Result<(), Error> {
    // A target id may go on with settings, as in `gfx942:xnack-`.
    let is_same = |arch: &str| arch.split(':').next() == built_for.split(':').next();
    match asked_for {
        Some(arch) if !is_same(arch) => Err(Error::input(format_args!("{input} is code for {built_for}, not {arch}"))),
        _ => Ok(()),
    }
}
