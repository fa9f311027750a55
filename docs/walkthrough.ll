; if (i < n) data[i] *= 2, as a front end writes it before any optimization.

declare i32 @llvm.amdgcn.workitem.id.x()

define internal float @twice(float %x) {
  %y = fmul float %x, 2.0
  ret float %y
}

define amdgpu_kernel void @scale(ptr %data, i32 %n) {
entry:
  %slot = alloca i32, addrspace(5)
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  store i32 %thread, ptr addrspace(5) %slot
  %inside = icmp slt i32 %thread, %n
  br i1 %inside, label %update, label %done

update:
  %i = load i32, ptr addrspace(5) %slot
  %index = sext i32 %i to i64
  %at = getelementptr inbounds float, ptr %data, i64 %index
  %old = load float, ptr %at
  %new = call float @twice(float %old)
  store float %new, ptr %at
  br label %done

done:
  ret void
}
