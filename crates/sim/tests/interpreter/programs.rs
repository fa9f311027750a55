//! Calls, variables, and threads that work together.

use crate::{assert_threads, module, try_run};

#[test]
fn lanes_reconverge_in_each_iteration() {
    let body = "br label %head
        head: %i = phi i32 [0, %entry], [%next, %tail]  %sum = phi i64 [0, %entry], [%r, %tail]
              %turn = urem i32 %t, 2  %mine = icmp eq i32 %turn, %i  br i1 %mine, label %side, label %tail
        tail: %seen = phi i64 [0, %head], [%ballot, %side]  %r = add i64 %sum, %seen
              %next = add i32 %i, 1  %more = icmp ult i32 %next, 2  br i1 %more, label %head, label %exit
        side: %ballot = call i64 @llvm.amdgcn.ballot.i64(i1 true)  br label %tail
        exit:";
    assert_threads("gfx942", "", body, 64, |t| 0x5555_5555_5555_5555 << (t % 2));
    assert_threads("gfx1100", "", body, 64, |t| 0x5555_5555 << (t % 2));
}

#[test]
fn lanes_meet_across_a_branch() {
    let body = "%low = icmp ult i32 %t, 16  br i1 %low, label %a, label %b
        a: %x = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 16, i32 31)  br label %c
        b: %y = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 16, i32 31)  br label %c
        c: %z = phi i32 [%x, %a], [%y, %b]  %r = zext i32 %z to i64";
    assert_threads("sm_80", "", body, 32, |t| t ^ 16);
}

#[test]
fn barriers_order_shared_memory() {
    for barrier in
        ["call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)", r#"call void asm sideeffect "bar.sync 0;", ""()"#]
    {
        let body = format!(
            "%own = getelementptr i32, ptr addrspace(3) @tile, i32 %t  store i32 %t, ptr addrspace(3) %own
             {barrier}
             %u = sub i32 95, %t  %other = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 %u
             %x = load i32, ptr %other  %r = zext i32 %x to i64"
        );
        assert_threads("sm_80", "@tile = addrspace(3) global [96 x i32] undef", &body, 96, |t| 95 - t);
    }
}

#[test]
fn a_spinning_lane_gives_way() {
    let body = "br label %spin
        spin: %turn = load volatile i32, ptr addrspace(1) @turn  %mine = icmp eq i32 %turn, %t
              br i1 %mine, label %go, label %spin
        go:   %old = atomicrmw add ptr addrspace(1) @turn, i32 1 monotonic  %r = zext i32 %old to i64";
    assert_threads("sm_80", "@turn = addrspace(1) global i32 0", body, 40, |t| t);
}

#[test]
fn calls_through_initializers_and_aliases() {
    let declarations = "
        @table = addrspace(4) constant [2 x ptr] [ptr @factorial, ptr @other]
        @other = alias i64 (i64), ptr @factorial
        define i64 @factorial(i64 %n) {
              %last = icmp eq i64 %n, 0  br i1 %last, label %one, label %more
        one:  ret i64 1
        more: %m = sub i64 %n, 1  %f = call i64 @factorial(i64 %m)  %r = mul i64 %n, %f  ret i64 %r
        }";
    let body = "%i = and i32 %t, 1  %p = getelementptr ptr, ptr addrspace(4) @table, i32 %i
        %f = load ptr, ptr addrspace(4) %p  %n = zext i32 %t to i64  %r = call i64 %f(i64 %n)";
    assert_threads("sm_80", declarations, body, 8, |t| (1..=t).product());
}

#[test]
fn arguments_by_value_and_variadic() {
    let declarations = "
        define i64 @f(ptr byval(i64) %p, ...) {
          %list = alloca ptr  call void @llvm.va_start.p0(ptr %list)
          %a = va_arg ptr %list, i32  %b = va_arg ptr %list, i64
          %param = addrspacecast ptr %p to ptr addrspace(101)  %c = load i64, ptr addrspace(101) %param
          store i64 0, ptr %p  %r = add i64 %b, %c  ret i64 %r
        }";
    let body = "%p = alloca i64  store i64 100, ptr %p
        %a = call i64 (ptr, ...) @f(ptr byval(i64) %p, i32 1, i64 20)  %b = load i64, ptr %p  %r = add i64 %a, %b";
    assert_threads("sm_80", declarations, body, 2, |_| 220);
}

#[test]
fn a_widened_atomic_may_overhang_its_object() {
    let body = "%old = atomicrmw or ptr addrspace(1) @byte, i32 6 monotonic
        %new = load i8, ptr addrspace(1) @byte  %r = zext i8 %new to i64";
    assert_threads("sm_80", "@byte = addrspace(1) global i8 1, align 4", body, 1, |_| 7);
}

#[test]
fn printing_and_reflection() {
    let declarations = r#"@format = constant [4 x i8] c"%d;\00"  @key = constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @vprintf(ptr, ptr)  declare i32 @__nvvm_reflect(ptr)"#;
    let body =
        "%arch = call i32 @__nvvm_reflect(ptr @key)  %x = add i32 %arch, %t  %p = alloca i32  store i32 %x, ptr %p
        %n = call i32 @vprintf(ptr @format, ptr %p)  %r = zext i32 %n to i64";
    assert_eq!(try_run(&module("sm_90a", declarations, body), "sm_90a", 2).unwrap().printed, "900;901;");
}
