//! Runs one case in the interpreter and, compiled, in the simulator.

use std::fmt;

use warpsmith_sim::amdgcn::CodeObject;
use warpsmith_sim::ptx::Program;
use warpsmith_sim::runtime::Limits;
use warpsmith_sim::{interpreter, r600};

use crate::{Case, Target};

/// Many times what the longest kernel needs, and still quick to reach when a loop is miscompiled.
const LIMITS: Limits = Limits::steps(20_000_000);

/// Turns a case into what a driver loads, or says why not.
pub type Compiler = dyn Fn(&Case) -> Result<Vec<u8>, String>;

/// The [`Compiler`] under test, with the checker on after every pass.
pub fn warpsmith(case: &Case) -> Result<Vec<u8>, String> {
    let output = case.options().and_then(|options| warpsmith::compile(case.ir.as_bytes(), &options));
    Ok(output.map_err(|error| error.to_string())?.code)
}

/// The first thing that went wrong.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    /// The case is not valid, which is the fault of the generator, the reader or the interpreter.
    Interpret,
    Compile,
    /// The simulator does not take the code.
    Parse,
    Simulate,
    Compare,
    /// The answer is right, but the code provokes an erratum that LLVM does not avoid either.
    Erratum,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.stage {
            Stage::Interpret => "the case is not valid",
            Stage::Compile => "the compiler fails",
            Stage::Parse => "the code is not valid",
            Stage::Simulate => "the code faults",
            Stage::Compare => "the code is wrong",
            Stage::Erratum => "the code provokes an erratum",
        };
        write!(f, "{what}: {}", self.message)
    }
}

impl std::error::Error for Failure {}

fn at<E: fmt::Display>(stage: Stage) -> impl FnOnce(E) -> Failure {
    move |error| Failure { stage, message: error.to_string() }
}

pub fn judge(case: &Case, compiler: &Compiler) -> Result<(), Failure> {
    let module = case.module().map_err(at(Stage::Interpret))?;
    let launch = case.launch(&module).map_err(at(Stage::Interpret))?;
    let features = case.settings.flags.iter().filter_map(|flag| flag.strip_prefix("-mattr="));
    let arch = case.settings.arch.clone() + &String::from_iter(features);
    let expected = interpreter::run(&module, &arch, &launch, LIMITS).map_err(at(Stage::Interpret))?;
    let code = compiler(case).map_err(at(Stage::Compile))?;
    let outcome = match Target::of(&case.settings.arch) {
        Target::Nvptx => {
            Program::parse(&String::from_utf8_lossy(&code)).map_err(at(Stage::Parse))?.run(&launch, LIMITS)
        }
        Target::Amdgcn(_) | Target::AmdgcnWithCalls(_) => {
            CodeObject::load(&code).map_err(at(Stage::Parse))?.tolerating_llvm().run(&launch, LIMITS)
        }
        Target::R600(_) => r600::Object::load(&code).map_err(at(Stage::Parse))?.run(&launch, LIMITS),
    };
    let outcome = outcome.map_err(at(Stage::Simulate))?;
    launch.compare(&outcome, &expected).map_err(at(Stage::Compare))?;
    outcome.warnings.first().map_or(Ok(()), Err).map_err(at(Stage::Erratum))
}
