; The softmax of each row of n floats. A block is one warp and takes one row, and n is at least 32.

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @softmax(i32 %n, ptr noalias readonly %in, ptr noalias %out) {
entry:
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %lane.wide = zext nneg i32 %lane to i64
  %row.wide = zext nneg i32 %row to i64
  %n.wide = sext i32 %n to i64
  %start = mul nsw i64 %row.wide, %n.wide
  %in.row = getelementptr inbounds float, ptr %in, i64 %start
  %out.row = getelementptr inbounds float, ptr %out, i64 %start
  br label %scan

scan:
  %i = phi i64 [ %lane.wide, %entry ], [ %i.next, %scan ]
  %max = phi float [ 0xFFF0000000000000, %entry ], [ %max0, %scan ]
  %i.at = getelementptr inbounds float, ptr %in.row, i64 %i
  %i.value = load float, ptr %i.at, align 4
  %max0 = call float @llvm.maxnum.f32(float %max, float %i.value)
  %i.next = add nuw nsw i64 %i, 32
  %i.more = icmp slt i64 %i.next, %n.wide
  br i1 %i.more, label %scan, label %maximum

maximum:
  %max0.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %max0, i32 16, i32 31)
  %max1 = call float @llvm.maxnum.f32(float %max0, float %max0.other)
  %max1.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %max1, i32 8, i32 31)
  %max2 = call float @llvm.maxnum.f32(float %max1, float %max1.other)
  %max2.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %max2, i32 4, i32 31)
  %max3 = call float @llvm.maxnum.f32(float %max2, float %max2.other)
  %max3.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %max3, i32 2, i32 31)
  %max4 = call float @llvm.maxnum.f32(float %max3, float %max3.other)
  %max4.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %max4, i32 1, i32 31)
  %max5 = call float @llvm.maxnum.f32(float %max4, float %max4.other)
  br label %exponentiate

exponentiate:
  %j = phi i64 [ %lane.wide, %maximum ], [ %j.next, %exponentiate ]
  %sum = phi float [ 0.0, %maximum ], [ %sum0, %exponentiate ]
  %j.at = getelementptr inbounds float, ptr %in.row, i64 %j
  %j.value = load float, ptr %j.at, align 4
  %shifted = fsub float %j.value, %max5
  %power = fmul float %shifted, 0x3FF7154760000000 ; log2(e)
  %exp = call float @llvm.nvvm.ex2.approx.f(float %power)
  %exp.at = getelementptr inbounds float, ptr %out.row, i64 %j
  store float %exp, ptr %exp.at, align 4
  %sum0 = fadd float %sum, %exp
  %j.next = add nuw nsw i64 %j, 32
  %j.more = icmp slt i64 %j.next, %n.wide
  br i1 %j.more, label %exponentiate, label %total

total:
  %sum0.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %sum0, i32 16, i32 31)
  %sum1 = fadd float %sum0, %sum0.other
  %sum1.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %sum1, i32 8, i32 31)
  %sum2 = fadd float %sum1, %sum1.other
  %sum2.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %sum2, i32 4, i32 31)
  %sum3 = fadd float %sum2, %sum2.other
  %sum3.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %sum3, i32 2, i32 31)
  %sum4 = fadd float %sum3, %sum3.other
  %sum4.other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %sum4, i32 1, i32 31)
  %sum5 = fadd float %sum4, %sum4.other
  %scale = fdiv float 1.0, %sum5
  br label %normalize

normalize:
  %k = phi i64 [ %lane.wide, %total ], [ %k.next, %normalize ]
  %k.at = getelementptr inbounds float, ptr %out.row, i64 %k
  %k.value = load float, ptr %k.at, align 4
  %share = fmul float %k.value, %scale
  store float %share, ptr %k.at, align 4
  %k.next = add nuw nsw i64 %k, 32
  %k.more = icmp slt i64 %k.next, %n.wide
  br i1 %k.more, label %normalize, label %done

done:
  ret void
}

declare float @llvm.maxnum.f32(float, float)
declare float @llvm.nvvm.ex2.approx.f(float)
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare float @llvm.nvvm.shfl.sync.bfly.f32(i32, float, i32, i32)
