//! What the targets share. A panic anywhere is a finding, even one that the library would catch.

use warpsmith::execute::{Device, execute};
use warpsmith::{Emit, Input, OptLevel, Options};
use warpsmith_fuzz::on_small_stack;
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::runtime::Limits;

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
    let buffer = Buffer::from_bits(Element::U32, 0..1024);
    let launch = (0..5).fold(Launch::new("k", [1; 3], [2, 1, 1]), |launch, _| launch.arg(buffer.clone()));
    let device = Device::Simulator(Limits::steps(2000));
    on_small_stack(|| _ = execute(&[Input::module("code", bytes)], &Options::new(), &launch, device));
}
