; has: ret i32 1
define i32 @constant_around_a_loop(i1 %c) {
entry:
  br label %loop
loop:
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = mul i32 %a, %a
  br i1 %c, label %loop, label %done
done:
  ret i32 %b
}

; unchanged
define i32 @changes_around_a_loop(i1 %c) {
entry:
  br label %loop
loop:
  %a = phi i32 [ 2, %entry ], [ %b, %loop ]
  %b = mul i32 %a, %a
  br i1 %c, label %loop, label %done
done:
  ret i32 %b
}
