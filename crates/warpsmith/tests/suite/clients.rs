//! The command lines that other programs use, and finding libdevice.

use std::process::Command;

use crate::support::*;

const MODULE: &str = "
    @table = addrspace(1) global i32 7
    define i32 @helper(i32 %n) { %m = mul i32 %n, 6  ret i32 %m }
    define ptx_kernel void @first(ptr %out) { %n = call i32 @helper(i32 7)  store i32 %n, ptr %out  ret void }
    define ptx_kernel void @second(ptr %out) { ret void }";

#[test]
fn each_tool_states_the_version_of_llvm_that_it_reads() {
    for tool in ["llc", "opt", "link", ""] {
        let text = Folder::new().run(&format!("{tool} --version")).quiet();
        assert_eq!(text.split_once("LLVM version ").unwrap().1.split_once('.').unwrap().0, "22");
    }
}

#[test]
fn internalize_keeps_what_is_listed() {
    let folder = Folder::new();
    folder.write("m.ll", MODULE);
    folder.write("names", "\u{FEFF}first\r\ntable");
    for flags in [
        "-passes=internalize,default<O2> -internalize-public-api-list=first,table",
        "-internalize -internalize-public-api-list=fi* -internalize-public-api-list=tabl? -O2",
        "--passes=default<O3>,internalize,globaldce --internalize-public-api-file=names --strip-debug",
    ] {
        let text = folder.run(&format!("opt m.ll -S {flags}")).quiet();
        assert_has(&text, &["@table = addrspace(1) global", "@first", "store i32 42"]);
        assert!(!text.contains("@helper") && !text.contains("@second"), "{text}");
    }
}

#[test]
fn the_float_flags_of_llc_choose_instructions() {
    let folder = Folder::new();
    let body = "%a = load float, ptr %out  %b = fmul float %a, %a  %c = fadd float %b, %a  %d = fdiv float %c, %a
                %e = call float @llvm.sqrt.f32(float %d)  store float %e, ptr %out";
    folder.write("m.ll", &kernel("", body));
    for (flags, parts) in [
        ("-fp-contract=fast", ["fma.rn.f32", "div.rn.f32", "sqrt.rn.f32"]),
        ("-nvptx-fma-level=1 -nvptx-prec-divf32=0 -nvptx-prec-sqrtf32=0", ["fma.rn.f32", "div.approx", "sqrt.approx"]),
        ("-nvptx-fma-level=0 -nvptx-prec-divf32=1 -nvptx-prec-sqrtf32=1", ["mul.rn.f32", "div.full", "sqrt.rn.f32"]),
    ] {
        assert_has(folder.run(&format!("llc -march=nvptx64 -mcpu=sm_80 -mattr= m.ll -o - {flags}")).quiet(), &parts);
    }
}

#[test]
fn rustc_needs_no_subcommand() {
    let folder = Folder::new();
    folder.write("crate.o", MODULE);
    let arguments = "--export-symbol first crate.o -L deps --target nvptx64-nvidia-cuda --target-cpu sm_80 \
                     --target-feature=+ptx32,+ptx70,+ptx78 -o out.ptx -O3 --debug";
    folder.write(
        "arguments",
        &arguments.split_whitespace().collect::<Vec<_>>().join("\n").replace("out.ptx", r"a\ b.ptx"),
    );
    folder.run(arguments).quiet();
    folder.run("@arguments").quiet();
    let code = folder.read("out.ptx");
    assert_has(&code, &[".version 7.8", ".visible .entry first"]);
    assert!(!code.contains("helper") && !code.contains("second") && code == folder.read("a b.ptx"), "{code}");
}

#[test]
fn libdevice_is_found_in_a_toolkit_or_a_wheel() {
    let folder = Folder::new();
    let call = "%x = call i32 @__nv_not_in_any_release(i32 21)  store i32 %x, ptr %out";
    folder.write("m.ll", &kernel("declare i32 @__nv_not_in_any_release(i32)", call));
    for (variable, root, place) in [
        ("CUDA_HOME", "cuda [13]", "nvvm/libdevice"),
        ("VIRTUAL_ENV", "venv", "lib/python3.12/site-packages/nvidia/cu13/nvvm/libdevice"),
    ] {
        let root = folder.0.path().join(root);
        std::fs::create_dir_all(root.join(place)).unwrap();
        let library = "define i32 @__nv_not_in_any_release(i32 %x) { %y = add i32 %x, %x  ret i32 %y }";
        std::fs::write(root.join(place).join("libdevice.10.bc"), library).unwrap();
        let mut command = Command::new(WARPSMITH);
        command
            .args(["compile", "m.ll", "--arch", "sm_80"])
            .current_dir(folder.0.path())
            .env_clear()
            .env(variable, root);
        let code = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(code.contains("42") && !code.contains("__nv_"), "{code}");
    }
    assert_has(folder.run("compile m.ll --arch sm_80 --no-libdevice").quiet(), &[".extern .func"]);
    // A machine may have the real one, which lacks this function too.
    let ran = folder.run("compile m.ll --arch sm_80");
    assert_has(
        ran.stdout + &ran.stderr,
        &["__nv_not_in_any_release", ["extern", "pip install nvidia-nvvm"][ran.status as usize]],
    );
}

#[test]
fn completions_know_the_commands_and_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(Folder::new().run(&format!("completions {shell}")).quiet(), &["compile", "launch", "report"]);
    }
}

#[test]
fn a_hip_kernels_pointer_stays_global() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %coerced) {
          %slot = alloca ptr, addrspace(5)
          store ptr addrspace(1) %coerced, ptr addrspace(5) %slot
          %out = load ptr, ptr addrspace(5) %slot
          store i32 1, ptr %out
          ret void
        }";
    assert_has(ptx(ir, &on("gfx1100").emit(warpsmith::Emit::Assembly)), &["global_store"]);
}
