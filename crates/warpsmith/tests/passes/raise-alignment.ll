; has: alloca [48 x i8], align 16
; has: store <4 x i32> %v, ptr %buffer, align 16
; has: alloca [3 x i8], align 1
declare void @use(ptr, ptr)
define void @f(<4 x i32> %v) {
  %buffer = alloca [48 x i8], align 1
  %small = alloca [3 x i8], align 1
  store <4 x i32> %v, ptr %buffer, align 1
  call void @use(ptr %buffer, ptr %small)
  ret void
}
