; Either way the pointer is into shared memory.
; has: load i32, ptr addrspace(3)
define i32 @f(i1 %which, ptr addrspace(3) %a, ptr addrspace(3) %b) {
  %first = addrspacecast ptr addrspace(3) %a to ptr
  %second = addrspacecast ptr addrspace(3) %b to ptr
  %p = select i1 %which, ptr %first, ptr %second
  %x = load i32, ptr %p
  ret i32 %x
}
