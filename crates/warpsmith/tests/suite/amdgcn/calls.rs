//! Calls, the stack, and the addresses of symbols.

use super::*;

#[test]
fn recursion_keeps_each_lanes_frames_apart() {
    let fibonacci = "define internal i32 @fib(i32 %n) noinline {
          %small = icmp ult i32 %n, 2
          br i1 %small, label %done, label %more
        more:
          %a = sub i32 %n, 1
          %b = sub i32 %n, 2
          %fa = call i32 @fib(i32 %a)
          %fb = call i32 @fib(i32 %b)
          %sum = add i32 %fa, %fb
          ret i32 %sum
        done:
          ret i32 %n
        }";
    let words: Vec<u32> = (0..70).map(|thread| thread % 9).collect();
    assert_maps(&mapping(fibonacci, "", "%r = call i32 @fib(i32 %x)"), &words, |_, x| {
        [0, 1, 1, 2, 3, 5, 8, 13, 21][x as usize]
    });
}

#[test]
fn lanes_call_different_functions_through_a_table() {
    let context = "
        @table = addrspace(1) global [2 x ptr] [ptr @double, ptr @with_id]
        define internal i32 @double(i32 %n) { %r = shl i32 %n, 1
          ret i32 %r }
        define i32 @with_id(i32 %n) { %t = call i32 @llvm.amdgcn.workitem.id.x()
          %r = add i32 %n, %t
          ret i32 %r }";
    let body = "%odd = and i32 %x, 1
        %entry.at = getelementptr ptr, ptr addrspace(1) @table, i32 %odd
        %callee = load ptr, ptr addrspace(1) %entry.at
        %r = call i32 %callee(i32 %x)";
    assert_maps(&mapping(context, "", body), &noise(70), |t, x| if x % 2 == 0 { x << 1 } else { x.wrapping_add(t) });
}

#[test]
fn arguments_and_results_go_on_the_stack_past_a_large_frame() {
    let context = "define <40 x i32> @turn(<40 x i32> %v, i32 %i) noinline {
          %pad = alloca [2000 x i32], align 64, addrspace(5)
          %at = getelementptr i32, ptr addrspace(5) %pad, i32 %i
          store volatile i32 %i, ptr addrspace(5) %at
          %turned = call <40 x i32> @llvm.vector.reverse.v40i32(<40 x i32> %v)
          %again = call <40 x i32> @same(<40 x i32> %turned)
          %back = load volatile i32, ptr addrspace(5) %at
          %address = ptrtoint ptr addrspace(5) %pad to i32
          %off = and i32 %address, 63
          %sum = add i32 %back, %off
          %r = insertelement <40 x i32> %again, i32 %sum, i32 39
          ret <40 x i32> %r
        }
        define weak <40 x i32> @same(<40 x i32> %v) { ret <40 x i32> %v }";
    let body = "%v = insertelement <40 x i32> zeroinitializer, i32 %x, i32 37
        %w = call <40 x i32> @turn(<40 x i32> %v, i32 %t)
        %a = extractelement <40 x i32> %w, i32 2
        %b = extractelement <40 x i32> %w, i32 39
        %r = xor i32 %a, %b";
    assert_maps(&mapping(context, "", body), &noise(40), |t, x| x ^ t);
}

#[test]
fn a_function_makes_objects_of_a_size_that_it_is_not_told() {
    let context = "@count = addrspace(1) externally_initialized global i32 9
        define weak void @fill(ptr addrspace(5) %p, i32 %x) {
          %local = alloca i32, addrspace(5)
          store volatile i32 -1, ptr addrspace(5) %local
          store i32 %x, ptr addrspace(5) %p
          ret void
        }
        define internal i32 @f(i32 %x) noinline {
          %n = load i32, ptr addrspace(1) @count
          %first = alloca i32, i32 %n, addrspace(5)
          %second = alloca i32, i32 %n, align 32, addrspace(5)
          %last = getelementptr i32, ptr addrspace(5) %first, i32 8
          call void @fill(ptr addrspace(5) %last, i32 %x)
          call void @fill(ptr addrspace(5) %second, i32 5)
          %a = load i32, ptr addrspace(5) %last
          %b = load i32, ptr addrspace(5) %second
          %r = add i32 %a, %b
          ret i32 %r
        }";
    assert_maps(&mapping(context, "", "%r = call i32 @f(i32 %x)"), &noise(40), |_, x| x.wrapping_add(5));
}

#[test]
fn a_callee_and_its_kernel_share_lds() {
    let context = "@both = internal addrspace(3) global [128 x i32] undef
        @alone = internal addrspace(3) global [128 x i32] undef
        define internal i32 @peek(i32 %i) noinline {
          %at = getelementptr i32, ptr addrspace(3) @both, i32 %i
          %r = load i32, ptr addrspace(3) %at
          ret i32 %r
        }";
    let body = r#"%a = getelementptr i32, ptr addrspace(3) @both, i32 %t
        %b = getelementptr i32, ptr addrspace(3) @alone, i32 %t
        store i32 %x, ptr addrspace(3) %a
        store volatile i32 0, ptr addrspace(3) %b
        fence syncscope("workgroup") release
        call void @llvm.amdgcn.s.barrier()
        fence syncscope("workgroup") acquire
        %other = xor i32 %t, 127
        %r = call i32 @peek(i32 %other)"#;
    let words = noise(128);
    assert_maps(&mapping(context, "", body), &words, |t, _| words[127 - t as usize]);
}

#[test]
fn more_values_than_registers_spill_to_accumulators_or_the_stack() {
    const COUNT: u32 = 300;
    let load = |index| format!("%v{index} = load volatile i32, ptr addrspace(1) %own\n");
    let fold = |index| {
        format!("%m{index} = mul i32 %s{index}, 3\n%s{} = add i32 %m{index}, %v{}\n", index + 1, COUNT - 1 - index)
    };
    let loads: String = (0..COUNT).map(load).collect();
    let folds: String = (0..COUNT).map(fold).collect();
    let body = format!("{loads}%s0 = add i32 %t, 0\n{folds}%r = add i32 %s{COUNT}, 0");
    let ir = mapping("", r#""amdgpu-flat-work-group-size"="1,64""#, &body);
    assert_maps(&ir, &noise(40), |t, x| (0..COUNT).fold(t, |sum, _| sum.wrapping_mul(3).wrapping_add(x)));
    assert_has(output::assembly(&ir, "gfx942"), &["v_accvgpr_write_b32", ".amdhsa_private_segment_fixed_size 0"]);
    assert_has(output::assembly(&ir, "gfx1100"), &["scratch_store_b32"]);
}

#[test]
fn a_small_array_is_indexed_in_registers() {
    let body = "%array = alloca [3 x {i32, i32}], addrspace(5)
        store <6 x i32> <i32 10, i32 11, i32 20, i32 21, i32 30, i32 31>, ptr addrspace(5) %array
        %i = urem i32 %t, 3
        %j = urem i32 %x, 6
        %second = getelementptr {i32, i32}, ptr addrspace(5) %array, i32 %i, i32 1
        store i32 %x, ptr addrspace(5) %second
        %any = getelementptr i32, ptr addrspace(5) %array, i32 %j
        %r = load i32, ptr addrspace(5) %any";
    let ir = mapping("", "", body);
    assert_maps(&ir, &noise(100), |t, x| if x % 6 == t % 3 * 2 + 1 { x } else { x % 6 / 2 * 10 + 10 + x % 2 });
    assert_has(output::assembly(&ir, "gfx942"), &[".amdhsa_private_segment_fixed_size 0"]);
}
