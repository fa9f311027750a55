; One Jacobi step on an n x n grid: each interior point becomes the mean of its four neighbours.

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @stencil(i32 %n, ptr noalias readonly %in, ptr noalias %out) {
entry:
  %tx = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %ty = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %bx = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %by = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %height = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %left = mul nsw i32 %bx, %width
  %top = mul nsw i32 %by, %height
  %x = add nsw i32 %left, %tx
  %y = add nsw i32 %top, %ty
  %x.inner = add nsw i32 %x, -1
  %y.inner = add nsw i32 %y, -1
  %inner = add nsw i32 %n, -2
  %x.inside = icmp ult i32 %x.inner, %inner
  %y.inside = icmp ult i32 %y.inner, %inner
  %inside = and i1 %x.inside, %y.inside
  br i1 %inside, label %point, label %done

point:
  %row = mul nsw i32 %y, %n
  %i = add nsw i32 %row, %x
  %west.i = add nsw i32 %i, -1
  %west.index = sext i32 %west.i to i64
  %west.at = getelementptr inbounds float, ptr %in, i64 %west.index
  %west = load float, ptr %west.at, align 4
  %east.i = add nsw i32 %i, 1
  %east.index = sext i32 %east.i to i64
  %east.at = getelementptr inbounds float, ptr %in, i64 %east.index
  %east = load float, ptr %east.at, align 4
  %north.i = sub nsw i32 %i, %n
  %north.index = sext i32 %north.i to i64
  %north.at = getelementptr inbounds float, ptr %in, i64 %north.index
  %north = load float, ptr %north.at, align 4
  %south.i = add nsw i32 %i, %n
  %south.index = sext i32 %south.i to i64
  %south.at = getelementptr inbounds float, ptr %in, i64 %south.index
  %south = load float, ptr %south.at, align 4
  %across = fadd float %west, %east
  %down = fadd float %north, %south
  %sum = fadd float %across, %down
  %mean = fmul float %sum, 2.500000e-01
  %out.index = sext i32 %i to i64
  %out.at = getelementptr inbounds float, ptr %out, i64 %out.index
  store float %mean, ptr %out.at, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()
