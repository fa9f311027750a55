; has: store i32 2
; lacks: store i32 1
define void @f(ptr %p) { store i32 1, ptr %p  store i32 2, ptr %p  ret void }
