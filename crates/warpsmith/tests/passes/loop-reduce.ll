; A walk down a column steps a pointer.
; has: phi ptr
define void @f(ptr %p, i64 %width, i64 %column, i64 %n) {
entry:
  br label %loop

loop:
  %row = phi i64 [ 0, %entry ], [ %next, %loop ]
  %start = mul nsw i64 %row, %width
  %index = add nsw i64 %start, %column
  %at = getelementptr inbounds float, ptr %p, i64 %index
  store float 0.0, ptr %at
  %next = add nuw nsw i64 %row, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done

done:
  ret void
}
