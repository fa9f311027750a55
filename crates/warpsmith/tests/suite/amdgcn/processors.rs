//! The processors that lack what the others have, and the generic ones.

use super::output::assembly;
use super::{assert_maps_on, mapping, noise, on, results_on};
use crate::support::{assert_has, refusal};

/// Flat pointers to LDS and to the stack, a branch between accesses to two memories, and a swap of registers.
#[test]
fn every_processor_reaches_each_memory() {
    let context = "@shared = internal addrspace(3) global [64 x i64] poison";
    let body = "%stack = alloca [3 x i64], addrspace(5)
        %index = and i32 %x, 1
        %private = getelementptr i64, ptr addrspace(5) %stack, i32 %index
        %local = getelementptr i64, ptr addrspace(3) @shared, i32 %t
        %wide = zext i32 %x to i64
        %square = mul i64 %wide, %wide
        store volatile i64 %square, ptr addrspace(5) %private
        %is_odd = trunc i32 %t to i1
        br i1 %is_odd, label %odd, label %join
        odd:
          store volatile i64 %wide, ptr addrspace(3) %local
          br label %join
        join:
          %a = addrspacecast ptr addrspace(3) %local to ptr
          %b = addrspacecast ptr addrspace(5) %private to ptr
          %either = select i1 %is_odd, ptr %a, ptr %b
          %found = load volatile i64, ptr %either
          %middle = lshr i64 %found, 16
          %r = trunc i64 %middle to i32";
    let expected = |t: u32, x: u32| (u64::from(x).pow(2 - t % 2) >> 16) as u32;
    for processor in warpsmith_amdgcn::PROCESSORS {
        assert_maps_on(processor.name, &mapping(context, "", body), &noise(50), expected);
    }
}

#[test]
fn gfx908_multiplies_matrices_as_gfx90a_does() {
    let body = "%first = call <4 x i32> @llvm.amdgcn.mfma.i32.16x16x16i8(i32 %x, i32 %t, <4 x i32> zeroinitializer, i32 0, i32 0, i32 0)
        %second = call <4 x i32> @llvm.amdgcn.mfma.i32.16x16x16i8(i32 %t, i32 %x, <4 x i32> %first, i32 0, i32 0, i32 0)
        %factor = extractelement <4 x i32> %second, i32 1
        %changed = xor <4 x i32> %second, splat (i32 5)
        %third = call <4 x i32> @llvm.amdgcn.mfma.i32.16x16x16i8(i32 %factor, i32 %x, <4 x i32> %changed, i32 0, i32 0, i32 0)
        %r = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %third)";
    let [older, newer] = ["gfx908", "gfx90a"].map(|arch| results_on(arch, &mapping("", "", body), &noise(64)));
    assert_eq!(older, newer);
}

#[test]
fn gfx908_keeps_an_accumulator_in_agprs_throughout_a_loop() {
    let body = "br label %loop
        loop:
          %sum = phi <4 x i32> [ zeroinitializer, %entry ], [ %next, %loop ]
          %count = phi i32 [ 0, %entry ], [ %more, %loop ]
          %next = call <4 x i32> @llvm.amdgcn.mfma.i32.16x16x16i8(i32 %x, i32 %t, <4 x i32> %sum, i32 0, i32 0, i32 0)
          %more = add i32 %count, 1
          %limit = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
          %again = icmp ult i32 %more, %limit
          br i1 %again, label %loop, label %exit
        exit:
          %r = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %next)";
    let ir = mapping("", "", body);
    let words = Vec::from_iter(5..69);
    assert_eq!(results_on("gfx908", &ir, &words), results_on("gfx90a", &ir, &words));
    let text = assembly(&ir, "gfx908");
    let in_loop = text.split(".LBB").find(|block| block.contains("v_mfma") && block.contains("s_cbranch")).unwrap();
    assert!(!in_loop.contains("v_accvgpr"), "{text}");
}

