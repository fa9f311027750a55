//! What the printer does with IR that no reader would give.

use warpsmith_ir::*;
use warpsmith_llvm::{print_function, print_instruction, print_module};

use crate::support::*;

#[test]
fn debug_information_is_printed_back() {
    assert_prints(LANGUAGE, &["linkageName: \"_Z7inlinedv\"", "inlinedAt: !", "DILocalVariable"]);
}

#[test]
fn names_are_made_unique_and_quoted() {
    let mut module = read(function("%b = add i32 %a, 1\n%c = add i32 %a, 2\n%d = add i32 %a, 3")).unwrap();
    module
        .edit_functions(|_, function| {
            let adds = function.collect(|node| matches!(node.op, Op::Binary { .. }));
            for (add, name) in adds.into_iter().zip(["a", "a", "é \"q\""]) {
                function.set_name(add, name);
            }
            Ok(())
        })
        .unwrap();
    assert_prints(&print_module(&module), &["%a.1 = add", "%a.2 = add", "%\"\\C3\\A9 \\22q\\22\" = add"]);
}

#[test]
fn a_worked_out_range_replaces_the_written_one() {
    let mut module = read(function("%r = call noundef range(i32 0, 9) i32 %p()")).unwrap();
    let mut body = module.bodies[Symbol::new(0)].take().unwrap();
    body.set_range(body.first(body.entry()).unwrap(), Range { start: 1, end: 4 });
    assert!(print_function(&module, &body).contains("%r = call noundef range(i32 1, 4) i32 %p()"));
}

#[test]
fn an_instruction_is_one_line_without_metadata() {
    let module = read(LANGUAGE).unwrap();
    let body = module.bodies[module.find("control").unwrap()].as_ref().unwrap();
    let switch = body.collect(|node| matches!(node.op, Op::Switch { .. }))[0];
    assert_eq!(
        print_instruction(&module, body, switch),
        "switch i32 %step, label %test [ i32 1, label %done i32 2, label %done i32 3, label %never ]"
    );
}

#[test]
fn intrinsics_give_structs_without_names() {
    let text = "%t = type { float, i32 }\n@g = external global %t\n".to_owned();
    assert_prints(
        &(text + &function("call %t @llvm.frexp(float %x)")),
        &["declare { float, i32 } @llvm.frexp.f32.i32(float)"],
    );
}

#[test]
fn a_newer_triple_is_one_that_llvm_22_knows() {
    assert_prints("target triple = \"amdgpu9.42-amd-amdhsa\"", &["\"amdgcn-amd-amdhsa\""]);
}

#[test]
fn line_tables_get_what_llvm_needs_to_accept_them() {
    let module =
        read("define void @f() !dbg !0 { call void @f()  ret void }\n!0 = distinct !DISubprogram(name: \"f\")");
    let parts = ["distinct !DICompileUnit(", "!llvm.dbg.cu = ", "Debug Info Version", "call void @f(), !dbg"];
    let text = print_module(&module.unwrap());
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}
