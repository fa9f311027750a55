; arch=gfx1100 level=0 blocks=1 threads=1 data=412010 -mattr=+wavefrontsize64
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
@functions157 = internal addrspace(1) constant [2 x ptr] [ptr @f83, ptr @f84]

define amdgpu_kernel void @k(ptr noalias readonly %in, ptr addrspace(1) align 16 %out, ptr addrspace(1) align 16 %scratch, ptr addrspace(1) %alias, ptr %counters) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v1 = mul i32 %block, %threads
  %v2 = add i32 %v1, %thread
  %v3 = getelementptr inbounds [32 x i8], ptr %in, i32 %v2
  %v5 = getelementptr inbounds [160 x i8], ptr addrspace(1) %alias, i32 %v2
  %v6 = getelementptr inbounds [1024 x i8], ptr addrspace(1) %out, i32 %v2
  %v192 = addrspacecast ptr addrspace(1) %v6 to ptr
  %v193 = addrspacecast ptr addrspace(1) %v5 to ptr
  %v194 = call i32 @f78(ptr %v3, ptr %v192, ptr byval({ i32, [5 x float] }) align 4 %v193)
  ret void
}

define internal i32 @f78(ptr %p80, ptr %p81, ptr byval({ i32, [5 x float] }) align 4 %p82) {
b79:
  %v152 = getelementptr inbounds i8, ptr %p80, i64 12
  %v153 = load i32, ptr %v152, align 4
  %v154 = getelementptr inbounds nuw i8, ptr %p80, i32 20
  %v155 = load i32, ptr %v154, align 2
  %v156 = icmp ult i32 %v153, %v155
  %v158 = zext i1 %v156 to i32
  %v159 = getelementptr ptr, ptr addrspace(1) @functions157, i32 %v158
  %v160 = load ptr, ptr addrspace(1) %v159
  %v161 = getelementptr inbounds nuw i8, ptr %p80, i64 236
  %v162 = load float, ptr %v161, align 4
  %v163 = call i32 %v160(ptr %p80, ptr %p81, float %v162, <4 x double> <double 0x400CA00000000000, double 0xC077D00000000000, double 0x4090040000000000, double 0x8000000000000000>)
  %v164 = and i32 %v163, 3
  %v168 = add nuw i32 %v164, 2
  %v169 = add i32 %v168, %v163
  ret i32 %v169
}

define internal i32 @f83(ptr %p86, ptr %p87, float %p88, <4 x double> %p89) {
b85:
  %v114 = sext i16 33 to i32
  ret i32 %v114
}

define i32 @f84(ptr %p116, ptr %p117, float %p118, <4 x double> %p119) {
b115:
  ret i32 -8
}
