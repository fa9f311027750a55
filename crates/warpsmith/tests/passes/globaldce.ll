; has: @used
; lacks: @dead
@dead_table = internal constant ptr @dead
define internal void @dead() { %p = load ptr, ptr @dead_table  ret void }
define linkonce_odr void @used() { ret void }
define void @f() { call void @used()  ret void }
