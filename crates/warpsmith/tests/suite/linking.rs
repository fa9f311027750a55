//! Programs of several modules, and libraries.

use warpsmith::{Input, Options};
use warpsmith_sim::ptx::Program;

use crate::support::*;

const CALLER: &str = "declare i32 @f()
    define ptx_kernel void @k(ptr %out) { %x = call i32 @f()  store i32 %x, ptr %out  ret void }";

fn returning(linkage: &str, number: u32) -> String {
    format!("define {linkage} i32 @f() {{ ret i32 {number} }}")
}

fn link(modules: &[&str], libraries: &[&[u8]], options: &Options) -> Result<String, String> {
    let modules = modules.iter().zip(["a.ll", "b.ll", "c.ll"]).map(|(text, name)| Input::module(name, text.as_bytes()));
    let inputs = Vec::from_iter(modules.chain(libraries.iter().map(|bytes| Input::library("lib", bytes))));
    warpsmith::compile_all(&inputs, options)
        .map(|output| String::from_utf8(output.code).unwrap())
        .map_err(|error| error.to_string())
}

/// What the linked `@k` stores.
#[track_caller]
fn answer(modules: &[&str], libraries: &[&[u8]]) -> u64 {
    let code = link(modules, libraries, &on("sm_80")).unwrap();
    let outcome = Program::parse(&code).unwrap().run(&launch(1, 1), Default::default()).unwrap();
    outcome.buffers[&0].bits().next().unwrap()
}

fn printed(arguments: &str, modules: &[&str]) -> Ran {
    let folder = Folder::new();
    for (text, name) in modules.iter().zip(["a.ll", "b.ll"]) {
        folder.write(name, text);
    }
    folder.run(&format!("link -S {arguments} a.ll b.ll"))
}

#[test]
fn the_stronger_definition_wins_in_either_order() {
    for (weaker, stronger) in
        [("weak", ""), ("linkonce_odr", "weak"), ("available_externally", "linkonce"), ("linkonce", "")]
    {
        let weaker = returning(weaker, 1);
        let stronger = returning(stronger, 2);
        assert_eq!([answer(&[CALLER, &weaker, &stronger], &[]), answer(&[&stronger, CALLER, &weaker], &[])], [2, 2]);
    }
    assert_eq!(answer(&[CALLER, &returning("weak", 1), &returning("weak", 2)], &[]), 1);
}

#[test]
fn local_symbols_keep_apart() {
    let private = |name: &str, number: u32| {
        format!(
            "@n = internal global i32 {number}\ndefine i32 @{name}() noinline {{ %x = load volatile i32, ptr @n  ret i32 %x }}"
        )
    };
    let user = "@n = global i32 100  declare i32 @a()  declare i32 @b()
        define ptx_kernel void @k(ptr %out) {
          %a = call i32 @a()  %b = call i32 @b()  %n = load i32, ptr @n
          %ab = add i32 %a, %b  %all = add i32 %ab, %n  store i32 %all, ptr %out  ret void
        }";
    assert_eq!(answer(&[&private("a", 1), user, &private("b", 20)], &[]), 121);
    assert_eq!(answer(&[user], &[private("a", 1).as_bytes(), private("b", 20).as_bytes()]), 121);
}

#[test]
fn types_constants_and_metadata_come_along() {
    let library = r#"
        %pair = type { i8, [2 x i32] }
        @table = internal constant %pair { i8 1, [2 x i32] [i32 5, i32 7] }
        @pointer = internal constant ptr getelementptr (%pair, ptr @table, i32 0, i32 1, i32 1)
        define internal i32 @get(ptr byval(%pair) %copy) noinline {
          %p = load volatile ptr, ptr @pointer
          %x = load i32, ptr %p, !range !0
          %q = getelementptr %pair, ptr %copy, i32 0, i32 1
          %y = load i32, ptr %q
          %sum = call i32 asm "add.s32 $0, $1, $2;", "=r,r,r"(i32 %x, i32 %y)
          ret i32 %sum
        }
        define i32 @f() { %x = call i32 @get(ptr byval(%pair) @table)  ret i32 %x }
        !0 = !{i32 0, i32 8}"#;
    assert_eq!([answer(&[CALLER, library], &[]), answer(&[CALLER], &[library.as_bytes()])], [12, 12]);
}

#[test]
fn conflicts_name_both_inputs() {
    let flag = |number: u32| format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"wchar_size\", i32 {number}}}");
    for (first, second, cause) in [
        (&*returning("", 1), &*returning("", 2), "@f is defined twice"),
        (CALLER, "@f = global i32 0", "@f is `i32 ()`"),
        (CALLER, "define double @f(i32 %x) { ret double 0.0 }", "`double (i32)`"),
        ("@g = external addrspace(1) global i32", "@g = addrspace(3) global i32 undef", "address space 3"),
        ("@g = external global i64", "@g = global i8 0", "`i8`"),
        (&flag(2), &flag(4), "wchar_size"),
        (
            "$c = comdat samesize\n@c = global i8 0, comdat",
            "$c = comdat samesize\n@c = global i32 0, comdat",
            "size differs",
        ),
        ("target triple = \"nvptx64-nvidia-cuda\"", "target triple = \"amdgcn-amd-amdhsa\"", "amdgcn-amd-amdhsa"),
    ] {
        assert_has(link(&[first, second], &[], &on("sm_80")).unwrap_err(), &[cause, "a.ll", "b.ll"]);
    }
    let faulty = "define i32 @f() { %x = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()  ret i32 %x }";
    assert_has(
        link(&[CALLER, faulty], &[], &on("sm_80").level(warpsmith::OptLevel::O0)).unwrap_err(),
        &["b.ll, in @f"],
    );
}

