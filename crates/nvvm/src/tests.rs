//! The library as a C client sees it.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use super::*;

const KERNEL: &str = r#"
    declare float @scale(float)
    declare i32 @__nvvm_reflect(i8*)
    define void @k(float* %p, float %a, float %b) {
      %q = fdiv float %a, %b
      %m = fmul float %q, %a
      %s = fadd float %m, %b
      %r = call float @scale(float %s)
      store float %r, float* %p
      ret void
    }
    !nvvm.annotations = !{!0}
    !nvvmir.version = !{!1}
    !0 = !{void (float*, float, float)* @k, !"kernel", i32 1}
    !1 = !{i32 2, i32 0}"#;

const LIBRARY: &str = "
    declare float @llvm.sqrt.f32(float)
    define float @scale(float %x) { %y = call float @llvm.sqrt.f32(float %x)  ret float %y }
    define float @unused(float %x) { ret float %x }";

type Run = unsafe extern "C" fn(Option<&Handle>, c_int, *const *const c_char) -> Status;

/// The status, the result and the log.
fn client(run: Run, modules: &[&str], options: &[&str]) -> (Status, String, String) {
    let options = Vec::from_iter(options.iter().map(|&option| CString::new(option).unwrap()));
    let pointers = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
    let mut handle = null_mut();
    unsafe {
        assert_eq!(nvvmCreateProgram(&raw mut handle), Status::Success);
        let program = handle.as_ref();
        for module in modules {
            assert_eq!(
                nvvmAddModuleToProgram(program, module.as_ptr().cast(), module.len(), c"k.ll".as_ptr()),
                Status::Success
            );
        }
        assert_eq!(
            nvvmLazyAddModuleToProgram(program, LIBRARY.as_ptr().cast(), LIBRARY.len(), null()),
            Status::Success
        );
        let status = run(program, pointers.len() as c_int, pointers.as_ptr());
        let sizes = [nvvmGetCompiledResultSize, nvvmGetProgramLogSize];
        let mut texts = sizes.into_iter().zip([nvvmGetCompiledResult, nvvmGetProgramLog]).map(|(get_size, get)| {
            let mut size = 0;
            assert_eq!(get_size(program, &raw mut size), Status::Success);
            let mut bytes = vec![0xFF; size];
            assert_eq!(get(program, bytes.as_mut_ptr().cast()), Status::Success);
            CString::from_vec_with_nul(bytes).unwrap().into_string().unwrap()
        });
        let outcome = (status, texts.next().unwrap(), texts.next().unwrap());
        let mut owned = Some(Box::from_raw(handle));
        assert_eq!(nvvmDestroyProgram(Some(&mut owned)), Status::Success);
        assert_eq!(nvvmDestroyProgram(Some(&mut owned)), Status::InvalidProgram);
        outcome
    }
}

fn ptx(options: &[&str]) -> String {
    let (status, ptx, log) = client(nvvmCompileProgram, &[KERNEL], options);
    assert_eq!((status, log.as_str()), (Status::Success, ""));
    ptx
}

#[test]
fn compiles_with_a_lazy_library() {
    let ptx = ptx(&[]);
    assert!(ptx.contains(".target sm_75") && ptx.contains(".entry k") && !ptx.contains(".func"), "{ptx}");
}

#[test]
fn each_option_has_its_effect() {
    for (options, has) in [
        (&[][..], ["div.rn.f32", "fma.rn.f32", "sqrt.rn.f32"]),
        (&["-ftz=1"], ["div.rn.ftz.f32", "fma.rn.ftz.f32", "sqrt.rn.ftz.f32"]),
        (&["-prec-div=0", "-prec-sqrt=0", "-fma=0"], ["div.full.f32", "mul.rn.f32", "sqrt.approx.f32"]),
        (&["-arch=compute_90a", "-opt=0", "-g"], [".target sm_90a", ".func", "call"]),
        (&["-arch=compute_100", "-ptx-version-target=88"], [".target sm_100", ".version 8.8", ".entry"]),
    ] {
        let ptx = ptx(options);
        assert!(has.iter().all(|part| ptx.contains(part)), "{options:?} gave\n{ptx}");
    }
}

