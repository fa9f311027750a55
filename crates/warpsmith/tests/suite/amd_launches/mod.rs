//! Our code for AMD's matrix, cross-lane, buffer and conversion intrinsics, on every instruction set.

mod cases;

use warpsmith::Emit;
use warpsmith_sim::amdgcn;
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::runtime::Limits;

use crate::support::on;

fn assert_cases_pass(name: &str, wave_size: usize, emit: Emit) {
    let features = if wave_size == 64 { "+wavefrontsize64" } else { "" };
    let options = on(name).features(features).emit(emit);
    let attempt = |case: &cases::Case| -> Result<(), Box<dyn std::error::Error>> {
        let code = warpsmith::compile(case.ir.as_bytes(), &options)?.code;
        Ok(case.launch.check(&amdgcn::run(&code, &case.launch, Default::default())?)?)
    };
    let cases = cases::all(cases::Gpu { name, wave_size });
    let failures = cases.iter().filter_map(|case| Some(format!("{}: {}\n", case.name, attempt(case).err()?)));
    assert_eq!(String::from_iter(failures), "", "on {name} with waves of {wave_size}");
}

#[test]
fn on_vega_and_cdna() {
    for name in ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"] {
        assert_cases_pass(name, 64, Emit::Loadable);
    }
    for name in ["gfx1250", "gfx1251"] {
        assert_cases_pass(name, 32, Emit::Loadable);
    }
}

#[test]
fn on_rdna() {
    for name in ["gfx1030", "gfx1100", "gfx1151", "gfx1201"] {
        assert_cases_pass(name, 32, Emit::Loadable);
        assert_cases_pass(name, 64, Emit::Object);
    }
}

/// The table is reached by an address relative to the code, and holds absolute ones.
#[test]
fn a_relocatable_object_is_linked_as_it_loads() {
    let ir = "@words = internal addrspace(1) global [2 x i32] [i32 5, i32 9]
        @table = addrspace(4) constant [2 x ptr addrspace(1)]
          [ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @words, i32 1), ptr addrspace(1) @words]
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %entry = getelementptr ptr addrspace(1), ptr addrspace(4) @table, i32 %t
          %word = load ptr addrspace(1), ptr addrspace(4) %entry
          %x = atomicrmw add ptr addrspace(1) %word, i32 1 monotonic
          %own = getelementptr i32, ptr addrspace(1) %out, i32 %t
          store i32 %x, ptr addrspace(1) %own
          ret void
        }";
    let object = warpsmith::compile(ir.as_bytes(), &on("gfx942").emit(Emit::Object)).unwrap().code;
    let launch = Launch::new("k", [1; 3], [2, 1, 1]).arg(Buffer::from_bits(Element::U32, [0; 2]));
    let run = |object: &[u8]| amdgcn::run(object, &launch, Limits::steps(1000));
    assert!(run(&object).unwrap().buffers[&0].bits().eq([9, 5]));
    // No damage makes it panic.
    let refused = (0..object.len()).filter(|&at| {
        let mut damaged = object.clone();
        damaged[at] ^= 0x81;
        run(&damaged).is_err()
    });
    assert!(refused.count() > 200);
}
