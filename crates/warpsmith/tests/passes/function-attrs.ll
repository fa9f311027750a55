; has: readonly %from
; lacks: readonly %to
define void @f(ptr %to, ptr %from) { %x = load i32, ptr %from  store i32 %x, ptr %to  ret void }
