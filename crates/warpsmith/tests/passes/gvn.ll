; The load is forwarded past a store to another address space.
; lacks: load
; has: ret i32 %a
define i32 @f(ptr addrspace(1) %global, ptr addrspace(3) %shared, i32 %a) {
  store i32 %a, ptr addrspace(1) %global
  store i32 0, ptr addrspace(3) %shared
  %x = load i32, ptr addrspace(1) %global
  ret i32 %x
}
