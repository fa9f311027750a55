; arch=sm_80 level=3 blocks=1 threads=8 data=5
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @k(ptr addrspace(1) align 16 %in, ptr addrspace(1) align 16 %out, ptr addrspace(1) %scratch, ptr addrspace(1) %alias, ptr %counters) {
entry:
  %a = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %to = getelementptr inbounds [1024 x i8], ptr addrspace(1) %out, i32 %a
  %b = load volatile i32, ptr addrspace(1) %in
  %c = load volatile i32, ptr addrspace(1) %in
  %d = load volatile i32, ptr addrspace(1) %in
  %ad = add i32 %a, %d
  %ac = add i32 %a, %c
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  %acd = add i32 %ac, %d
  %first = xor i32 %abc, %ad
  %result = mul i32 %first, %acd
  store i32 %result, ptr addrspace(1) %to
  ret void
}
