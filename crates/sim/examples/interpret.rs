//! Interprets a launch and checks what it expects: `interpret KERNEL.ll ARCH launch.toml`.

use std::error::Error;
use std::process::ExitCode;

use warpsmith_ir::DataLayout;
use warpsmith_llvm::ReadOptions;
use warpsmith_sim::interpreter;
use warpsmith_sim::launch::Launch;
use warpsmith_sim::runtime::Limits;

fn interpret() -> Result<(), Box<dyn Error>> {
    let [ir, arch, launch] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: interpret KERNEL.ll ARCH launch.toml".into());
    };
    let options = ReadOptions { keep_names: true, layout: &|_, own| Ok(DataLayout::parse(own)?) };
    let module = warpsmith_llvm::read(&std::fs::read(ir)?, &options).map_err(|error| error.to_string())?;
    let launch = Launch::read(launch.as_ref())?;
    let (outcome, poison) = interpreter::run_allowing_poison(&module, arch, &launch, Limits::default())?;
    poison.inspect(|poison| eprintln!("warning: {poison}"));
    print!("{}", outcome.printed);
    Ok(launch.check(&outcome)?)
}

fn main() -> ExitCode {
    interpret().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
