target triple = "r600--"
@s = internal addrspace(3) global [128 x i32] undef
declare i32 @llvm.r600.read.tidig.x()
declare void @llvm.r600.group.barrier()
define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %t = call i32 @llvm.r600.read.tidig.x()
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
  %x = load i32, ptr addrspace(1) %own
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [%x, %entry], [%more, %loop]
  %m = mul i32 %sum, %x
  %more = add i32 %m, 1000
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %t
  br i1 %again, label %loop, label %done
done:
  %mine = getelementptr i32, ptr addrspace(3) @s, i32 %t
  store i32 %more, ptr addrspace(3) %mine
  call void @llvm.r600.group.barrier()
  %u = xor i32 %t, 127
  %other = getelementptr i32, ptr addrspace(3) @s, i32 %u
  %r = load i32, ptr addrspace(3) %other
  store i32 %r, ptr addrspace(1) %own
  ret void
}
