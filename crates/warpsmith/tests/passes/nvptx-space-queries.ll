; whole pipeline
; The space of a pointer that came from shared memory is known.
; lacks: isspacep
declare i1 @llvm.nvvm.isspacep.shared(ptr)

define i1 @f(ptr addrspace(3) %shared) {
  %p = addrspacecast ptr addrspace(3) %shared to ptr
  %is = call i1 @llvm.nvvm.isspacep.shared(ptr %p)
  ret i1 %is
}
