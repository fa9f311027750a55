; Each function depends on one part of the calling convention.
target triple = "amdgcn-amd-amdhsa"

%record = type { i8, i64, [3 x i16] }

; The last arguments find no SGPR.
define i32 @in_sgprs(i32 inreg %a, i32 %b, <16 x i32> inreg %c, i64 inreg %d, i1 inreg %e, i32 inreg %f) {
  %c1 = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %c)
  %high = lshr i64 %d, 29
  %d1 = trunc i64 %high to i32
  %ab = sub i32 %a, %b
  %cd = mul i32 %c1, %d1
  %ef = select i1 %e, i32 %f, i32 1000
  %abcd = xor i32 %ab, %cd
  %r = add i32 %abcd, %ef
  ret i32 %r
}

define <3 x i8> @narrow_lanes(<3 x i8> %a, <3 x i16> %b, { i1, <2 x i8> } %c, <4 x i1> %d, i8 signext %e) {
  %b1 = trunc <3 x i16> %b to <3 x i8>
  %c2 = extractvalue { i1, <2 x i8> } %c, 1
  %c1 = shufflevector <2 x i8> %c2, <2 x i8> poison, <3 x i32> <i32 1, i32 0, i32 1>
  %d1 = shufflevector <4 x i1> %d, <4 x i1> poison, <3 x i32> <i32 3, i32 2, i32 0>
  %ab = mul <3 x i8> %a, %b1
  %ac = add <3 x i8> %a, %c1
  %chosen = select <3 x i1> %d1, <3 x i8> %ab, <3 x i8> %ac
  %e1 = insertelement <3 x i8> zeroinitializer, i8 %e, i32 2
  %r = add <3 x i8> %chosen, %e1
  ret <3 x i8> %r
}

; The arguments after the vector follow the two objects in the frame.
define i32 @by_value(i32 %a, ptr addrspace(5) byval([3 x i8]) align 1 %b, ptr addrspace(5) byval(%record) align 16 %c, <30 x i32> %d, i8 %e, i64 %f) {
  %b24 = load i24, ptr addrspace(5) %b, align 1
  %b1 = zext i24 %b24 to i32
  %second = getelementptr %record, ptr addrspace(5) %c, i32 0, i32 1
  %c1 = load i32, ptr addrspace(5) %second
  %last = getelementptr %record, ptr addrspace(5) %c, i32 0, i32 2, i32 2
  %c16 = load i16, ptr addrspace(5) %last
  %c2 = zext i16 %c16 to i32
  store volatile i8 99, ptr addrspace(5) %c
  %d1 = extractelement <30 x i32> %d, i32 29
  %e1 = zext i8 %e to i32
  %high = lshr i64 %f, 3
  %f1 = trunc i64 %high to i32
  %ab = add i32 %a, %b1
  %cc = mul i32 %c1, %c2
  %de = shl i32 %e1, %d1
  %abc = xor i32 %ab, %cc
  %def = add i32 %de, %f1
  %r = sub i32 %abc, %def
  ret i32 %r
}

define <32 x i32> @fills_registers(i32 %x) {
  %r = insertelement <32 x i32> splat (i32 2), i32 %x, i32 31
  ret <32 x i32> %r
}

define { <32 x i32>, i8, i64 } @long_result(i32 %x) {
  %lanes = insertelement <32 x i32> splat (i32 3), i32 %x, i32 7
  %wide = zext i32 %x to i64
  %first = insertvalue { <32 x i32>, i8, i64 } zeroinitializer, <32 x i32> %lanes, 0
  %r = insertvalue { <32 x i32>, i8, i64 } %first, i64 %wide, 2
  ret { <32 x i32>, i8, i64 } %r
}

@table = internal addrspace(4) constant <64 x i32> splat (i32 7)

; It has a frame, needs most SGPRs, and calls back through a pointer.
define i32 @clobbers(i32 %x, ptr %back) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  %many = load volatile <64 x i32>, ptr addrspace(4) @table
  %y = call i32 %back(i32 %x)
  %sum = call i32 @llvm.vector.reduce.add.v64i32(<64 x i32> %many)
  %again = load volatile i32, ptr addrspace(5) %slot
  %both = add i32 %y, %sum
  %r = xor i32 %both, %again
  ret i32 %r
}

define i32 @reads_ids() {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %groups = load i32, ptr addrspace(4) %hidden
  %sum = add i32 %t, %group
  %r = mul i32 %sum, %groups
  ret i32 %r
}
