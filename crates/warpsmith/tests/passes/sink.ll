; Only one path needs the quotient.
; has: %quotient = fdiv float %a, %b | store
define void @f(i1 %wanted, float %a, float %b, ptr %out) {
entry:
  %quotient = fdiv float %a, %b
  br i1 %wanted, label %then, label %done

then:
  store float %quotient, ptr %out
  br label %done

done:
  ret void
}
