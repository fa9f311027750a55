//! Deletes what no effect depends on, which is mostly what selection looked through.

use smallvec::SmallVec;
use warpsmith_ir::{EntityRef, EntitySet};

use super::{Inst, MachineFunction, Op, Order};

fn has_effect(inst: &Inst) -> bool {
    match inst.op {
        Op::Alu(op) => !op.is_pure(),
        Op::Lds(op, order) => op.sources() > 1 || order == Order::Fixed,
        Op::Fetch { order, .. } => order == Order::Fixed,
        Op::ReadArray(_) | Op::Texture { .. } | Op::Undefine => false,
        _ => true,
    }
}

pub fn run(function: &mut MachineFunction) {
    let mut writers = vec![SmallVec::<[&Inst; 2]>::new(); function.vars.len()];
    let mut pending = Vec::new();
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        for result in &inst.results {
            writers[result.index()].push(inst);
        }
        if has_effect(inst) {
            pending.push(inst);
        }
    }
    let mut needed = EntitySet::with_capacity(function.vars.len());
    while let Some(inst) = pending.pop() {
        for var in inst.reads().filter(|&var| needed.insert(var)) {
            pending.extend(&writers[var.index()]);
        }
    }
    drop(writers);
    for block in &mut function.blocks {
        block.insts.retain(|inst| has_effect(inst) || inst.results.iter().any(|&result| needed.contains(result)));
    }
}
