; has: %first = add i32 %base, 16 | store volatile i32 %first
; has: end: | %late = getelementptr
define ptx_kernel void @k(ptr %out, i32 %n) "nvvm.maxnreg"="4" {
entry:
  %base = load i32, ptr %out
  %first = add i32 %base, 16
  %second = add i32 %base, 32
  %late = getelementptr i32, ptr %out, i32 %base
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %first, ptr %out
  store volatile i32 %second, ptr %out
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  store i32 %i, ptr %late
  ret void
}
