//! Interprets small kernels and compares them with answers worked out from LLVM's language reference.

mod faults;
mod poison;
mod programs;
mod values;

use warpsmith_ir::{DataLayout, Module};
use warpsmith_llvm::ReadOptions;
use warpsmith_sim::interpreter;
use warpsmith_sim::launch::{Buffer, Element, Launch, Outcome};
use warpsmith_sim::runtime::{Fault, Limits, RunError};

/// A module whose kernel runs `body` and stores each thread's `i64 %r`. `%t` is the thread's index, as an `i32`.
#[track_caller]
fn module(arch: &str, declarations: &str, body: &str) -> Module {
    let (convention, id, layout) = match arch.starts_with("sm_") {
        true => ("ptx_kernel", "nvvm.read.ptx.sreg.tid.x", "e-i64:64-i128:128"),
        false => ("amdgpu_kernel", "amdgcn.workitem.id.x", "e-p3:32:32-p5:32:32-i64:64-A5-G1"),
    };
    let text = format!(
        "{declarations}
         define {convention} void @k(ptr %out) {{
         entry:
           %t = call i32 @llvm.{id}()
           {body}
           %slot = getelementptr i64, ptr %out, i32 %t
           store i64 %r, ptr %slot
           ret void
         }}"
    );
    let options = ReadOptions {
        keep_names: true,
        keep_variables: false,
        keep_alignments: true,
        layout: &|_, _| Ok(DataLayout::parse(layout)?),
    };
    warpsmith_llvm::read(text.as_bytes(), &options).unwrap_or_else(|error| panic!("{body}\n{error}"))
}

fn try_run(module: &Module, arch: &str, threads: u32) -> Result<Outcome, RunError> {
    let launch =
        Launch::new("k", [1; 3], [threads, 1, 1]).arg(Buffer::from_bits(Element::U64, (0..threads).map(|_| 0)));
    interpreter::run(module, arch, &launch, Limits::steps(1_000_000))
}

#[track_caller]
fn assert_threads(arch: &str, declarations: &str, body: &str, threads: u32, expected: impl Fn(u64) -> u64) {
    let outcome =
        try_run(&module(arch, declarations, body), arch, threads).unwrap_or_else(|error| panic!("{body}\n{error}"));
    assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), Vec::from_iter((0..threads.into()).map(expected)), "{body}");
}

#[track_caller]
fn assert_result(body: &str, expected: u64) {
    assert_threads("sm_80", "", body, 1, |_| expected);
}

#[track_caller]
fn fault(declarations: &str, body: &str, threads: u32) -> Fault {
    match try_run(&module("sm_80", declarations, body), "sm_80", threads) {
        Err(RunError::Fault(fault)) => *fault,
        other => panic!("{body}\ngives {other:?}"),
    }
}
