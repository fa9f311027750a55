; has: add i32 %x, 5
define internal i32 @add(i32 %x, i32 %y) { %z = add i32 %x, %y  ret i32 %z }
define i32 @f() { %a = call i32 @add(i32 1, i32 5)  %b = call i32 @add(i32 %a, i32 5)  ret i32 %b }
