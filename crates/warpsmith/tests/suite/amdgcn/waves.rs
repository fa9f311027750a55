//! What a wave does as one: reductions, counters, scalar loads, and work-groups that are known to be whole or small.

use super::*;

/// `body` runs only where `%x` is odd, and gives `%y`.
fn in_odd_lanes(context: &str, before: &str, body: &str) -> String {
    let branch = "%odd = trunc i32 %x to i1\nbr i1 %odd, label %then, label %done\nthen:";
    let join = "br label %done\ndone:\n%r = phi i32 [%y, %then], [7, %entry]";
    mapping(context, "", &format!("{before}\n{branch}\n{body}\n{join}"))
}

#[test]
fn a_reduction_takes_the_running_lanes() {
    type Step = fn(u32, u32) -> u32;
    let steps: [(&str, u32, Step); 6] = [
        ("add", 0, u32::wrapping_add),
        ("sub", 0, u32::wrapping_sub),
        ("umin", u32::MAX, u32::min),
        ("max", 1 << 31, |a, b| (a as i32).max(b as i32) as u32),
        ("and", u32::MAX, |a, b| a & b),
        ("xor", 0, |a, b| a ^ b),
    ];
    let words = noise(64);
    for (arch, (name, start, step)) in PROCESSORS.into_iter().cycle().zip(steps.into_iter().cycle()).take(14) {
        let ir = in_odd_lanes("", "", &format!("%y = call i32 @llvm.amdgcn.wave.reduce.{name}.i32(i32 %x, i32 0)"));
        let wave = |t: u32| words.chunks(lanes(arch) as usize).nth((t / lanes(arch)) as usize).unwrap();
        let reduced = |t: u32| wave(t).iter().copied().filter(|word| word % 2 == 1).fold(start, step);
        assert_maps_on(arch, &ir, &words, |t, x| if x % 2 == 1 { reduced(t) } else { 7 });
    }
}

#[test]
fn a_reduction_takes_doubles() {
    let body = "%d = uitofp i32 %t to double
        %sum = call double @llvm.amdgcn.wave.reduce.fadd.f64(double %d, i32 0)
        %r = fptoui double %sum to i32";
    assert_maps(&mapping("", "", body), &noise(20), |_, _| (0..20).sum());
}

#[test]
fn appending_counts_the_running_lanes() {
    let body = "%old = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) @count, i1 false)
        %new = call i32 @llvm.amdgcn.ds.consume.p3(ptr addrspace(3) @count, i1 false)
        %left = load volatile i32, ptr addrspace(3) @count
        %both = mul i32 %old, %new
        %y = add i32 %both, %left";
    let ir =
        in_odd_lanes("@count = internal addrspace(3) global i32 undef", "store i32 3, ptr addrspace(3) @count", body);
    let words = noise(32);
    let count = words.iter().filter(|&word| word % 2 == 1).count() as u32;
    assert_maps(&ir, &words, |_, x| if x % 2 == 1 { 3 * (3 + count) + 3 } else { 7 });
}

#[test]
fn each_lane_has_room_for_its_own_stack_object() {
    let body = "%count = add i32 %t, 1
        %first = alloca i32, i32 %count, addrspace(5)
        %second = alloca i32, i32 %count, addrspace(5)
        %last = getelementptr i32, ptr addrspace(5) %first, i32 %t
        store volatile i32 %x, ptr addrspace(5) %last
        call void @llvm.memset.p5.i32(ptr addrspace(5) %second, i8 0, i32 %count, i1 true)
        %y = load volatile i32, ptr addrspace(5) %last";
    assert_maps(&in_odd_lanes("", "", body), &noise(70), |_, x| if x % 2 == 1 { x } else { 7 });
}

#[test]
fn a_truth_table_is_any_function_of_three_words() {
    let body = "%y = mul i32 %x, %x\n%r = call i32 @llvm.amdgcn.bitop3.i32(i32 %x, i32 %y, i32 %t, i32 202)";
    assert_maps(&mapping("", "", body), &noise(64), |t, x| x & x.wrapping_mul(x) | !x & t);
}

