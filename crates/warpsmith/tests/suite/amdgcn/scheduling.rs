//! The order of instructions around MFMAs, and the intrinsics with which a kernel's author sets it.

use super::pressure::info;
use super::{assert_maps_on, mapping, output};

const BARRIER: &str = "call void @llvm.amdgcn.sched.barrier";
const GROUP: &str = "call void @llvm.amdgcn.sched.group.barrier";
const MFMA_MASK: u32 = 0x8;
const VMEM_READ_MASK: u32 = 0x20;
const DS_READ_MASK: u32 = 0x100;

/// `%m{n}`, each of whose elements is `4 * a * b` more than `sum`'s.
fn mfma(n: usize, a: &str, b: &str, sum: &str) -> String {
    format!(
        "%m{n} = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float {a}, float {b}, <4 x float> {sum}, i32 0, i32 0, i32 0)\n"
    )
}

/// A letter for each MFMA and each read of LDS, in order.
fn shape(ir: &str) -> String {
    let letter = |line: &str| match line.trim() {
        line if line.starts_with("v_mfma") => Some('M'),
        line if line.starts_with("ds_read") => Some('L'),
        _ => None,
    };
    output::assembly(ir, "gfx942").lines().filter_map(letter).collect()
}

/// Four MFMAs, then `between`, then four reads of LDS that do not depend on them, then `after`.
fn products_then_reads(between: &str, after: &str) -> String {
    let mut body =
        String::from("%f = uitofp i32 %x to float\n%m0 = fadd <4 x float> zeroinitializer, zeroinitializer\n");
    for n in 1..=4 {
        body += &mfma(n, "1.0", "%f", &format!("%m{}", n - 1));
    }
    body += between;
    body += "\n%s0 = add i32 0, 0\n";
    for n in 0..4 {
        body += &format!(
            "%i{n} = xor i32 %t, 1{n}
            %p{n} = getelementptr i32, ptr addrspace(3) @tile, i32 %i{n}
            %l{n} = load i32, ptr addrspace(3) %p{n}
            %s{} = add i32 %s{n}, %l{n}\n",
            n + 1
        );
    }
    body += after;
    body += "\n%e = extractelement <4 x float> %m4, i32 0\n%w = fptoui float %e to i32\n%r = add i32 %w, %s4";
    let fill = "%mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t\nstore i32 %x, ptr addrspace(3) %mine\n";
    mapping("@tile = addrspace(3) global [64 x i32] undef", "", &(fill.to_owned() + &body))
}

#[track_caller]
fn assert_shape(ir: &str, expected: &str) {
    assert_eq!(shape(ir), expected);
    assert_maps_on("gfx942", ir, &[3; 64], |_, _| 4 * 4 * 3 + 4 * 3);
}

#[test]
fn a_barrier_lets_through_what_its_mask_names() {
    let behind = |mask: u32| products_then_reads(&format!("{BARRIER}(i32 {mask})"), "");
    assert!(!shape(&products_then_reads("", "")).ends_with('L'));
    assert_shape(&behind(0), "MMMMLLLL");
    assert_shape(&behind(VMEM_READ_MASK), "MMMMLLLL");
    assert_ne!(shape(&behind(DS_READ_MASK | 0x6)), "MMMMLLLL");
}

#[test]
fn groups_spell_out_an_interleaving() {
    let group = |mask: u32, size: u32| format!("{GROUP}(i32 {mask}, i32 {size}, i32 0)\n");
    let alternating = (group(DS_READ_MASK, 1) + &group(MFMA_MASK, 1)).repeat(4);
    let in_pairs = (group(MFMA_MASK, 2) + &group(DS_READ_MASK, 2)).repeat(2);
    assert_shape(&products_then_reads("", &alternating), "LMLMLMLM");
    assert_shape(&products_then_reads("", &in_pairs), "MMLLMMLL");
}

/// Each trip reads an operand from LDS for each of its MFMAs, just before it.
fn matrix_loop(count: usize) -> String {
    let mut steps = String::new();
    for n in 1..=count {
        steps += &format!(
            "%i{n} = xor i32 %i, {n}
            %p{n} = getelementptr float, ptr addrspace(3) @tile, i32 %i{n}
            %b{n} = load float, ptr addrspace(3) %p{n}\n"
        );
        steps += &mfma(n, "1.0", &format!("%b{n}"), &format!("%m{}", n - 1));
    }
    let body = format!(
        "%f = uitofp i32 %x to float
        %mine = getelementptr float, ptr addrspace(3) @tile, i32 %t
        store float %f, ptr addrspace(3) %mine
        %trips = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
        br label %loop
        loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %m0 = phi <4 x float> [zeroinitializer, %entry], [%m{count}, %loop]
        {steps}%next = add i32 %i, 1
        %more = icmp ult i32 %next, %trips
        br i1 %more, label %loop, label %done, !llvm.loop !0
        done:
        %e = extractelement <4 x float> %m{count}, i32 0
        %r = fptoui float %e to i32"
    );
    let context = "@tile = addrspace(3) global [64 x float] undef\n!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.disable\"}";
    mapping(context, "", &body)
}

#[test]
fn reads_go_in_the_shadows_of_mfmas() {
    let ir = matrix_loop(32);
    assert_maps_on("gfx942", &ir, &[3; 64], |_, _| 3 * 32 * 4 * 3);
    let hot_loop = |flags: &str| info(&ir, &format!("--arch gfx942 {flags}"))["hot_loops"][0].clone();
    let scheduled = hot_loop("");
    let unscheduled = hot_loop("--flag=-disable-pass=machine-scheduler");
    assert_eq!([&scheduled["matrix_instructions"], &scheduled["spills"], &scheduled["copies"]], [32, 0, 0]);
    assert!(scheduled["matrix_pipe_percent"].as_u64().unwrap() > 80, "{scheduled}");
    assert!(unscheduled["matrix_pipe_percent"].as_u64().unwrap() < 50, "{unscheduled}");
}
