; has: ret i32 49
; has: call i32 @kept
define internal i32 @square(i32 %x) { %y = mul i32 %x, %x  ret i32 %y }
define i32 @kept(i32 %x) noinline { ret i32 %x }
define i32 @f() { %unused = call i32 @kept(i32 1)  %y = call i32 @square(i32 7)  ret i32 %y }
