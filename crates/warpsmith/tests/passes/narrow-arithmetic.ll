; Only the low half of the product is used.
; has: mul i32
define i32 @f(i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %product = mul i64 %x, %y
  %low = trunc i64 %product to i32
  ret i32 %low
}
