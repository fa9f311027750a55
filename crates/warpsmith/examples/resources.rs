//! Compiles one kernel for each processor that is named, and prints what a launch needs.

const IR: &str = "
    define ptx_kernel void @scale(float %factor, ptr addrspace(1) %data) {
      %old = load float, ptr addrspace(1) %data
      %new = fmul float %old, %factor
      store float %new, ptr addrspace(1) %data
      ret void
    }";

fn main() -> Result<(), warpsmith::Error> {
    for arch in std::env::args().skip(1) {
        let output = warpsmith::compile(IR.as_bytes(), &warpsmith::Options::new().arch(&arch))?;
        for kernel in &output.kernels {
            println!("on {arch}, {} takes {} bytes: {:?}", kernel.name, kernel.param_bytes, kernel.params);
            if let Some(registers) = kernel.registers {
                println!("  with {} VGPRs, {} waves fit on a SIMD", registers.vgprs, registers.occupancy);
            }
        }
    }
    Ok(())
}
