; As a front end would write this, with full debug information. `square` is inlined.
;
;    1  namespace geo { enum Turn { Left = -1, Right }; struct Point { int x; int y : 5; Turn turn; Point *next; }; }
;    2  int table[3];
;    3  int square(int side) { int area = side * side; return area; }
;    4  kernel void k(int *out, int n) {
;    5    geo::Point point; point.x = n + 1;
;    6    int total = 0;
;    7    for (int i = 0; i < n; i++) total += square(i);
;    8  }
target datalayout = "A5"

define spir_kernel void @k(ptr addrspace(1) %out, i32 %n) !dbg !10 {
entry:
  %n.slot = alloca i32, addrspace(5)
  %point = alloca { i32, i32, i32, ptr }, addrspace(5)
  store i32 %n, ptr addrspace(5) %n.slot
    #dbg_value(ptr addrspace(1) %out, !11, !DIExpression(), !20)
    #dbg_declare(ptr addrspace(5) %n.slot, !12, !DIExpression(), !20)
    #dbg_declare(ptr addrspace(5) %point, !13, !DIExpression(), !21)
  %x = add i32 %n, 1, !dbg !21
  store i32 %x, ptr addrspace(5) %point, !dbg !21
    #dbg_value(i32 0, !14, !DIExpression(), !22)
  br label %loop, !dbg !22

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
    #dbg_value(i32 %i, !15, !DIExpression(), !23)
  %area = call i32 @square(i32 %i), !dbg !23
  %total = add i32 %sum, %area, !dbg !23
    #dbg_value(i32 %total, !14, !DIExpression(), !23)
  %next = add i32 %i, 1, !dbg !23
  %more = icmp slt i32 %next, %n, !dbg !23
  br i1 %more, label %loop, label %done, !dbg !23

done:
  ; The test looks at the variables here.
  ret void, !dbg !24
}

define internal i32 @square(i32 %side) alwaysinline !dbg !30 {
  %area.slot = alloca i32, addrspace(5)
    #dbg_value(i32 %side, !31, !DIExpression(), !33)
    #dbg_declare(ptr addrspace(5) %area.slot, !32, !DIExpression(), !33)
  %area = mul i32 %side, %side, !dbg !33
  store i32 %area, ptr addrspace(5) %area.slot, !dbg !33
  ret i32 %area, !dbg !33
}

@table = addrspace(1) global [3 x i32] [i32 1, i32 2, i32 3], !dbg !4

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1, emissionKind: FullDebug, globals: !{!4})
!1 = !DIFile(filename: "variables.cu", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DIGlobalVariableExpression(var: !5, expr: !DIExpression())
!5 = distinct !DIGlobalVariable(name: "table", scope: !0, file: !1, line: 2, type: !6, isLocal: false, isDefinition: true)
!6 = !DICompositeType(tag: DW_TAG_array_type, baseType: !3, size: 96, elements: !{!DISubrange(count: 3)})

!10 = distinct !DISubprogram(name: "k", scope: !1, file: !1, line: 4, type: !DISubroutineType(types: !{null}), spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !{!14})
!11 = !DILocalVariable(name: "out", arg: 1, scope: !10, file: !1, line: 4, type: !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !3, size: 64, dwarfAddressSpace: 0))
!12 = !DILocalVariable(name: "n", arg: 2, scope: !10, file: !1, line: 4, type: !3)
!13 = !DILocalVariable(name: "point", scope: !10, file: !1, line: 5, type: !41)
!14 = !DILocalVariable(name: "total", scope: !10, file: !1, line: 6, type: !3)
!15 = !DILocalVariable(name: "i", scope: !16, file: !1, line: 7, type: !3)
!16 = distinct !DILexicalBlock(scope: !10, file: !1, line: 7, column: 3)
!20 = !DILocation(line: 4, column: 1, scope: !10)
!21 = !DILocation(line: 5, column: 3, scope: !10)
!22 = !DILocation(line: 6, column: 3, scope: !10)
!23 = !DILocation(line: 7, column: 31, scope: !16)
!24 = !DILocation(line: 8, column: 1, scope: !10)

!30 = distinct !DISubprogram(name: "square", scope: !1, file: !1, line: 3, type: !DISubroutineType(types: !{!3, !3}), spFlags: DISPFlagDefinition, unit: !0)
!31 = !DILocalVariable(name: "side", arg: 1, scope: !30, file: !1, line: 3, type: !3)
!32 = !DILocalVariable(name: "area", scope: !30, file: !1, line: 3, type: !3)
!33 = !DILocation(line: 3, column: 24, scope: !30)

!40 = !DINamespace(name: "geo", scope: null)
!41 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "Point", scope: !40, file: !1, line: 1, size: 192, flags: DIFlagTypePassByValue, elements: !{!42, !43, !44, !45})
!42 = !DIDerivedType(tag: DW_TAG_member, name: "x", scope: !41, baseType: !3, size: 32)
!43 = !DIDerivedType(tag: DW_TAG_member, name: "y", scope: !41, baseType: !3, size: 5, offset: 32, flags: DIFlagPublic | DIFlagBitField, extraData: i64 32)
!44 = !DIDerivedType(tag: DW_TAG_member, name: "turn", scope: !41, baseType: !46, size: 32, offset: 64)
!45 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !41, baseType: !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !41, size: 64), size: 64, offset: 128)
!46 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "Turn", scope: !40, baseType: !3, size: 32, elements: !{!DIEnumerator(name: "Left", value: -1), !DIEnumerator(name: "Right", value: 0)})
