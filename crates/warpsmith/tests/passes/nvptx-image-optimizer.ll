; A read-only image is a texture.
; has: ret i1 true
declare i1 @llvm.nvvm.istypep.texture(i64)

define i1 @f(i64 %image) {
  %is = call i1 @llvm.nvvm.istypep.texture(i64 %image)
  ret i1 %is
}

!nvvm.annotations = !{!0}
!0 = !{ptr @f, !"rdoimage", i32 0}
