//! Compiling functions at once changes nothing.

use warpsmith::Options;

use crate::support::*;

/// Kernels of different sizes that share a function and a table. `fault` goes into every seventh from the twentieth on.
fn many_kernels(fault: &str) -> String {
    let kernel = |number: usize| {
        let steps = (0..number % 9).map(|step| format!("%v{} = call i32 @mix(i32 %v{step}, i32 {number})\n", step + 1));
        format!(
            "define amdgpu_kernel void @k{number}(ptr addrspace(1) %out, i32 %v0) {{\n{}{}\n\
             store i32 %v{}, ptr addrspace(1) %out\nret void\n}}\n",
            String::from_iter(steps),
            if number >= 20 && number % 7 == 6 { fault } else { "" },
            number % 9
        )
    };
    let shared = "@table = addrspace(4) constant [2 x i32] [i32 3, i32 5]
        define internal i32 @mix(i32 %a, i32 %b) noinline {
          %odd = and i32 %a, 1
          %at = getelementptr i32, ptr addrspace(4) @table, i32 %odd
          %factor = load i32, ptr addrspace(4) %at
          %product = mul i32 %factor, %b
          ret i32 %product
        }\n";
    shared.to_owned() + &String::from_iter((0..60).map(kernel))
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let ir = many_kernels("");
    for arch in ["sm_80", "gfx942", "cypress"] {
        let compile = |jobs| warpsmith::compile(ir.as_bytes(), &Options::new().arch(arch).jobs(jobs)).unwrap();
        let alone = compile(1);
        assert_eq!(alone.kernels.len(), 60);
        assert!([0, 2, 7, 1000].into_iter().all(|jobs| compile(jobs).code == alone.code), "{arch}");
    }
}

#[test]
fn the_error_is_that_of_the_first_function() {
    for fault in ["%a = add i32 %b, 1\n%b = add i32 2, 3", "fence syncscope(\"cluster\") seq_cst"] {
        for jobs in [1, 2, 7] {
            assert_eq!(refusal(&many_kernels(fault), &Options::new().arch("sm_80").jobs(jobs)).symbol(), Some("@k20"));
        }
    }
}
