; has: mul i32 %x, %x | br label %loop
define void @invariant_arithmetic(ptr %p, ptr %q, i32 %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = mul i32 %x, %x
  store volatile i32 %a, ptr %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %x
  br i1 %more, label %loop, label %done
done:
  ret void
}

; has: load i32, ptr %p, align 4 | br label %loop
define void @load_that_nothing_writes(ptr noalias %p, ptr %q, i32 %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = load i32, ptr %p
  %b = add i32 %a, %i
  store volatile i32 %b, ptr %q
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %x
  br i1 %more, label %loop, label %done
done:
  ret void
}

; unchanged
define void @load_that_the_loop_may_write(ptr %p, ptr %q, i32 %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = load i32, ptr %p
  %b = add i32 %a, %i
  store volatile i32 %b, ptr %q
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %x
  br i1 %more, label %loop, label %done
done:
  ret void
}
