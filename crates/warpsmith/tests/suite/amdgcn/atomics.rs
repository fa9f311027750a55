//! Atomic updates that have instructions only on some processors, and those that a wave makes as one.

use super::*;

/// Enough for a float atomic to need no loop, where it has an instruction.
const PROMISES: &str = r#"syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !{}"#;

/// Each thread updates its own word, in global memory or in LDS, and gives what the update changed.
fn assert_updates(operation: &str, ty: &str, operand: &str, native: &str, words: &[u32], new: impl Fn(u32) -> u32) {
    for (space, ptr) in [(1, "%own"), (3, "%slot")] {
        let body = format!(
            "%slot = getelementptr i32, ptr addrspace(3) @shared, i32 %t
            store i32 %x, ptr addrspace(3) %slot
            %old = atomicrmw {operation} ptr addrspace({space}) {ptr}, {ty} {operand} {PROMISES}
            %before = bitcast {ty} %old to i32
            %after = load volatile i32, ptr addrspace({space}) {ptr}
            %r = xor i32 %before, %after"
        );
        let ir = mapping("@shared = internal addrspace(3) global [64 x i32] undef", "", &body);
        assert_maps(&ir, words, |_, x| x ^ new(x));
        assert!(!output::assembly(&ir, native).contains("s_cbranch"), "{operation} of {ty} loops on {native}");
    }
}

#[test]
fn floats_have_minima_and_maxima() {
    let words = [-3.5, 0.25, 2.0, 7.0, f32::INFINITY].map(f32::to_bits);
    assert_updates("fmin", "float", "2.0", "gfx1100", &words, |x| f32::from_bits(x).min(2.0).to_bits());
    assert_updates("fmax", "float", "2.0", "gfx1201", &words, |x| f32::from_bits(x).max(2.0).to_bits());
}

/// From 1 up, adding a half moves a 16-bit float on by half of what its fraction counts to.
#[test]
fn pairs_of_short_floats_are_added_at_once() {
    assert_updates("fadd", "<2 x half>", "splat (half 0.5)", "gfx942", &[0x3C00_3C01, 0x3D00_3C80], |x| {
        x + 0x0200_0200
    });
    assert_updates("fadd", "<2 x bfloat>", "splat (bfloat 0.5)", "gfx1201", &[0x3F80_3F81], |x| x + 0x0040_0040);
}

#[test]
fn the_first_running_lane_counts_for_its_wave() {
    for (operation, ty, step) in [("add", "i32", 3), ("sub", "i64", -3)] {
        let body = format!(
            r#"store {ty} 0, ptr addrspace(3) @counter
            fence syncscope("workgroup") seq_cst
            call void @llvm.amdgcn.s.barrier()
            %odd = trunc i32 %x to i1
            br i1 %odd, label %count, label %done
            count:
            %ticket = atomicrmw {operation} ptr addrspace(3) @counter, {ty} 3 monotonic
            %float = sitofp {ty} %ticket to float
            %word = fptosi float %float to i32
            br label %done
            done:
            %r = phi i32 [%word, %count], [1, %entry]"#
        );
        let ir = mapping("@counter = internal addrspace(3) global i64 undef", "", &body);
        let words = noise(100);
        let counting = words.iter().filter(|&word| word % 2 == 1).count() as i32;
        for results in PROCESSORS.iter().flat_map(|arch| results_on(arch, &ir, &words)) {
            let mut tickets = Vec::from_iter(results.into_iter().map(|word| word as i32).filter(|&word| word != 1));
            tickets.sort_by_key(|ticket| ticket.abs());
            assert_eq!(tickets, Vec::from_iter((0..counting).map(|index| index * step)));
        }
        assert_has(output::assembly(&ir, "gfx942"), &["v_mbcnt_hi_u32_b32"]);
    }
}
