//! Branches, scopes, calls and reconvergence.

use crate::{assert_results, assert_threads, try_run};

#[test]
fn scopes_hide_names_and_labels() {
    let body = "{ .reg .b32 r; mov.b32 r, 9; bra end; trap; end: } { bra end; trap; end: add.u32 r, r, 1; \
        bra outer; } trap; outer:";
    assert_results("", &[(body, 1)]);
}

#[test]
fn indexed_branches() {
    let body = "list: .branchtargets zero, one; and.b32 a, t, 1; brx.idx a, list; one: add.u32 r, r, 5; \
        zero: add.u32 r, r, 1;";
    assert_threads("", body, 4, |t| 1 + 5 * (t % 2));
}

#[test]
fn divergent_recursion() {
    let triangle = ".func (.param .b32 sum) triangle(.param .b32 n) {
        .reg .b32 x, y; .reg .pred p;
        ld.param.b32 x, [n]; setp.eq.u32 p, x, 0; @p bra done;
        { .param .b32 in; .param .b32 back; sub.u32 y, x, 1; st.param.b32 [in], y;
          call (back), triangle, (in); ld.param.b32 y, [back]; }
        add.u32 x, x, y;
        done: st.param.b32 [sum], x; ret; }";
    assert_threads(triangle, "call (r), triangle, (t);", 40, |t| t * (t + 1) / 2);
}

#[test]
fn indirect_calls_and_aliases() {
    let declarations = ".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; }
        .func (.reg .b32 y) square(.reg .b32 x) { mul.lo.u32 y, x, x; }
        .func (.reg .b32 y) power(.reg .b32 x); .alias power, square;
        .global .u64 table[2] = {twice, power};";
    let body = "and.b32 a, t, 1; mov.u64 e, table; mad.wide.u32 e, a, 8, e; ld.global.u64 e, [e];
        shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (r), e, (t), shape;";
    assert_threads(declarations, body, 8, |t| if t % 2 == 0 { 2 * t } else { t * t });
}

#[test]
fn lanes_reconverge_whatever_the_layout() {
    let cold_block_last = "setp.lt.u32 p, t, 8; @p bra cold; join: activemask.b32 r; bra end; cold: bra join; end:";
    let exit_before_loop = "mov.u32 a, t; bra again; after: activemask.b32 r; bra end;
        again: setp.eq.u32 p, a, 0; @p bra after; sub.u32 a, a, 1; bra again; end:";
    for body in [cold_block_last, exit_before_loop] {
        assert_threads("", body, 32, |_| 0xffff_ffff);
    }
}

#[test]
fn an_instruction_counts_once_for_each_issue() {
    let count = |body, threads| try_run("", body, threads).unwrap().instructions.unwrap();
    let empty = count("", 32);
    assert_eq!(count("", 33), 2 * empty);
    assert_eq!(
        count("setp.lt.u32 p, t, 8; @p bra other; not.b32 r, t; bra end; other: neg.s32 r, t; end:", 32),
        empty + 5
    );
}

#[test]
fn a_spin_lock_makes_progress() {
    let body = "acquire: atom.cas.b32 a, [lock], 0, 1; setp.ne.u32 p, a, 0; @p bra acquire;
        ld.u32 a, [total]; add.u32 a, a, 1; st.u32 [total], a; atom.exch.b32 a, [lock], 0;
        bar.sync 0; ld.u32 r, [total];";
    assert_threads(".global .u32 lock, total;", body, 64, |_| 64);
}
