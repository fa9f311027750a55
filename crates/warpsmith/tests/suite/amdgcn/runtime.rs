//! What the runtime and other compilers' code expect: LDS, null pointers, variadic calls, `printf` and symbols.

use warpsmith::Emit;

use super::output::assembly;
use super::*;

#[test]
fn each_kernel_holds_only_the_lds_that_it_reaches() {
    // Any two arrays fit, and each pair has a kernel, so no one address for each array can serve.
    let mut context = String::new();
    for name in ["a", "b", "c"] {
        context += &format!(
            "@{name} = internal addrspace(3) global [7000 x i32] poison
            define internal i32 @swap_{name}(i32 %t, i32 %new) noinline {{
              %p = getelementptr i32, ptr addrspace(3) @{name}, i32 %t
              %old = atomicrmw xchg ptr addrspace(3) %p, i32 %new monotonic
              ret i32 %old
            }}\n"
        );
    }
    let uses = |[first, second]: [&str; 2]| {
        format!(
            "call i32 @swap_{first}(i32 %t, i32 %t)
            call i32 @swap_{second}(i32 %t, i32 99)
            %direct = getelementptr i32, ptr addrspace(3) @{first}, i32 %t
            %r = load i32, ptr addrspace(3) %direct"
        )
    };
    let pairs = [["a", "b"], ["b", "c"], ["c", "a"]];
    for own in pairs {
        let others = pairs.iter().filter(|&&pair| pair != own).map(|&pair| {
            format!("define amdgpu_kernel void @{}(i32 %t) {{\n{}\nret void\n}}\n", pair.concat(), uses(pair))
        });
        let ir = mapping(&(context.clone() + &String::from_iter(others)), "", &uses(own));
        assert_maps_on("gfx942", &ir, &[0; 8], |t, _| t);
        assert_eq!(assembly(&ir, "gfx942").matches(".amdhsa_group_segment_fixed_size 56000").count(), 3);
    }
}

#[test]
fn a_null_segment_pointer_in_an_initializer_is_all_ones() {
    let context = "@nulls = addrspace(1) global {ptr addrspace(3), ptr addrspace(5), ptr addrspace(3)} {
        ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3)),
        ptr addrspace(5) addrspacecast (ptr null to ptr addrspace(5)),
        ptr addrspace(3) null }";
    let body = "%p = getelementptr i32, ptr addrspace(1) @nulls, i32 %t\n%r = load i32, ptr addrspace(1) %p";
    assert_maps_on("gfx942", &mapping(context, "", body), &[0; 3], |t, _| if t < 2 { u32::MAX } else { 0 });
}

#[test]
fn variadic_arguments_lie_at_multiples_of_four_bytes() {
    let context = "define internal i32 @dword(i32 %index, ...) noinline {
          %list = alloca ptr, addrspace(5)
          call void @llvm.va_start.p5(ptr addrspace(5) %list)
          %first = load ptr, ptr addrspace(5) %list
          %p = getelementptr i32, ptr %first, i32 %index
          %dword = load i32, ptr %p
          ret i32 %dword
        }";
    let body =
        "%r = call i32 (i32, ...) @dword(i32 %t, i32 0, i64 u0x200000001, <4 x i32> <i32 3, i32 4, i32 5, i32 6>)";
    assert_maps_on("gfx1100", &mapping(context, "", body), &[0; 7], |t, _| t);
}

#[test]
fn printf_lists_its_format_and_fills_the_runtimes_buffer() {
    let context = r#"@format = private addrspace(4) constant [15 x i8] c"%s: %hhd %ld%%\00"
        @word = private addrspace(4) constant [5 x i8] c"four\00"
        declare i32 @printf(ptr addrspace(4), ...)"#;
    let body = "%is_first = icmp eq i32 %t, 0
        br i1 %is_first, label %print, label %done
        print:
        call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, ptr addrspace(4) @word, i8 -2, i64 5)
        br label %done
        done:
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %slot = getelementptr i8, ptr addrspace(4) %hidden, i32 72
        %buffer = load ptr addrspace(1), ptr addrspace(4) %slot
        %p = getelementptr i32, ptr addrspace(1) %buffer, i32 %t
        %r = load volatile i32, ptr addrspace(1) %p";
    let ir = mapping(context, "", body);
    let buffer = [24, 1 << 20, 1, u32::from_le_bytes(*b"four"), 0, -2i32 as u32, 5, 0];
    assert_maps(&ir, &[0; 8], |t, _| buffer[t as usize]);
    assert_has(assembly(&ir, "gfx942"), &["hidden_printf_buffer", "amdhsa.printf", "1:3:8:4:8:"]);
}

#[test]
fn a_code_object_cannot_have_an_undefined_function() {
    let ir = mapping("declare i32 @elsewhere()", "", "%r = call i32 @elsewhere()");
    assert_has(refusal(&ir, &on("gfx942")), &["elsewhere", "not defined"]);
    // The runtime sizes the stack of such a kernel.
    let code = ptx(&ir, &on("gfx942").emit(Emit::Assembly));
    assert_has(code, &["private_segment_fixed_size 0", "uses_dynamic_stack 1"]);
}

#[test]
fn a_chain_of_calls_can_be_of_any_depth() {
    const DEPTH: u32 = 150;
    let mut context = format!("define internal i32 @f{DEPTH}(i32 %x) noinline {{\nret i32 %x\n}}\n");
    for level in 0..DEPTH {
        let next = level + 1;
        context += &format!(
            "define internal i32 @f{level}(i32 %x) noinline {{
              %step = add i32 %x, 1
              %rest = call i32 @f{next}(i32 %step)
              %sum = add i32 %rest, %x
              ret i32 %sum
            }}\n"
        );
    }
    let ir = mapping(&context, "", "%r = call i32 @f0(i32 %x)");
    for arch in ["gfx942", "gfx1100"] {
        assert_maps_on(arch, &ir, &[0, 1000], |_, x| (x..=x + DEPTH).sum());
    }
}

#[test]
fn assembly_takes_negated_and_boolean_immediates() {
    let body = r#"%y = call i32 asm "v_xor_b32 $0, ${2:n}, $1", "=v,v,i"(i32 %x, i32 5)
        %r = call i32 asm "v_xor_b32 $0, $2, $1", "=v,v,i"(i32 %y, i1 true)"#;
    assert_maps(&mapping("", "", body), &noise(4), |_, x| x ^ 5u32.wrapping_neg() ^ 1);
}

#[test]
fn a_negative_float_wraps_as_an_unsigned_byte() {
    let body = "%f = sitofp i32 %x to float
        %quarter = fmul float %f, 0.25
        %byte = fptoui float %quarter to i8
        %r = zext i8 %byte to i32";
    assert_maps(&mapping("", "", body), &[-12i32 as u32, 1020, 0], |_, x| (x as i32 / 4) as u8 as u32);
}
