; c = a * b for n x n matrices, through 16 x 16 tiles in shared memory.
; Blocks are 16 x 16 threads, and n is a positive multiple of 16.

target triple = "nvptx64-nvidia-cuda"

@a.tile = internal addrspace(3) global [16 x [16 x float]] undef, align 16
@b.tile = internal addrspace(3) global [16 x [16 x float]] undef, align 16

define ptx_kernel void @gemm(i32 %n, ptr noalias readonly %a, ptr noalias readonly %b, ptr noalias %c) {
entry:
  %tx = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %ty = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %bx = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %by = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %top = shl nuw nsw i32 %by, 4
  %left = shl nuw nsw i32 %bx, 4
  %row = add nuw nsw i32 %top, %ty
  %column = add nuw nsw i32 %left, %tx
  %row.start = mul nsw i32 %row, %n
  %a.start = add nsw i32 %row.start, %tx
  %tx.wide = zext nneg i32 %tx to i64
  %ty.wide = zext nneg i32 %ty to i64
  %a.slot = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 %tx.wide
  %b.slot = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 %ty.wide, i64 %tx.wide
  br label %tile

tile:
  %k = phi i32 [ 0, %entry ], [ %k.next, %tile ]
  %sum0 = phi float [ 0.0, %entry ], [ %sum16, %tile ]
  %a.i = add nsw i32 %a.start, %k
  %a.index = sext i32 %a.i to i64
  %a.at = getelementptr inbounds float, ptr %a, i64 %a.index
  %a.value = load float, ptr %a.at, align 4
  store float %a.value, ptr addrspace(3) %a.slot, align 4
  %b.row = add nuw nsw i32 %k, %ty
  %b.start = mul nsw i32 %b.row, %n
  %b.i = add nsw i32 %b.start, %column
  %b.index = sext i32 %b.i to i64
  %b.at = getelementptr inbounds float, ptr %b, i64 %b.index
  %b.value = load float, ptr %b.at, align 4
  store float %b.value, ptr addrspace(3) %b.slot, align 4
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %a0.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 0
  %b0.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 0, i64 %tx.wide
  %a0 = load float, ptr addrspace(3) %a0.at, align 4
  %b0 = load float, ptr addrspace(3) %b0.at, align 4
  %sum1 = call float @llvm.fmuladd.f32(float %a0, float %b0, float %sum0)
  %a1.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 1
  %b1.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 1, i64 %tx.wide
  %a1 = load float, ptr addrspace(3) %a1.at, align 4
  %b1 = load float, ptr addrspace(3) %b1.at, align 4
  %sum2 = call float @llvm.fmuladd.f32(float %a1, float %b1, float %sum1)
  %a2.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 2
  %b2.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 2, i64 %tx.wide
  %a2 = load float, ptr addrspace(3) %a2.at, align 4
  %b2 = load float, ptr addrspace(3) %b2.at, align 4
  %sum3 = call float @llvm.fmuladd.f32(float %a2, float %b2, float %sum2)
  %a3.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 3
  %b3.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 3, i64 %tx.wide
  %a3 = load float, ptr addrspace(3) %a3.at, align 4
  %b3 = load float, ptr addrspace(3) %b3.at, align 4
  %sum4 = call float @llvm.fmuladd.f32(float %a3, float %b3, float %sum3)
  %a4.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 4
  %b4.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 4, i64 %tx.wide
  %a4 = load float, ptr addrspace(3) %a4.at, align 4
  %b4 = load float, ptr addrspace(3) %b4.at, align 4
  %sum5 = call float @llvm.fmuladd.f32(float %a4, float %b4, float %sum4)
  %a5.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 5
  %b5.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 5, i64 %tx.wide
  %a5 = load float, ptr addrspace(3) %a5.at, align 4
  %b5 = load float, ptr addrspace(3) %b5.at, align 4
  %sum6 = call float @llvm.fmuladd.f32(float %a5, float %b5, float %sum5)
  %a6.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 6
  %b6.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 6, i64 %tx.wide
  %a6 = load float, ptr addrspace(3) %a6.at, align 4
  %b6 = load float, ptr addrspace(3) %b6.at, align 4
  %sum7 = call float @llvm.fmuladd.f32(float %a6, float %b6, float %sum6)
  %a7.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 7
  %b7.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 7, i64 %tx.wide
  %a7 = load float, ptr addrspace(3) %a7.at, align 4
  %b7 = load float, ptr addrspace(3) %b7.at, align 4
  %sum8 = call float @llvm.fmuladd.f32(float %a7, float %b7, float %sum7)
  %a8.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 8
  %b8.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 8, i64 %tx.wide
  %a8 = load float, ptr addrspace(3) %a8.at, align 4
  %b8 = load float, ptr addrspace(3) %b8.at, align 4
  %sum9 = call float @llvm.fmuladd.f32(float %a8, float %b8, float %sum8)
  %a9.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 9
  %b9.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 9, i64 %tx.wide
  %a9 = load float, ptr addrspace(3) %a9.at, align 4
  %b9 = load float, ptr addrspace(3) %b9.at, align 4
  %sum10 = call float @llvm.fmuladd.f32(float %a9, float %b9, float %sum9)
  %a10.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 10
  %b10.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 10, i64 %tx.wide
  %a10 = load float, ptr addrspace(3) %a10.at, align 4
  %b10 = load float, ptr addrspace(3) %b10.at, align 4
  %sum11 = call float @llvm.fmuladd.f32(float %a10, float %b10, float %sum10)
  %a11.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 11
  %b11.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 11, i64 %tx.wide
  %a11 = load float, ptr addrspace(3) %a11.at, align 4
  %b11 = load float, ptr addrspace(3) %b11.at, align 4
  %sum12 = call float @llvm.fmuladd.f32(float %a11, float %b11, float %sum11)
  %a12.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 12
  %b12.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 12, i64 %tx.wide
  %a12 = load float, ptr addrspace(3) %a12.at, align 4
  %b12 = load float, ptr addrspace(3) %b12.at, align 4
  %sum13 = call float @llvm.fmuladd.f32(float %a12, float %b12, float %sum12)
  %a13.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 13
  %b13.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 13, i64 %tx.wide
  %a13 = load float, ptr addrspace(3) %a13.at, align 4
  %b13 = load float, ptr addrspace(3) %b13.at, align 4
  %sum14 = call float @llvm.fmuladd.f32(float %a13, float %b13, float %sum13)
  %a14.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 14
  %b14.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 14, i64 %tx.wide
  %a14 = load float, ptr addrspace(3) %a14.at, align 4
  %b14 = load float, ptr addrspace(3) %b14.at, align 4
  %sum15 = call float @llvm.fmuladd.f32(float %a14, float %b14, float %sum14)
  %a15.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @a.tile, i64 0, i64 %ty.wide, i64 15
  %b15.at = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @b.tile, i64 0, i64 15, i64 %tx.wide
  %a15 = load float, ptr addrspace(3) %a15.at, align 4
  %b15 = load float, ptr addrspace(3) %b15.at, align 4
  %sum16 = call float @llvm.fmuladd.f32(float %a15, float %b15, float %sum15)
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %k.next = add nuw nsw i32 %k, 16
  %more = icmp slt i32 %k.next, %n
  br i1 %more, label %tile, label %done

done:
  %c.i = add nsw i32 %row.start, %column
  %c.index = sext i32 %c.i to i64
  %c.at = getelementptr inbounds float, ptr %c, i64 %c.index
  store float %sum16, ptr %c.at, align 4
  ret void
}

declare float @llvm.fmuladd.f32(float, float, float)
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()
