; has: ret i32 %x
define i32 @scalar(i32 %x, i32 %y) {
  %s = alloca i32
  store i32 %x, ptr %s
  %r = load i32, ptr %s
  ret i32 %r
}

; has: ret i32 %y
define i32 @members(i32 %x, i32 %y) {
  %s = alloca [2 x i32]
  %b = getelementptr i8, ptr %s, i32 4
  store i32 %x, ptr %s
  store i32 %y, ptr %b
  %r = load i32, ptr %b
  ret i32 %r
}

; has: bitcast i32 %x to float
define float @reinterpreted(i32 %x) {
  %s = alloca i32
  store i32 %x, ptr %s
  %r = load float, ptr %s
  ret float %r
}

; has: phi i32
define i32 @across_a_branch(i1 %c, i32 %x, i32 %y, ptr %p) {
entry:
  %s = alloca i32
  store i32 %x, ptr %s
  br i1 %c, label %then, label %join
then:
  store i32 %y, ptr %s
  br label %join
join:
  %r = load i32, ptr %s
  ret i32 %r
}

; unchanged
define i32 @address_escapes(i1 %c, i32 %x, i32 %y, ptr %p) {
  %s = alloca i32
  store ptr %s, ptr %p
  %r = load i32, ptr %s
  ret i32 %r
}

; unchanged
define i32 @volatile_access(i32 %x, i32 %y) {
  %s = alloca i32
  store volatile i32 %x, ptr %s
  %r = load i32, ptr %s
  ret i32 %r
}
