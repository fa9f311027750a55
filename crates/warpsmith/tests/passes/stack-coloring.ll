; whole pipeline
; Two arrays that are never alive together take the room of one.
; has: [64]
; lacks: [128]
declare void @fill(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @f() {
  %first = alloca [16 x i32]
  %second = alloca [16 x i32]
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @fill(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @fill(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  ret void
}
