; arch=sm_53 level=0 blocks=1 threads=1 data=68805
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %in, ptr %out, ptr %scratch, ptr %alias, ptr %counters, ptr byval([6 x i32]) align 4 %p1) {
entry:
  %part = getelementptr inbounds i8, ptr %p1, i64 16
  %second = call i32 @second(ptr byval([2 x i32]) align 4 %part)
  store i32 %second, ptr %out, align 4
  ret void
}

define i32 @second(ptr byval([2 x i32]) align 4 %pair) noinline {
entry:
  %at = getelementptr inbounds i8, ptr %pair, i64 4
  %word = load i32, ptr %at, align 4
  ret i32 %word
}
