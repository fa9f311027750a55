; whole pipeline
; Aligned neighbours are read together.
; has: ld.v2.
define float @f(ptr %p) {
  %second = getelementptr float, ptr %p, i64 1
  %x = load float, ptr %p, align 8
  %y = load float, ptr %second, align 4
  %sum = fadd float %x, %y
  ret float %sum
}
