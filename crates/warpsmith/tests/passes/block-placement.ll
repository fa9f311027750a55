; Each block comes after its predecessor.
; has: br label %first | first:
define void @f(ptr %out) {
entry:
  br label %first

second:
  ret void

first:
  store i32 1, ptr %out
  br label %second
}
