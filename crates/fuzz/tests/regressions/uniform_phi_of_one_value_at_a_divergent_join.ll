; arch=gfx1100 level=0 blocks=1 threads=1 data=457071
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare void @llvm.amdgcn.s.barrier()
@exchange79 = internal addrspace(3) global [66 x [16 x i8]] undef, align 16

define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) align 16 %out, ptr %scratch, ptr %alias, ptr %counters, ptr addrspace(4) byref({ i32, [32 x i8] }) align 4 %p1, <{ i32, float }> %p2, float %p3) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v4 = mul i32 %block, %threads
  %v5 = add i32 %v4, %thread
  %v6 = getelementptr inbounds nuw [32 x i8], ptr addrspace(1) %in, i32 %v5
  %v9 = getelementptr inbounds nuw [1024 x i8], ptr addrspace(1) %out, i32 %v5
  %v82 = getelementptr inbounds [16 x i8], ptr addrspace(3) @exchange79, i32 %thread
  store i32 -14, ptr addrspace(3) %v82, align 16
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  store i32 1183059218, ptr addrspace(3) %v82, align 1
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %v91 = trunc i32 1 to i16
  %v92 = icmp ult i16 %v91, 1
  br i1 %v92, label %b86, label %b87
b86:
  %v95 = phi i32 [ 3, %entry ], [ %v108, %b109 ], [ %v156, %b157 ]
  %v100 = getelementptr inbounds i64, ptr addrspace(1) %v6, i64 23
  %v101 = load i32, ptr addrspace(1) %v100, align 8
  %v102 = icmp sle i32 %v101, 1
  %v108 = sub i32 %v95, 1
  %v110 = icmp eq i32 %v108, 0
  br i1 %v110, label %b90, label %b109
b109:
  br i1 %v102, label %b87, label %b86
b87:
  %v113 = phi i32 [ 3, %entry ], [ %v108, %b109 ]
  %v122 = fadd float %p3, %p3
  %v123 = fcmp ole float %p3, 0x409D000000000000
  %v127 = sub i32 %v113, 1
  %v129 = icmp eq i32 %v127, 0
  br i1 %v129, label %b90, label %b128
b128:
  br i1 %v123, label %b88, label %b88
b88:
  %v131 = phi float [ %v122, %b128 ], [ %v122, %b128 ], [ %v134, %b138 ], [ %v141, %b157 ]
  %v132 = phi i32 [ %v127, %b128 ], [ %v127, %b128 ], [ %v137, %b138 ], [ %v156, %b157 ]
  %v134 = fadd float %v131, %v131
  %v135 = icmp ule i32 -14, 0
  %v137 = sub i32 %v132, 1
  %v139 = icmp eq i32 %v137, 0
  br i1 %v139, label %b90, label %b138
b138:
  br i1 %v135, label %b89, label %b88
b89:
  %v141 = phi float [ %v134, %b138 ]
  %v142 = phi i32 [ %v137, %b138 ]
  %v156 = sub i32 %v142, 1
  %v158 = icmp eq i32 %v156, 0
  br i1 %v158, label %b90, label %b157
b157:
  br i1 true, label %b86, label %b88
b90:
  %v160 = phi float [ 0x0000000000000000, %b86 ], [ %v122, %b87 ], [ %v134, %b88 ], [ %v141, %b89 ]
  %v173 = fcmp uno float %v160, %v160
  %v174 = select i1 %v173, float 0x40C81C8000000000, float %v160
  %v175 = getelementptr inbounds nuw i8, ptr addrspace(1) %v9, i32 100
  store float %v174, ptr addrspace(1) %v175, align 4
  ret void
}
