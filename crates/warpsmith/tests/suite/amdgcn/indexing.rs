//! Arrays in registers, and accesses to LDS at any address.

use super::output::assembly;
use super::*;

/// Each thread adds its word to the elements that a loop picks, in an array of `count` elements of type `ty`, and then gives
/// an element of its own choice.
fn tallying(ty: &str, count: u32) -> String {
    let bytes = count * if ty == "i64" { 8 } else { 4 };
    let (widen, narrow) = if ty == "i64" { ("zext", "trunc") } else { ("bitcast", "bitcast") };
    let body = format!(
        "%array = alloca [{count} x {ty}], addrspace(5)
         call void @llvm.memset.p5.i32(ptr addrspace(5) %array, i8 0, i32 {bytes}, i1 false)
         %amount = {widen} i32 %x to {ty}
         %trips = load i32, ptr addrspace(1) @trips
         br label %loop
         loop:
         %i = phi i32 [0, %entry], [%next, %loop]
         %square = mul i32 %i, %i
         %index = urem i32 %square, {count}
         %p = getelementptr {ty}, ptr addrspace(5) %array, i32 %index
         %old = load {ty}, ptr addrspace(5) %p
         %new = add {ty} %old, %amount
         store {ty} %new, ptr addrspace(5) %p
         %next = add i32 %i, 1
         %more = icmp ult i32 %next, %trips
         br i1 %more, label %loop, label %done
         done:
         %chosen = urem i32 %t, {count}
         %q = getelementptr {ty}, ptr addrspace(5) %array, i32 %chosen
         %sum = load {ty}, ptr addrspace(5) %q
         %high = lshr {ty} %sum, 16
         %r = {narrow} {ty} %high to i32"
    );
    mapping("@trips = addrspace(1) externally_initialized global i32 45", "", &body)
}

#[test]
fn a_uniform_index_is_the_hardwares() {
    for (ty, count) in [("i32", 7), ("i32", 32), ("i64", 11)] {
        let ir = tallying(ty, count);
        assert_maps(&ir, &noise(70), |t, x| {
            let hits = (0..45).filter(|i| i * i % count == t % count).count() as u64;
            let sum = hits * u64::from(x);
            if ty == "i64" { (sum >> 16) as u32 } else { sum as u32 >> 16 }
        });
        assert_has(assembly(&ir, "gfx942"), &["s_set_gpr_idx_on", "private_segment_fixed_size 0"]);
        assert_has(assembly(&ir, "gfx1100"), &["v_movrels_b32", "v_movreld_b32", "private_segment_fixed_size 0"]);
    }
}

#[test]
fn an_index_past_the_end_harms_no_other_register() {
    let body = "%index = load i32, ptr addrspace(1) @index
        %first = insertelement <6 x double> zeroinitializer, double 1.0, i32 %t
        %second = insertelement <6 x double> %first, double 2.0, i32 %index
        %lane = extractelement <6 x double> %second, i32 %index
        %frozen = freeze double %lane
        store volatile double %frozen, ptr addrspace(3) @sink
        %r = add i32 %x, %t";
    let context =
        "@index = addrspace(1) externally_initialized global i32 200\n@sink = addrspace(3) global double undef";
    assert_maps(&mapping(context, "", body), &noise(1), |_, x| x);
}

#[test]
fn a_misaligned_access_to_lds_goes_whole() {
    let body = "%start = mul i32 %t, 9
        %p = getelementptr i8, ptr addrspace(3) @bytes, i32 %start
        %wide = zext i32 %x to i64
        %square = mul i64 %wide, %wide
        store volatile i64 %square, ptr addrspace(3) %p, align 1
        %q = getelementptr i8, ptr addrspace(3) %p, i32 3
        %r = load volatile i32, ptr addrspace(3) %q, align 1";
    let ir = mapping("@bytes = addrspace(3) global [640 x i8] undef", "", body);
    assert_maps(&ir, &noise(70), |_, x| (u64::from(x).pow(2) >> 24) as u32);
    assert_has(assembly(&ir, "gfx942"), &["ds_write_b64", "ds_read_b32"]);
}
