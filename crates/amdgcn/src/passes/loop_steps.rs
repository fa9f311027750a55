//! Moves the step of each of a loop's counters down to the latch, and has the loop's test take the new value.
//!
//! While the old value and the new are both alive they need two registers, and then the back edge needs a copy, and a
//! block and a jump for it.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, Function, IntPredicate, Op, Position, Result, SecondaryMap, Type, Value};
use warpsmith_passes::analysis::{Counter, Recurrences};
use warpsmith_passes::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let loops = context.loops(function);
    let simple = function.blocks().filter_map(|header| {
        let id = loops.of(header).filter(|&id| loops.header(id) == header)?;
        let recurrences = Recurrences::of(function, context, id)?;
        (loops.of(function.predecessors(header)[recurrences.latch]) == Some(id)).then_some(recurrences)
    });
    let simple = Vec::from_iter(simple);
    if simple.is_empty() {
        return Ok(Change::Nothing);
    }
    let mut uses = function.use_counts();
    for recurrences in &simple {
        let header = loops.header(recurrences.id);
        let latch = function.predecessors(header)[recurrences.latch];
        test_after_step(function, recurrences, latch, &mut uses);
        let steps =
            Vec::from_iter(function.phis(header).filter_map(|phi| Some(recurrences.counter(function, phi)?.next)));
        // For each step, its first user in the latch, and how many of its uses are there or in its phi.
        let mut found: FxHashMap<Value, (Option<Value>, u32)> = steps.iter().map(|&step| (step, (None, 1))).collect();
        for user in function.instructions(latch).filter(|&user| !function[user].op.is_phi()) {
            for operand in function.operands(user) {
                if let Some(uses) = found.get_mut(operand) {
                    *uses = (uses.0.or(Some(user)), uses.1 + 1);
                }
            }
        }
        for step in steps.into_iter().filter(|step| found[step].1 == uses[*step]) {
            function.move_to(step, Position::Before(found[&step].0.unwrap_or(function.terminator(latch))));
        }
    }
    Ok(Change::Instructions)
}

/// Turns `counter < limit` into `counter + step < limit + step`, where all are small constants, so that nothing wraps.
fn test_after_step(
    function: &mut Function,
    recurrences: &Recurrences,
    latch: Block,
    uses: &mut SecondaryMap<Value, u32>,
) -> Option<()> {
    use IntPredicate::*;
    let end = function.terminator(latch);
    let Op::Branch { cond, targets } = function[end].op else { return None };
    let Op::ICmp { pred: pred @ (Ult | Slt), args: [counter, limit] } = function[cond].op else { return None };
    let Counter { next, step, .. } = recurrences.counter(function, counter)?;
    let ty = function.ty(counter);
    let small = |value: Value| function.bits(value).filter(|&bits| bits < 1 << 29);
    let _ = small(function.operands(counter)[recurrences.entry])?;
    let step = small(step)?;
    let limit = small(limit)?;
    let leaves_otherwise = !recurrences.loops.contains(recurrences.id, targets[1]);
    (matches!(ty, Type::I32 | Type::I64) && uses[cond] == 1 && leaves_otherwise).then_some(())?;
    function[cond].op = Op::ICmp { pred, args: [next, function.constant(ty, (limit + step).into())] };
    function.move_to(cond, Position::Before(end));
    uses[next] += 1;
    Some(())
}
