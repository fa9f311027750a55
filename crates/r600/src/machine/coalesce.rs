//! Coalesces the two sides of a copy, where their live ranges do not overlap. Copies in loops go first.

use std::cmp::Reverse;

use warpsmith_ir::{DisjointSets, PrimaryMap, Result};
use warpsmith_passes::analysis::{LiveInterval, Segment};

use super::liveness::Liveness;
use super::{End, Inst, MachineFunction, Op, Operand, Var};
use crate::isa::AluOp;

fn as_copy(inst: &Inst) -> Option<[Var; 2]> {
    match inst.op {
        Op::Alu(AluOp::Move) => Some([inst.results[0], inst.sources[0].operand.var()?]),
        _ => None,
    }
}

pub fn run(function: &mut MachineFunction) -> Result<()> {
    let mut copies = Vec::new();
    let mut depth = 0;
    for block in &function.blocks {
        let free =
            block.insts.iter().filter_map(as_copy).filter(|pair| pair.iter().all(|&var| function.vars[var].is_free()));
        copies.extend(free.map(|pair| (Reverse(depth), pair)));
        depth += i32::from(block.end == End::Loop) - i32::from(block.end == End::Repeat);
    }
    if copies.is_empty() {
        return Ok(());
    }
    copies.sort_by_key(|&(weight, _)| weight);

    let blocks = Vec::from_iter(function.blocks.iter().map(|block| &block.insts[..]));
    let (ranges, _) = Liveness::new(function)?.ranges(function.vars.len(), &blocks);
    let mut intervals: PrimaryMap<Var, LiveInterval> =
        ranges.values().map(|ranges| LiveInterval::of(ranges.iter().cloned().map(Segment::from))).collect();
    let mut coalesced = DisjointSets::new(function.vars.len());
    for (_, pair) in copies {
        let mut pair = pair.map(|var| coalesced.find(var));
        pair.sort_by_key(|&var| intervals[var].segment_count());
        let [few, many] = pair;
        if few != many && !intervals[few].segments().any(|segment| intervals[many].overlaps(segment)) {
            let moved = std::mem::take(&mut intervals[few]);
            intervals[many].extend(moved.segments());
            coalesced.union(many, few);
        }
    }

    for block in &mut function.blocks {
        block.insts.retain_mut(|inst| {
            for result in &mut inst.results {
                *result = coalesced.find(*result);
            }
            for source in &mut inst.sources {
                if let Operand::Var(var) = &mut source.operand {
                    *var = coalesced.find(*var);
                }
            }
            as_copy(inst).is_none_or(|[to, from]| to != from)
        });
    }
    Ok(())
}
