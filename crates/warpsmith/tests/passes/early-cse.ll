; Commuted operands give the same value.
; lacks: %again
define i32 @f(i32 %a, i32 %b, ptr %out) {
  %product = mul i32 %a, %b
  store i32 %product, ptr %out
  %again = mul i32 %b, %a
  ret i32 %again
}