#[test]
fn comdats_lists_and_flags_merge() {
    let module = |number: u32| {
        format!(
            "$c = comdat any\n@c = global i32 {number}, comdat\n@kept{number} = internal global i32 0
             @llvm.used = appending global [1 x ptr] [ptr @kept{number}], section \"llvm.metadata\"
             !llvm.module.flags = !{{!0}}\n!0 = !{{i32 7, !\"level\", i32 {number}}}"
        )
    };
    let linked = printed("", &[&module(1), &module(2)]).quiet();
    assert_has(&linked, &["@c = global i32 1", "[2 x ptr] [ptr @kept1, ptr @kept2]", "!\"level\", i32 2"]);
    let optimized = ptx(&linked, &on("sm_80").emit(warpsmith::Emit::LlvmIr));
    assert_has(optimized, &["@kept1 = internal", "@kept2 = internal"]);
}

#[test]
fn only_needed_and_internalize() {
    let library = format!("{}\ndefine i32 @spare() {{ ret i32 0 }}", returning("", 1));
    assert_has(printed("", &[CALLER, &library]).quiet(), &["define i32 @f", "define i32 @spare"]);
    let needed = printed("--only-needed --internalize", &[CALLER, &library]).quiet();
    assert!(needed.contains("define internal i32 @f") && !needed.contains("@spare"), "{needed}");
}

#[test]
fn reflect_is_answered_on_the_way_in() {
    let library = r#"
        @key = private constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @__nvvm_reflect(ptr)
        define i32 @old() { ret i32 1 }
        define i32 @new() { ret i32 2 }
        define i32 @f() {
          %arch = call i32 @__nvvm_reflect(ptr @key)
          %is_new = icmp uge i32 %arch, 900
          br i1 %is_new, label %a, label %b
        a:  %x = call i32 @new()  ret i32 %x
        b:  %y = call i32 @old()  ret i32 %y
        }"#;
    for (arch, taken, left) in [("sm_80", "old", "new"), ("sm_90", "new", "old")] {
        let code = link(&[CALLER], &[library.as_bytes()], &on(arch).level(warpsmith::OptLevel::O0)).unwrap();
        assert!(code.contains(taken) && !code.contains(left) && !code.contains("key"), "{code}");
    }
}

#[test]
fn a_library_is_read_only_when_something_is_lacking() {
    assert_eq!(answer(&[CALLER, &returning("", 3)], &[b"not IR"]), 3);
    assert_has(link(&[CALLER], &[b"not IR"], &on("sm_80")).unwrap_err(), &["lib:1"]);
}

#[test]
fn archives_serve_as_libraries() {
    let member = |name: &str, text: &str| {
        format!("{name:<16}{:<32}{:<10}`\n{text}{}", "0           0     0     644", text.len(), &"\n"[..text.len() % 2])
    };
    let outer = "declare i32 @g()  define i32 @f() { %x = call i32 @g()  ret i32 %x }";
    let members = [("g.ll/", "define i32 @g() { ret i32 9 }"), ("lib.rmeta/", "rust"), ("f.ll/", outer)];
    let archive = members.into_iter().fold("!<arch>\n".to_owned(), |all, (name, text)| all + &member(name, text));
    assert_eq!([answer(&[CALLER], &[archive.as_bytes()]), answer(&[CALLER, &archive], &[])], [9, 9]);
    let failure = |archive: &str| link(&[CALLER], &[archive.as_bytes()], &on("sm_80")).unwrap_err();
    assert_has(failure(&archive.replace("ret i32 9", "ret i32 !")), &["lib(g.ll)"]);
    assert_has(failure(&archive[..archive.len() - 9]), &["lib", "damaged archive"]);
}

#[test]
fn a_result_that_the_definition_lacks_may_be_declared_but_not_used() {
    let library = "define void @put(ptr %to) noinline { store i32 6, ptr %to  ret void }";
    let caller = |rest: &str| kernel("declare ptr @put(ptr)", &format!("%r = call nonnull ptr @put(ptr %out) {rest}"));
    assert_eq!(answer(&[&caller("")], &[library.as_bytes()]), 6);
    assert_eq!(answer(&[library, &caller("")], &[]), 6);
    let used = link(&[&caller("store ptr %r, ptr %out"), library], &[], &on("sm_80"));
    assert_has(used.unwrap_err(), &["@put is `ptr (ptr)` in a.ll, but `void (ptr)` in b.ll"]);
}

#[test]
fn a_module_is_refused_if_the_first_ones_layout_would_move_its_fields() {
    let reading = |ty: &str| {
        format!(
            r#"target datalayout = "e-i64:32"
            @pair = constant {{ i32, {ty} }} {{ i32 1, {ty} 2 }}
            define i32 @f() {{ %x = load i32, ptr getelementptr (i8, ptr @pair, i64 4)  ret i32 %x }}"#
        )
    };
    assert_eq!(answer(&[CALLER, &reading("i32")], &[]), 2);
    let moved = reading("i64");
    let options = on("sm_80");
    for refused in [link(&[CALLER, &moved], &[], &options), link(&[CALLER], &[moved.as_bytes()], &options)] {
        assert_has(refused.unwrap_err(), &["e-i64:32", "{ i32, i64 }"]);
    }
}
