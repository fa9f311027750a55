; tally.cu with line tables, for any target: an inlined call, an indexed array and a generic access.

define internal i32 @bucket(i32 %value) !dbg !4 {
  %low = and i32 %value, 7, !dbg !10
  ret i32 %low, !dbg !10
}

define ptx_kernel void @tally(ptr addrspace(1) %data, ptr addrspace(1) %spare) !dbg !5 {
  %counts = alloca [8 x i32]
  store [8 x i32] zeroinitializer, ptr %counts, !dbg !11
  %first = load i32, ptr addrspace(1) %data, !dbg !12
  %i = call i32 @bucket(i32 %first), !dbg !12
  %at.i = getelementptr i32, ptr %counts, i32 %i, !dbg !12
  store i32 5, ptr %at.i, !dbg !12
  %third.at = getelementptr i32, ptr addrspace(1) %data, i32 2, !dbg !13
  %third = load i32, ptr addrspace(1) %third.at, !dbg !13
  %j = call i32 @bucket(i32 %third), !dbg !13
  %at.j = getelementptr i32, ptr %counts, i32 %j, !dbg !13
  %count = load i32, ptr %at.j, !dbg !13
  %second.at = getelementptr i32, ptr addrspace(1) %data, i32 1, !dbg !13
  store i32 %count, ptr addrspace(1) %second.at, !dbg !13
  %target = load ptr, ptr addrspace(1) %spare, !dbg !14
  store i32 1, ptr %target, !dbg !14
  ret void, !dbg !15
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "tally.cu", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "bucket", file: !1, line: 2, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "tally", file: !1, line: 6, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!10 = !DILocation(line: 3, column: 16, scope: !4)
!11 = !DILocation(line: 7, column: 7, scope: !5)
!12 = !DILocation(line: 8, column: 3, scope: !5)
!13 = !DILocation(line: 9, column: 13, scope: !5)
!14 = !DILocation(line: 10, column: 11, scope: !5)
!15 = !DILocation(line: 11, column: 1, scope: !5)
