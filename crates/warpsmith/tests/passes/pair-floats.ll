; whole pipeline
; processor: sm_100
; has: mul.rn.f32x2
; lacks: mul.rn.f32 %
define void @f(ptr %out, ptr %in, float %scale) {
  %both = load <2 x float>, ptr %in
  %a = extractelement <2 x float> %both, i32 0
  %b = extractelement <2 x float> %both, i32 1
  %x = fmul float %a, %scale
  %y = fmul float %b, %scale
  store volatile float %x, ptr %out
  store volatile float %y, ptr %out
  ret void
}
