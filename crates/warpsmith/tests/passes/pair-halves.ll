; whole pipeline
; has: mul.rn.f16x2
; has: add.rn.f16x2
; lacks: .rn.f16 %
define ptx_kernel void @f(ptr %p, ptr noalias %out, half %scale) {
  %p1 = getelementptr half, ptr %p, i32 1
  %out1 = getelementptr half, ptr %out, i32 1
  %a = load half, ptr %p, align 4
  %b = load half, ptr %p1, align 2
  %a1 = fmul half %a, %scale
  %a2 = fadd half %a1, 1.0
  %b1 = fmul half %b, %scale
  %b2 = fadd half %b1, 2.0
  store half %a2, ptr %out, align 4
  store half %b2, ptr %out1, align 2
  ret void
}
