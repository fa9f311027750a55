; has: entry: | %a = load i32, ptr %p
; has: = phi i32
define void @f(i1 %c, ptr %p, ptr %q) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = load i32, ptr %p
  %x = add i32 %a, 1
  store i32 %x, ptr %q
  br label %join
else:
  %b = load i32, ptr %p
  %y = mul i32 %b, 3
  store i32 %y, ptr %q
  br label %join
join:
  ret void
}
