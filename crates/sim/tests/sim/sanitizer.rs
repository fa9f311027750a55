//! Each mistake is found, and the same code with it mended is not blamed.

use warpsmith_sim::launch::Launch;
use warpsmith_sim::ptx::Program;
use warpsmith_sim::runtime::Limits;

use super::{LIMITS, launch, module};

const MEMORY: &str = ".shared .align 16 .u32 tile[64]; .shared .u64 done; .global .align 16 .u32 data[4], flag;";

fn finding(body: &str, blocks: u32) -> Option<String> {
    // The module's last store is the same in every block, and so races with nothing.
    let body = format!("mov.u32 b, tile; mad.lo.u32 a, t, 4, b; setp.eq.u32 q, t, 0; {body} mov.b32 r, 0;");
    let program = Program::parse(&module(MEMORY, &body)).unwrap();
    let launch = Launch { grid: [blocks, 1, 1], ..launch(64) };
    program.run(&launch, Limits { sanitize: true, ..LIMITS }).err().map(|fault| fault.to_string())
}

/// `body` has the mistake unless the part of it between `<` and `>` is there.
#[track_caller]
fn assert_found(body: &str, blocks: u32, words: &str) {
    assert_eq!(finding(&body.replace(['<', '>'], ""), blocks), None, "{body}");
    let (before, rest) = body.split_once('<').unwrap();
    let found = finding(&[before, rest.split_once('>').unwrap().1].concat(), blocks);
    assert!(found.as_ref().is_some_and(|found| found.contains(words)), "{body}: {found:?}");
}

#[test]
fn races_in_shared_memory() {
    let fill = "st.shared.u32 [a], t;";
    let neighbour = |distance| format!("xor.b32 r, t, {distance}; mad.lo.u32 r, r, 4, b; ld.shared.u32 r, [r];");
    let far = neighbour(32);
    assert_found(&format!("st.shared.u32 [a], 99; bar.sync 0; {fill} <bar.sync 0;> {far}"), 1, "data race");
    assert_found(&format!("{fill} bar.sync 0; {far} <bar.sync 0;> st.shared.u32 [a], 99;"), 1, "data race");
    assert_found(&format!("{fill} <bar.warp.sync -1;> {}", neighbour(1)), 1, "after a write");
    let copy = "cp.async.ca.shared.global [a], [data], 4; <cp.async.wait_all;> bar.sync 0;";
    assert_found(&format!("{copy} {far}"), 1, "still in flight");
    let signal = "mbarrier.arrive.shared.b64 _, [done];
        <again: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra again;>";
    let start = "@q mbarrier.init.shared.b64 [done], 64; st.shared.u32 [a], 99; bar.sync 0;";
    assert_found(&format!("{start} {fill} {signal} {far}"), 1, "data race");
}

#[test]
fn races_between_blocks() {
    let increment = "@q ld.global.u32 r, [data]; add.u32 r, r, 1; @q st.global.u32 [data], r;";
    let lock = "<@q atom.global.cas.b32 r, [flag], 0, 1;>";
    assert_found(&format!("{lock} {increment} @q atom.global.exch.b32 r, [flag], 0;"), 2, "of block [0, 0, 0]");
}

#[test]
fn stores_of_one_value_and_of_neighbouring_bytes_do_not_race() {
    assert_eq!(finding("st.shared.u32 [tile], 5; ld.shared.u32 r, [tile]; st.global.u32 [flag], 1;", 2), None);
    assert_eq!(finding("add.u32 a, b, t; st.shared.u8 [a], t; ld.shared.u8 r, [a];", 1), None);
}

#[test]
fn uninitialized_reads() {
    assert_found("<st.shared.u32 [a], 0;> ld.shared.u32 r, [a];", 1, "uninitialized read of 4 bytes");
    assert_found("<@q st.shared.u32 [tile], 0;> bar.sync 0; red.shared.add.u32 [tile], 1;", 1, "uninitialized");
}

#[test]
fn barriers_that_some_threads_miss() {
    assert_found("setp.ge.u32 p, t, 40; <setp.ne.u32 p, t, t;> @p ret; bar.sync 0;", 1, "not all threads");
    assert_found("setp.ge.u32 p, t, 32; <setp.ne.u32 p, t, t;> @p bar.sync 0; @!p bar.sync 0;", 1, "another barrier");
}

#[test]
fn both_threads_are_cited_with_their_source() {
    let body = "st.shared.u32 [a], 99; bar.sync 0;\n.loc 1 7 3\n st.shared.u32 [a], t;\n.loc 1 9 1\n\
        .loc 2 40 2, function_name $name, inlined_at 1 9 1\n ld.shared.u32 r, [tile + 4];\n\
        .file 1 \"kernel.py\"\n.file 2 \"library.py\"\n";
    let found = finding(body, 1).unwrap();
    let lines = Vec::from_iter(found.lines().map(str::trim).filter(|line| !line.starts_with("at ")).skip(1));
    let expected = [
        "in thread [1, 0, 0] of block [0, 0, 0]",
        "from kernel.py:7:3",
        "the other is a read",
        "in thread [32, 0, 0] of block [0, 0, 0]",
        "from library.py:40:2",
        "from kernel.py:9:1",
    ];
    assert_eq!(lines, expected);
}
