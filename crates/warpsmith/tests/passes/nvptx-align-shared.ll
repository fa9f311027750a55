; has: [32 x half] undef, align 16
; has: [8 x half] undef, align 2
@own = internal addrspace(3) global [32 x half] undef, align 2
@visible = addrspace(3) global [8 x half] undef, align 2
