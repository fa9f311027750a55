; The second product is the first plus the stride.
; lacks: mul i32 %next
define void @f(i32 %i, i32 %stride, ptr %out) {
  %first = mul i32 %i, %stride
  store volatile i32 %first, ptr %out
  %next = add i32 %i, 1
  %second = mul i32 %next, %stride
  store volatile i32 %second, ptr %out
  ret void
}
