; lacks: ret i32 %y
define i32 @constant_branch(i32 %x, i32 %y) {
  br i1 true, label %a, label %b
a:
  ret i32 %x
b:
  ret i32 %y
}

; lacks: br 
define i32 @chain_of_blocks(i32 %x, i32 %y) {
  br label %a
a:
  br label %b
b:
  ret i32 %x
}

; has: select i1 %c
define i32 @cheap_arm(i1 %c, i32 %x, i32 %y, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = add i32 %x, %y
  br label %join
join:
  %r = phi i32 [ %a, %then ], [ %x, %entry ]
  ret i32 %r
}

; unchanged
define i32 @division_may_trap(i1 %c, i32 %x, i32 %y, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = udiv i32 %x, %y
  br label %join
join:
  %r = phi i32 [ %a, %then ], [ %x, %entry ]
  ret i32 %r
}

; unchanged
define i32 @load_may_fault(i1 %c, i32 %x, i32 %y, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = load i32, ptr %p
  br label %join
join:
  %r = phi i32 [ %a, %then ], [ %x, %entry ]
  ret i32 %r
}

; lacks: | unreachable
define i32 @unreachable_arm(i1 %c, i32 %x, i32 %y, ptr %p) {
  br i1 %c, label %a, label %b
a:
  unreachable
b:
  ret i32 %y
}

; lacks: ret i32 %x
define i32 @constant_switch(i32 %x, i32 %y) {
  switch i32 2, label %a [ i32 2, label %b ]
a:
  ret i32 %x
b:
  ret i32 %y
}
