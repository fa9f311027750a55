//! Barriers, and exchanges among the lanes of a warp.

use crate::assert_threads;

#[test]
fn shuffles() {
    assert_threads("", "shfl.sync.bfly.b32 r, t, 5, 31, -1;", 32, |t| t ^ 5);
    assert_threads("", "shfl.sync.up.b32 r, t, 2, 0x1800, -1;", 32, |t| if t % 8 < 2 { t } else { t - 2 });
    assert_threads("", "shfl.sync.idx.b32 r, t, 19, 0x101f, -1;", 32, |t| t / 16 * 16 + 3);
    assert_threads("", "shfl.sync.down.b32 a|p, t, 1, 31, -1; selp.u32 r, a, 99, p;", 32, |t| {
        if t < 31 { t + 1 } else { 99 }
    });
}

#[test]
fn lanes_meet_at_different_instructions() {
    let body = "setp.lt.u32 p, t, 16; @p bra low; add.u32 a, t, 100; shfl.sync.bfly.b32 r, a, 16, 31, -1; bra end;
        low: shfl.sync.bfly.b32 r, t, 16, 31, -1; end:";
    assert_threads("", body, 32, |t| if t < 16 { t + 116 } else { t - 16 });
}

#[test]
fn votes_matches_and_reductions() {
    assert_threads("", "setp.lt.u32 p, t, 3; vote.sync.ballot.b32 r, !p, -1;", 8, |_| 0xf8);
    assert_threads("", "setp.lt.u32 p, t, 3; vote.sync.uni.pred q, p, -1; selp.u32 r, 1, 2, q;", 8, |_| 2);
    assert_threads("", "and.b32 a, t, 1; match.any.sync.b32 r, a, -1;", 8, |t| 0x55 << (t % 2));
    assert_threads("", "elect.sync a|p, -1; selp.u32 r, 1, 0, p;", 8, |t| (t == 0).into());
    let halves = "setp.lt.u32 p, t, 16; selp.b32 a, 0xffff, 0xffff0000, p; redux.sync.add.u32 r, t, a;";
    assert_threads("", halves, 32, |t| if t < 16 { 120 } else { 376 });
}

#[test]
fn barriers() {
    assert_threads("", "setp.lt.u32 p, t, 30; bar.red.popc.u32 r, 1, !p;", 100, |_| 70);
    let early_exit = "setp.lt.u32 p, t, 40; @!p exit; barrier.red.and.pred q, 0, p; selp.u32 r, 1, 2, q;";
    assert_threads("", early_exit, 96, |t| (t < 40).into());
    let producer_last = "setp.lt.u32 p, t, 32; @p bra consume; st.shared.u32 [slot], 7; bar.arrive 3, 64; bra end;
        consume: bar.sync 3, 64; ld.shared.u32 r, [slot]; end:";
    assert_threads(".shared .u32 slot;", producer_last, 64, |t| if t < 32 { 7 } else { 0 });
}

#[test]
fn matrix_fragments() {
    // Four 8 by 8 matrices whose elements count upwards.
    let fill = ".shared .align 16 .u16 m[256]; .reg .b32 f<4>; mov.u32 a, m; mad.lo.u32 a, t, 16, a;
        mad.lo.u32 f0, t, 0x80008, 0x10000; add.u32 f1, f0, 0x20002; add.u32 f2, f1, 0x20002; add.u32 f3, f2, 0x20002;
        st.shared.v4.u32 [a], {f0, f1, f2, f3};";
    let transposed = format!("{fill} ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {{f0, r}}, [a];");
    assert_threads("", &transposed, 32, |t| (64 + t % 4 * 16 + t / 4) * 0x10001 + (8 << 16));

    // A[i][k] = i + 1 and B[k][j] = j, so D[i][j] = 16 (i + 1) j + 5. This reads D[8 + t / 4][2 (t % 4) + 1].
    let product = ".reg .b32 f<4>; shr.u32 a, t, 2; mul.lo.u32 b, a, 0x01010101; add.u32 f0, b, 0x01010101; \
        add.u32 f1, f0, 0x08080808;
        mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {f0, f1, f2, r}, {f0, f1}, {b}, {0, 0, 0, 5};";
    assert_threads("", product, 32, |t| 16 * (9 + t / 4) * (t % 4 * 2 + 1) + 5);
}
