; has: entry: | %step = load i32, ptr %q
; has: done: | store i32 %sum, ptr %p
define void @f(ptr noalias %p, ptr noalias %q, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %step = load i32, ptr %q
  %old = load i32, ptr %p
  %sum = add i32 %old, %step
  store i32 %sum, ptr %p
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
