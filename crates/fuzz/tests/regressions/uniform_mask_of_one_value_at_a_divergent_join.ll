; arch=gfx1030 level=0 blocks=1 threads=40 data=473552
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i32 @llvm.amdgcn.workgroup.id.x()

define amdgpu_kernel void @k(ptr align 16 %in, ptr align 16 %out, ptr %scratch, ptr addrspace(1) %alias, ptr %counters, ptr addrspace(4) byref([7 x float]) align 4 %p1, i64 %p2) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %size = load i16, ptr addrspace(4) %sizes
  %threads = zext i16 %size to i32
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %v3 = mul i32 %block, %threads
  %v4 = add i32 %v3, %thread
  %v5 = getelementptr inbounds [32 x i8], ptr %in, i32 %v4
  %v8 = getelementptr [1024 x i8], ptr %out, i32 %v4
  %v101 = load i288, ptr %v5, align 32
  %v102 = trunc i288 %v101 to i281
  %v103 = getelementptr i16, ptr %v5, i32 69
  %v104 = load i288, ptr %v103, align 2
  %v105 = trunc i288 %v104 to i281
  %v106 = icmp ult i281 %v102, %v105
  br i1 %v106, label %b93, label %b94
b93:
  %v109 = phi i32 [ 2, %entry ], [ %v151, %b152 ]
  %v111 = add i1 false, false
  %v112 = sub i32 %v109, 1
  %v114 = icmp eq i32 %v112, 0
  br i1 %v114, label %b97, label %b113
b113:
  br i1 false, label %b94, label %b94
b94:
  %v117 = phi i32 [ 2, %entry ], [ %v112, %b113 ], [ %v112, %b113 ], [ %v143, %b144 ]
  %v120 = getelementptr inbounds i16, ptr %v5, i32 111
  %v121 = load i48, ptr %v120, align 2
  %v122 = sext i1 false to i48
  %v123 = icmp slt i48 %v121, %v122
  %v126 = sub i32 %v117, 1
  %v128 = icmp eq i32 %v126, 0
  br i1 %v128, label %b97, label %b127
b127:
  br i1 %v123, label %b95, label %b95
b95:
  %v131 = phi i32 [ %v126, %b127 ], [ %v126, %b127 ], [ %v151, %b152 ]
  %v133 = add i1 true, false
  %v134 = getelementptr i8, ptr %v5, i32 224
  %v135 = load i16, ptr %v134, align 4
  %v136 = getelementptr i16, ptr %v5, i32 11
  %v137 = load i16, ptr %v136, align 2
  %v138 = and i16 %v135, 1
  %v139 = and i16 %v137, 1
  %v140 = icmp ule i16 %v138, %v139
  %v143 = sub i32 %v131, 1
  %v145 = icmp eq i32 %v143, 0
  br i1 %v145, label %b97, label %b144
b144:
  br i1 %v140, label %b96, label %b94
b96:
  %v147 = phi i1 [ %v133, %b144 ]
  %v148 = phi i32 [ %v143, %b144 ]
  %v150 = icmp ugt i281 -1754087248719009286191033096151502563196242672482472278090049036843457370817781812641, -1754087248719009286191033096151502563196242672482472278090049036843457370817781812641
  %v151 = sub i32 %v148, 1
  %v153 = icmp eq i32 %v151, 0
  br i1 %v153, label %b97, label %b152
b152:
  br i1 %v150, label %b93, label %b95
b97:
  %v155 = phi i1 [ %v111, %b93 ], [ true, %b94 ], [ %v133, %b95 ], [ %v147, %b96 ]
  %v161 = zext i1 %v155 to i8
  %v162 = getelementptr inbounds nuw i32, ptr %v8, i64 25
  store i8 %v161, ptr %v162, align 4
  ret void
}
