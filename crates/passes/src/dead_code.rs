//! Deletes the instructions that nothing observable depends on, cycles of phis included.

use warpsmith_ir::{Function, Intrinsic, Module, Op, Result};

use crate::edit::scopes;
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
pub fn drop_assumptions(function: &mut Function, context: &Context) -> Result<Change> {
    let assumptions = function.collect(|node| matches!(node.op, Op::Intrinsic { id: Intrinsic::Assume, .. }));
    for &assumption in &assumptions {
        function.unlink(assumption);
    }
    let had_idle_scopes = scopes::drop_idle_declarations(function, context);
    Ok(Change::instructions_if(had_idle_scopes || !assumptions.is_empty()))
}

/// Returns whether anything was deleted.
pub fn sweep(function: &mut Function, module: &Module) -> bool {
    function.retain_needed(|function, value| module.effects(function, value).must_stay())
}
