//! Finding the project's files, and running other programs.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// For tasks that need the `checked` profile, which is optimized but keeps assertions and overflow checks.
#[derive(clap::Args)]
pub struct Build {
    /// Run in the build that is running now, and make no optimized one
    #[arg(long)]
    no_build: bool,
}

impl Build {
    /// Builds this program and warpsmith in that profile, and runs the task there instead.
    pub fn restart_optimized(&self) -> Result<()> {
        if self.no_build {
            return Ok(());
        }
        let mut build = cargo();
        build.args(["build", "--quiet", "--profile", "checked", "--package", "warpsmith", "--package", "xtask"]);
        ensure!(build.status()?.success(), "the build fails");
        let this = std::env::current_exe()?;
        let optimized = this.with_file_name("../checked").join(this.file_name().unwrap_or_default());
        let status = Command::new(optimized).args(std::env::args_os().skip(1)).arg("--no-build").status()?;
        std::process::exit(status.code().unwrap_or(1));
    }
}

/// The program that the user gave, or else LLVM 22's, or else the one with no version in its name.
pub fn llvm_tool(name: &str, given: Option<PathBuf>) -> Result<PathBuf> {
    let starts = |program: &String| Command::new(program).arg("--version").output().is_ok();
    given
        .or_else(|| [format!("{name}-22"), name.into()].into_iter().find(starts).map(PathBuf::from))
        .with_context(|| format!("neither {name}-22 nor {name} was found; install LLVM 22, or pass --{name} PATH"))
}

/// What a command writes, given `input`. If it fails, the error is the start of its complaint.
pub fn pipe(command: &mut Command, input: &[u8]) -> Result<String> {
    Ok(String::from_utf8_lossy(&pipe_bytes(command, input)?).into_owned())
}

pub fn pipe_bytes(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let program = command.get_program().display().to_string();
    // A crashing LLVM takes seconds to name its stack frames.
    let output = command.env("LLVM_DISABLE_SYMBOLIZATION", "1").stdin(file).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let mut causes = complaint.lines().filter(|line| !line.contains("warning"));
    ensure!(output.status.success(), "{program} fails ({}): {}", output.status, causes.next().unwrap_or(""));
    Ok(output.stdout)
}

/// Every `.ll` and `.bc` file at any depth, in order.
pub fn modules_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            found.extend(modules_under(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "ll" || extension == "bc") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
