; arch=gfx1100 level=1 blocks=1 threads=1 data=138
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
define internal void @restrict252(ptr noalias %to, ptr noalias %from, i1 %reads) {
  %old = load i32, ptr %to, align 4
  br i1 %reads, label %read, label %write
read:
  %a = load i32, ptr %from, align 4
  store i32 %a, ptr %to, align 4
  %b = load i32, ptr %from, align 4
  br label %write
write:
  %c = phi i32 [ 1, %0 ], [ %b, %read ]
  %new = add i32 %old, %c
  store i32 %new, ptr %to, align 4
  ret void
}

define amdgpu_kernel void @k(ptr noalias %in, ptr align 16 %out, ptr %scratch, ptr %alias, ptr %counters, i32 %p1, i8 %p2) {
entry:
  %a87.private = alloca [4 x float], align 4, addrspace(5)
  %a87 = addrspacecast ptr addrspace(5) %a87.private to ptr
  %a120.private = alloca [12 x i16], align 8, addrspace(5)
  %a120 = addrspacecast ptr addrspace(5) %a120.private to ptr
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v3 = mul i32 %block, %threads
  %v4 = add i32 %v3, %thread
  %v5 = getelementptr inbounds nuw [32 x i8], ptr %in, i32 %v4
  %v8 = getelementptr inbounds nuw [1024 x i8], ptr %out, i32 %v4
  store float 0x0000000000000000, ptr %a87, align 4
  %v88 = getelementptr i32, ptr %v5, i64 3
  %v89 = load float, ptr %v88, align 4
  %v90 = getelementptr inbounds nuw i32, ptr %a87, i64 1
  store float %v89, ptr %v90, align 4
  %v91 = getelementptr inbounds i8, ptr %a87, i32 8
  store i32 15, ptr %v91, align 4
  %v92 = getelementptr i32, ptr %a87, i32 3
  store i32 7, ptr %v92, align 4
  call void @llvm.memcpy.p0.p0.i32(ptr align 8 %a120, ptr align 32 %v5, i32 24, i1 false)
  %v248 = addrspacecast ptr %a87 to ptr addrspace(5)
  %v253 = and i32 -2, 3
  %v254 = and i32 -1, 3
  br label %b255
b255:
  %v257 = phi i32 [ 0, %entry ], [ %v261, %b255 ]
  %v258 = icmp ne i32 %v257, %v253
  %v259 = getelementptr inbounds i32, ptr %a120, i32 %v257
  %v260 = getelementptr i32, ptr %a120, i32 %v253
  call void @restrict252(ptr %v259, ptr %v260, i1 %v258)
  %v261 = add i32 %v257, 1
  %v262 = icmp ult i32 %v257, %v254
  br i1 %v262, label %b255, label %b256
b256:
  %v314 = and i32 %p1, 7
  %v315 = add i32 %v314, 2147483642
  %v316 = add nuw i32 %v315, 8
  %v317 = getelementptr i8, ptr addrspace(5) %v248, i64 4294967292
  %v318 = getelementptr i16, ptr addrspace(5) %v317, i32 %v316
  %v319 = load half, ptr addrspace(5) %v318, align 2
  %v430 = getelementptr i8, ptr %v8, i32 114
  store half %v319, ptr %v430, align 2
  ret void
}
