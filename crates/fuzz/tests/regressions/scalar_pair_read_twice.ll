; arch=gfx942 level=0 blocks=1 threads=1 data=956
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare double @llvm.copysign.f64(double, double)

define amdgpu_kernel void @k(ptr noalias align 16 %in, ptr %out, ptr addrspace(1) %scratch, ptr addrspace(1) align 16 %alias, ptr %counters, double %p1, ptr addrspace(4) byref([12 x i16]) align 4 %p2, i32 %p3) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v4 = mul i32 %block, %threads
  %v5 = add i32 %v4, %thread
  %v9 = getelementptr inbounds [1024 x i8], ptr %out, i32 %v5
  %v12 = call double @llvm.copysign.f64(double %p1, double 0xC0EFFC0000000000)
  %v94 = getelementptr i8, ptr %v9, i64 64
  store double %p1, ptr %v94, align 4
  %v95 = fcmp uno double %v12, %v12
  %v96 = select i1 %v95, double 0x40C81C8000000000, double %v12
  %v97 = getelementptr inbounds i64, ptr %v9, i32 9
  store double %v96, ptr %v97, align 8
  ret void
}
