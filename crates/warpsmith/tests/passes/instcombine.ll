; has: lshr i32 %x, 2
; has: add nuw nsw i32 %quarter, 7
define i32 @f(i32 %x) {
entry:
  %positive = icmp sgt i32 %x, 0
  br i1 %positive, label %then, label %else
then:
  %quarter = sdiv i32 %x, 4
  %a = add i32 %quarter, 3
  %b = add i32 %a, 4
  ret i32 %b
else:
  ret i32 0
}
