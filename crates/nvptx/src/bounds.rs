//! A kernel's launch bounds, from attributes such as `nvvm.maxntid`.

use smallvec::SmallVec;
use warpsmith_ir::{Prototype, Result, error};

/// The one to three numbers of an attribute such as `"nvvm.maxntid"="16,16"`.
pub fn dimensions(kernel: &Prototype, key: &str) -> Result<Option<SmallVec<[u32; 3]>>> {
    let parse = |text: &str| {
        let numbers = text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<SmallVec<_>>>();
        numbers
            .filter(|numbers| numbers.len() <= 3)
            .ok_or_else(|| error!("\"{key}\"={text:?} must be one to three numbers"))
    };
    kernel.string(key).map(parse).transpose()
}

/// A kernel's bound, unless a zero leaves it to the launch.
pub fn bound(prototype: &Prototype, key: &str) -> Result<Option<SmallVec<[u32; 3]>>> {
    Ok(dimensions(prototype, key)?.filter(|sizes| prototype.is_kernel() && !sizes.contains(&0)))
}

/// The product of a bound's dimensions.
pub fn most_in_all(prototype: &Prototype, key: &str) -> Result<Option<u64>> {
    Ok(bound(prototype, key)?.map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul).into()))
}

/// The registers that a thread can have, within the function's launch bounds.
pub fn most_registers(prototype: &Prototype) -> u32 {
    // CUDA Programming Guide, "Technical Specifications per Compute Capability".
    const PER_THREAD: u64 = 255;
    const PER_MULTIPROCESSOR: u64 = 64 * 1024;
    let stated = |key: &str| most_in_all(prototype, key).ok().flatten();
    let block = stated("nvvm.reqntid").or(stated("nvvm.maxntid"));
    let resident_threads = block.map_or(1, |threads| threads * stated("nvvm.minctasm").unwrap_or(1));
    (PER_MULTIPROCESSOR / resident_threads).min(stated("nvvm.maxnreg").unwrap_or(PER_THREAD)).min(PER_THREAD) as u32
}
