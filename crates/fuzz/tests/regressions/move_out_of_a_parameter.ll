; arch=sm_50 level=0 blocks=1 threads=1 data=6573
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.memmove.p0.p0.i32(ptr, ptr, i32, i1)

define ptx_kernel void @k(ptr %in, ptr %out, ptr %scratch, ptr %alias, ptr %counters, ptr byval([10 x i32]) align 4 %p1) {
entry:
  %word = load i32, ptr %in, align 4
  %length = urem i32 %word, 41
  call void @llvm.memmove.p0.p0.i32(ptr align 4 %out, ptr align 4 %p1, i32 %length, i1 false)
  ret void
}
