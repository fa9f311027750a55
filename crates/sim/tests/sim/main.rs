//! Runs small PTX programs and compares them with answers worked out from the manual.

mod asynchronous;
mod control;
mod faults;
mod instructions;
mod launches;
mod matrices;
mod memory;
mod parallel;
mod refusals;
mod sanitizer;
mod snippets;
mod warps;

use warpsmith_sim::launch::{Buffer, Element, Launch, Outcome};
use warpsmith_sim::ptx::Program;
use warpsmith_sim::runtime::{Limits, RunError};

const LIMITS: Limits = Limits::steps(1_000_000);

/// A module whose kernel runs `body`, on line 3, and stores each thread's `r | d`. Both start as zero.
///
/// `t` is the thread's index, and `out` the generic address of the results.
fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.8 .target sm_100 .address_size 64 {declarations}\n\
         .entry k(.param .u64 results) {{ .reg .pred p, q; .reg .b16 h, g; .reg .b32 t, r, a, b; .reg .b64 d, e, out; \
         ld.param.u64 out, [results]; mov.u32 t, %tid.x; mov.b32 r, 0; mov.b64 d, 0;\n\
         {body}\n\
         cvt.u64.u32 e, r; or.b64 d, d, e; mad.wide.u32 e, t, 8, out; st.u64 [e], d; }}"
    )
}

fn launch(threads: u32) -> Launch {
    Launch::new("k", [1; 3], [threads, 1, 1]).arg(Buffer::from_bits(Element::U64, (0..threads).map(|_| 0)))
}

#[track_caller]
fn try_run(declarations: &str, body: &str, threads: u32) -> Result<Outcome, RunError> {
    Program::parse(&module(declarations, body))
        .unwrap_or_else(|error| panic!("{body}\n{error}"))
        .run(&launch(threads), LIMITS)
}

/// Each thread's result.
#[track_caller]
fn run(declarations: &str, body: &str, threads: u32) -> Vec<u64> {
    try_run(declarations, body, threads).unwrap_or_else(|error| panic!("{body}\n{error}")).buffers[&0].bits().collect()
}

#[track_caller]
fn assert_threads(declarations: &str, body: &str, threads: u32, expected: impl Fn(u64) -> u64) {
    assert_eq!(run(declarations, body, threads), Vec::from_iter((0..threads.into()).map(expected)), "{body}");
}

/// Runs each body in one thread, and reports all whose result is wrong.
#[track_caller]
fn assert_results(declarations: &str, cases: &[(&str, u64)]) {
    let wrong = cases.iter().filter_map(|&(body, expected)| {
        let got = run(declarations, body, 1)[0];
        (got != expected).then(|| format!("{body} gives {got:#x}, not {expected:#x}"))
    });
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
