//! Records the range of each special register that a function reads: the hardware's limits, or the kernel's own.

use warpsmith_ir::{Function, Op, Prototype, Range, Result, Type};
use warpsmith_passes::{Change, Context};

use crate::Nvptx;
use crate::bounds::{bound, most_in_all};

const MOST_THREADS: [u64; 3] = [1024, 1024, 64];

/// The least and most of something that has three dimensions.
type Extent = [(u64, u64); 3];

fn block_extent(prototype: &Prototype) -> Result<Extent> {
    if let Some(sizes) = bound(prototype, "nvvm.reqntid")? {
        return Ok([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| u64::from(size))).map(|size| (size, size)));
    }
    // Only the product of `maxntid` binds.
    let total = most_in_all(prototype, "nvvm.maxntid")?.unwrap_or(u64::MAX);
    Ok(MOST_THREADS.map(|most| (1, most.min(total))))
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
        let (register, axis) = name.rsplit_once('.').filter(|&(_, axis)| axis.len() == 1).unwrap_or((name, "x"));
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
