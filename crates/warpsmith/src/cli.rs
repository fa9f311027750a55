//! The command line. It is not part of the library's API.
//!
//! Exit 0 is success, 1 a refused input and 2 wrong usage.

mod amd_info;
mod check;
mod compile;
mod files;
mod info;
mod llvm_tools;
mod run;
mod uniformity;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use clap::{Parser, Subcommand};

use self::llvm_tools::Tool;
use crate::error::contain_panics;
use crate::{Error, ErrorKind};

/// A GPU compiler back end: LLVM IR in, NVIDIA or AMD code out.
#[derive(Parser)]
#[command(name = "warpsmith", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Link, optimize and compile LLVM IR, text or bitcode
    Compile(compile::Arguments),
    /// Generate code, with the flags of LLVM's llc
    Llc,
    /// Run passes and print the IR, with the flags of LLVM's opt
    Opt,
    /// Join modules and print the IR, with the flags of LLVM's llvm-link
    Link,
    /// Run a kernel, with no GPU or on one
    Run(run::Arguments),
    /// Find the first stage of a compile that changes a kernel's result
    Check(check::Arguments),
    /// Report each kernel's memory, calls and launch bounds
    Info(info::Arguments),
}

/// Runs the command in `arguments`, which start with the program's name, and returns its exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    // LLVM's flags have one dash, which clap does not take.
    let program = arguments.first().and_then(|path| Path::new(path).file_stem()?.to_str()?.strip_prefix("warpsmith-"));
    let as_program = program.and_then(Tool::from_name).map(|tool| (tool, 1));
    let outcome = match as_program.or_else(|| Some((Tool::from_name(arguments.get(1)?.to_str()?)?, 2))) {
        Some((tool, skipped)) => contain_panics(|| llvm_tools::main(tool, &arguments[skipped..])),
        None => match Arguments::try_parse_from(arguments) {
            Ok(arguments) => contain_panics(|| arguments.command.run()),
            Err(usage) => {
                _ = usage.print();
                return usage.exit_code() as u8;
            }
        },
    };
    let Err(error) = outcome else { return 0 };
    _ = writeln!(std::io::stderr(), "{}error: {error}", error.log());
    if error.kind() == ErrorKind::Usage { 2 } else { 1 }
}

impl Command {
    fn run(self) -> Result<(), Error> {
        match self {
            Self::Compile(arguments) => arguments.run(),
            Self::Run(arguments) => arguments.run(),
            Self::Check(arguments) => arguments.run(),
            Self::Info(arguments) => arguments.run(),
            Self::Llc => llvm_tools::main(Tool::Llc, &[]),
            Self::Link => llvm_tools::main(Tool::Link, &[]),
            Self::Opt => llvm_tools::main(Tool::Opt, &[]),
        }
    }
}
