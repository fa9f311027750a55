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
