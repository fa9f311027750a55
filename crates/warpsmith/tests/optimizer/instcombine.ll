; has: ret i32 %x
define i32 @add_then_subtract(i32 %x, i32 %y) {
  %a = add i32 %x, %y
  %r = sub i32 %a, %y
  ret i32 %r
}

; has: add i32 %x, 7
define i32 @constants_gather(i32 %x, i32 %y) {
  %a = add i32 %x, 3
  %r = add i32 %a, 4
  ret i32 %r
}

; has: shl i32 %x, 3
define i32 @multiply_by_power_of_two(i32 %x, i32 %y) {
  %r = mul i32 %x, 8
  ret i32 %r
}

; has: lshr i32 %x, 4
define i32 @unsigned_division_by_power_of_two(i32 %x, i32 %y) {
  %r = udiv i32 %x, 16
  ret i32 %r
}

; has: and i32 %x, 15
define i32 @unsigned_remainder(i32 %x, i32 %y) {
  %r = urem i32 %x, 16
  ret i32 %r
}

; unchanged
define i32 @signed_division_rounds_toward_zero(i32 %x, i32 %y) {
  %r = sdiv i32 %x, 16
  ret i32 %r
}

; has: ashr exact i32 %x, 4
define i32 @exact_signed_division(i32 %x, i32 %y) {
  %r = sdiv exact i32 %x, 16
  ret i32 %r
}

; has: ret i32 %x
define i32 @xor_twice(i32 %x, i32 %y) {
  %a = xor i32 %x, %y
  %r = xor i32 %a, %y
  ret i32 %r
}

; lacks: and
define i32 @mask_of_known_zeros(i32 %x, i32 %y) {
  %a = lshr i32 %x, 24
  %r = and i32 %a, 255
  ret i32 %r
}

; unchanged
define i32 @mask_that_clears_a_bit(i32 %x, i32 %y) {
  %a = lshr i32 %x, 24
  %r = and i32 %a, 127
  ret i32 %r
}

; has: shl i32 %x, 7
define i32 @shifts_add_up(i32 %x, i32 %y) {
  %a = shl i32 %x, 3
  %r = shl i32 %a, 4
  ret i32 %r
}

; has: ret i32 %x
define i32 @extend_then_truncate(i32 %x, i32 %y) {
  %a = sext i32 %x to i64
  %r = trunc i64 %a to i32
  ret i32 %r
}

; has: zext nneg
define i64 @sign_extension_of_a_positive(i32 %x) {
  %a = lshr i32 %x, 1
  %r = sext i32 %a to i64
  ret i64 %r
}

; has: ret i1 true
define i1 @comparison_that_bits_decide(i32 %x, i32 %y) {
  %a = and i32 %x, 7
  %r = icmp ult i32 %a, 8
  ret i1 %r
}

; has: icmp eq i32 %x, %y
define i1 @difference_is_zero(i32 %x, i32 %y) {
  %a = sub i32 %x, %y
  %r = icmp eq i32 %a, 0
  ret i1 %r
}

; has: icmp sge i32 %x, %y
define i1 @negated_comparison(i32 %x, i32 %y) {
  %a = icmp slt i32 %x, %y
  %r = xor i1 %a, true
  ret i1 %r
}

; has: ret i1 true
define i1 @increment_without_wrap(i32 %x, i32 %y) {
  %a = add nsw i32 %x, 1
  %r = icmp sgt i32 %a, %x
  ret i1 %r
}

; unchanged
define i1 @increment_that_may_wrap(i32 %x, i32 %y) {
  %a = add i32 %x, 1
  %r = icmp sgt i32 %a, %x
  ret i1 %r
}

; has: @llvm.smin
define i32 @minimum(i32 %x, i32 %y) {
  %c = icmp slt i32 %x, %y
  %r = select i1 %c, i32 %x, i32 %y
  ret i32 %r
}

; has: zext i1 %c
define i32 @select_of_one_and_zero(i1 %c) {
  %r = select i1 %c, i32 1, i32 0
  ret i32 %r
}

; has: ret float %x
define float @negate_twice(float %x, float %y) {
  %a = fneg float %x
  %r = fneg float %a
  ret float %r
}

; unchanged
define float @zero_changes_a_negative_zero(float %x, float %y) {
  %r = fadd float %x, 0.0
  ret float %r
}

; has: ret float %x
define float @unless_signs_of_zero_are_waived(float %x, float %y) {
  %r = fadd nsz float %x, 0.0
  ret float %r
}

; has: fmul float %x, 2.5
define float @exact_reciprocal(float %x, float %y) {
  %r = fdiv float %x, 4.0
  ret float %r
}

; unchanged
define float @inexact_reciprocal(float %x, float %y) {
  %r = fdiv float %x, 3.0
  ret float %r
}

; has: ret i32 %x
define i32 @lane_that_was_inserted(<4 x i32> %v, i32 %x) {
  %a = insertelement <4 x i32> %v, i32 %x, i32 2
  %r = extractelement <4 x i32> %a, i32 2
  ret i32 %r
}

; has: ret i32 %x
define i32 @member_that_was_inserted({ i32, i32 } %s, i32 %x) {
  %a = insertvalue { i32, i32 } %s, i32 %x, 1
  %r = extractvalue { i32, i32 } %a, 1
  ret i32 %r
}
