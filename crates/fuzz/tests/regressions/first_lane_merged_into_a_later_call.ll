; arch=gfx1100 level=2 blocks=1 threads=1 data=106963
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.readfirstlane.i32(i32)

define amdgpu_kernel void @k(ptr addrspace(1) readonly %in, ptr noalias %out, ptr %scratch, ptr %alias, ptr %counters, ptr addrspace(4) byref([4 x float]) align 4 %p1, i64 %p2) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v3 = mul i32 %block, %threads
  %v4 = add i32 %v3, %thread
  %v8 = getelementptr inbounds nuw [1024 x i8], ptr %out, i32 %v4
  %v68 = and i32 -2147483647, 3
  br label %b69
b69:
  %v74 = phi i32 [ 0, %entry ], [ %v79, %b72 ]
  %v75 = phi i32 [ 0, %entry ], [ %v81, %b72 ]
  %v76 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)
  %v77 = mul i32 %v75, 31
  %v78 = add i32 %v77, %v76
  %v79 = add i32 %v74, 1
  %v80 = icmp uge i32 %v74, %v68
  br i1 %v80, label %b70, label %b71
b70:
  br label %b72
b71:
  br label %b72
b72:
  %v81 = phi i32 [ %v78, %b70 ], [ %v78, %b71 ]
  br i1 %v80, label %b73, label %b69
b73:
  %v82 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)
  %v83 = mul i32 %v81, 31
  %v84 = add i32 %v83, %v82
  %v104 = getelementptr inbounds nuw i8, ptr %v8, i64 20
  store i32 %v84, ptr %v104, align 4
  ret void
}
