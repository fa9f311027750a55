; arch=sm_61 level=1 blocks=1 threads=1 data=3084
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"


define ptx_kernel void @k(ptr align 16 %in, ptr align 16 %out, ptr %scratch, ptr addrspace(1) align 16 %alias, ptr %counters, half %p1, ptr byval([4 x i32]) align 4 %p2, half %p3) {
entry:
  %v10 = fpext half %p3 to float
  %v11 = fpext half %p3 to float
  %v12 = fcmp ult float %v10, %v11
  br i1 %v12, label %b13, label %b15
b13:
  %v16 = getelementptr inbounds nuw i8, ptr %p2, i32 1
  %v17 = getelementptr inbounds nuw i16, ptr %p2, i32 3
  %v18 = icmp ult ptr %v16, %v17
  br label %b15
b15:
  %v19 = phi i1 [ false, %entry ], [ %v18, %b13 ]
  br i1 %v19, label %b20, label %b22
b20:
  br label %b22
b22:
  ret void
}
