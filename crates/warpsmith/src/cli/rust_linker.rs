//! `warpsmith llbc`: the linker of rustc's `nvptx64-nvidia-cuda` target, which gets bitcode and writes PTX.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use warpsmith_passes::CommonOptions;

use super::files::{self, Program};
use crate::session::{Linking, Session};
use crate::{Error, OptLevel, Options, flags};

#[derive(Args)]
pub struct Arguments {
    /// Bitcode files, and rlibs from which only what is used is taken
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A symbol to keep visible; the others are hidden
    #[arg(long, value_name = "NAME")]
    export_symbol: Vec<String>,
    /// The triple
    #[arg(long)]
    target: Option<String>,
    /// The processor
    #[arg(long, value_name = "CPU")]
    target_cpu: Option<String>,
    /// Features, such as +ptx78
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    target_feature: Vec<String>,
    /// How hard to optimize: 0 to 3, s or z
    #[arg(short = 'O', value_name = "LEVEL", default_value = "0", value_parser = level)]
    level: OptLevel,
    /// Keep source lines
    #[arg(long)]
    debug: bool,
    /// Where to write the PTX
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Has no effect, since rustc gives every input by its path
    #[arg(short = 'L', value_name = "DIR")]
    _folders: Vec<PathBuf>,
    /// Has no effect
    #[arg(long = "lto")]
    _lto: bool,
}

fn level(text: &str) -> Result<OptLevel, String> {
    use OptLevel::*;
    flags::choose(text, &[("0", O0), ("1", O1), ("s", O1), ("z", O1), ("2", O2), ("3", O3)])
}

/// rustc cannot name a subcommand, but it alone passes `--target`. A long command line comes as `@FILE`.
pub fn as_called_by_rustc(arguments: &[OsString]) -> Result<Option<Vec<OsString>>, Error> {
    let expanded: Vec<OsString> = match arguments {
        [only] if let Some(path) = only.to_str().and_then(|text| text.strip_prefix('@')) => {
            String::from_utf8_lossy(&files::read(path.as_ref())?).lines().map(|line| unescape(line).into()).collect()
        }
        _ => arguments.to_vec(),
    };
    Ok(expanded.iter().any(|argument| argument == "--target").then_some(expanded))
}

/// rustc writes a backslash before each space and backslash.
fn unescape(line: &str) -> String {
    let mut characters = line.chars();
    std::iter::from_fn(|| characters.next().and_then(|next| if next == '\\' { characters.next() } else { Some(next) }))
        .collect()
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        let options = Options {
            common: CommonOptions { arch: self.target_cpu, ..CommonOptions::default() },
            triple: self.target,
            roots: self.export_symbol,
            strip_debug: !self.debug,
            bitcode_members_only: true,
            ..Options::new()
        };
        let options =
            options.level(self.level).features(&self.target_feature.join(",")).find_libdevice().with_precise_defaults();
        let is_rlib = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rlib");
        let (libraries, modules): (Vec<_>, Vec<_>) = self.inputs.iter().cloned().partition(is_rlib);
        let program = Program::read(&modules, &libraries)?;
        let mut session = Session::link(&program.inputs(), &options, Linking::Visible)?;
        let exported = std::collections::HashSet::<&str>::from_iter(options.roots.iter().map(String::as_str));
        warpsmith_passes::link::internalize_all_but(&mut session.module, &|name| exported.contains(name));
        let output = session.compile()?;
        files::show(&output);
        files::write(&[(&self.output, &output.code)], &self.inputs)
    }
}
