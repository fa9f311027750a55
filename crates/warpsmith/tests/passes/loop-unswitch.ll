; lacks: br i1 %clears, label %clear
; has: br i1 %is_first, label %mark
define ptx_kernel void @k(ptr %out, i32 %n, i1 noundef %clears) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is_first = icmp eq i32 %thread, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %is_first, label %mark, label %test
mark:
  store i32 %i, ptr %out
  br label %test
test:
  br i1 %clears, label %clear, label %latch
clear:
  %p = getelementptr i32, ptr %out, i32 %i
  store i32 0, ptr %p
  br label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}
