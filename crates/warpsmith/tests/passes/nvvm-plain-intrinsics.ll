; has: ret float 7.0
; has: call float @llvm.nvvm.fmax.ftz.f
declare float @llvm.nvvm.fma.rn.f(float, float, float)
declare float @llvm.nvvm.fmax.ftz.f(float, float)
define float @f() { %x = call float @llvm.nvvm.fma.rn.f(float 2.0, float 3.0, float 1.0)  ret float %x }
define float @g(float %x) { %y = call float @llvm.nvvm.fmax.ftz.f(float %x, float 1.0)  ret float %y }
