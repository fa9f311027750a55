; arch=sm_53 level=0 blocks=1 threads=1 data=316
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare i1 @llvm.fptosi.sat.i1.f32(float)

define ptx_kernel void @k(ptr align 16 %in, ptr align 16 %out, ptr addrspace(1) %scratch, ptr addrspace(1) align 16 %alias, ptr %counters, i32 %p1, ptr byval({ i32, [3 x float] }) align 4 %p2) {
entry:
  %v113 = call i1 @llvm.fptosi.sat.i1.f32(float 0x3E701B2B20000000)
  br i1 %v113, label %b106, label %b107
b106:
  %v116 = phi i32 [ 2, %entry ], [ %v130, %b131 ], [ %v145, %b146 ]
  %v121 = sub i32 %v116, 1
  %v123 = icmp eq i32 %v121, 0
  br i1 %v123, label %b109, label %b122
b122:
  br i1 false, label %b107, label %b108
b107:
  %v126 = phi i32 [ 2, %entry ], [ %v121, %b122 ], [ %v145, %b146 ]
  %v128 = icmp eq i32 1023, 2
  %v130 = sub i32 %v126, 1
  %v132 = icmp eq i32 %v130, 0
  br i1 %v132, label %b109, label %b131
b131:
  br i1 %v128, label %b108, label %b106
b108:
  %v135 = phi i32 [ %v121, %b122 ], [ %v130, %b131 ]
  %v143 = uitofp i32 0 to float
  %v144 = fcmp olt float %v143, 0x3E701B2B20000000
  %v145 = sub i32 %v135, 1
  %v147 = icmp eq i32 %v145, 0
  br i1 %v147, label %b109, label %b146
b146:
  br i1 %v144, label %b106, label %b107
b109:
  ret void
}
