//! `warpsmith compile`.

use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::files::{self, Program};
use super::report;
use crate::session::{Linking, Session};
use crate::{Emit, Error, OptLevel, Options, flags};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// What to write
    #[arg(long, value_enum, default_value = "code-object")]
    emit: Form,
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Also write a page with the IR after each pass, the control flow, the code beside its source, and times
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Let the report quote the source files under this folder, besides those whose checksum the module has
    #[arg(long, value_name = "DIR", requires = "report")]
    sources: Vec<PathBuf>,
}

/// A program and how to compile it.
#[derive(Args)]
pub struct Source {
    /// LLVM IR as text or bitcode, or archives of it; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A library, such as libdevice, from which only what is used is taken
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    /// Leave calls of libdevice external, instead of looking for it
    #[arg(long)]
    no_libdevice: bool,
    /// Use at most this many threads [default: several on large modules]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The processor, such as sm_90a [default: the functions' own]
    #[arg(long)]
    pub arch: Option<String>,
    /// How hard to optimize, from 0 to 3
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = level)]
    level: OptLevel,
    /// Features, such as +ptx87
    #[arg(long, allow_hyphen_values = true)]
    features: Vec<String>,
    /// An answer for __nvvm_reflect
    #[arg(long, value_name = "KEY=N", value_parser = flags::reflect_entry)]
    reflect: Vec<(String, i64)>,
    /// One of the flags of `warpsmith llc --help`, such as -print-after-all
    #[arg(long, allow_hyphen_values = true)]
    flag: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// What a driver loads: PTX, or an AMD code object
    CodeObject,
    /// PTX, or AMD assembly
    Asm,
    /// A relocatable ELF file, for AMD
    Obj,
    /// The linked and optimized module
    LlvmIr,
}

pub fn level(digit: &str) -> Result<OptLevel, String> {
    flags::choose(digit, &[("0", OptLevel::O0), ("1", OptLevel::O1), ("2", OptLevel::O2), ("3", OptLevel::O3)])
}

impl Source {
    pub fn read(&self) -> Result<Program, Error> {
        Program::read(&self.inputs, &self.link)
    }

    pub fn options(&self) -> Result<Options, Error> {
        let mut options = Options { jobs: self.jobs, ..Options::new() }.level(self.level);
        options.common.arch = self.arch.clone();
        options.libdevice_places = (!self.no_libdevice).then(files::own_environment);
        options = self.features.iter().fold(options, |options, features| options.features(features));
        options = self.reflect.iter().fold(options, |options, (key, value)| options.reflect(key, *value));
        self.flag.iter().try_fold(options, |options, flag| options.flag(flag))
    }
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        let options = self.source.options()?.emit(match self.emit {
            Form::CodeObject => Emit::Loadable,
            Form::Asm => Emit::Assembly,
            Form::Obj => Emit::Object,
            Form::LlvmIr => Emit::LlvmIr,
        });
        let mut options = options.with_precise_defaults();
        let program = self.source.read()?;
        options.debugging.keep_history = self.report.is_some();
        // The process is about to end, which frees the module sooner than dropping it would.
        let mut session = ManuallyDrop::new(Session::link(&program.inputs(), &options, Linking::ForTarget)?);
        let output = session.compile()?;
        let mut outputs = vec![(self.output.as_path(), output.code.as_slice())];
        let page;
        if let Some(path) = &self.report {
            page = report::page(&session, &files::name(&self.source.inputs[0]), &self.sources)?;
            outputs.push((path, page.as_bytes()));
        }
        files::show(&output);
        files::write(&outputs, &[self.source.inputs, self.source.link].concat())
    }
}
