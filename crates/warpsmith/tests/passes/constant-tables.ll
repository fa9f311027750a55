; lacks: store
; has: constant [16 x i8]
define i32 @f(i32 %index) {
  %table = alloca [4 x i32]
  %last = getelementptr i32, ptr %table, i32 3
  store [3 x i32] [i32 7, i32 11, i32 13], ptr %table
  store i32 17, ptr %last
  %entry = getelementptr inbounds i32, ptr %table, i32 %index
  %found = load i32, ptr %entry
  ret i32 %found
}
