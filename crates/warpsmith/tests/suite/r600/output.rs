//! What is refused and why, the listing, and the commands.

use super::*;

#[test]
fn what_the_hardware_cannot_do_is_named() {
    let again = "define i32 @again(i32 %n) {\n%m = call i32 @again(i32 %n)\n%r = mul i32 %m, %n\nret i32 %r\n}";
    let cases: [(&str, &str, &[&str]); 8] = [
        (again, "%r = call i32 @again(i32 %x)", &["@again", "recurs"]),
        ("define i32 @one() {\nret i32 1\n}", "%r = call i32 @one(i32 %x)", &["@one", "another type"]),
        ("", "%f = inttoptr i32 %x to ptr\n%r = call i32 %f()", &["@k", "indirect"]),
        ("declare i32 @elsewhere()", "%r = call i32 @elsewhere()", &["@k", "@elsewhere", "no body"]),
        (
            "@v = addrspace(1) global i32 0",
            "%r = load volatile i32, ptr addrspace(1) @v",
            &["@k", "@v", "not a constant"],
        ),
        ("", "%d = uitofp i32 %x to double\n%e = fmul double %d, %d\n%r = fptoui double %e to i32", &["@k", "32 bits"]),
        ("", "%w = atomicrmw add ptr addrspace(1) %in, i64 1 monotonic\n%r = trunc i64 %w to i32", &["@k", "atomics"]),
        (
            "",
            "%a = alloca [999 x i32], addrspace(5)\n%p = getelementptr i32, ptr addrspace(5) %a, i32 %x\n%r = load volatile i32, ptr addrspace(5) %p",
            &["@k", "private arrays"],
        ),
    ];
    for (context, body, parts) in cases {
        assert_has(refusal(&mapping(context, body), &on("cypress")), parts);
    }
    assert_has(refusal(&mapping("", "%r = add i32 %x, 1"), &on("rv770")), &["@k", "no compute mode"]);
}

/// All the loads come before all the stores.
fn holding(vectors: usize) -> String {
    let load = |index| format!("%v{index} = load volatile <4 x i32>, ptr addrspace(1) %in, align 4\n");
    let store = |index| format!("store volatile <4 x i32> %v{index}, ptr addrspace(1) %in, align 4\n");
    mapping(
        "",
        &String::from_iter((0..vectors).map(load).chain((0..vectors).map(store)).chain(["%r = add i32 0, 0".into()])),
    )
}

#[test]
fn the_registers_can_be_filled_but_not_overfilled() {
    assert_maps(&holding(118), &[[0; 3]; THREADS], |_| 0);
    assert_has(refusal(&holding(125), &on("cayman")), &["@k", "more values are live"]);
}

#[test]
fn a_module_without_kernels_offers_its_void_functions() {
    let ir = "define i32 @seven() { ret i32 7 }
        define void @k(ptr addrspace(1) %out) {\n%v = call i32 @seven()\nstore i32 %v, ptr addrspace(1) %out\nret void\n}";
    let output = warpsmith::compile(ir.as_bytes(), &on("sumo")).unwrap();
    assert_has(output.warnings.concat(), &["@seven is left out"]);
    let outcome = r600::run(&output.code, &launch(1, 1), Default::default()).unwrap();
    assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), [7]);
}

#[test]
fn names_stay_text_in_a_listing() {
    let code = listing("define amdgpu_kernel void @\"a\\0ACF_END\\22\"() { ret void }", on("turks"));
    assert_has(&code, &["\"a\\nCF_END\\\"\":"]);
    assert_eq!(code.lines().filter(|line| line.trim_start().starts_with("CF_END")).count(), 1);
}

#[test]
fn the_commands_compile_run_and_check() {
    let folder = Folder::new();
    let ir = "declare i32 @llvm.r600.read.tidig.x()
        define amdgpu_kernel void @k(ptr addrspace(1) %y) {
          %t = call i32 @llvm.r600.read.tidig.x()
          %at = getelementptr i32, ptr addrspace(1) %y, i32 %t
          store i32 %t, ptr addrspace(1) %at
          ret void
        }";
    folder.write("k.ll", ir);
    folder.write("k.toml", "kernel = \"k\"\ngrid = [1, 1, 1]\nblock = [4, 1, 1]\n[[arg]]\nbuffer = \"y.npy\"");
    folder.run("compile k.ll --arch juniper -o k.o").quiet();
    folder.run("run k.o --launch k.toml --out results").quiet();
    assert_has(folder.read("results/stats.json"), &["instructions"]);
    folder.run("run k.o --arch cayman --launch k.toml").fails(1, &["code for juniper"]);
    assert_has(folder.run("check k.ll --arch cayman --launch k.toml").quiet(), &["the buffers are the same"]);
    assert_has(
        folder.run("llc -march=r600 -mcpu=cayman k.ll -o -").quiet(),
        &["MEM_RAT_CACHELESS STORE_DWORD", "CF_END"],
    );
}
