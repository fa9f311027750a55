//! State spaces, variables, atomics and the driver's functions.

use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::ptx::Program;

use crate::{LIMITS, assert_results, assert_threads, run, try_run};

#[test]
fn variables_and_initializers() {
    let declarations = ".global .s16 grid[][2] = {{1}, {-3, 4}}; .global .u32 zero; .const .u32 table[2] = {7, 9};
        .global .u64 pointers[] = {generic(table) + 4, generic(pointers)};
        .global .align 2 .u8 bytes[2] = {0xFF(table + 4), 0xFF00(table + 4)};";
    assert_results(
        declarations,
        &[
            ("ld.global.s16 r, [grid + 4];", 0xffff_fffd),
            ("ld.global.u16 r, [grid + 2];", 0),
            ("ld.global.u32 r, [zero];", 0),
            ("ld.global.u64 e, [pointers]; ld.u32 r, [e];", 9),
            ("ld.global.u64 e, [pointers + 8]; ld.u64 e, [e]; isspacep.const p, e; selp.u32 r, 1, 2, p;", 1),
            ("ld.global.u16 h, [bytes]; mov.u32 a, table; cvt.u16.u32 g, a; sub.u16 h, h, g; cvt.u32.u16 r, h;", 4),
            ("cvta.param.u64 e, results; ld.u64 d, [e]; sub.u64 d, d, out;", 0),
        ],
    );
}

#[test]
fn generic_addresses_reach_every_space() {
    assert_results(
        ".shared .align 16 .b8 tile[16];",
        &[
            (
                "cvta.shared.u64 e, tile; st.v4.u32 [e], {1, 2, 3, 4}; mov.u32 a, tile + 12; \
                 ld.shared.u32 r, [a + -4];",
                3,
            ),
            (".local .u64 x; cvta.local.u64 e, x; st.u64 [e], 6; cvta.to.local.u64 e, e; ld.local.u64 d, [e];", 6),
            (
                "stacksave.u64 e; alloca.u64 d, 8, 16; st.local.u32 [d], 5; ld.local.u32 r, [d]; \
                 stackrestore.u64 e; and.b64 d, d, 15;",
                5,
            ),
        ],
    );
}

#[test]
fn what_nothing_wrote_is_not_zero() {
    for body in ["mov.b32 r, a;", "ld.shared.u8 r, [s];", ".local .u8 x; ld.local.u8 r, [x];"] {
        assert_ne!(run(".shared .u8 s;", body, 1), [0], "{body}");
    }
}

#[test]
fn atomics() {
    let declarations = ".global .u32 x = 5; .global .f32 tiny = 0f00000001; .global .align 16 .u64 wide[2] = {1, 2};";
    assert_results(
        declarations,
        &[
            ("atom.inc.u32 a, [x], 5; ld.u32 r, [x];", 0),
            ("atom.dec.u32 a, [x], 3; ld.u32 r, [x];", 3),
            ("red.global.min.s32 [x], -1; ld.u32 r, [x];", 0xffff_ffff),
            ("atom.cas.b32 a, [x], 4, 9; atom.acq_rel.gpu.cas.b32 a, [x], a, 8; ld.u32 r, [x];", 8),
            ("red.add.f32 [tiny], 0.0; ld.u32 r, [tiny];", 0),
            (
                ".reg .b128 w, v; mov.b128 w, {1, 2}; mov.b128 v, {3, 4}; atom.cas.b128 w, [wide], w, v; \
                 ld.u64 d, [wide + 8];",
                4,
            ),
        ],
    );
    assert_threads(declarations, "atom.add.u32 a, [x], 2; bar.sync 0; ld.u32 r, [x];", 70, |_| 145);
}

#[test]
fn asynchronous_copies() {
    let declarations =
        ".global .align 16 .u32 from[4] = {1, 2, 3, 4}; .shared .align 16 .u32 to[4]; .shared .u64 done;";
    assert_results(
        declarations,
        &[("cp.async.ca.shared.global [to], [from], 8, 4; cp.async.wait_all; ld.u64 d, [to];", 1)],
    );
    let body = "setp.eq.u32 q, t, 40; @q mbarrier.init.shared.b64 [done], 1; bar.sync 0; @!q bra wait;
        mbarrier.arrive.expect_tx.shared.b64 _, [done], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [to], [from], 16, [done];
        wait: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra wait; ld.shared.u32 r, [to + 12];";
    assert_threads(declarations, body, 64, |_| 4);
}

#[test]
fn addresses_of_32_bits() {
    let text = ".version 6.0\r\n.target sm_52\r\n.extern .shared .align 4 .b8 dynamic[];\r\n.entry k(.param .u32 out) {\r\n\
        \t.reg .u32 %r<3>; ld.param.u32 %r0, [out]; cvta.shared.u32 %r1, dynamic; st.u32 [%r1+4], 8;\r\n\
        \tld.shared.u32 %r2, [dynamic+4]; st.u32 [%r0], %r2; }";
    let launch = Launch { shared: 8, ..Launch::new("k", [1; 3], [1; 3]).arg(Buffer::from_bits(Element::U32, [0])) };
    let outcome = Program::parse(text).unwrap().run(&launch, LIMITS).unwrap();
    assert_eq!(outcome.buffers[&0].bits().next(), Some(8));
}

#[test]
fn the_heap() {
    let declarations = ".extern .func (.reg .b64 block) malloc(.reg .b64 size); .extern .func free(.reg .b64 block);";
    assert_results(
        declarations,
        &[
            ("call (e), malloc, (8); st.u32 [e + 4], 3; ld.u32 r, [e + 4]; call free, (e);", 3),
            ("call (d), malloc, (1 << 40);", 0),
        ],
    );
}

#[test]
fn printf() {
    let cases: [(&str, &[u64], &str); 7] = [
        ("%d|%05u|%%|%y", &[7 << 32 | 0xffff_ffff], "-1|00007|%|%y"),
        ("%c %-#6llX|", &[65, 255], "A 0XFF  |"),
        ("%+.2f %e", &[1.125f64.to_bits(), 1234.5f64.to_bits()], "+1.12 1.234500e+03"),
        ("%g %g %g", &[1e-5f64.to_bits(), 100.0f64.to_bits(), 1e6f64.to_bits()], "1e-05 100 1e+06"),
        ("%a %6F", &[3.0f64.to_bits(), f64::NEG_INFINITY.to_bits()], "0x1.8p+1   -INF"),
        ("%*hhd %s", &[0x1ff << 32 | 4, 0], "  -1 (null)"),
        ("%p %", &[16], "0x10 %"),
    ];
    for (format, arguments, expected) in cases {
        let declarations = format!(
            ".extern .func (.reg .b32 n) vprintf(.reg .b64 f, .reg .b64 v); .global .u8 text[64] = {{{}}}; \
             .global .u64 values[] = {{{}}};",
            format!("{:?}", format.as_bytes()).trim_matches(['[', ']']),
            format!("{arguments:?}").trim_matches(['[', ']']),
        );
        let body = "cvta.global.u64 d, text; cvta.global.u64 e, values; call (r), vprintf, (d, e);";
        assert_eq!(try_run(&declarations, body, 1).unwrap().printed, expected);
    }
}
