; has: load i32, ptr %own
; lacks: ptr %own, ptr %other
define i32 @f(ptr %other, i1 %which) {
  %own = alloca i32
  store i32 7, ptr %own
  %p = select i1 %which, ptr %own, ptr %other
  %v = load i32, ptr %p
  ret i32 %v
}
