//! Operations across the lanes of a wave, with answers from plain arithmetic.

use super::*;

#[test]
fn a_ballot_counts_only_the_lanes_that_run() {
    let body = "%odd = trunc i32 %x to i1
        %third = urem i32 %t, 3
        %runs = icmp ne i32 %third, 0
        br i1 %runs, label %vote, label %done
        vote:
        %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
        %low = trunc i64 %votes to i32
        %top = lshr i64 %votes, 32
        %high = trunc i64 %top to i32
        %some = call i32 @llvm.amdgcn.mbcnt.lo(i32 %low, i32 0)
        %below = call i32 @llvm.amdgcn.mbcnt.hi(i32 %high, i32 %some)
        br label %done
        done:
        %r = phi i32 [%below, %vote], [-1, %entry]";
    let words = noise(128);
    for arch in PROCESSORS {
        let votes = |&lane: &u32| lane % 3 != 0 && words[lane as usize] % 2 == 1;
        let below = |t: u32| (t - t % lanes(arch)..t).filter(votes).count() as u32;
        assert_maps_on(arch, &mapping("", "", body), &words, |t, _| if t % 3 == 0 { u32::MAX } else { below(t) });
    }
}

#[test]
fn lanes_read_and_write_each_other() {
    let body = "%first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
        %lane = and i32 %first, 31
        %chosen = call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 %lane)
        %r = call i32 @llvm.amdgcn.writelane.i32(i32 %chosen, i32 %lane, i32 %t)";
    let words = noise(128);
    for arch in PROCESSORS {
        let chosen = |t: u32| t - t % lanes(arch) + words[(t - t % lanes(arch)) as usize] % 32;
        assert_maps_on(arch, &mapping("", "", body), &words, |t, x| if t == chosen(t) { x } else { t });
    }
}

#[test]
fn permutations_move_each_word_where_they_say() {
    let words = noise(64);
    let from = |source: u32| words[source as usize];
    let bpermute = "%to = xor i32 %t, 5\n%at = shl i32 %to, 2\n%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %at, i32 %x)";
    assert_maps(&mapping("", "", bpermute), &words, |t, _| from(t ^ 5));
    let swizzle = "%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 2079)";
    assert_maps(&mapping("", "", swizzle), &words, |t, _| from(t ^ 2));
    let shift = "%y = add i32 %x, 1\n%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 %t, i32 %y, i32 274, i32 15, i32 15, i1 false)";
    assert_maps(&mapping("", "", shift), &words, |t, _| if t % 16 < 2 { t } else { from(t - 2).wrapping_add(1) });
    let rows =
        "%r = call i32 @llvm.amdgcn.permlanex16.i32(i32 %x, i32 %x, i32 1985229328, i32 -19088744, i1 false, i1 false)";
    assert_maps_on("gfx1100", &mapping("", "", rows), &words, |t, _| from(t ^ 16));
}

#[test]
fn a_value_leaves_a_loop_with_each_lane() {
    let body = "br label %loop
        loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %next = add i32 %i, 1
        %odd = trunc i32 %i to i1
        %again = icmp ult i32 %next, %x
        br i1 %again, label %loop, label %done
        done:
        %r = select i1 %odd, i32 %next, i32 1000";
    let words: Vec<u32> = (0..70).map(|thread| 1 + thread % 7).collect();
    assert_maps(&mapping("", "", body), &words, |_, x| if x % 2 == 0 { x } else { 1000 });
}

#[test]
fn a_movement_joins_its_user_only_where_the_lanes_left_out_agree() {
    let words = noise(64);
    for (op, apply) in
        [("add", u32::wrapping_add as fn(u32, u32) -> u32), ("and", |a, b| a & b), ("sub", u32::wrapping_sub)]
    {
        for (old, banks, fills) in
            [(0, 15, false), (0, 5, false), (0, 5, true), (-1, 15, false), (-1, 6, true), (9, 15, true)]
        {
            let body = format!(
                "%y = call i32 @llvm.amdgcn.update.dpp.i32(i32 {old}, i32 %x, i32 273, i32 15, i32 {banks}, i1 {fills})\n%r = {op} i32 %t, %y"
            );
            let moved = |t: u32| match t % 16 {
                lane if banks >> (lane / 4) & 1 == 0 || lane == 0 && !fills => old as u32,
                0 => 0,
                _ => words[t as usize - 1],
            };
            assert_maps(&mapping("", "", &body), &words, |t, _| apply(t, moved(t)));
        }
    }
}

/// Two plain moves side by side become one wide move, and these must not.
#[test]
fn both_words_of_a_wide_value_change_lanes() {
    let body = "%wide = zext i32 %x to i64
        %square = mul i64 %wide, %wide
        %moved = call i64 @llvm.amdgcn.update.dpp.i64(i64 0, i64 %square, i32 273, i32 15, i32 15, i1 true)
        %amount = zext i32 %t to i64
        %shifted = lshr i64 %moved, %amount
        %r = trunc i64 %shifted to i32";
    let words = noise(64);
    let moved = |t: u32| if t.is_multiple_of(16) { 0 } else { u64::from(words[t as usize - 1]).pow(2) };
    assert_maps(&mapping("", "", body), &words, |t, _| (moved(t) >> t) as u32);
}
