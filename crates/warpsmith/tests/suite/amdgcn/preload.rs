//! Kernel arguments that the hardware puts in SGPRs.

use warpsmith_sim::launch::Arg;

use super::output::assembly;
use super::*;

/// Each thread stores the sum of a byte, a half and `count` dwords, all marked `inreg`, and of its work-group's id.
fn summing(count: u32) -> String {
    let params = String::from_iter((0..count).map(|index| format!(", i32 inreg %w{index}")));
    let sums = String::from_iter((0..count).map(|index| format!("%s{} = add i32 %s{index}, %w{index}\n", index + 1)));
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) inreg %data, i8 inreg %byte, i16 inreg %half{params}) {{
           %group = call i32 @llvm.amdgcn.workgroup.id.x()
           %b = zext i8 %byte to i32
           %h = zext i16 %half to i32
           %small = add i32 %b, %h
           %s0 = add i32 %small, %group
           {sums}
           %own = getelementptr i32, ptr addrspace(1) %data, i32 %group
           store i32 %s{count}, ptr addrspace(1) %own
           ret void
         }}"
    )
}

#[test]
fn as_many_as_fit_are_preloaded_and_the_rest_loaded() {
    for (count, preloaded) in [(2, 5), (20, 14)] {
        let ir = summing(count);
        let data = Buffer::from_bits(Element::U32, [0; 2]);
        let mut launch = Launch::new("k", [2, 1, 1], [1; 3]).arg(data).arg(Arg::Value(vec![7]));
        launch = launch.arg(Arg::Value(300u16.to_le_bytes().into()));
        for index in 0..count {
            launch = launch.arg(Arg::Value((1000 * index).to_le_bytes().into()));
        }
        let sum = 307 + u64::from(500 * count * (count - 1));
        for arch in PROCESSORS {
            let code = warpsmith::compile(ir.as_bytes(), &on(arch)).unwrap().code;
            let outcome = amdgcn::run(&code, &launch, Default::default()).unwrap();
            assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), [sum, sum + 1], "on {arch}");
        }
        assert_has(assembly(&ir, "gfx942"), &[&format!("kernarg_preload_length {preloaded}\n")]);
        assert!(!assembly(&ir, "gfx1100").contains("preload"));
    }
}

#[test]
fn older_firmware_runs_a_prologue_that_loads_them() {
    let code = assembly(&summing(2), "gfx942");
    let insts = Vec::from_iter(code.lines().map(str::trim).filter(|line| line.starts_with("s_")));
    let prologue = [
        "s_load_dwordx2 s[2:3], s[0:1], 0x0",
        "s_load_dwordx2 s[4:5], s[0:1], 0x8",
        "s_load_dword s6, s[0:1], 0x10",
        "s_waitcnt lgkmcnt(0)",
    ];
    assert_eq!(insts[..4], prologue);
    assert!(insts[4].starts_with("s_branch .Lpreloaded"), "{code}");
    assert_eq!(insts[5..61], ["s_nop 0"; 56]);
    assert!(insts[5..].iter().all(|inst| !inst.starts_with("s_load")), "{code}");
}
