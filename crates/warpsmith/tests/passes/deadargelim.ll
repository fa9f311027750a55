; has: @second(i32 %y)
; has: call i32 @second(i32 2)
define internal i32 @second(i32 %x, i32 %y) { ret i32 %y }
define i32 @f() { %a = call i32 @second(i32 1, i32 2)  ret i32 %a }
