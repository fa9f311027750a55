//! Scalar loads, volatile accesses, fences and remote atomics.

use super::output::assembly;
use super::*;

const BARRIER: &str = r#"fence syncscope("workgroup") release
    call void @llvm.amdgcn.s.barrier()
    fence syncscope("workgroup") acquire"#;

#[test]
fn a_uniform_load_stays_before_a_store_that_may_overwrite_it() {
    let body = "%index = load i32, ptr addrspace(1) %data
        %chosen = getelementptr i32, ptr addrspace(1) %data, i32 %index
        %pivot = load i32, ptr addrspace(1) %chosen
        store volatile i32 0, ptr addrspace(1) %own
        %r = add i32 %pivot, %t";
    assert_maps(&mapping("", "", body), &[3, 0, 0, 50, 0], |t, _| 50 + t);
}

#[test]
fn a_uniform_load_completes_before_a_barrier_lets_other_waves_store() {
    let body = format!("%first = load i32, ptr addrspace(1) %data\n{BARRIER}\n%r = add i32 %first, %t");
    assert_maps(&mapping("", "", &body), &[9; 192], |t, _| 9 + t);
}

#[test]
fn what_another_wave_publishes_is_not_read_through_the_scalar_cache() {
    // The branches are uniform, and the reader's arm comes first in the layout.
    let body = format!(
        "%wave = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t)
        %reads = icmp ult i32 %wave, 64
        br i1 %reads, label %read, label %write
        read:
        {BARRIER}
        %seen = load i32, ptr addrspace(1) @box
        br label %done
        write:
        store i32 41, ptr addrspace(1) @box
        {BARRIER}
        br label %done
        done:
        %r = phi i32 [%seen, %read], [41, %write]"
    );
    assert_maps(&mapping("@box = addrspace(1) global i32 0", "", &body), &[0; 128], |_, _| 41);
}

#[test]
fn a_uniform_load_after_the_last_barrier_is_still_scalar() {
    let body = format!(
        "{BARRIER}\n%p = getelementptr i32, ptr addrspace(1) %data, i32 77\n%r = load i32, ptr addrspace(1) %p"
    );
    let code = assembly(&mapping("", "", &body), "gfx942");
    assert!(code.lines().any(|line| line.contains("s_load_dword") && line.contains("0x134")), "{code}");
}

#[test]
fn volatile_buffer_loads_are_all_made_and_each_is_waited_for() {
    let load = "call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 0, i32 0, i32 -2147483648)";
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(8) %buffer) {{\n%a = {load}\n%b = {load}\nret void\n}}
        declare i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8), i32, i32, i32)"
    );
    let code = assembly(&ir, "gfx942");
    let after_loads = Vec::from_iter(code.split("buffer_load_dword").skip(1));
    assert!(after_loads.len() == 2 && after_loads.iter().all(|rest| rest.contains("vmcnt(0)")), "{code}");
}

#[test]
fn a_fence_of_lds_alone_leaves_global_memory_alone() {
    let invalidates = |tags: &str| {
        let body = "fence syncscope(\"agent\") acq_rel, !mmra !0\n%r = add i32 %x, 1";
        let context = format!(
            "!0 = !{{{tags}}}\n!1 = !{{!\"amdgpu-synchronize-as\", !\"local\"}}\n!2 = !{{!\"amdgpu-synchronize-as\", !\"global\"}}"
        );
        assembly(&mapping(&context, "", body), "gfx1100").contains("buffer_gl0_inv")
    };
    assert!(!invalidates("!1") && !invalidates(r#"!"amdgpu-synchronize-as", !"local""#));
    assert!(invalidates("!1, !2") && invalidates(r#"!"other", !"local""#));
}

#[test]
fn updates_that_pcie_lacks_are_loops_unless_the_memory_is_known() {
    let cases = [
        ("gfx942", "or", "monotonic", true),
        ("gfx942", "add", "monotonic", false),
        ("gfx942", "xor", r#"syncscope("agent") monotonic"#, false),
        ("gfx1100", "xor", r#"syncscope("agent") monotonic"#, true),
        ("gfx1100", "umax", "monotonic, !amdgpu.no.remote.memory !{}", false),
        ("gfx90a", "min", "monotonic, !amdgpu.no.fine.grained.memory !{}", false),
    ];
    for (arch, op, rest, loops) in cases {
        let ir = mapping("", "", &format!("%r = atomicrmw {op} ptr addrspace(1) %data, i32 %x {rest}"));
        assert_eq!(assembly(&ir, arch).contains("cmpswap"), loops, "{op} {rest} on {arch}");
    }
}
