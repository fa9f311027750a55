//! Records the range of each special register that a function reads: the hardware's limits, or the kernel's own.

use smallvec::SmallVec;
use warpsmith_ir::{Function, Op, Prototype, Range, Result, Type, error};
use warpsmith_passes::{Change, Context};

use crate::Nvptx;

const MOST_THREADS: [u64; 3] = [1024, 1024, 64];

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

/// The least and most of something that has three dimensions.
type Extent = [(u64, u64); 3];

/// A kernel's bound, unless a zero leaves it to the launch.
fn bound(prototype: &Prototype, key: &str) -> Result<Option<SmallVec<[u32; 3]>>> {
    Ok(dimensions(prototype, key)?.filter(|sizes| prototype.is_kernel() && !sizes.contains(&0)))
}

/// The product of a bound's dimensions.
fn most_in_all(prototype: &Prototype, key: &str) -> Result<Option<u64>> {
    Ok(bound(prototype, key)?.map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul).into()))
}

fn block_extent(prototype: &Prototype) -> Result<Extent> {
    if let Some(sizes) = bound(prototype, "nvvm.reqntid")? {
        return Ok([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| u64::from(size))).map(|size| (size, size)));
    }
    // Only the product of `maxntid` binds.
    let total = most_in_all(prototype, "nvvm.maxntid")?.unwrap_or(u64::MAX);
    Ok(MOST_THREADS.map(|most| (1, most.min(total))))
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

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    let most_blocks = if target.options.range_sm.unwrap_or(target.sm()) >= 30 { 0x7FFF_FFFF } else { 0xFFFF };
    let block: Extent = block_extent(context.prototype)?;
    let grid: Extent = [(1, most_blocks), (1, 0xFFFF), (1, 0xFFFF)];
    let cluster =
        most_in_all(context.prototype, "nvvm.cluster_dim")?.or(most_in_all(context.prototype, "nvvm.maxclusterrank")?);
    let mut changed = false;
    for call in function.collect(|node| node.ty == Type::I32 && matches!(node.op, Op::Call { .. })) {
        let name = function
            .callee(call)
            .and_then(|callee| context.module.symbols[callee].name.strip_prefix("llvm.nvvm.read.ptx.sreg."));
        let Some(name) = name else { continue };
        let (register, axis) = name.rsplit_once('.').filter(|split| split.1.len() == 1).unwrap_or((name, "x"));
        let Some(axis) = ["x", "y", "z"].iter().position(|&known| known == axis) else { continue };
        let (start, end) = match register {
            "tid" => (0, block[axis].1),
            "ntid" => (block[axis].0, block[axis].1 + 1),
            "ctaid" => (0, grid[axis].1),
            "nctaid" => (grid[axis].0, grid[axis].1 + 1),
            "cluster.ctaid" | "cluster.ctarank" if let Some(blocks) = cluster => (0, blocks),
            "cluster.nctaid" | "cluster.nctarank" if let Some(blocks) = cluster => (1, blocks + 1),
            "warpsize" => (32, 33),
            "laneid" => (0, 32),
            _ => continue,
        };
        let mut range = Range { start, end: end.min(u32::MAX.into()) };
        if let Some(known) =
            context.module.stated_range(function, call).filter(|known| known.start.max(start) < known.end.min(end))
        {
            range = Range { start: start.max(known.start), end: end.min(known.end) };
        }
        if range.start < range.end {
            function.set_range(call, range);
            changed = true;
        }
    }
    Ok(Change::instructions_if(changed))
}
