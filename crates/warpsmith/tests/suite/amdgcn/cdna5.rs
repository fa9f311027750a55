//! What only gfx1250 has: clusters, named barriers, asynchronous copies, and stacks that other threads can reach.

use super::output::assembly;
use super::*;

const GFX1250: &str = "gfx1250";
const SHARED: &str = "@shared = internal addrspace(3) global [128 x i32] poison, align 16";

#[test]
fn a_work_group_finds_its_id_with_clusters_and_without() {
    let body = "%group = call i32 @llvm.amdgcn.workgroup.id.x()
        %cluster = call i32 @llvm.amdgcn.cluster.id.x()
        %slot = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %group
        %first = insertelement <2 x i32> poison, i32 %group, i32 0
        %both = insertelement <2 x i32> %first, i32 %cluster, i32 1
        store <2 x i32> %both, ptr addrspace(1) %slot";
    for (attribute, size) in [("", 1), (r#""amdgpu-cluster-dims"="0,0,0""#, 1), (r#""amdgpu-cluster-dims"="2,1,1""#, 2)]
    {
        let ir = format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {attribute} {{\n{body}\nret void\n}}");
        let code = warpsmith::compile(ir.as_bytes(), &on(GFX1250)).unwrap().code;
        let launch = Launch::new("k", [4, 1, 1], [1; 3]).arg(Buffer::from_bits(Element::U32, [9; 8]));
        let ids = Vec::from_iter(amdgcn::run(&code, &launch, Default::default()).unwrap().buffers[&0].bits());
        assert_eq!(ids, Vec::from_iter((0..4).flat_map(|group| [group, group / size])), "{attribute}");
    }
}

#[test]
fn pairs_of_waves_meet_at_named_barriers() {
    let context = format!(
        r#"{SHARED}
        @barriers = internal addrspace(3) global [2 x target("amdgcn.named.barrier", 0)] poison"#
    );
    let body = r#"%pair = lshr i32 %t, 6
        %barrier = getelementptr target("amdgcn.named.barrier", 0), ptr addrspace(3) @barriers, i32 %pair
        call void @llvm.amdgcn.s.barrier.init(ptr addrspace(3) %barrier, i32 2)
        call void @llvm.amdgcn.s.barrier()
        call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) %barrier)
        %mine = getelementptr i32, ptr addrspace(3) @shared, i32 %t
        store i32 %x, ptr addrspace(3) %mine
        fence syncscope("workgroup") release
        call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) %barrier, i32 0)
        call void @llvm.amdgcn.s.barrier.wait(i16 1)
        fence syncscope("workgroup") acquire
        %other = xor i32 %t, 32
        %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %other
        %r = load i32, ptr addrspace(3) %theirs"#;
    let ir = mapping(&context, "", body);
    let words = noise(128);
    assert_maps_on(GFX1250, &ir, &words, |t, _| words[t as usize ^ 32]);
    assert_has(assembly(&ir, GFX1250), &["named_barrier_count 1", "group_segment_fixed_size 512"]);
    assert_has(refusal(&ir, &on("gfx1201")), &["named barriers are not supported on gfx1201"]);
}

#[test]
fn asynchronous_copies_go_to_lds_and_back() {
    let body = "%mirrored = sub i32 31, %t
        %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %t
        %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirrored
        call void @llvm.amdgcn.global.load.async.to.lds.b32(ptr addrspace(1) %own, ptr addrspace(3) %other, i32 0, i32 0)
        call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
        call void @llvm.amdgcn.global.store.async.from.lds.b32(ptr addrspace(1) %own, ptr addrspace(3) %slot, i32 0, i32 0)
        call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
        %r = load i32, ptr addrspace(1) %own";
    let words = noise(32);
    assert_maps_on(GFX1250, &mapping(SHARED, "", body), &words, |t, _| words[31 - t as usize]);

    let unawaited = mapping(SHARED, "", &body.replacen("asynccnt(i16 0)", "asynccnt(i16 1)", 1));
    let code = warpsmith::compile(unawaited.as_bytes(), &on(GFX1250)).unwrap().code;
    assert_has(amdgcn::run(&code, &launch(32, 32), Default::default()).unwrap_err(), &["missing wait"]);
}

#[test]
fn a_tensor_load_brings_a_tile() {
    // Of a tensor of 4 rows of 8 dwords, the tile is the left half.
    let body = "%lds = ptrtoint ptr addrspace(3) @shared to i32
        %address = ptrtoint ptr addrspace(1) %data to i64
        %typed = or i64 %address, u0x8000000000000000
        %halves = bitcast i64 %typed to <2 x i32>
        %start = insertelement <2 x i32> <i32 1, i32 poison>, i32 %lds, i32 1
        %places = shufflevector <2 x i32> %start, <2 x i32> %halves, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        call void @llvm.amdgcn.tensor.load.to.lds.d2(<4 x i32> %places,
          <8 x i32> <i32 u0x20000, i32 u0x80000, i32 u0x40000, i32 u0x40000, i32 4, i32 8, i32 0, i32 0>, i32 0)
        call void @llvm.amdgcn.s.wait.tensorcnt(i16 0)
        %index = and i32 %t, 15
        %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %index
        %r = load i32, ptr addrspace(3) %slot";
    let words = noise(32);
    assert_maps_on(GFX1250, &mapping(SHARED, "", body), &words, |t, _| words[t as usize % 16 / 4 * 8 + t as usize % 4]);
}

