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
