; has: convergent
declare void @llvm.nvvm.barrier0()
define void @inner() { call void @llvm.nvvm.barrier0()  ret void }
define void @outer() { call void @inner()  ret void }
