//! LLVM's calling convention, between our own functions. `cargo xtask check-tools` puts llc on either side.

use warpsmith::Emit;

use super::{PROCESSORS, assert_maps_on, mapping, noise, on};
use crate::support::{assert_has, refusal};

#[track_caller]
fn assert_calls(callee: &str, body: &str, expected: impl Fn(u32, u32) -> u32) {
    for arch in PROCESSORS.into_iter().chain(["gfx803", "gfx1010"]) {
        assert_maps_on(arch, &mapping(callee, "", body), &noise(40), &expected);
    }
}

#[test]
fn inreg_arguments_fill_the_sgprs_and_then_the_vgprs() {
    let callee = "define i32 @f(<15 x i32> inreg %a, i32 %b, <4 x i32> inreg %c) noinline {
          %first = extractelement <15 x i32> %a, i32 4
          %last = extractelement <4 x i32> %c, i32 3
          %product = mul i32 %first, %b
          %r = sub i32 %product, %last
          ret i32 %r
        }";
    let body = "%r = call i32 @f(<15 x i32> inreg splat (i32 3), i32 %x, <4 x i32> inreg splat (i32 9))";
    assert_calls(callee, body, |_, x| x.wrapping_mul(3).wrapping_sub(9));
}

#[test]
fn narrow_lanes_have_a_register_each() {
    let callee = "define <4 x i8> @f(<4 x i8> %a) noinline {
          %r = shufflevector <4 x i8> %a, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
          ret <4 x i8> %r
        }";
    let body = "%bytes = bitcast i32 %x to <4 x i8>
        %swapped = call <4 x i8> @f(<4 x i8> %bytes)
        %r = bitcast <4 x i8> %swapped to i32";
    assert_calls(callee, body, |_, x| x.swap_bytes());
    let text = warpsmith::compile(callee.as_bytes(), &on("gfx942").emit(Emit::Assembly)).unwrap().code;
    assert_has(String::from_utf8_lossy(&text), &["v3"]);
}

#[test]
fn a_byval_argument_is_a_copy_and_a_long_result_goes_through_memory() {
    let callee = "define <40 x i32> @f(ptr addrspace(5) byval([5 x i8]) align 1 %object, i32 %t) noinline {
          %at = getelementptr i8, ptr addrspace(5) %object, i32 1
          %word = load i32, ptr addrspace(5) %at, align 1
          store volatile i32 0, ptr addrspace(5) %at, align 1
          %sum = add i32 %word, %t
          %r = insertelement <40 x i32> zeroinitializer, i32 %sum, i32 39
          ret <40 x i32> %r
        }";
    let body = "%object = alloca [5 x i8], addrspace(5)
        %at = getelementptr i8, ptr addrspace(5) %object, i32 1
        store i32 %x, ptr addrspace(5) %at, align 1
        %long = call <40 x i32> @f(ptr addrspace(5) byval([5 x i8]) align 1 %object, i32 %t)
        %last = extractelement <40 x i32> %long, i32 39
        %kept = load volatile i32, ptr addrspace(5) %at, align 1
        %r = add i32 %last, %kept";
    assert_calls(callee, body, |t, x| x.wrapping_mul(2).wrapping_add(t));
}

#[test]
fn lds_cannot_be_left_to_a_kernel_in_another_object() {
    let ir = "@shared = internal addrspace(3) global i32 poison
        define void @f(i32 %x) {
          store volatile i32 %x, ptr addrspace(3) @shared
          ret void
        }";
    assert_has(refusal(ir, &on("gfx942").emit(Emit::Object)), &["LDS cannot be allocated across objects"]);
}

#[test]
fn a_kernel_that_calls_another_object_has_room_for_its_agprs_or_is_not_launched() {
    let caller = |attributes| mapping("declare i32 @f(i32)", attributes, "%r = call i32 @f(i32 %x)");
    let code = |attributes| super::output::assembly(&caller(attributes), "gfx942");
    assert_has(code(""), &[".agpr_count: 64", ".max_flat_workgroup_size: 512"]);
    assert_has(code(r#""amdgpu-agpr-alloc"="0""#), &[".agpr_count: 0", ".max_flat_workgroup_size: 1024"]);
    let large = caller(r#""amdgpu-flat-work-group-size"="1024,1024""#);
    assert_has(refusal(&large, &on("gfx942").emit(Emit::Object)), &["@k", "no AGPRs", "amdgpu-agpr-alloc"]);
}
