; whole pipeline
; The next block needs no jump.
; lacks: bra.uni
define void @f(i1 %wanted, ptr %out) {
entry:
  br i1 %wanted, label %then, label %done

then:
  store i32 1, ptr %out
  br label %done

done:
  store volatile i32 2, ptr %out
  ret void
}
