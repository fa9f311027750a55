; whole pipeline
; lacks: .local
; has: .param .align 4 .b8 k_param_1[68]
define ptx_kernel void @k(ptr %out, { i32, [16 x float] } %table, i32 %i) {
  %copy = alloca [16 x float]
  %values = extractvalue { i32, [16 x float] } %table, 1
  store [16 x float] %values, ptr %copy
  %p = getelementptr inbounds float, ptr %copy, i32 %i
  %v = load float, ptr %p
  store float %v, ptr %out
  ret void
}
