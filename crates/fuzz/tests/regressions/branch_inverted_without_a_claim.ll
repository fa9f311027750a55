; arch=cayman level=1 blocks=1 threads=1 data=104643
target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600--"

declare i32 @llvm.r600.read.tidig.x()
declare i32 @llvm.r600.read.local.size.x()
declare i32 @llvm.r600.read.tgid.x()

define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr noalias align 16 %out, ptr align 16 %scratch, ptr addrspace(1) align 16 %alias, ptr %counters) {
entry:
  %thread = call i32 @llvm.r600.read.tidig.x()
  %threads = call i32 @llvm.r600.read.local.size.x()
  %block = call i32 @llvm.r600.read.tgid.x()
  %v1 = mul i32 %block, %threads
  %v2 = add i32 %v1, %thread
  %v3 = getelementptr inbounds [32 x i8], ptr addrspace(1) %in, i32 %v2
  %v26 = uitofp i32 -917504 to half
  %v27 = getelementptr i8, ptr addrspace(1) %v3, i32 146
  %v28 = load half, ptr addrspace(1) %v27, align 2
  %v29 = fcmp uno half %v26, %v28
  br i1 false, label %b20, label %b21
b20:
  %v32 = phi i1 [ %v29, %entry ], [ %v73, %b96 ], [ %v73, %b96 ]
  %v34 = phi i32 [ 2, %entry ], [ %v95, %b96 ], [ %v95, %b96 ]
  %v56 = add i1 %v32, true
  %v57 = and i32 -917504, 5
  %v58 = and i32 -917504, 5
  %v59 = icmp eq i32 %v57, %v58
  %v69 = sub i32 %v34, 1
  %v71 = icmp eq i32 %v69, 0
  br i1 %v71, label %b22, label %b70
b70:
  br i1 %v59, label %b21, label %b21
b21:
  %v73 = phi i1 [ %v29, %entry ], [ %v56, %b70 ], [ %v56, %b70 ]
  %v75 = phi i32 [ 2, %entry ], [ %v69, %b70 ], [ %v69, %b70 ]
  %v85 = sitofp i32 -917504 to half
  %v86 = fcmp one half %v85, 0xH6264
  %v95 = sub i32 %v75, 1
  %v97 = icmp eq i32 %v95, 0
  br i1 %v97, label %b22, label %b96
b96:
  br i1 %v86, label %b20, label %b20
b22:
  %v99 = phi i1 [ %v56, %b20 ], [ %v73, %b21 ]
  %v208 = and i32 1932962620, 3
  %v209 = and i32 1932962620, 3
  %v210 = icmp uge i32 %v208, %v209
  br i1 %v210, label %b205, label %b206
b205:
  %v214 = phi i32 [ 6, %b22 ], [ %v235, %b236 ]
  %v219 = sub i32 %v214, 1
  %v221 = icmp eq i32 %v219, 0
  br i1 %v221, label %b207, label %b220
b220:
  br i1 false, label %b206, label %b206
b206:
  %v225 = phi i32 [ 6, %b22 ], [ %v219, %b220 ], [ %v219, %b220 ], [ %v235, %b236 ]
  %v235 = sub i32 %v225, 1
  %v237 = icmp eq i32 %v235, 0
  br i1 %v237, label %b207, label %b236
b236:
  br i1 %v99, label %b205, label %b206
b207:
  ret void
}
