//! Instructions that work on two numbers at once, or on a part of a dword.

use warpsmith_sim::float::{Format, Rounding};

use super::output::assembly;
use super::*;

const THREADS: u32 = 64;

fn element(thread: u32, index: u32) -> f32 {
    (4 * thread + index) as f32 * 1.37 - 100.0
}

/// A kernel in which `body` has the thread's four floats `%a` to `%d`, loaded at once.
fn with_four_floats(body: &str) -> String {
    let literal = |index: u32| format!("i32 {}", element(index / 4, index % 4).to_bits());
    let table = Vec::from_iter((0..4 * THREADS).map(literal)).join(", ");
    let body = format!(
        "%p = getelementptr <4 x float>, ptr addrspace(1) @table, i32 %t
         %all = load <4 x float>, ptr addrspace(1) %p
         %a = extractelement <4 x float> %all, i32 0
         %b = extractelement <4 x float> %all, i32 1
         %c = extractelement <4 x float> %all, i32 2
         %d = extractelement <4 x float> %all, i32 3
         {body}"
    );
    mapping(&format!("@table = addrspace(1) constant [{} x i32] [{table}], align 16", 4 * THREADS), "", &body)
}

fn floats_of(thread: u32) -> [f32; 4] {
    [0, 1, 2, 3].map(|index| element(thread, index))
}

fn narrowed(format: Format, number: f64) -> u32 {
    format.round(number, Rounding::NearestEven) as u32
}

#[test]
fn neighbours_share_an_instruction() {
    let ir = with_four_floats(
        "%ac = fmul float %a, %c
         %bd = fmul float %b, %d
         %low = fsub float 1234.5, %ac
         %high = fadd float %bd, 1234.5
         %first = call float @llvm.fma.f32(float %low, float %b, float %c)
         %second = call float @llvm.fma.f32(float %high, float %a, float %c)
         %larger = call float @llvm.maxnum.f32(float %first, float %second)
         %r = bitcast float %larger to i32",
    );
    assert_maps(&ir, &noise(THREADS), |thread, _| {
        let [a, b, c, d] = floats_of(thread);
        (1234.5 - a * c).mul_add(b, c).max((b * d + 1234.5).mul_add(a, c)).to_bits()
    });
    assert_has(assembly(&ir, "gfx942"), &["v_pk_mul_f32", "v_pk_add_f32", "v_pk_fma_f32"]);
}

#[test]
fn a_chain_of_operations_is_not_packed_with_itself() {
    let ir = with_four_floats(
        "%first = fmul float %a, %c
         %second = fmul float %b, %first
         %r = bitcast float %second to i32",
    );
    assert_maps(&ir, &noise(THREADS), |thread, _| {
        let [a, b, c, _] = floats_of(thread);
        (b * (a * c)).to_bits()
    });
}

#[test]
fn what_can_run_beside_a_matrix_instruction_is_not_packed() {
    let ir = with_four_floats(
        "%zeros = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float 0.0, float %a, <16 x float> zeroinitializer, i32 0, i32 0, i32 0)
         %ad = fmul float %a, %d
         %bc = fmul float %b, %c
         %larger = call float @llvm.maxnum.f32(float %ad, float %bc)
         %zero = extractelement <16 x float> %zeros, i32 0
         %sum = fadd float %larger, %zero
         %r = bitcast float %sum to i32",
    );
    for arch in ["gfx90a", "gfx942"] {
        assert_maps_on(arch, &ir, &noise(THREADS), |thread, _| {
            let [a, b, c, d] = floats_of(thread);
            (a * d).max(b * c).to_bits()
        });
        assert!(!assembly(&ir, arch).contains("v_pk_mul_f32"));
    }
}

#[test]
fn two_floats_are_narrowed_into_one_dword() {
    for (ty, format, packed) in
        [("half", Format::F16, "v_cvt_pk_f16_f32"), ("bfloat", Format::BF16, "v_cvt_pk_bf16_f32")]
    {
        let ir = with_four_floats(&format!(
            "%product = fmul float %a, %d
             %difference = fsub float %c, %b
             %low = fptrunc float %difference to {ty}
             %high = fptrunc float %product to {ty}
             %one = insertelement <2 x {ty}> poison, {ty} %low, i32 0
             %both = insertelement <2 x {ty}> %one, {ty} %high, i32 1
             %r = bitcast <2 x {ty}> %both to i32"
        ));
        for arch in PROCESSORS.into_iter().chain(["gfx950"]) {
            assert_maps_on(arch, &ir, &noise(THREADS), |thread, _| {
                let [a, b, c, d] = floats_of(thread);
                narrowed(format, (c - b).into()) | narrowed(format, (a * d).into()) << 16
            });
        }
        let code = assembly(&ir, "gfx950");
        assert!(code.matches(packed).count() == 1 && !code.contains("v_perm_b32"), "{code}");
        if ty == "half" {
            assert_has(assembly(&ir, "gfx942"), &["v_fma_mixlo_f16", "v_fma_mixhi_f16"]);
        }
    }
}

#[test]
fn a_byte_or_a_half_is_read_where_it_lies() {
    let body = "%upper = lshr i32 %x, 16
        %shifted = lshr i32 %x, 8
        %byte = and i32 %shifted, 255
        %r = sub i32 %upper, %byte";
    let ir = mapping("", "", body);
    assert_maps(&ir, &noise(THREADS), |_, x| (x >> 16).wrapping_sub(x >> 8 & 255));
    assert_has(assembly(&ir, "gfx942"), &["src0_sel:WORD_1 src1_sel:BYTE_1"]);
}

#[test]
fn functions_of_halves_are_native() {
    type Case = (&'static str, &'static str, fn(f64) -> f64);
    let cases: [Case; 6] = [
        ("call half @llvm.exp2.f16(half %h)", "v_exp_f16", f64::exp2),
        ("call half @llvm.log2.f16(half %h)", "v_log_f16", f64::log2),
        ("call half @llvm.exp.f16(half %h)", "v_exp_f32", f64::exp),
        ("call half @llvm.log10.f16(half %h)", "v_log_f32", f64::log10),
        ("call afn half @llvm.sqrt.f16(half %h)", "v_sqrt_f16", f64::sqrt),
        ("fdiv arcp half 1.0, %h", "v_rcp_f16", f64::recip),
    ];
    let positive_halves = Vec::from_iter((1..0x7C00).step_by(61));
    for (operation, instruction, exact) in cases {
        let body = format!(
            "%short = trunc i32 %x to i16
             %h = bitcast i16 %short to half
             %g = {operation}
             %bits = bitcast half %g to i16
             %r = zext i16 %bits to i32"
        );
        let ir = mapping("", "", &body);
        assert_has(assembly(&ir, "gfx942"), &[instruction]);
        for results in PROCESSORS.iter().flat_map(|arch| results_on(arch, &ir, &positive_halves)) {
            for (&half, got) in positive_halves.iter().zip(results) {
                let wanted = narrowed(Format::F16, exact(Format::F16.to_f64(half.into())));
                assert!(got.abs_diff(wanted) <= 1, "`{operation}` of {half:#x} is {got:#x}, not {wanted:#x}");
            }
        }
    }
}
