//! Each kind of fault, and how it is reported.

use warpsmith_sim::runtime::{Fault, FaultKind, RunError};

use crate::try_run;

const DECLARATIONS: &str = ".shared .u32 tile[4]; .const .u32 fixed; .global .u8 text[2] = {120}; \
    .func forever() { call forever; } .func takes(.reg .b64 x) {} .extern .func absent(); \
    .extern .func (.reg .b64 block) malloc(.reg .b64 size); .extern .func free(.reg .b64 block); \
    .extern .func __assertfail(.reg .b64 a, .reg .b64 b, .reg .b32 c, .reg .b64 d, .reg .b64 e);";

fn fault(body: &str) -> Fault {
    match try_run(DECLARATIONS, body, 64) {
        Err(RunError::Fault(fault)) => *fault,
        other => panic!("{body}\ngave {other:?}"),
    }
}

#[test]
fn a_fault_names_its_thread_and_instruction() {
    assert_eq!(
        fault("mov.u32 a, tile; mad.lo.u32 a, t, 4, a; st.shared.u32\t[a], t;").to_string(),
        "out-of-bounds write of 4 bytes at 0x100014 in shared memory: offset 16 of `tile`, which has 16 bytes\n  \
         in thread [4, 0, 0] of block [0, 0, 0]\n  at line 3 in k: st.shared.u32 [a], t;"
    );
}

#[test]
fn each_fault_is_caught() {
    let cases = [
        ("ld.u64 d, [out + -8];", "offset -8 of argument 0"),
        ("ld.u32 r, [0];", "nothing is allocated nearby"),
        ("mov.u64 e, tile; ld.u32 r, [e];", "out-of-bounds read"),
        (".local .u32 x, y; ld.local.u32 r, [x + 4];", "offset 4 of a stack object of 4 bytes"),
        ("call (e), malloc, (8); call free, (e); ld.u32 r, [e];", "out-of-bounds read"),
        ("call free, (out);", "not a live block"),
        ("ld.u32 r, [out + 2];", "misaligned read"),
        ("st.v2.u32 [out + 4], {t, t};", "multiple of 8"),
        ("cvta.const.u64 e, fixed; st.u32 [e], 1;", "read-only"),
        (".local .u32 x; cvta.local.u64 e, x; atom.add.u32 r, [e], 1;", "atomic operation on local memory"),
        ("shr.u32 a, t, 5; bar.sync a;", "never complete: only 1 of 2 warps reach barrier 0"),
        ("bar.sync 0, 96;", "only 2 of 3 warps"),
        ("setp.lt.u32 p, t, 4; @p bar.warp.sync -1; barrier.sync 0;", "of the warp wait elsewhere"),
        ("setp.lt.u32 p, t, 4; @p bar.sync 0; @!p bar.sync 0;", "the whole warp must execute this together"),
        ("bar.sync 16;", "there is no barrier 16"),
        ("bar.warp.sync 1;", "not in its member mask"),
        ("again: bra again;", "limit of 1000000 instructions"),
        ("call forever;", "stack overflow"),
        ("alloca.u64 e, -1;", "stack overflow"),
        ("call takes, (t);", "argument 0 of `takes` has 8 bytes, but the call has 4"),
        ("call absent;", "does not define"),
        ("shape: .callprototype _ (); call out, shape;", "not a device function"),
        ("list: .branchtargets end; brx.idx t, list; end:", "index 1 is past"),
        ("cvta.global.u64 e, text; call __assertfail, (e, e, 12, e, 1);", "assertion failed: `x` at x:12"),
    ];
    for (body, expected) in cases {
        let message = fault(body).to_string();
        assert!(message.contains(expected), "{body}\ngave {message}");
    }
}

#[test]
fn a_trap_stops_the_launch() {
    let fault = fault("setp.eq.u32 p, t, 37; @p trap;");
    assert_eq!((fault.kind, fault.thread), (FaultKind::Trap, [37, 0, 0]));
}
