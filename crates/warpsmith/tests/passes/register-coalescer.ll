; whole pipeline
; A loop's counter lives in one register.
; lacks: mov.
define void @f(i32 %start, ptr %out) {
entry:
  br label %loop

loop:
  %i = phi i32 [ %start, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %out
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, 100
  br i1 %more, label %loop, label %done

done:
  ret void
}
