; arch=sm_50 level=0 blocks=1 threads=1 data=2577
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define ptx_kernel void @k(ptr noalias align 16 %in, ptr noalias %out, ptr align 16 %scratch, ptr addrspace(1) %alias, ptr %counters, ptr byval([10 x float]) align 4 %p1, ptr byval([8 x i32]) align 4 %p2) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %v3 = mul i32 %block, %threads
  %v4 = add i32 %v3, %thread
  %v5 = getelementptr inbounds [32 x i8], ptr %in, i32 %v4
  %v8 = getelementptr inbounds [1024 x i8], ptr %out, i32 %v4
  %v111 = insertvalue [1 x i32] poison, i32 503316480, 0
  call void @f79(ptr %v5, ptr %v8, ptr byval({ i32, [2 x i16] }) align 4 %p1, [1 x i32] %v111)
  ret void
}

define void @f79(ptr %p81, ptr %p82, ptr byval({ i32, [2 x i16] }) align 4 %p83, [1 x i32] %p84) noinline {
b80:
  ret void
}
