//! The modes and attributes of each kernel.

use warpsmith::Emit;

use super::output::assembly;
use super::*;

#[test]
fn kernels_of_both_wave_sizes_share_a_callee() {
    let context = |other: u32| {
        format!(
            r#"define internal i32 @lanes() noinline {{
              %size = call i32 @llvm.amdgcn.wavefrontsize()
              %mask = call i64 @llvm.amdgcn.ballot.i64(i1 true)
              %running = call i64 @llvm.ctpop.i64(i64 %mask)
              %narrow = trunc i64 %running to i32
              %sum = add i32 %size, %narrow
              ret i32 %sum
            }}
            define amdgpu_kernel void @first(ptr addrspace(1) %out) "target-features"="+wavefrontsize{other}" {{
              %lanes = call i32 @lanes()
              store i32 %lanes, ptr addrspace(1) %out
              ret void
            }}"#
        )
    };
    for (first, other) in [(64, 32), (32, 64)] {
        let attributes = format!(r#""target-features"="+wavefrontsize{first}""#);
        let ir = mapping(&context(other), &attributes, "%r = call i32 @lanes()");
        assert_maps_on("gfx1100", &ir, &[0; 64], |_, _| 2 * first);
    }
}

#[test]
fn attributes_and_flags_reach_the_descriptor() {
    let cases = [
        (r#""amdgpu-ieee"="false""#, "ieee_mode 0"),
        (r#""amdgpu-dx10-clamp"="false""#, "dx10_clamp 0"),
        (r#""denormal-fp-math-f32"="preserve-sign,ieee""#, "float_denorm_mode_32 1"),
        (r#""denormal-fp-math"="ieee,preserve-sign""#, "float_denorm_mode_16_64 2"),
        (r#""target-features"="+cumode""#, "workgroup_processor_mode 0"),
    ];
    let kernel = |attributes: &str| {
        mapping("define amdgpu_kernel void @first() {\nret void\n}", attributes, "%r = add i32 %x, 1")
    };
    for (attributes, directive) in cases {
        assert_eq!(assembly(&kernel(attributes), "gfx1100").matches(directive).count(), 1, "{attributes}");
    }
    let flushing = on("gfx942").emit(Emit::Assembly).flag("-denormal-fp-math-f32=preserve-sign").unwrap();
    assert_has(ptx(&kernel(""), &flushing), &["float_denorm_mode_32 0"]);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let first = "define amdgpu_kernel void @first() \"target-features\"=\"+xnack\" {\nret void\n}";
    let cases = [
        (r#""target-features"="+tgsplit""#, "tgsplit"),
        (r#""target-features"="-xnack""#, "gfx942:xnack-"),
        (r#""amdgpu-lds-size"="64""#, "amdgpu-lds-size"),
    ];
    for (attributes, name) in cases {
        assert_has(refusal(&mapping(first, attributes, "%r = add i32 %x, 1"), &on("gfx942")), &[name]);
    }
}

#[test]
fn precise_memory_waits_after_each_access() {
    let code = assembly(&mapping("", r#""target-features"="+precise-memory""#, "%r = add i32 %x, 1"), "gfx1100");
    let lines = Vec::from_iter(code.lines().map(str::trim));
    let accesses =
        Vec::from_iter(lines.windows(2).filter(|pair| pair[0].starts_with("global_") || pair[0].starts_with("s_load")));
    assert!(accesses.len() == 3 && accesses.iter().all(|pair| pair[1].starts_with("s_waitcnt")), "{code}");
}

#[test]
fn strict_sums_round_as_the_mode_is_where_they_stand() {
    let sum = r#"call float @llvm.experimental.constrained.fadd.f32(float 1.0, float 0x3E10000000000000,
        metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp"#;
    let body = format!(
        "call void @llvm.amdgcn.s.setreg(i32 2049, i32 1) strictfp
        %up = {sum}
        call void @llvm.amdgcn.s.setreg(i32 2049, i32 0) strictfp
        %nearest = {sum}
        %chosen = icmp eq i32 %x, 0
        br i1 %chosen, label %then, label %done
        then:
        br label %done
        done:
        %f = phi float [%up, %then], [%nearest, %entry]
        %r = bitcast float %f to i32"
    );
    assert_maps(&mapping("", "strictfp", &body), &[0, 1], |_, x| 1f32.to_bits() + 1 - x);
}

#[test]
fn a_division_under_a_dynamic_mode_is_exact_and_restores_it() {
    let context = r#"define float @divide(float %a, float %b) noinline "denormal-fp-math-f32"="dynamic,dynamic" {
          %q = fdiv float %a, %b
          ret float %q
        }"#;
    let body = "%f = bitcast i32 %x to float
        %q = call float @divide(float %f, float 4.0)
        %tiny = fmul float %q, 0x3800000000000000
        %r = bitcast float %tiny to i32";
    let flushing = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
    assert_maps(&mapping(context, flushing, body), &[1f32.to_bits()], |_, _| 0);
    assert_maps(&mapping(context, "", body), &[1f32.to_bits()], |_, _| 1 << 20);
}

#[test]
fn a_library_may_keep_code_for_another_processor() {
    let context = r#"@is_new = internal addrspace(4) constant i1 false
        define internal i32 @newer() "target-features"="+gfx11-insts" {
          %time = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 131)
          ret i32 %time
        }"#;
    let body = "%is_new = load i1, ptr addrspace(4) @is_new
        br i1 %is_new, label %new, label %done
        new:
        %time = call i32 @newer()
        br label %done
        done:
        %r = phi i32 [%time, %new], [7, %entry]";
    assert_maps_on("gfx90a", &mapping(context, "", body), &[0], |_, _| 7);
}
