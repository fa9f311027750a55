//! Gives stack objects their place: fixed-size ones in the entry block, and all in the private address space.

use warpsmith_ir::*;

use crate::{Change, Context};

fn allocas(function: &Function) -> Vec<Value> {
    function.collect(|node| matches!(node.op, Op::Alloca { .. }))
}

/// The bytes of an alloca whose count is a constant.
pub fn fixed_size(function: &Function, types: &Types, alloca: Value) -> Option<u64> {
    let Op::Alloca { allocated, count, .. } = function[alloca].op else { return None };
    Some(types.size(allocated).saturating_mul(function.bits(count)?))
}

/// Moves fixed-size allocas to the entry, where they become part of the frame.
pub fn hoist(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(Change::instructions_if(move_to_entry(function, context.types)))
}

pub(crate) fn move_to_entry(function: &mut Function, types: &Types) -> bool {
    let entry = function.entry();
    let mut late = allocas(function);
    late.retain(|&alloca| function.block_of(alloca) != Some(entry) && fixed_size(function, types, alloca).is_some());
    for &alloca in late.iter().rev() {
        function.move_to(alloca, function.start_of(entry));
    }
    !late.is_empty()
}

/// Makes each generic alloca a private one behind a cast, which address-space inference can then see through.
pub fn make_private(function: &mut Function, context: &Context) -> Result<Change> {
    let private = Type::pointer(context.target.private_space());
    let mut generic = allocas(function);
    generic.retain(|&alloca| function.ty(alloca) != private);
    for &alloca in &generic {
        let node = Node { ty: private, ..function[alloca] };
        let arg = Builder::before(function, context.types, alloca).emit(node);
        function.inherit_name(alloca, arg);
        function[alloca].op = Op::Cast { op: CastOp::AddrSpaceCast, arg };
    }
    if generic.is_empty() {
        return Ok(Change::Nothing);
    }
    // Lifetime markers must name the alloca itself.
    let is_marker =
        |node: &Node| matches!(node.op, Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. });
    for marker in function.collect(is_marker) {
        if let Op::Cast { op: CastOp::AddrSpaceCast, arg } = function[function.operands(marker)[0]].op {
            function.operands_mut(marker)[0] = arg;
        }
    }
    Ok(Change::Instructions)
}
