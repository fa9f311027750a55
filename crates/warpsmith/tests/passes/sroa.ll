; An array that is indexed by constants becomes values.
; lacks: alloca
; has: ret i32 %b
define i32 @f(i32 %a, i32 %b) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i32 1
  store i32 %a, ptr %pair
  store i32 %b, ptr %second
  %x = load i32, ptr %second
  ret i32 %x
}
