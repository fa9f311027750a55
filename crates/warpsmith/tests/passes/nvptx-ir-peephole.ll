; A multiply and an add that both allow it fuse.
; has: @llvm.fm
; lacks: = fadd
define float @f(float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %sum = fadd contract float %product, %c
  ret float %sum
}
