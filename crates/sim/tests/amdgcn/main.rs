//! Runs small AMD programs and compares them with answers worked out from the manuals.

mod assembler;
mod cdna5;
mod generations;
mod instructions;
mod loading;
mod microscaling;
mod object;
mod rules;
mod timing;

use object::Kernel;
use warpsmith_sim::amdgcn;
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::runtime::Limits;

const LIMITS: Limits = Limits::steps(20_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gpu {
    Gfx900,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1030,
    Gfx1100,
    Gfx1200,
    Gfx1250,
}

/// A kernel that runs `body`, whose instructions have `;` between them, and stores each thread's `v1`.
///
/// `v0` is the thread's index, `v1` starts as zero, `s[0:1]` points to the arguments and `s[2:3]` to the results.
fn kernel(gpu: Gpu, body: &str) -> Kernel {
    let start = "s_load_dwordx2 s[2:3], s[0:1], 0; v_mov_b32 v1, 0; s_waitcnt lgkmcnt(0); s_nop 4";
    let start = if gpu == Gpu::Gfx1250 { &start.replace("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0") } else { start };
    let end = "s_nop 4; v_lshlrev_b32 v0, 2, v0; global_store_dword v0, v1, s[2:3]; s_endpgm";
    Kernel::new(gpu, assembler::assemble(gpu, &[start, body, end].join(";")))
}

fn launch(threads: u32) -> Launch {
    Launch::new("k", [1; 3], [threads, 1, 1]).arg(Buffer::from_bits(Element::U32, (0..threads).map(|_| 7)))
}

/// Each thread's result, or the complaint.
fn run(kernel: &Kernel, launch: &Launch) -> Result<Vec<u64>, String> {
    let outcome = amdgcn::run(&kernel.code_object(), launch, LIMITS).map_err(|error| error.to_string())?;
    Ok(outcome.buffers[&0].bits().collect())
}

#[track_caller]
fn assert_fails(kernel: &Kernel, launch: &Launch, parts: &[&str]) {
    let complaint = run(kernel, launch).expect_err(&format!("nothing fails with {parts:?}"));
    assert!(parts.iter().all(|part| complaint.contains(part)), "{parts:?} is not in: {complaint}");
}
