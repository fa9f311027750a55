//! The native half of the Python package: plain data in and out, with the GIL released in between.
//!
//! The package's own API, with its types and checks, is in `python/warpsmith`. This library also exports the functions
//! of libnvvm, so that the wheel holds the compiler once.

extern crate nvvm;

mod output;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use warpsmith::{Emit, Error, ErrorKind, Input, Launch, OptLevel, Options};

pyo3::import_exception!(warpsmith._errors, UsageError);
pyo3::import_exception!(warpsmith._errors, CompileError);
pyo3::import_exception!(warpsmith._errors, RunError);
pyo3::import_exception!(warpsmith._errors, InternalError);

/// A name, contents, and whether it is a library.
type File = (String, PyBackedBytes, bool);

#[derive(FromPyObject)]
struct Settings {
    arch: Option<String>,
    level: usize,
    emit: usize,
    features: String,
    reflect: Vec<(String, i64)>,
    flags: Vec<String>,
    jobs: usize,
    remarks: bool,
    listing: bool,
}

/// A value's bytes, a buffer's in a tuple of one, or the argument that a pointer points into and its offset.
#[derive(FromPyObject)]
enum Argument {
    Value(PyBackedBytes),
    Buffer((PyBackedBytes,)),
    Alias(usize, u64),
}

#[derive(FromPyObject)]
struct Request {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    arguments: Vec<Argument>,
    on_gpu: bool,
    max_steps: Option<u64>,
    sanitize: bool,
    jobs: usize,
    /// Each with its name and address.
    mappings: Vec<(String, u64, PyBackedBytes)>,
    variables: Option<BTreeMap<String, PyBackedBytes>>,
    cooperative: bool,
}

#[derive(IntoPyObject)]
struct Ran {
    buffers: BTreeMap<usize, Vec<u8>>,
    mappings: Vec<Vec<u8>>,
    variables: BTreeMap<String, Vec<u8>>,
    printed: String,
    instructions: Option<u64>,
    cycles: Option<u64>,
    kernel_seconds: Option<f64>,
    /// Cycles, waves on a SIMD, and how busy the matrix pipe is.
    compute_unit: Option<(u64, u64, f64)>,
    warnings: Vec<String>,
}

/// The whole message, the line and column, the symbol and the log.
type Details = (String, Option<(usize, usize)>, Option<String>, String);

fn raise(error: &Error, refused: fn(Details) -> PyErr) -> PyErr {
    let details = (error.to_string(), error.position(), error.symbol().map(Into::into), error.log().into());
    match error.kind() {
        ErrorKind::Usage => UsageError::new_err(details),
        ErrorKind::Internal => InternalError::new_err(details),
        _ => refused(details),
    }
}

fn inputs(files: &[File]) -> Vec<Input<'_>> {
    files
        .iter()
        .map(
            |(name, bytes, is_library)| {
                if *is_library { Input::library(name, bytes) } else { Input::module(name, bytes) }
            },
        )
        .collect()
}

impl Settings {
    fn options(self) -> Result<Options, Error> {
        let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3][self.level];
        let emit = [Emit::Loadable, Emit::Assembly, Emit::Object, Emit::LlvmIr][self.emit];
        let options = Options::new().level(level).emit(emit).features(&self.features).jobs(self.jobs);
        let options = if self.remarks { options.remarks() } else { options };
        let options = if self.listing { options.listing() } else { options };
        let options = self.arch.into_iter().fold(options, Options::arch);
        let options = self.reflect.into_iter().fold(options, |options, (key, value)| options.reflect(key, value));
        self.flags.iter().try_fold(options, |options, flag| options.flag(flag))
    }
}

impl Request {
    fn launch(self) -> Launch {
        let mut launch = Launch::new(self.kernel, self.grid, self.block).shared_bytes(self.shared).threads(self.jobs);
        for argument in self.arguments {
            launch = match argument {
                Argument::Value(bytes) => launch.value(&*bytes),
                Argument::Buffer((bytes,)) => launch.buffer(bytes),
                Argument::Alias(of, offset) => launch.alias(of, offset),
            };
        }
        for (name, address, bytes) in self.mappings {
            launch = launch.map(name, address, &*bytes);
        }
        if let Some(variables) = self.variables {
            launch = launch.variables(variables.into_iter().map(|(name, bytes)| (name, bytes.to_vec())).collect());
        }
        launch = if self.sanitize { launch.sanitize() } else { launch };
        launch = if self.cooperative { launch.cooperative() } else { launch };
        launch = self.max_steps.into_iter().fold(launch, Launch::max_steps);
        if self.on_gpu { launch.on_gpu() } else { launch.stop_when(has_signal_raised) }
    }
}

#[pyfunction]
fn compile(python: Python<'_>, files: Vec<File>, settings: Settings) -> PyResult<output::Dict<'_>> {
    let compiled = python.detach(|| warpsmith::compile_all(&inputs(&files), &settings.options()?));
    output::output(python, &compiled.map_err(|error| raise(&error, CompileError::new_err))?)
}

#[pyfunction]
fn inspect(python: Python<'_>, file: File) -> PyResult<Vec<output::Dict<'_>>> {
    let (name, bytes, _) = &file;
    let kernels = warpsmith::inspect(&Input::module(name, bytes)).map_err(|error| raise(&error, RunError::new_err))?;
    kernels.iter().map(|kernel| output::kernel(python, kernel)).collect()
}

/// Runs Python's signal handlers now and then, and leaves what they raise as the thread's pending exception.
fn has_signal_raised() -> bool {
    /// Taking the GIL from a busy thread takes 5 ms.
    const INTERVAL: Duration = Duration::from_millis(100);
    thread_local!(static LAST_CHECK: Cell<Instant> = Cell::new(Instant::now()));
    if LAST_CHECK.get().elapsed() < INTERVAL {
        return false;
    }
    LAST_CHECK.set(Instant::now());
    let check = |python: Python| python.check_signals().map_err(|raised| raised.restore(python)).is_err();
    Python::try_attach(check).unwrap_or(false)
}

#[pyfunction]
fn run(python: Python, files: Vec<File>, settings: Settings, request: Request) -> PyResult<Ran> {
    let ran = python.detach(|| warpsmith::run(&inputs(&files), &settings.options()?, &request.launch()));
    let outcome = ran.map_err(|error| PyErr::take(python).unwrap_or_else(|| raise(&error, RunError::new_err)))?;
    Ok(Ran {
        buffers: outcome.buffers,
        mappings: outcome.mappings,
        variables: outcome.variables,
        printed: outcome.printed,
        instructions: outcome.instructions,
        cycles: outcome.cycles,
        kernel_seconds: outcome.kernel_time.map(|time| time.as_secs_f64()),
        compute_unit: outcome.compute_unit.map(|unit| (unit.cycles, unit.waves_per_simd, unit.matrix_busy)),
        warnings: outcome.warnings,
    })
}

#[pyfunction]
#[pyo3(name = "main")]
fn command_line(python: Python, arguments: Vec<OsString>) -> u8 {
    python.detach(|| warpsmith::command_line(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(compile, module)?)?;
    module.add_function(wrap_pyfunction!(inspect, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(command_line, module)?)
}
