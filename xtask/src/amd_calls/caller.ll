; Calls each function of callee.ll, and folds the answers into one word for each thread.
target triple = "amdgcn-amd-amdhsa"

%record = type { i8, i64, [3 x i16] }

declare i32 @in_sgprs(i32 inreg, i32, <16 x i32> inreg, i64 inreg, i1 inreg, i32 inreg)
declare <3 x i8> @narrow_lanes(<3 x i8>, <3 x i16>, { i1, <2 x i8> }, <4 x i1>, i8 signext)
declare i32 @by_value(i32, ptr addrspace(5) byval([3 x i8]) align 1, ptr addrspace(5) byval(%record) align 16, <30 x i32>, i8, i64)
declare <32 x i32> @fills_registers(i32)
declare { <32 x i32>, i8, i64 } @long_result(i32)
declare i32 @clobbers(i32, ptr)
declare i32 @reads_ids()

define i32 @called_back(i32 %x) noinline {
  %slot = alloca [4 x i32], addrspace(5)
  %index = and i32 %x, 3
  %at = getelementptr i32, ptr addrspace(5) %slot, i32 %index
  store volatile i32 %x, ptr addrspace(5) %at
  %y = load volatile i32, ptr addrspace(5) %at
  %r = mul i32 %y, 5
  ret i32 %r
}

define internal i32 @mix(i32 %sum, i32 %x) alwaysinline {
  %scaled = mul i32 %sum, 31
  %r = add i32 %scaled, %x
  ret i32 %r
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, <64 x i32> %kept) {
  %bytes = alloca [3 x i8], addrspace(5)
  %record = alloca %record, align 16, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %t8 = trunc i32 %t to i8
  %t16 = trunc i32 %t to i16
  %t64 = zext i32 %t to i64

  %a = call i32 @in_sgprs(i32 inreg 3, i32 %t, <16 x i32> inreg splat (i32 5), i64 inreg 4294967303, i1 inreg true, i32 inreg 11)

  %lanes = insertelement <3 x i8> <i8 1, i8 0, i8 -3>, i8 %t8, i32 1
  %halves = insertelement <3 x i16> <i16 4, i16 5, i16 0>, i16 %t16, i32 2
  %b3 = call <3 x i8> @narrow_lanes(<3 x i8> %lanes, <3 x i16> %halves, { i1, <2 x i8> } { i1 true, <2 x i8> <i8 7, i8 9> }, <4 x i1> <i1 1, i1 0, i1 0, i1 1>, i8 signext -2)
  %b24 = bitcast <3 x i8> %b3 to i24
  %b = zext i24 %b24 to i32
  %ab = call i32 @mix(i32 %a, i32 %b)

  store i24 %b24, ptr addrspace(5) %bytes, align 1
  %whole = insertvalue %record { i8 1, i64 0, [3 x i16] [i16 2, i16 3, i16 4] }, i64 %t64, 1
  store %record %whole, ptr addrspace(5) %record
  %c = call i32 @by_value(i32 %t, ptr addrspace(5) byval([3 x i8]) align 1 %bytes, ptr addrspace(5) byval(%record) align 16 %record, <30 x i32> splat (i32 6), i8 %t8, i64 8589934601)
  %unchanged = load i32, ptr addrspace(5) %record
  %first = and i32 %unchanged, 255
  %abc = call i32 @mix(i32 %ab, i32 %c)
  %abcc = call i32 @mix(i32 %abc, i32 %first)

  %d32 = call <32 x i32> @fills_registers(i32 %t)
  %d = call i32 @llvm.vector.reduce.add.v32i32(<32 x i32> %d32)
  %abcd = call i32 @mix(i32 %abcc, i32 %d)

  %long = call { <32 x i32>, i8, i64 } @long_result(i32 %t)
  %e32 = extractvalue { <32 x i32>, i8, i64 } %long, 0
  %e64 = extractvalue { <32 x i32>, i8, i64 } %long, 2
  %e0 = call i32 @llvm.vector.reduce.add.v32i32(<32 x i32> %e32)
  %e1 = trunc i64 %e64 to i32
  %e = call i32 @mix(i32 %e0, i32 %e1)
  %abcde = call i32 @mix(i32 %abcd, i32 %e)

  %f = call i32 @clobbers(i32 %abcde, ptr @called_back)
  ; The arguments fill the callee-saved SGPRs across the calls.
  %k = call i32 @llvm.vector.reduce.add.v64i32(<64 x i32> %kept)
  %g = call i32 @reads_ids()
  %fg = call i32 @mix(i32 %f, i32 %g)
  %r = call i32 @mix(i32 %fg, i32 %k)
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %r, ptr addrspace(1) %own
  ret void
}
