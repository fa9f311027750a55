; arch=gfx942 level=1 blocks=2 threads=1 data=1165
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"


define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr noalias %out, ptr addrspace(1) align 16 %scratch, ptr align 16 %alias, ptr %counters, ptr addrspace(4) byref([9 x i32]) align 4 %p1) {
entry:
  %v29 = atomicrmw max ptr %counters, i16 -1 monotonic, align 2
  ret void
}
