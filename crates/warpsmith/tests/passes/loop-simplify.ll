; lacks: br i1 %c, label %loop
define void @f(i1 %c, ptr %p) {
entry:
  br i1 %c, label %loop, label %done
loop:
  %more = load volatile i1, ptr %p
  br i1 %more, label %loop, label %done
done:
  ret void
}
