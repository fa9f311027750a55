//! Simulates a launch and checks what it expects: `simulate KERNEL.ptx [launch.toml [OUT]]`.
//!
//! With no launch, it only reads the PTX.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use warpsmith_sim::launch::Launch;
use warpsmith_sim::ptx::Program;
use warpsmith_sim::runtime::Limits;

fn simulate() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let ptx = paths.next().ok_or("usage: simulate KERNEL.ptx [launch.toml [OUT]]")?;
    let program = Program::parse(&std::fs::read_to_string(ptx)?)?;
    let Some(launch) = paths.next() else { return Ok(()) };
    let launch = Launch::read(&launch)?;
    let outcome = program.run(&launch, Limits::default())?;
    print!("{}", outcome.printed);
    if let Some(directory) = paths.next() {
        outcome.write(&directory)?;
    }
    Ok(launch.check(&outcome)?)
}

fn main() -> ExitCode {
    simulate().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
