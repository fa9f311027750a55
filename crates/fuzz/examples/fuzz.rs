//! Tries a range of seeds: `fuzz FIRST COUNT [DIRECTORY]`, or prints the case of one: `fuzz SEED`.
//!
//! Each failure is shrunk and written to a folder of `DIRECTORY`. If the variable `LLC` names LLVM's `llc`, that is
//! tested instead of warpsmith, which shows whether the generator and the interpreter are right.

use std::error::Error;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use warpsmith_fuzz::{Case, Compiler};

fn llc(program: &str, case: &Case) -> Result<String, Box<dyn Error>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(case.ir.as_bytes())?;
    input.rewind()?;
    let output = Command::new(program)
        .args([format!("-O{}", case.settings.level), format!("-mcpu={}", case.settings.arch)])
        .args(["-mattr=+ptx90", "-fp-contract=off"])
        .args(case.ir.contains("p3:32").then_some("-nvptx-short-ptr"))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(input)
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("llc fails").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn fuzz() -> Result<ExitCode, Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let first: u64 = arguments.first().ok_or("usage: fuzz FIRST COUNT [DIRECTORY], or fuzz SEED")?.parse()?;
    let Some(count) = arguments.get(1).map(|count| count.parse::<u64>()).transpose()? else {
        print!("{}", warpsmith_fuzz::generate(first));
        return Ok(ExitCode::SUCCESS);
    };
    let peer = std::env::var("LLC").ok();
    let compiler: Box<Compiler> = match peer.clone() {
        Some(program) => Box::new(move |case| llc(&program, case).map_err(|error| error.to_string())),
        None => Box::new(warpsmith_fuzz::warpsmith),
    };
    let (start, mut tried, mut failures) = (Instant::now(), 0, 0);
    // What llc refuses says nothing about the generator.
    let is_taken = |&seed: &u64| peer.is_none() || compiler(&warpsmith_fuzz::generate(seed)).is_ok();
    let seeds = (first..first.saturating_add(count)).filter(is_taken).inspect(|_| tried += 1);
    for finding in warpsmith_fuzz::run(seeds, &compiler) {
        failures += 1;
        println!("seed {}: {}", finding.seed, finding.failure);
        match arguments.get(2) {
            Some(directory) => finding.case.write(&Path::new(directory).join(finding.seed.to_string()))?,
            None => println!("{}", finding.case),
        }
    }
    println!("{failures} of {tried} seeds fail, in {:.1?}", start.elapsed());
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn main() -> ExitCode {
    fuzz().inspect_err(|error| eprintln!("error: {error}")).unwrap_or(ExitCode::FAILURE)
}
