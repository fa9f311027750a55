; (a + b) + c reuses a + c.
; has: add i32 %ac, %b
define i32 @f(i32 %a, i32 %b, i32 %c, ptr %out) {
  %ac = add i32 %a, %c
  store i32 %ac, ptr %out
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  ret i32 %abc
}
