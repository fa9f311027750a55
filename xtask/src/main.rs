//! The project's benchmarks, and the checks that need outside tools or a long time.

mod amd_assembly;
mod amd_calls;
mod amd_output;
mod amd_runs;
mod amd_simulator;
mod bench;
mod check_tools;
mod examples;
mod fuzz;
mod gpu;
mod gpu_kit;
mod install_c;
mod llvm_tests;
mod r600_opcodes;
mod source_lines;
mod tools;
mod variables;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time warpsmith beside llc on a folder of IR
    Bench(bench::Arguments),
    /// Time the examples on a GPU, our PTX beside llc's, and check their answers
    Gpu(gpu::Arguments),
    /// Build a folder that checks and times our code on a machine with only a driver, PyTorch and Triton
    GpuKit(gpu_kit::Arguments),
    /// Compare random kernels between the interpreter and compiled code
    Fuzz(fuzz::Arguments),
    /// Run launches on AMD's processors in the simulator, our code beside llc's
    AmdRuns(amd_runs::Arguments),
    /// Check our IR, our PTX and the AMD simulator with LLVM and ptxas
    CheckTools(check_tools::Arguments),
    /// Count how many of LLVM's own tests of code generation we compile
    LlvmTests(llvm_tests::Arguments),
    /// Compare our inline assembly with llvm-mc, on LLVM's tests of its assembler
    AmdAssembly(amd_assembly::Arguments),
    /// Build the C API, and install its header, libraries and pkg-config file
    InstallC(install_c::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(task) => task.run(),
        Task::Gpu(task) => task.run(),
        Task::GpuKit(task) => task.run(),
        Task::Fuzz(task) => task.run(),
        Task::AmdRuns(task) => task.run(),
        Task::CheckTools(task) => task.run(),
        Task::LlvmTests(task) => task.run(),
        Task::AmdAssembly(task) => task.run(),
        Task::InstallC(task) => task.run(),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