#[test]
fn the_options_of_nvcc_that_change_nothing_are_taken() {
    for option in ["-maxreg=32", "--device-c", "-split-compile=0", "-split-compile=2"] {
        assert_eq!(ptx(&[option]), ptx(&[]), "{option}");
    }
}

#[test]
fn atomics_and_fast_math_mean_what_they_do_in_nvidias_library() {
    let module = "define ptx_kernel void @k(ptr %p, float %x, float %y) {
          %quotient = fdiv fast float %x, %y
          %root = call fast float @llvm.sqrt.f32(float %quotient)
          %old = atomicrmw fadd ptr %p, float %root seq_cst
          ret void
        }";
    for (arch, is_fenced) in [("-arch=compute_90a", false), ("-arch=compute_100", true)] {
        let (_, ptx, log) = client(nvvmCompileProgram, &[module], &[arch]);
        assert!(ptx.contains("div.rn.f32") && ptx.contains("sqrt.rn.f32"), "{log}{ptx}");
        assert_eq!(ptx.contains("fence"), is_fenced, "{ptx}");
    }
}

#[test]
fn failures_have_their_codes_and_name_the_cause() {
    let newer = KERNEL.replace("i32 2, i32 0", "i32 3, i32 0");
    for (run, modules, options, wanted, cause) in [
        (nvvmCompileProgram as Run, &["junk"][..], &[][..], Status::Compilation, "k.ll:1:1"),
        (nvvmVerifyProgram, &["junk"], &[], Status::InvalidIr, "k.ll:1:1"),
        (nvvmVerifyProgram, &[KERNEL, KERNEL], &[], Status::InvalidIr, "@k is defined twice"),
        (nvvmCompileProgram, &[&newer], &[], Status::IrVersionMismatch, "NVVM IR 3"),
        (nvvmCompileProgram, &[], &[], Status::NoModuleInProgram, "no module"),
        (nvvmCompileProgram, &[KERNEL], &["-arch=compute_99"], Status::InvalidOption, "-arch=compute_99"),
        (nvvmCompileProgram, &[KERNEL], &["-ftz=2"], Status::InvalidOption, "-ftz=2"),
        (nvvmCompileProgram, &[KERNEL], &["-gen-lto"], Status::InvalidOption, "closed format"),
    ] {
        let (status, result, log) = client(run, modules, options);
        assert!(status == wanted && result.is_empty() && log.contains(cause), "{status:?}: {log}");
    }
    assert_eq!(client(nvvmVerifyProgram, &[&format!("{KERNEL}\0")], &[]).0, Status::Success);
}

#[test]
fn queries_answer_and_null_is_an_error_code() {
    let mut numbers = [0; 4];
    let [a, b, c, d] = numbers.each_mut().map(std::ptr::from_mut);
    unsafe {
        assert_eq!(nvvmIRVersion(a, b, c, d), Status::Success);
        assert_eq!([*a, *b, *c, *d], IR_VERSION);
        assert_eq!(nvvmVersion(null_mut(), null_mut()), Status::Success);
        assert_eq!((nvvmLLVMVersion(c"compute_80".as_ptr(), a), *a), (Status::Success, LLVM_VERSION));
        assert_eq!(nvvmLLVMVersion(c"sm_80".as_ptr(), a), Status::InvalidInput);
        assert_eq!(CStr::from_ptr(nvvmGetErrorString(Status::InvalidIr as c_int)), c"NVVM_ERROR_INVALID_IR");
        assert_eq!(nvvmCreateProgram(null_mut()), Status::InvalidProgram);
        assert_eq!(nvvmCompileProgram(None, 0, null()), Status::InvalidProgram);
        let program = Handle::default();
        assert_eq!(nvvmAddModuleToProgram(Some(&program), null(), 4, null()), Status::InvalidInput);
        assert_eq!(nvvmCompileProgram(Some(&program), 1, null()), Status::InvalidOption);
    }
}
