; has: ptr @table
; lacks: call void @llvm.memcpy
@table = constant [4 x i32] [i32 1, i32 2, i32 3, i32 4], align 4
define i32 @f(i32 %i) {
  %copy = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %copy, ptr align 4 @table, i64 16, i1 false)
  %at = getelementptr i32, ptr %copy, i32 %i
  %x = load i32, ptr %at
  ret i32 %x
}
