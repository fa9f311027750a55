//! What the targets share. A panic anywhere is a finding, even one that the library would catch.

use warpsmith::{Emit, Input, Launch, OptLevel, Options};
use warpsmith_fuzz::on_small_stack;

/// Reads, verifies and prints a module, and takes what a caller needs from it as a library.
pub fn read_ir(bytes: &[u8]) {
    const CALLER: &[u8] = b"declare void @f()  declare void @k(ptr)";
    let options = Options::new().arch("sm_90").level(OptLevel::O0).emit(Emit::LlvmIr);
    on_small_stack(|| {
        _ = warpsmith::compile(bytes, &options);
        _ = warpsmith::verify(&[Input::module("caller", CALLER), Input::library("library", bytes)], &options);
    });
}

/// Loads compiled code, and runs its kernel `k` for a while on five buffers.
pub fn run_code(bytes: &[u8]) {
    let buffer = Vec::from_iter((0..1024).flat_map(u32::to_le_bytes));
    let launch = (0..5).fold(Launch::new("k", [1; 3], [2, 1, 1]).max_steps(2000), |launch, _| launch.buffer(&buffer));
    on_small_stack(|| _ = warpsmith::run(&[Input::module("code", bytes)], &Options::new(), &launch));
}
