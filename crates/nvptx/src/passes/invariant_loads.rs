//! Marks the global loads that can go through the read-only cache, as `ld.global.nc`: those of constants, and of what a
//! kernel's `noalias readonly` arguments point to. That cache is not coherent, so the memory must stay as it is for the
//! whole launch, which an argument of a device function cannot promise.

use warpsmith_ir::{Flags, Function, Marker, Node, Op, Result, Type};
use warpsmith_passes::analysis::origins;
use warpsmith_passes::{Change, Context};

use crate::{Nvptx, space};

pub fn run(function: &mut Function, context: &Context, _: &Nvptx) -> Result<Change> {
    let never_written = |node: &Node| match node.op {
        Op::Param(index) => {
            let attributes = context.prototype.attributes.param(index as usize);
            context.prototype.is_kernel() && attributes.has(Marker::NoAlias) && attributes.has(Marker::ReadOnly)
        }
        Op::Symbol(symbol) => context.module.symbols[symbol].variable().is_some_and(|variable| variable.constant),
        _ => false,
    };
    if !function.values().any(|(_, node)| never_written(node)) {
        return Ok(Change::Nothing);
    }
    let is_plain_load = |node: &Node| {
        matches!(node.op, Op::Load { access, .. } if !access.ordering.is_atomic())
            && !node.flags.contains(Flags::VOLATILE)
    };
    for load in function.collect(is_plain_load) {
        let ptr = function.operands(load)[0];
        if function.ty(ptr) == Type::pointer(space::GLOBAL)
            && origins(function, ptr)
                .is_some_and(|origins| origins.iter().all(|&origin| never_written(&function[origin])))
        {
            function[load].flags |= Flags::INVARIANT;
        }
    }
    Ok(Change::Instructions)
}
