; has: mul i32 %a, %a
define i32 @commuted_operands(i32 %x, i32 %y) {
  %a = add i32 %x, %y
  %b = add i32 %y, %x
  %r = mul i32 %a, %b
  ret i32 %r
}

; has: ret i32 %x
define i32 @stored_value(ptr %p, ptr %q, i32 %x) {
  store i32 %x, ptr %p
  %r = load i32, ptr %p
  ret i32 %r
}

; unchanged
define i32 @store_that_may_alias(ptr %p, ptr %q, i32 %x) {
  store i32 %x, ptr %p
  store i32 0, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}

; has: ret i32 %x
define i32 @store_that_cannot(ptr noalias %p, ptr %q, i32 %x) {
  store i32 %x, ptr %p
  store i32 0, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}

; unchanged
define i32 @volatile_loads(ptr %p, ptr %q, i32 %x) {
  %a = load volatile i32, ptr %p
  %b = load volatile i32, ptr %p
  %r = add i32 %a, %b
  ret i32 %r
}

; unchanged
define i32 @fence_between_loads(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p
  fence acquire
  %b = load i32, ptr %p
  %r = add i32 %a, %b
  ret i32 %r
}
