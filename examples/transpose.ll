; Transposes an n x n matrix through a 32 x 32 tile, padded against bank conflicts.
; Blocks are 32 x 8 threads, and n is a multiple of 32.

target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [32 x [33 x float]] undef, align 4

define ptx_kernel void @transpose(i32 %n, ptr noalias readonly %in, ptr noalias %out) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y0 = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %bx = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %by = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %left = shl nuw nsw i32 %bx, 5
  %top = shl nuw nsw i32 %by, 5
  %in.column = add nuw nsw i32 %left, %x
  %out.column = add nuw nsw i32 %top, %x
  %x.wide = zext nneg i32 %x to i64
  %y1 = add nuw nsw i32 %y0, 8
  %y2 = add nuw nsw i32 %y0, 16
  %y3 = add nuw nsw i32 %y0, 24
  %y0.wide = zext nneg i32 %y0 to i64
  %y1.wide = zext nneg i32 %y1 to i64
  %y2.wide = zext nneg i32 %y2 to i64
  %y3.wide = zext nneg i32 %y3 to i64
  %in0.row = add nuw nsw i32 %top, %y0
  %in0.start = mul nsw i32 %in0.row, %n
  %in0.i = add nsw i32 %in0.start, %in.column
  %in0.index = sext i32 %in0.i to i64
  %in0.at = getelementptr inbounds float, ptr %in, i64 %in0.index
  %in0.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %y0.wide, i64 %x.wide
  %in0 = load float, ptr %in0.at, align 4
  store float %in0, ptr addrspace(3) %in0.slot, align 4
  %in1.row = add nuw nsw i32 %top, %y1
  %in1.start = mul nsw i32 %in1.row, %n
  %in1.i = add nsw i32 %in1.start, %in.column
  %in1.index = sext i32 %in1.i to i64
  %in1.at = getelementptr inbounds float, ptr %in, i64 %in1.index
  %in1.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %y1.wide, i64 %x.wide
  %in1 = load float, ptr %in1.at, align 4
  store float %in1, ptr addrspace(3) %in1.slot, align 4
  %in2.row = add nuw nsw i32 %top, %y2
  %in2.start = mul nsw i32 %in2.row, %n
  %in2.i = add nsw i32 %in2.start, %in.column
  %in2.index = sext i32 %in2.i to i64
  %in2.at = getelementptr inbounds float, ptr %in, i64 %in2.index
  %in2.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %y2.wide, i64 %x.wide
  %in2 = load float, ptr %in2.at, align 4
  store float %in2, ptr addrspace(3) %in2.slot, align 4
  %in3.row = add nuw nsw i32 %top, %y3
  %in3.start = mul nsw i32 %in3.row, %n
  %in3.i = add nsw i32 %in3.start, %in.column
  %in3.index = sext i32 %in3.i to i64
  %in3.at = getelementptr inbounds float, ptr %in, i64 %in3.index
  %in3.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %y3.wide, i64 %x.wide
  %in3 = load float, ptr %in3.at, align 4
  store float %in3, ptr addrspace(3) %in3.slot, align 4
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %out0.row = add nuw nsw i32 %left, %y0
  %out0.start = mul nsw i32 %out0.row, %n
  %out0.i = add nsw i32 %out0.start, %out.column
  %out0.index = sext i32 %out0.i to i64
  %out0.at = getelementptr inbounds float, ptr %out, i64 %out0.index
  %out0.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %x.wide, i64 %y0.wide
  %out0 = load float, ptr addrspace(3) %out0.slot, align 4
  store float %out0, ptr %out0.at, align 4
  %out1.row = add nuw nsw i32 %left, %y1
  %out1.start = mul nsw i32 %out1.row, %n
  %out1.i = add nsw i32 %out1.start, %out.column
  %out1.index = sext i32 %out1.i to i64
  %out1.at = getelementptr inbounds float, ptr %out, i64 %out1.index
  %out1.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %x.wide, i64 %y1.wide
  %out1 = load float, ptr addrspace(3) %out1.slot, align 4
  store float %out1, ptr %out1.at, align 4
  %out2.row = add nuw nsw i32 %left, %y2
  %out2.start = mul nsw i32 %out2.row, %n
  %out2.i = add nsw i32 %out2.start, %out.column
  %out2.index = sext i32 %out2.i to i64
  %out2.at = getelementptr inbounds float, ptr %out, i64 %out2.index
  %out2.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %x.wide, i64 %y2.wide
  %out2 = load float, ptr addrspace(3) %out2.slot, align 4
  store float %out2, ptr %out2.at, align 4
  %out3.row = add nuw nsw i32 %left, %y3
  %out3.start = mul nsw i32 %out3.row, %n
  %out3.i = add nsw i32 %out3.start, %out.column
  %out3.index = sext i32 %out3.i to i64
  %out3.at = getelementptr inbounds float, ptr %out, i64 %out3.index
  %out3.slot = getelementptr inbounds [32 x [33 x float]], ptr addrspace(3) @tile, i64 0, i64 %x.wide, i64 %y3.wide
  %out3 = load float, ptr addrspace(3) %out3.slot, align 4
  store float %out3, ptr %out3.at, align 4
  ret void
}

declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()
