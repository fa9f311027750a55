; whole pipeline
; Only the argument that nothing writes goes through the read-only cache.
; has: ld.global.nc.b32
; has: ld.global.b64
define ptx_kernel void @k(ptr noalias readonly %in, ptr %out) {
  %x = load i32, ptr %in
  %y = load i64, ptr %out
  %wide = zext i32 %x to i64
  %sum = add i64 %wide, %y
  store i64 %sum, ptr %out
  ret void
}
