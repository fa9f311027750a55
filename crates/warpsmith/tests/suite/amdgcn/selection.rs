//! Shorter sequences that selection finds.

use super::output::assembly;
use super::*;

const UNIFORM: &str = "@uniform = addrspace(1) externally_initialized global i32 -1234567";

#[test]
fn scalar_operations_are_fused() {
    let body = "%u = load i32, ptr addrspace(1) @uniform
        %quotient = sdiv i32 2000000000, %u
        %scaled = shl i32 %quotient, 3
        %sum = add i32 %scaled, %u
        %r = xor i32 %sum, %x";
    let ir = mapping(UNIFORM, "", body);
    assert_maps(&ir, &noise(8), |_, x| (2_000_000_000 / -1_234_567 * 8 - 1_234_567) as u32 ^ x);
    assert_has(assembly(&ir, "gfx942"), &["s_abs_i32", "s_lshl3_add_u32"]);
}

#[test]
fn two_bitwise_operations_are_one_truth_table() {
    let body = "%square = mul i32 %x, %x
        %differing = xor i32 %x, %t
        %r = and i32 %differing, %square";
    let ir = mapping("", "", body);
    assert_maps_on("gfx950", &ir, &noise(70), |t, x| (x ^ t) & x.wrapping_mul(x));
    assert_has(assembly(&ir, "gfx950"), &["v_bitop3_b32"]);
}

/// The first arm's constant does not reach the second, but the one from before the branch reaches both and the join.
#[test]
fn a_constant_is_shared_with_the_blocks_that_follow() {
    let body = "%before = mul i32 %x, 1234567
        %c = icmp ult i32 %before, %x
        br i1 %c, label %then, label %else
        then:
        %a = mul i32 %t, 7654321
        store volatile i32 %a, ptr addrspace(1) %own
        br label %done
        else:
        %square = mul i32 %x, %x
        %b = mul i32 %square, 7654321
        store volatile i32 %b, ptr addrspace(1) %own
        br label %done
        done:
        %either = load volatile i32, ptr addrspace(1) %own
        %r = mul i32 %either, 1234567";
    let ir = mapping("", "", body);
    assert_maps(&ir, &noise(70), |t, x| {
        let either = if x.wrapping_mul(1_234_567) < x { t } else { x.wrapping_mul(x) };
        either.wrapping_mul(7_654_321).wrapping_mul(1_234_567)
    });
    assert_eq!(assembly(&ir, "gfx942").matches("0x12d687").count(), 1);
}

#[test]
fn an_update_that_changes_nothing_is_a_load() {
    let update = |ordering: &str| {
        let body = format!(
            "%y = atomicrmw or ptr addrspace(1) %own, i32 0 syncscope(\"agent\") {ordering}\n%r = add i32 %y, 1"
        );
        mapping("", "", &body)
    };
    assert_maps(&update("acquire"), &noise(70), |_, x| x.wrapping_add(1));
    assert!(!assembly(&update("acquire"), "gfx1030").contains("global_atomic"));
    assert_has(assembly(&update("release"), "gfx1030"), &["global_atomic"]);
}

#[test]
fn a_field_is_cut_out_in_one_step() {
    let body = "%u = load i32, ptr addrspace(1) @uniform
        %down = lshr i32 %u, 9
        %field = and i32 %down, 127
        %bytes = bitcast i32 %x to <4 x i8>
        %third = extractelement <4 x i8> %bytes, i32 2
        %signed = sext i8 %third to i32
        %halves = bitcast i32 %x to <2 x bfloat>
        %upper = extractelement <2 x bfloat> %halves, i32 1
        %wide = fpext bfloat %upper to float
        %bits = bitcast float %wide to i32
        %product = mul i32 %field, %signed
        %r = mul i32 %product, %bits";
    let ir = mapping(UNIFORM, "", body);
    let words = Vec::from_iter(noise(70).into_iter().map(|word| word & !(1 << 30)));
    assert_maps(&ir, &words, |_, x| {
        let field = -1_234_567i32 >> 9 & 127;
        ((field * i32::from((x >> 16) as i8)) as u32).wrapping_mul(x & 0xFFFF_0000)
    });
    let code = assembly(&ir, "gfx1100");
    assert!(!code.contains("lshr"), "{code}");
}

#[test]
fn what_one_lane_broadcasts_is_uniform() {
    let body = "%first = call i32 @llvm.amdgcn.ds.bpermute(i32 12, i32 %x)
        %r = mul i32 %first, %first";
    let ir = mapping("", "", body);
    let words = noise(64);
    for arch in PROCESSORS {
        let span = if arch.starts_with("gfx9") { 64 } else { 32 };
        assert_maps_on(arch, &ir, &words, |t, _| words[(t / span * span + 3) as usize].wrapping_pow(2));
    }
    assert_has(assembly(&ir, "gfx942"), &["s_mul_i32"]);
}

/// Enough of them for the lifted parts to fill several groups.
#[test]
fn each_lane_takes_its_own_of_many_early_exits() {
    const EXITS: u32 = 300;
    let test = |exit: u32| {
        format!(
            "test{exit}:
             store volatile i32 {exit}, ptr addrspace(1) %own
             %leaves{exit} = icmp eq i32 %x, {exit}
             br i1 %leaves{exit}, label %done, label %test{}
            ",
            exit + 1
        )
    };
    let body = format!(
        "br label %test0
         {}
         test{EXITS}:
         br label %done
         done:
         %r = load volatile i32, ptr addrspace(1) %own",
        String::from_iter((0..EXITS).map(test))
    );
    let words = Vec::from_iter((0..128).map(|thread| thread * 5 / 2));
    assert_maps_on("gfx942", &mapping("", "", &body), &words, |_, x| x.min(EXITS - 1));
}
