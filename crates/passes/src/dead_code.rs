//! Deletes the instructions that nothing observable depends on, cycles of phis included.

use warpsmith_ir::*;

use crate::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(Change::instructions_if(sweep(function, context.module)))
}

/// Unreachable code may use itself, as in `%p = getelementptr %p`. With it gone, every walk up operands comes to an
/// end.
pub fn remove_unreachable(function: &mut Function, _: &Context) -> Result<Change> {
    Ok(Change::control_flow_if(function.remove_unreachable_blocks()))
}

/// Once their facts have been used, assumptions only keep their conditions alive and their blocks from being merged.
pub fn drop_assumptions(function: &mut Function, _: &Context) -> Result<Change> {
    let assumptions = function.collect(|node| matches!(node.op, Op::Intrinsic { id: Intrinsic::Assume, .. }));
    assumptions.iter().for_each(|&assumption| function.unlink(assumption));
    Ok(Change::instructions_if(!assumptions.is_empty()))
}

/// Returns whether anything was deleted.
pub fn sweep(function: &mut Function, module: &Module) -> bool {
    function.resolve_aliases();
    let mut live = vec![false; function.value_count()];
    let mut pending = Vec::new();
    // Operands mostly precede their users in the arena, so one backward scan finds most of them on its way.
    for value in function.values_since(0).rev() {
        if function.block_of(value).is_none() || !live[value.index()] && !module.effects(function, value).must_stay() {
            continue;
        }
        live[value.index()] = true;
        let mut user = Some(value);
        while let Some(current) = user {
            for &operand in function.operands(current) {
                if !std::mem::replace(&mut live[operand.index()], true) && operand > value {
                    pending.push(operand);
                }
            }
            user = pending.pop();
        }
    }
    let mut changed = false;
    for value in function.values_since(0) {
        if !live[value.index()] && function.block_of(value).is_some() {
            function.unlink(value);
            changed = true;
        }
    }
    changed
}
