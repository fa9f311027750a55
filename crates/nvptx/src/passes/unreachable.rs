//! Selection ends every `unreachable` in `exit`, since ptxas would otherwise see an edge into the next block and
//! misjudge where threads converge. On request, this pass puts a trap before it.

use warpsmith_ir::{Builder, Function, Intrinsic, Marker, Op, Result, Type, Value};
use warpsmith_passes::{Change, Context};

use crate::Nvptx;

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    if !target.options.trap_unreachable {
        return Ok(Change::Nothing);
    }
    for end in function.collect(|node| node.op == Op::Unreachable) {
        let is_handled = |last: Value| match function[last].op {
            Op::Intrinsic { id, .. } => id == Intrinsic::Trap,
            Op::Call { site, .. } if !target.options.trap_after_noreturn => {
                let callee = function.callee(last).and_then(|callee| context.module.symbols[callee].prototype());
                context.module.call_sites[site].attributes.function.has(Marker::NoReturn)
                    || callee.is_some_and(|callee| callee.has(Marker::NoReturn))
            }
            _ => false,
        };
        if !function.previous(end).is_some_and(is_handled) {
            Builder::before(function, context.types, end).intrinsic(Intrinsic::Trap, Type::VOID, &[]);
        }
    }
    Ok(Change::Instructions)
}
