//! The command line.
//!
//! Exit 0 is success, 1 a refused input and 2 wrong usage.

mod check;
mod compile;
mod files;
mod info;
mod llvm_tools;
mod pass_names;
mod progress;
mod report;
mod run;
mod rust_linker;
mod uniformity;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

use self::llvm_tools::Tool;
use crate::error::contain_panics;
use crate::{Error, ErrorKind};

/// Clients of LLVM's tools look for `LLVM version N`, and write the IR of that version.
const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    "\n  LLVM version 22.1.0\n  Reads the IR of that version and of those back to 7, and has no LLVM inside."
);

/// A GPU compiler back end: LLVM IR in, NVIDIA or AMD code out.
#[derive(Parser)]
#[command(name = "warpsmith", version = VERSION)]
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
    /// Report each kernel's resources, and remark on what is slow
    Info(info::Arguments),
    /// Act as the linker of rustc's nvptx64 target
    Llbc(rust_linker::Arguments),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// Acts as the `warpsmith` command does, and returns its exit status. `arguments` start with the program's name.
pub fn command_line(arguments: Vec<OsString>) -> u8 {
    contain_panics(|| dispatch(arguments)).unwrap_or_else(|error| {
        _ = writeln!(std::io::stderr(), "{}error: {error}", error.log());
        if error.kind() == ErrorKind::Usage { 2 } else { 1 }
    })
}

fn dispatch(mut arguments: Vec<OsString>) -> Result<u8, Error> {
    let program = arguments.first().and_then(|path| Path::new(path).file_stem()?.to_str()?.strip_prefix("warpsmith-"));
    let named = arguments.get(1).and_then(|word| word.to_str());
    // LLVM's flags have one dash, which clap does not take.
    let as_program = program.and_then(Tool::from_name).map(|tool| (tool, 1));
    if let Some((tool, skipped)) = as_program.or_else(|| Some((Tool::from_name(named?)?, 2))) {
        return llvm_tools::main(tool, &arguments[skipped..]).map(|()| 0);
    }
    if named.is_some_and(|word| !Command::has_subcommand(word))
        && let Some(linker) = rust_linker::as_called_by_rustc(&arguments[1..])?
    {
        arguments.splice(1.., ["llbc".into()].into_iter().chain(linker));
    }
    match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command.run().map(|()| 0),
        Err(usage) => {
            _ = usage.print();
            Ok(usage.exit_code() as u8)
        }
    }
}

impl Command {
    fn run(self) -> Result<(), Error> {
        match self {
            Self::Compile(arguments) => arguments.run(),
            Self::Run(arguments) => arguments.run(),
            Self::Check(arguments) => arguments.run(),
            Self::Info(arguments) => arguments.run(),
            Self::Llbc(arguments) => arguments.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "warpsmith", &mut script);
                files::print(script)
            }
            Self::Llc => llvm_tools::main(Tool::Llc, &[]),
            Self::Link => llvm_tools::main(Tool::Link, &[]),
            Self::Opt => llvm_tools::main(Tool::Opt, &[]),
        }
    }
}
