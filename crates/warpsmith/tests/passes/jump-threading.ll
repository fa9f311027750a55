; lacks: br i1 %again
declare void @work()
define void @f(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  call void @work()
  br label %join
join:
  %again = phi i1 [ true, %then ], [ false, %entry ]
  br i1 %again, label %more, label %done
more:
  call void @work()
  br label %done
done:
  ret void
}
