; arch=gfx90a level=0 blocks=1 threads=1 data=3273028
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()

define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) %out, ptr %scratch, ptr %alias, ptr %counters, <1 x i32> %p1, i64 %p2) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v3 = mul i32 %block, %threads
  %v4 = add i32 %v3, %thread
  %v8 = getelementptr [1024 x i8], ptr addrspace(1) %out, i32 %v4
  %v13 = ashr <1 x i32> %p1, <i32 0>
  %v14 = udiv <1 x i32> %v13, <i32 -641>
  %v131 = getelementptr inbounds i8, ptr addrspace(1) %v8, i64 36
  store <1 x i32> %v14, ptr addrspace(1) %v131, align 4
  ret void
}
