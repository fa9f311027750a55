; arch=gfx942 level=1 blocks=1 threads=2 data=1679
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
declare i64 @llvm.amdgcn.ballot.i64(i1)

define amdgpu_kernel void @k(ptr %in, ptr addrspace(1) noalias align 16 %out, ptr %scratch, ptr addrspace(1) align 16 %alias, ptr %counters, ptr addrspace(4) byref([10 x i32]) align 4 %p1) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v2 = mul i32 %block, %threads
  %v3 = add i32 %v2, %thread
  %v4 = getelementptr inbounds [32 x i8], ptr %in, i32 %v3
  %v5 = getelementptr [160 x i8], ptr %scratch, i32 %v3
  %v7 = getelementptr inbounds nuw [1024 x i8], ptr addrspace(1) %out, i32 %v3
  %v45 = getelementptr inbounds i64, ptr %v4, i32 7
  %v46 = load i32, ptr %v45, align 8
  %v47 = and i32 %v46, 3
  br label %b48
b48:
  %v53 = phi i32 [ 0, %entry ], [ %v55, %b51 ]
  %v54 = phi i32 [ 0, %entry ], [ %v75, %b51 ]
  %v55 = add i32 %v53, 1
  %v56 = icmp uge i32 %v53, %v47
  br i1 %v56, label %b49, label %b50
b49:
  %v57 = zext i8 -128 to i32
  %v58 = getelementptr inbounds nuw i8, ptr %v4, i64 16
  %v59 = load i32, ptr %v58, align 16
  %v60 = icmp uge i32 %v59, 40
  br i1 %v60, label %b62, label %b61
b61:
  %v63 = getelementptr i32, ptr %v5, i32 %v59
  %v64 = load i32, ptr %v63, align 4
  br label %b62
b62:
  %v65 = phi i32 [ %v57, %b49 ], [ %v64, %b61 ]
  store i32 %v65, ptr addrspace(1) %v7, align 32
  %v66 = getelementptr inbounds i8, ptr %v4, i64 16
  %v67 = load i32, ptr %v66, align 16
  %v68 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %v67)
  %v69 = mul i32 %v54, 31
  %v70 = add i32 %v69, %v68
  br label %b51
b50:
  %v71 = zext i8 -1 to i32
  %v72 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %v71)
  %v73 = mul i32 %v54, 31
  %v74 = add i32 %v73, %v72
  br label %b51
b51:
  %v75 = phi i32 [ %v70, %b62 ], [ %v74, %b50 ]
  br i1 %v56, label %b52, label %b48
b52:
  %v76 = getelementptr i64, ptr %v4, i64 10
  %v77 = load i32, ptr %v76, align 16
  %v78 = fcmp ogt half 0xH8000, 0xHFBFF
  %v79 = fcmp olt half 0xH8000, 0xH7BFF
  %v80 = and i1 %v78, %v79
  %v81 = select i1 %v80, half 0xH8000, half 0xH3800
  %v82 = fptosi half %v81 to i32
  %v83 = icmp slt i32 %v77, %v82
  %v84 = call i64 @llvm.amdgcn.ballot.i64(i1 %v83)
  %v85 = urem i64 %v84, 4294967295
  %v86 = trunc i64 %v85 to i32
  %v87 = mul i32 %v75, 31
  %v88 = add i32 %v87, %v86
  %v99 = getelementptr inbounds i8, ptr addrspace(1) %v7, i64 16
  store i32 %v88, ptr addrspace(1) %v99, align 16
  ret void
}
