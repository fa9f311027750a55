; A constant divisor needs no division.
; lacks: udiv
define i32 @f(i32 %a) {
  %quotient = udiv i32 %a, 7
  ret i32 %quotient
}
