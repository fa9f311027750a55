; arch=sm_120 level=1 blocks=1 threads=1 data=91
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define ptx_kernel void @k(ptr addrspace(1) align 16 %in, ptr addrspace(1) align 16 %out, ptr addrspace(1) %scratch, ptr addrspace(1) %alias, ptr %counters) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %v1 = mul i32 %block, %threads
  %v2 = add i32 %v1, %thread
  %v6 = getelementptr inbounds [1024 x i8], ptr addrspace(1) %out, i32 %v2
  %v161 = zext i32 -2147483647 to i96
  %v162 = ashr i96 %v161, 86
  %v163 = shl i96 %v162, 66
  %v165 = srem i96 %v163, 14
  %v193 = bitcast i96 %v165 to <4 x i24>
  %v251 = getelementptr inbounds nuw i64, ptr addrspace(1) %v6, i32 12
  store <4 x i24> %v193, ptr addrspace(1) %v251, align 32
  ret void
}
