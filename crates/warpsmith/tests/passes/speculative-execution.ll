; The sum leaves the branch, and the store stays.
; has: %sum = add i32 %a, %b | br i1
define void @f(i1 %wanted, i32 %a, i32 %b, ptr %out) {
entry:
  br i1 %wanted, label %then, label %done

then:
  %sum = add i32 %a, %b
  store i32 %sum, ptr %out
  br label %done

done:
  ret void
}
