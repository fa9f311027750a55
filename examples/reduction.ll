; Adds n integers to *total: a grid-stride loop, shuffles within each warp, then one atomic for each warp.
; Blocks are whole warps.

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @reduction(i32 %n, ptr noalias readonly %in, ptr noalias %total) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %first = mul nsw i32 %block, %size
  %start = add nsw i32 %first, %thread
  %stride = mul nsw i32 %blocks, %size
  %any = icmp slt i32 %start, %n
  br i1 %any, label %loop, label %warp

loop:
  %i = phi i32 [ %start, %entry ], [ %i.next, %loop ]
  %partial = phi i32 [ 0, %entry ], [ %partial.next, %loop ]
  %in.index = sext i32 %i to i64
  %in.at = getelementptr inbounds i32, ptr %in, i64 %in.index
  %value = load i32, ptr %in.at, align 4
  %partial.next = add i32 %partial, %value
  %i.next = add nsw i32 %i, %stride
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %loop, label %warp

warp:
  %sum0 = phi i32 [ 0, %entry ], [ %partial.next, %loop ]
  %other0 = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %sum0, i32 16, i32 31)
  %sum1 = add i32 %sum0, %other0
  %other1 = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %sum1, i32 8, i32 31)
  %sum2 = add i32 %sum1, %other1
  %other2 = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %sum2, i32 4, i32 31)
  %sum3 = add i32 %sum2, %other2
  %other3 = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %sum3, i32 2, i32 31)
  %sum4 = add i32 %sum3, %other3
  %other4 = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %sum4, i32 1, i32 31)
  %sum5 = add i32 %sum4, %other4
  %lane = and i32 %thread, 31
  %leads = icmp eq i32 %lane, 0
  br i1 %leads, label %publish, label %done

publish:
  %old = atomicrmw add ptr %total, i32 %sum5 syncscope("device") monotonic, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.shfl.sync.down.i32(i32, i32, i32, i32)
