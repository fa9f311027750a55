; lacks: switch i32
; has: constant [4 x i32] [i32 70001, i32 5, i32 900000, i32 -3]
; has: mul i32
define i32 @f(i32 %key) {
entry:
  switch i32 %key, label %join [ i32 -1, label %a  i32 0, label %b  i32 1, label %c  i32 2, label %d ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
d:
  br label %join
join:
  %any = phi i32 [ %key, %entry ], [ 70001, %a ], [ 5, %b ], [ 900000, %c ], [ -3, %d ]
  %line = phi i32 [ 0, %entry ], [ 10, %a ], [ 13, %b ], [ 16, %c ], [ 19, %d ]
  %sum = add i32 %any, %line
  ret i32 %sum
}
