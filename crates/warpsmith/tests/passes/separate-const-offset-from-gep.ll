; whole pipeline
; The constant comes out through the extension and into the access.
; has: +20]
define float @f(ptr %p, i32 %i) {
  %later = add nsw i32 %i, 5
  %index = sext i32 %later to i64
  %at = getelementptr inbounds float, ptr %p, i64 %index
  %x = load float, ptr %at
  ret float %x
}

; And through a mask that no carry crosses.
; has: +12]
define float @g(ptr %p, i32 %i) {
  %row = shl nuw i32 %i, 6
  %element = or disjoint i32 %row, 3
  %wrapped = and i32 %element, 1023
  %index = zext i32 %wrapped to i64
  %at = getelementptr inbounds float, ptr %p, i64 %index
  %x = load float, ptr %at
  ret float %x
}
