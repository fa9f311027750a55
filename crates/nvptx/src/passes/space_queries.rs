//! Turns `llvm.nvvm.isspacep.*` into the IR's own query, which address-space inference can answer.

use warpsmith_ir::{Function, Intrinsic, Op, Result, Type};
use warpsmith_passes::{Change, Context};

use crate::{Nvptx, space};

pub fn run(function: &mut Function, context: &Context, _: &Nvptx) -> Result<Change> {
    let mut changed = false;
    for call in function.collect(|node| node.ty == Type::I1 && matches!(node.op, Op::Call { .. })) {
        let name = function
            .callee(call)
            .and_then(|callee| context.module.symbols[callee].name.strip_prefix("llvm.nvvm.isspacep."));
        let space = match name {
            Some("global") => space::GLOBAL,
            Some("shared") => space::SHARED,
            Some("const") => space::CONST,
            Some("local") => space::LOCAL,
            _ => continue,
        };
        if let &[_, ptr] = function.operands(call)
            && function.ty(ptr) == Type::PTR
        {
            let args = [ptr, function.constant(Type::I32, space.into())];
            function[call].op = Op::Intrinsic { id: Intrinsic::InSpace, args: function.make_list(&args) };
            changed = true;
        }
    }
    Ok(Change::instructions_if(changed))
}