#[test]
fn gfx803_counts_its_global_loads() {
    let body = "%far = getelementptr i32, ptr addrspace(1) %own, i32 32
        %y = load i32, ptr addrspace(1) %far
        %square = mul i32 %x, %x
        %r = xor i32 %square, %y";
    assert_has(assembly(&mapping("", "", body), "gfx803"), &["flat_load_dword", "s_waitcnt vmcnt(1)"]);
}

#[test]
fn gfx803_loads_64_bits_atomically_through_a_flat_pointer() {
    let context = "@wide = addrspace(1) global i64 u0x500000003
        define i64 @get(ptr %from) noinline {
          %wide = load atomic i64, ptr %from acquire, align 8
          ret i64 %wide
        }";
    let body = "%wide = call i64 @get(ptr addrspacecast (ptr addrspace(1) @wide to ptr))
        %high = lshr i64 %wide, 32
        %r = trunc i64 %high to i32";
    assert_maps_on("gfx803", &mapping(context, "", body), &[0, 1], |_, _| 5);

    // Scratch memory takes only a dword at a time.
    let on_the_stack = "%slot = alloca i64, addrspace(5)
        %flat = addrspacecast ptr addrspace(5) %slot to ptr
        store atomic i64 u0x700000002, ptr %flat seq_cst, align 8
        %wide = call i64 @get(ptr %flat)
        %high = lshr i64 %wide, 32
        %r = trunc i64 %high to i32";
    assert_maps_on("gfx803", &mapping(context, "", on_the_stack), &[0, 1], |_, _| 7);
}

#[test]
fn a_generic_processor_needs_version_6() {
    let options = on("gfx11-generic").flag("-amdhsa-code-object-version=5").unwrap();
    assert_has(refusal(&mapping("", "", "%r = add i32 %x, 1"), &options), &["needs code object version 6"]);
}

#[test]
fn device_libraries_learn_the_processor() {
    let versions =
        [("gfx803", 8003), ("gfx90a", 9010), ("gfx1036", 10306), ("gfx9-4-generic", 9402), ("gfx11-generic", 11000)];
    let folder = tempfile::tempdir().unwrap();
    let math = "@__oclc_ISA_version = external addrspace(4) constant i32
        define i32 @__ocml_version() {
          %version = load i32, ptr addrspace(4) @__oclc_ISA_version
          ret i32 %version
        }";
    std::fs::write(folder.path().join("ocml.bc"), math).unwrap();
    std::fs::write(folder.path().join("ockl.bc"), "define void @__ockl_unused() { ret void }").unwrap();
    let ir = mapping("declare i32 @__ocml_version()", "", "%r = call i32 @__ocml_version()");
    for (arch, version) in versions {
        let options = on(arch).flag(&format!("-libdevice-path={}", folder.path().display())).unwrap();
        let text = warpsmith::compile(ir.as_bytes(), &options.emit(warpsmith::Emit::Assembly)).unwrap().code;
        assert_has(String::from_utf8_lossy(&text), &[&format!("{version:#x}")]);
    }
}

#[test]
fn gfx908s_form_is_not_taken_for_a_fat_pointer_elsewhere() {
    let body = "%buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %data, i16 0, i64 4, i32 0)
        %old = atomicrmw fadd ptr addrspace(7) %buffer, <2 x half> splat (half 1.0) syncscope(\"agent\") monotonic
        %r = bitcast <2 x half> %old to i32";
    assert_has(assembly(&mapping("", "", body), "gfx1200"), &["buffer_atomic_pk_add_f16"]);
}

#[test]
fn gfx908_adds_floats_to_a_buffer_if_the_old_value_is_unused() {
    let add = "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 4, i32 822243328)
        %old = call float @llvm.amdgcn.raw.ptr.buffer.atomic.fadd.f32(float 1.5, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)";
    let ir = mapping("", "", &format!("{add}\n%r = load volatile i32, ptr addrspace(1) %own"));
    assert_maps_on("gfx908", &ir, &[2f32.to_bits()], |_, _| 3.5f32.to_bits());
    let ir = mapping("", "", &format!("{add}\n%r = bitcast float %old to i32"));
    assert_has(refusal(&ir, &on("gfx908")), &["buffer_atomic_add_f32", "gfx908"]);
}
