//! Measures how many thread-instructions the PTX simulator issues in a second.
//!
//! Every warp is full and stays converged, so each issue counts for 32 threads.

use std::error::Error;
use std::time::Instant;

use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::ptx::{Program, WARP_SIZE};
use warpsmith_sim::runtime::Limits;

const THREADS: u32 = 256;

/// The bodies of the loops to time.
const WORKLOADS: [(&str, &str); 6] = [
    ("integer", "mad.lo.u32 a, a, 1664525, i; shf.l.wrap.b32 b, a, a, 7; xor.b32 a, a, b; add.u32 a, a, 3;"),
    ("f32", "fma.rn.f32 a, a, 0.5, 1.0; mul.f32 b, a, a; add.f32 a, b, -3.0; min.f32 a, a, 2.0;"),
    ("f16x2", "fma.rn.f16x2 b, a, a, i; mul.f16x2 b, b, a; add.f16x2 b, b, a; sub.f16x2 b, b, i;"),
    ("directed f32", "fma.rz.f32 a, a, 0.5, 1.0; mul.rp.f32 b, a, a; add.rm.f32 b, b, -3.0; div.rz.f32 b, b, a;"),
    ("memory", "ld.global.u32 a, [g]; st.shared.u32 [s], a; ld.shared.u32 b, [s]; st.global.u32 [g], b;"),
    ("collective", "shfl.sync.bfly.b32 b, a, 1, 31, -1; add.u32 a, a, b; vote.sync.ballot.b32 b, p, -1; bar.sync 0;"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let buffer = Buffer::from_bits(Element::U32, 0..THREADS.into());
    let launch = Launch::new("k", [8, 1, 1], [THREADS, 1, 1]).arg(buffer);
    for (name, body) in WORKLOADS {
        let program = Program::parse(&format!(
            ".version 8.0 .target sm_80 .address_size 64
             .entry k(.param .u64 data) {{
                 .reg .b32 a, b, i, s; .reg .b64 g; .reg .pred p;
                 .shared .u32 tile[{THREADS}];
                 mov.u32 a, %tid.x;
                 ld.param.u64 g, [data]; mad.wide.u32 g, a, 4, g;
                 mov.u32 s, tile; mad.lo.u32 s, a, 4, s;
                 mov.u32 i, 4000;
             again:
                 {body}
                 sub.u32 i, i, 1; setp.ne.u32 p, i, 0; @p bra again;
             }}"
        ))?;
        let start = Instant::now();
        let issued = program.run(&launch, Limits::default())?.instructions.unwrap_or(0);
        let rate = (issued * WARP_SIZE as u64) as f64 / start.elapsed().as_secs_f64();
        println!("{name:<13} {:6.0} million thread-instructions a second", rate / 1e6);
    }
    Ok(())
}
