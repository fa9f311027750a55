//! Fat and strided pointers.

use super::{PROCESSORS, assert_maps, assert_maps_on, mapping, noise, on};
use crate::support::refusal;

/// A raw buffer of the first 32 words, whose last word suits every generation.
const BUFFER: &str = "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 128, i32 822243328)
    %buffer = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)";

#[test]
fn what_is_out_of_range_reads_as_zero() {
    let body = format!(
        "{BUFFER}
        %at = getelementptr i32, ptr addrspace(7) %buffer, i32 %t
        %third = getelementptr inbounds i8, ptr addrspace(7) %at, i32 2
        %byte = load i8, ptr addrspace(7) %third
        %r = sext i8 %byte to i32"
    );
    assert_maps(&mapping("", "", &body), &noise(40), |t, x| if t < 32 { (x >> 16) as i8 as u32 } else { 0 });
}

#[test]
fn a_pointer_that_steps_in_a_divergent_loop_keeps_its_descriptor_uniform() {
    let body = format!(
        "{BUFFER}
        %start = getelementptr i32, ptr addrspace(7) %buffer, i32 %t
        %count = and i32 %t, 3
        %end = getelementptr i8, ptr addrspace(7) %start, i32 %count
        br label %loop
        loop:
          %at = phi ptr addrspace(7) [ %start, %entry ], [ %next, %loop ]
          store volatile i8 1, ptr addrspace(7) %at
          %next = getelementptr i8, ptr addrspace(7) %at, i32 1
          %goes_on = icmp ne ptr addrspace(7) %at, %end
          br i1 %goes_on, label %loop, label %done
        done:
          %r = load volatile i32, ptr addrspace(7) %start"
    );
    let ir = mapping("", "", &body);
    assert_maps(&ir, &noise(32), |t, x| {
        x & u32::MAX.unbounded_shl(8 * (t % 4 + 1)) | 0x0101_0101 >> (24 - 8 * (t % 4))
    });
    let text = warpsmith::compile(ir.as_bytes(), &on("gfx942").emit(warpsmith::Emit::Assembly)).unwrap().code;
    assert!(!String::from_utf8_lossy(&text).contains("v_readfirstlane"));
}

#[test]
fn each_lane_can_have_a_buffer_of_its_own() {
    let body = "%buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %own, i16 0, i64 4, i32 822243328)
        %old = atomicrmw add ptr addrspace(7) %buffer, i32 %t monotonic
        %sum = add i32 %old, %t
        %pair = cmpxchg ptr addrspace(7) %buffer, i32 %sum, i32 7 monotonic monotonic
        %found = extractvalue { i32, i1 } %pair, 0
        %new = load volatile i32, ptr addrspace(7) %buffer
        %r = xor i32 %found, %new";
    assert_maps(&mapping("", "", body), &noise(20), |t, x| x.wrapping_add(t) ^ 7);
}

#[test]
fn a_pointer_survives_memory() {
    let body = format!(
        "{BUFFER}
        %slot = alloca ptr addrspace(7), addrspace(5)
        %at = getelementptr i32, ptr addrspace(7) %buffer, i32 %t
        store volatile ptr addrspace(7) %at, ptr addrspace(5) %slot
        %again = load volatile ptr addrspace(7), ptr addrspace(5) %slot
        %offset = ptrtoint ptr addrspace(7) %again to i32
        %word = load i32, ptr addrspace(7) %again
        %r = add i32 %word, %offset"
    );
    assert_maps(&mapping("", "", &body), &noise(32), |t, x| x.wrapping_add(4 * t));
}

#[test]
fn a_strided_pointer_starts_at_the_first_record() {
    let body = "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 128, i64 1, i32 16936960)
        %records = addrspacecast ptr addrspace(8) %resource to ptr addrspace(9)
        %at = getelementptr i32, ptr addrspace(9) %records, i32 %t
        %word = load i32, ptr addrspace(9) %at
        %r = xor i32 %word, 5";
    for arch in PROCESSORS {
        // CDNA5 counts bytes, and not records.
        let body = if arch == "gfx1250" { &body.replace("i64 1,", "i64 128,") } else { body };
        assert_maps_on(arch, &mapping("", "", body), &noise(32), |_, x| x ^ 5);
    }
}

#[test]
fn an_address_is_no_buffer() {
    let body = "%buffer = addrspacecast ptr addrspace(1) %own to ptr addrspace(7)
        %r = load volatile i32, ptr addrspace(7) %buffer";
    assert!(refusal(&mapping("", "", body), &on("gfx942")).to_string().contains("cannot be cast"));
}

#[test]
fn a_layout_from_before_buffer_pointers_is_completed() {
    let layout = r#"target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-i64:64-A5-G1""#;
    let body = format!(
        "{BUFFER}
        %at = getelementptr i32, ptr addrspace(7) %buffer, i32 %t
        %r = load i32, ptr addrspace(7) %at"
    );
    assert_maps(&format!("{layout}\n{}", mapping("", "", &body)), &noise(40), |t, x| if t < 32 { x } else { 0 });
}

#[test]
fn buffers_and_scratch_memory_hold_no_variables() {
    for space in [5, 7, 8, 9] {
        let body = format!("%r = load volatile i32, ptr addrspace({space}) @v");
        let ir = format!("{}\n@v = addrspace({space}) global i32 0", mapping("", "", &body));
        assert!(refusal(&ir, &on("gfx942")).to_string().contains(&format!("@v is in address space {space}")));
    }
}
