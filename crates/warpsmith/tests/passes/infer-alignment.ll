; has: load <4 x float>, ptr %row, align 16
; has: load float, ptr %q, align 8
; has: load <2 x float>, ptr %q, align 4
define void @f(ptr align 16 %p, ptr %q, i64 %i, i1 %checked) {
entry:
  %row = getelementptr [4 x float], ptr %p, i64 %i
  %a = load <4 x float>, ptr %row, align 4
  br i1 %checked, label %fast, label %join
fast:
  call void @llvm.assume(i1 true) [ "align"(ptr %q, i64 8) ]
  %b = load float, ptr %q, align 4
  br label %join
join:
  %c = load <2 x float>, ptr %q, align 4
  ret void
}
