; lacks: store i32 1
define void @overwritten(ptr %p, ptr %q, i32 %x) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  ret void
}

; lacks: store i16
define void @covered_by_a_wider_store(ptr %p, ptr %q, i32 %x) {
  store i16 1, ptr %p
  store i32 2, ptr %p
  ret void
}

; unchanged
define void @partly_overwritten(ptr %p, ptr %q, i32 %x) {
  store i32 1, ptr %p
  store i16 2, ptr %p
  ret void
}

; unchanged
define void @may_be_read_between(ptr %p, ptr %q, i32 %x) {
  store i32 1, ptr %p
  %a = load i32, ptr %q
  store i32 %a, ptr %p
  ret void
}

; unchanged
define void @published_between(ptr %p, ptr %q, i32 %x) {
  store i32 1, ptr %p
  fence release
  store i32 2, ptr %p
  ret void
}