#[test]
fn ones_are_counted_in_both_words() {
    let body = "%wide = zext i32 %x to i64
        %square = mul i64 %wide, %wide
        %first = call i64 @llvm.amdgcn.readfirstlane.i64(i64 %square)
        %mine = call i64 @llvm.ctpop.i64(i64 %square)
        %shared = call i64 @llvm.ctpop.i64(i64 %first)
        %both = mul i64 %mine, %shared
        %r = trunc i64 %both to i32";
    let words = noise(32);
    let ones = |x: u32| u64::from(x).pow(2).count_ones();
    assert_maps(&mapping("", "", body), &words, |_, x| ones(x) * ones(words[0]));
}

#[test]
fn the_scalar_unit_loads_a_byte_from_anywhere() {
    let table = r#"@table = internal addrspace(4) constant [8 x i8] c"\01\82\03\84\05\86\07\88", align 4"#;
    let body = "%index = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
        %p = getelementptr i8, ptr addrspace(4) @table, i32 %index
        %byte = load i8, ptr addrspace(4) %p
        %r = sext i8 %byte to i32";
    let ir = mapping(table, "", body);
    for (index, byte) in [(0, 1), (3, 0x84), (5, 0x86u8)] {
        assert_maps(&ir, &[index], |_, _| byte as i8 as u32);
    }
    assert!(!output::assembly(&ir, "gfx1100").contains("global_load_i8"));
}

#[test]
fn a_scalar_offset_may_differ_between_lanes() {
    let body = "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 256, i32 822243328)
        %offset = and i32 %x, 12
        %y = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 0, i32 %offset, i32 0)
        call void @llvm.amdgcn.wave.barrier()
        %r = xor i32 %x, %y";
    let words = noise(32);
    for arch in ["gfx1030", "gfx1100", "gfx1201"] {
        assert_maps_on(arch, &mapping("", "", body), &words, |_, x| x ^ words[x as usize >> 2 & 3]);
    }
}

#[test]
fn one_wave_needs_no_barrier() {
    let body = r#"%slot = getelementptr i32, ptr addrspace(3) @shared, i32 %t
        store i32 %x, ptr addrspace(3) %slot
        fence syncscope("workgroup") release
        call void @llvm.amdgcn.s.barrier()
        fence syncscope("workgroup") acquire
        %mirrored = xor i32 %t, 63
        %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirrored
        %r = load i32, ptr addrspace(3) %other"#;
    let shared = "@shared = internal addrspace(3) global [64 x i32] undef";
    let ir = mapping(shared, r#""amdgpu-flat-work-group-size"="1,64""#, body);
    let words = noise(64);
    assert_maps(&ir, &words, |t, _| words[t as usize ^ 63]);
    assert_eq!(["gfx942", "gfx1100"].map(|arch| output::assembly(&ir, arch).contains("s_barrier")), [false, true]);
}

#[test]
fn a_promise_of_whole_groups_settles_their_size() {
    let body = "%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %group = call i32 @llvm.amdgcn.workgroup.id.x()
        %count = load i32, ptr addrspace(4) %hidden
        %whole = icmp ult i32 %group, %count
        %offset = select i1 %whole, i64 12, i64 18
        %p = getelementptr i8, ptr addrspace(4) %hidden, i64 %offset
        %size = load i16, ptr addrspace(4) %p
        %r = zext i16 %size to i32";
    for promise in [false, true] {
        let ir = mapping("", &format!(r#""uniform-work-group-size"="{promise}""#), body);
        assert_maps(&ir, &noise(40), |_, _| 40);
        assert_eq!(output::assembly(&ir, "gfx942").contains("s_cselect"), !promise);
    }
}

#[test]
fn a_barrier_of_the_device_is_numbered_by_m0_and_awaited() {
    let ir = mapping("", "", "call void @llvm.amdgcn.ds.gws.barrier(i32 %x, i32 3)\n%r = add i32 %x, 1");
    assert_has(output::assembly(&ir, "gfx90a"), &["s_mov_b32 m0, 0x30000", " gds\n\ts_waitcnt vmcnt(0)"]);
    assert_has(refusal(&ir, &on("gfx1201")), &["ds_gws_barrier", "gfx1201"]);
}

#[test]
fn far_neighbours_share_a_base() {
    let load = |index: u32| {
        format!(
            "%p{index} = getelementptr i32, ptr addrspace(1) %own, i32 {}
            %y{index} = load volatile i32, ptr addrspace(1) %p{index}\n",
            5000 + index
        )
    };
    let ir = mapping("", "", &format!("{}%r = add i32 %y0, %y3", String::from_iter((0..4).map(load))));
    assert_eq!(output::assembly(&ir, "gfx1100").matches("s_addc_u32").count(), 1);
}
