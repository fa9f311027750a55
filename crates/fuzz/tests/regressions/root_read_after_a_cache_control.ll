; arch=gfx1100 level=1 blocks=1 threads=1 data=1062 --mattr=+wavefrontsize64
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i16 @llvm.fptosi.sat.i16.f32(float)
declare void @llvm.amdgcn.s.barrier()
declare float @llvm.sqrt.f32(float)
@exchange111 = internal addrspace(3) global [40 x [16 x i8]] undef, align 16

define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias align 16 %out, ptr addrspace(1) align 16 %scratch, ptr addrspace(1) align 16 %alias, ptr %counters, ptr addrspace(4) byref({ i32, [12 x i16] }) align 4 %p1, float %p2, i32 %p3) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v4 = mul i32 %block, %threads
  %v5 = add i32 %v4, %thread
  %v6 = getelementptr inbounds [32 x i8], ptr addrspace(1) %in, i32 %v5
  %v9 = getelementptr [1024 x i8], ptr addrspace(1) %out, i32 %v5
  %v12 = call i16 @llvm.fptosi.sat.i16.f32(float %p2)
  %v13 = getelementptr inbounds i8, ptr addrspace(1) %v6, i32 184
  %v14 = load i16, ptr addrspace(1) %v13, align 8
  %v15 = xor i16 31184, %v12
  %v16 = xor i16 %v15, -15307
  %v17 = xor i16 %v16, %v14
  %v80 = call float @llvm.sqrt.f32(float %p2)
  %v88 = lshr i16 %v17, 1
  %v90 = zext nneg i16 %v88 to i24
  %v112 = addrspacecast ptr addrspace(3) @exchange111 to ptr
  %v115 = getelementptr inbounds [16 x i8], ptr %v112, i32 %thread
  store float 0x3E701B2B20000000, ptr %v115, align 16
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %v228 = fcmp uno float %v80, %v80
  %v229 = select i1 %v228, float 0x40C81C8000000000, float %v80
  %v230 = getelementptr inbounds nuw i8, ptr addrspace(1) %v9, i64 36
  store float %v229, ptr addrspace(1) %v230, align 2
  %v231 = getelementptr inbounds nuw i8, ptr addrspace(1) %v9, i64 40
  store i24 %v90, ptr addrspace(1) %v231, align 8
  ret void
}
