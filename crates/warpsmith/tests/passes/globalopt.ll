; has: @table = internal constant
; lacks: store
@table = internal global [2 x i32] [i32 1, i32 2]
@unread = internal addrspace(3) global i32 undef
define i32 @f(i32 %i) {
  store i32 %i, ptr addrspace(3) @unread
  %at = getelementptr i32, ptr @table, i32 %i
  %x = load i32, ptr %at
  ret i32 %x
}
