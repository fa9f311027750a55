; arch=gfx1100 level=1 blocks=1 threads=1 data=478
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly align 16 %in, ptr noalias align 16 %out, ptr %scratch, ptr addrspace(1) align 16 %alias, ptr %counters, ptr addrspace(4) byref({ i32, [16 x i8] }) align 4 %given, i32 %p2) {
entry:
  %copy = alloca { i32, [16 x i8] }, align 4, addrspace(5)
  call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) align 4 %copy, ptr addrspace(4) align 4 %given, i64 20, i1 false)
  %p1 = addrspacecast ptr addrspace(5) %copy to ptr
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v3 = mul i32 %block, %threads
  %v4 = add i32 %v3, %thread
  %v5 = getelementptr [32 x i8], ptr addrspace(1) %in, i32 %v4
  %v8 = getelementptr inbounds [1024 x i8], ptr %out, i32 %v4
  %v25 = add nsw i32 %thread, -2
  %v26 = sub nsw i32 %v25, -2147483642
  %v27 = getelementptr i8, ptr %p1, i64 -8589934560
  %v28 = getelementptr i32, ptr %v27, i32 %v26
  %v29 = load i32, ptr %v28, align 4
  %v32 = sext i32 %v29 to i64
  %v33 = getelementptr inbounds i8, ptr addrspace(1) %v5, i64 231
  %v34 = load i64, ptr addrspace(1) %v33, align 1
  %v35 = icmp eq i64 %v32, %v34
  br i1 %v35, label %b36, label %b37
b36:
  %v73 = getelementptr i16, ptr %v8, i64 17
  store volatile i16 28990, ptr %v73, align 2
  br label %b37
b37:
  ret void
}
