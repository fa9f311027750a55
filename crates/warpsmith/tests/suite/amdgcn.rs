//! AMD's processors. Kernels run in the simulator, which also fails them for a missing wait or a broken hazard rule.

mod arithmetic;
mod assembly;
mod atomics;
mod buffer_offsets;
mod buffer_pointers;
mod calls;
mod cdna5;
mod convention;
mod errata;
mod indexing;
mod lanes;
mod matrices;
mod memory_model;
mod modes;
mod output;
mod packing;
mod passes;
mod preload;
mod pressure;
mod processors;
mod runtime;
mod scheduling;
mod selection;
mod shapes;
mod verbatim;
mod waves;
mod whole_wave;

use warpsmith::OptLevel;
use warpsmith_sim::amdgcn;
use warpsmith_sim::launch::{Buffer, Element, Launch};

use crate::support::*;

/// One of each generation, and RDNA3 again in waves of 64 lanes.
const PROCESSORS: [&str; 8] =
    ["gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1100+wavefrontsize64", "gfx1201", "gfx1250"];

/// Options for a processor that may have a feature after its name.
fn on(arch: &str) -> warpsmith::Options {
    let (name, feature) = arch.split_at(arch.find('+').unwrap_or(arch.len()));
    crate::support::on(name).features(feature)
}

fn lanes(arch: &str) -> u32 {
    if !arch.starts_with("gfx1") || arch.contains("64") { 64 } else { 32 }
}

/// A module of `context` and a kernel in which `body` takes the thread's id `%t` and its word `%x`, and gives `%r` for
/// that word.
fn mapping(context: &str, attributes: &str, body: &str) -> String {
    format!(
        "{context}
        declare i32 @llvm.amdgcn.workitem.id.x()
        define amdgpu_kernel void @k(ptr addrspace(1) %data) {attributes} {{
        entry:
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
          %x = load i32, ptr addrspace(1) %own
          {body}
          store i32 %r, ptr addrspace(1) %own
          ret void
        }}"
    )
}

/// What a kernel makes of these words, one to a thread: unoptimized, optimized, and with spills and long branches.
#[track_caller]
fn results_on(arch: &str, ir: &str, words: &[u32]) -> Vec<Vec<u32>> {
    let data = Buffer::from_bits(Element::U32, words.iter().map(|&word| word.into()));
    let launch = Launch::new("k", [1; 3], [words.len() as u32, 1, 1]).arg(data);
    let stressed =
        on(arch).flag("-amdgpu-max-registers=20").and_then(|options| options.flag("-amdgpu-s-branch-bits=7")).unwrap();
    let run = |options: warpsmith::Options| {
        let code = warpsmith::compile(ir.as_bytes(), &options).unwrap_or_else(|error| panic!("{error}")).code;
        let outcome = amdgcn::run(&code, &launch, Default::default()).unwrap_or_else(|error| panic!("{arch}: {error}"));
        outcome.buffers[&0].bits().map(|word| word as u32).collect()
    };
    [on(arch).level(OptLevel::O0), on(arch), stressed].into_iter().map(run).collect()
}

/// `expected` is given each thread's id and word.
#[track_caller]
fn assert_maps_on(arch: &str, ir: &str, words: &[u32], expected: impl Fn(u32, u32) -> u32) {
    let expected: Vec<u32> = (0..).zip(words).map(|(thread, &word)| expected(thread, word)).collect();
    for results in &results_on(arch, ir, words) {
        assert_eq!(*results, expected, "on {arch}");
    }
}

#[track_caller]
fn assert_maps(ir: &str, words: &[u32], expected: impl Fn(u32, u32) -> u32) {
    for arch in &PROCESSORS {
        assert_maps_on(arch, ir, words, &expected);
    }
}

/// Words of every length.
fn noise(count: u32) -> Vec<u32> {
    (0..count).map(|index| (index + 1).wrapping_mul(2_654_435_761).rotate_left(index) >> (index % 32)).collect()
}
