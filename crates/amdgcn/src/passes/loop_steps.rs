//! Moves the step of each of a loop's counters down to the latch.
//!
//! While the old value and the new are both alive they need two registers, and then the back edge needs a copy, and a
//! block and a jump for it.

use rustc_hash::FxHashMap;
use warpsmith_ir::*;
use warpsmith_passes::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let (loops, mut uses, mut changed) = (context.loops(function), None, false);
    for header in Vec::from_iter(function.blocks()) {
        let Some(id) = loops.of(header).filter(|&id| loops.header(id) == header) else { continue };
        let Some([_, edge]) = loops.entry_and_latch(function, id) else { continue };
        let latch = function.predecessors(header)[edge];
        let step_of = |phi: Value| {
            let next = function.operands(phi)[edge];
            let is_step = matches!(function[next].op, Op::Binary { op: BinaryOp::Add, .. } | Op::PtrAdd { .. })
                && function.operands(next).contains(&phi)
                && function.operands(next).iter().any(|&amount| loops.is_invariant(function, id, amount));
            is_step.then_some(next)
        };
        let steps = Vec::from_iter(function.phis(header).filter_map(step_of));
        if steps.is_empty() || loops.of(latch) != Some(id) {
            continue;
        }
        // For each step, its first user in the latch, and how many of its uses are there or in its phi.
        let mut found: FxHashMap<Value, (Option<Value>, u32)> = steps.iter().map(|&step| (step, (None, 1))).collect();
        for user in function.instructions(latch).filter(|&user| !function[user].op.is_phi()) {
            for operand in function.operands(user) {
                found.get_mut(operand).into_iter().for_each(|own| *own = (own.0.or(Some(user)), own.1 + 1));
            }
        }
        let uses = uses.get_or_insert_with(|| function.use_counts());
        for step in steps.into_iter().filter(|step| found[step].1 == uses[*step]) {
            function.move_to(step, Position::Before(found[&step].0.unwrap_or(function.terminator(latch))));
            changed = true;
        }
    }
    Ok(Change::instructions_if(changed))
}
