; A kernel that makes llc wait for scalar, global, LDS and flat accesses, and work around several hazards.

target datalayout = "e-p3:32:32-p5:32:32-i64:64-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [128 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %thread
  %far = getelementptr i32, ptr addrspace(1) %at, i32 256
  %a = load i32, ptr addrspace(1) %at
  %b = load i32, ptr addrspace(1) %far

  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %thread
  store i32 %a, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 127, %thread
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %c = load i32, ptr addrspace(3) %theirs

  %odd = trunc i32 %c to i1
  %in.lds = addrspacecast ptr addrspace(3) %mine to ptr
  %in.memory = addrspacecast ptr addrspace(1) %far to ptr
  %either = select i1 %odd, ptr %in.lds, ptr %in.memory
  %d = load i32, ptr %either

  %sum = add i32 %b, %c
  %x = uitofp i32 %sum to float
  %y = uitofp i32 %d to float
  %ratio = fdiv float %x, %y
  %bits = bitcast float %ratio to i32
  %quotient = udiv i32 %bits, %b
  %first = call i32 @llvm.amdgcn.readfirstlane(i32 %quotient)
  %result = xor i32 %first, %bits
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %result, ptr addrspace(1) %to
  ret void
}
