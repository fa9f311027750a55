; arch=sm_80 level=3 blocks=1 threads=8 data=5
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @k(ptr addrspace(1) align 16 %in, ptr addrspace(1) align 16 %out, ptr addrspace(1) %scratch, ptr addrspace(1) %alias, ptr %counters) {
entry:
  %a = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %to = getelementptr inbounds [1024 x i8], ptr addrspace(1) %out, i32 %a
  %b = load volatile i32, ptr addrspace(1) %in
  %c = load volatile i32, ptr addrspace(1) %in
  %one = or disjoint i32 %a, 1
  %basis = mul i32 %one, %b
  %odd = trunc i32 %a to i1
  %guarded = select i1 %odd, i32 0, i32 %basis
  %two = add i32 %a, 2
  %member = mul i32 %two, %b
  %result = xor i32 %guarded, %member
  store i32 %result, ptr addrspace(1) %to
  ret void
}