#[test]
fn a_flat_pointer_to_the_stack_names_its_thread() {
    let body = "%slot = alloca i32, addrspace(5)
        store volatile i32 %x, ptr addrspace(5) %slot
        %flat = addrspacecast ptr addrspace(5) %slot to ptr
        %third = call ptr @llvm.amdgcn.readlane.p0(ptr %flat, i32 3)
        %is_third = icmp eq ptr %flat, %third
        br i1 %is_third, label %add, label %join
        add:
          %old = atomicrmw add ptr addrspace(5) %slot, i32 7 seq_cst
          br label %join
        join:
          %r = load volatile i32, ptr %third";
    let words = noise(20);
    assert_maps_on(GFX1250, &mapping("", "", body), &words, |_, _| words[3].wrapping_add(7));
}

#[test]
fn eight_floats_are_scaled_to_bytes_and_back() {
    let body = "%small = and i32 %x, 7
        %float = uitofp i32 %small to float
        %floats = insertelement <8 x float> splat (float 2.0), float %float, i32 5
        %bytes = call <2 x i32> @llvm.amdgcn.cvt.scalef32.pk8.fp8.f32(<8 x float> %floats, float 4.0)
        %halves = call <8 x half> @llvm.amdgcn.cvt.scale.pk8.f16.fp8(<2 x i32> %bytes, i32 130, i32 0)
        %half = extractelement <8 x half> %halves, i32 5
        %r = fptoui half %half to i32";
    assert_maps_on(GFX1250, &mapping("", "", body), &noise(32), |_, x| 2 * (x & 7));
}

#[test]
fn a_mode_makes_conversions_to_bytes_saturate() {
    let body = "call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)
        %float = uitofp i32 %x to float
        %r = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float %float, float 0.0, i32 0, i1 false)";
    assert_maps_on(GFX1250, &mapping("", "", body), &[1, 1000], |t, _| [0x38, 0x7e][t as usize]);
}

#[test]
fn values_move_within_groups_of_lanes() {
    let words = noise(32);
    let body = "%r = call i32 @llvm.amdgcn.permlane.bcast(i32 %x, i32 2, i32 8)";
    assert_maps_on(GFX1250, &mapping("", "", body), &words, |t, _| words[t as usize / 8 * 8 + 2]);
}

#[test]
fn accumulators_go_past_the_first_256_vgprs() {
    let each = |line: &dyn Fn(u32) -> String| String::from_iter((0..40).map(line));
    let phis = each(&|n| format!("%sum{n} = phi <8 x i32> [ splat (i32 {n}), %entry ], [ %next{n}, %loop ]\n"));
    let products = each(&|n| {
        format!(
            "%next{n} = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x64.iu8(i1 false, <8 x i32> splat (i32 u0x01010101),
               i1 false, <8 x i32> splat (i32 u0x02020202), <8 x i32> %sum{n}, i1 false, i1 false)\n"
        )
    });
    let totals = each(&|n| format!("%total{} = add <8 x i32> %total{n}, %next{n}\n", n + 1));
    let body = format!(
        "%rounds = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
        br label %loop
        loop:
          %round = phi i32 [ 0, %entry ], [ %more, %loop ]
          {phis}{products}
          %more = add i32 %round, 1
          %again = icmp ult i32 %more, %rounds
          br i1 %again, label %loop, label %exit
        exit:
          %total0 = add <8 x i32> zeroinitializer, zeroinitializer
          {totals}
          %r = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %total40)"
    );
    let ir = mapping("", r#""amdgpu-flat-work-group-size"="1,32""#, &body);
    assert_maps_on(GFX1250, &ir, &[3; 32], |_, rounds| (0..40).map(|n| 8 * (n + rounds * 64 * 2)).sum());
    assert_has(assembly(&ir, GFX1250), &["s_set_vgpr_msb", "private_segment_fixed_size 0"]);
}

#[test]
fn it_has_no_waves_of_64() {
    let ir = mapping("", "", "%r = add i32 %x, 1");
    assert_has(refusal(&ir, &on("gfx1250+wavefrontsize64")), &["only waves of 32 lanes"]);
}

#[test]
fn a_multicast_load_serves_only_its_own_work_group() {
    let body = "%r = call i32 @llvm.amdgcn.cluster.load.b32.i32(ptr addrspace(1) %own, i32 0, i32 131071)";
    assert_has(assembly(&mapping("", "", body), GFX1250), &["m0, 0x10000", "cluster_load_b32"]);
}
