//! What a launch needs to know: from the API, and from `info` on IR and on finished code.

use serde_json::{Value, json};
use warpsmith::{Input, Kernel, Launch, OptLevel};

use crate::support::*;

const CHAIN: &str = r#"
    @tile = internal addrspace(3) global [100 x i32] undef
    @row = internal addrspace(3) global [7 x i32] undef
    @unreached = addrspace(3) global [1000 x i32] undef
    define internal void @inner(i8 %i) noinline {
      %array = alloca [300 x i32]
      %at = getelementptr i32, ptr %array, i8 %i
      store volatile i32 1, ptr %at
      store volatile i32 1, ptr addrspace(3) @row
      ret void
    }
    define ptx_kernel void @k(i8 %i, ptr addrspace(1) %out, i16 %j, <4 x float> %v) #0 {
      %array = alloca [100 x i32]
      %at = getelementptr i32, ptr %array, i8 %i
      store volatile i32 1, ptr %at
      store volatile i32 1, ptr addrspace(3) @tile
      call void @inner(i8 %i)
      ret void
    }
    attributes #0 = { "nvvm.maxntid"="32,4" "amdgpu-flat-work-group-size"="1,128" }"#;

fn kernel(ir: &str, arch: &str) -> Kernel {
    warpsmith::compile(ir.as_bytes(), &on(arch)).unwrap().kernels.remove(0)
}

#[test]
fn resources_mean_the_same_for_both_vendors() {
    for arch in ["sm_80", "gfx942", "gfx1100"] {
        let kernel = kernel(CHAIN, arch);
        let params = Vec::from_iter(kernel.params.iter().map(|param| (param.offset, param.size, param.align)));
        assert_eq!(params, [(0, 1, 1), (8, 8, 8), (16, 2, 2), (32, 16, 16)], "{arch}");
        assert_eq!((kernel.param_bytes, kernel.frame_bytes), (48, 400), "{arch}");
        assert!((428..=448).contains(&kernel.shared_bytes), "{arch}: {kernel:?}");
        assert!((1600..1700).contains(&kernel.stack_bytes), "{arch}: {kernel:?}");
        assert!(!kernel.has_dynamic_stack, "{arch}");
        assert_eq!(kernel.launch_bounds.max_threads, Some(128), "{arch}");
        assert_eq!(kernel.registers.is_some(), arch.starts_with("gfx"));
    }
}

#[test]
fn recursion_makes_the_stack_dynamic() {
    let ir = CHAIN.replace(
        "store volatile i32 1, ptr addrspace(3) @row",
        "call void @inner(i8 3)  store volatile i32 2, ptr %at",
    );
    for arch in ["sm_80", "gfx942"] {
        assert!(kernel(&ir, arch).has_dynamic_stack, "{arch}");
    }
}

#[test]
fn remarks_come_as_data_when_asked_for() {
    let remarks = |options| warpsmith::compile(CHAIN.as_bytes(), &options).unwrap().remarks;
    assert!(remarks(on("sm_80")).is_empty());
    let found = remarks(on("sm_80").remarks());
    let topics = Vec::from_iter(found.iter().map(|remark| (remark.topic, remark.function.as_str())));
    assert_eq!(topics, [("local-memory", "inner"), ("local-memory", "k")]);
}

#[test]
fn info_reads_off_finished_code_what_the_compile_knew() {
    let folder = Folder::new();
    folder.write("k.ll", CHAIN);
    for arch in ["sm_80", "gfx942", "gfx1100"] {
        folder.run(&format!("compile k.ll --arch {arch} -o k.out")).quiet();
        let info =
            |arguments: &str| -> Value { folder.run(&format!("info {arguments} --json")).quiet().parse().unwrap() };
        let compiled = info(&format!("k.ll --arch {arch}"));
        let finished = info("k.out");
        assert_eq!(finished["arch"], arch);
        let facts = finished["kernels"][0].as_object().unwrap();
        assert!(facts.len() >= 10, "{finished:#}");
        for (key, value) in facts {
            assert_eq!(&compiled["kernels"][0][key], value, "{key} on {arch}");
        }
    }
}

#[test]
fn info_reads_ptx_as_other_compilers_write_it() {
    let folder = Folder::new();
    folder.write(
        "k.ptx",
        r#"// .entry commented()
        .version 8.7
        .target sm_90a, debug
        .file 1 "/* not a comment"
        .extern .shared .align 16 .b8 dynamic[];
        .shared .v2 .f32 pairs[4][2], single;
        .extern .func (.param .b32 result) vprintf(.param .b64 a, .param .b64 b);
        .visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b, .param .align 64 .b8 map[0x80])
        .reqntid 128, 2 .reqnctapercluster 2 .pragma "nounroll";
        { /* } */ .local .align 8 .b8 depot[24];
          .shared .u16 own[3];
          { mov.u32 %r1, pairs; mov.u32 %r2, dynamic; }
          an.instruction.shared::cta.local.of.tomorrow [%r1];
        }"#,
    );
    let report: Value = folder.run("info k.ptx --json").quiet().parse().unwrap();
    let kernel = &report["kernels"][0];
    assert_eq!(kernel["params"][1], json!({ "offset": 8, "size": 8, "align": 8 }));
    assert_eq!([&kernel["param_bytes"], &kernel["shared_bytes"], &kernel["stack_bytes"]], [192, 70, 24]);
    assert_eq!([&kernel["block"], &kernel["cluster"]], [&json!([128, 2, 1]), &json!([2, 1, 1])]);
}

#[test]
fn the_api_runs_and_checks_a_launch() {
    let ir = "define ptx_kernel void @k(ptr addrspace(1) %from, ptr addrspace(1) %to, i8 %n) {
          %byte = load i8, ptr addrspace(1) %from
          %sum = add i8 %byte, %n
          store i8 %sum, ptr addrspace(1) %to
          ret void
        }";
    let source = [Input::module("k.ll", ir.as_bytes())];
    let launch = Launch::new("k", [1; 3], [1; 3]).buffer([5, 0, 0, 0]).alias(0, 2).value([7]);
    for arch in ["sm_80", "gfx1100", "cypress"] {
        let options = on(arch).level(OptLevel::O1);
        let code = warpsmith::compile_all(&source, &options).unwrap().code;
        for inputs in [&source, &[Input::module("code", &code)]] {
            assert_eq!(warpsmith::run(inputs, &options, &launch).unwrap().buffers[&0], [5, 0, 12, 0], "{arch}");
        }
        assert!(warpsmith::check(&source, &options, &launch).unwrap() > 20);
    }
    let stopped = warpsmith::run(&source, &on("sm_80"), &launch.max_steps(1)).unwrap_err();
    assert_eq!(stopped.kind(), warpsmith::ErrorKind::Input);
}
