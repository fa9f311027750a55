; lacks: br i1 %d
define i32 @branch_that_its_phi_decides(i1 %c, i32 %x, i32 %y, ptr %p) {
entry:
  br i1 %c, label %a, label %b
a:
  store volatile i32 1, ptr %p
  br label %join
b:
  store volatile i32 2, ptr %p
  br label %join
join:
  %d = phi i1 [ true, %a ], [ false, %b ]
  br i1 %d, label %yes, label %no
yes:
  ret i32 %x
no:
  ret i32 %y
}
