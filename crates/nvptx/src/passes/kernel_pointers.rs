//! A CUDA host has only pointers to global memory to give, so that is what a kernel's generic pointer arguments are,
//! alone or within aggregates. Each is cast there and back, for address-space inference to follow.

use warpsmith_ir::*;
use warpsmith_passes::{Change, Context};

use crate::{Nvptx, space};

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    if target.opencl || !context.prototype.is_kernel() {
        return Ok(Change::Nothing);
    }
    let from_host = |mut value: Value| loop {
        value = match function[value].op {
            Op::Param(index) => {
                return context.prototype.attributes.param(index as usize).pointee(Pointee::ByVal).is_none();
            }
            Op::Load { ptr, .. } => return function.ty(ptr).address_space() == Some(space::PARAM),
            Op::ExtractValue { arg, .. } | Op::Cast { op: CastOp::IntToPtr, arg } => arg,
            _ => return false,
        };
    };
    let is_present = |value: Value, node: &Node| matches!(node.op, Op::Param(_)) || function.block_of(value).is_some();
    let pointers =
        function.values().filter(|&(value, node)| node.ty == Type::PTR && is_present(value, node) && from_host(value));
    let pointers: Vec<Value> = pointers.map(|entry| entry.0).collect();
    if pointers.is_empty() {
        return Ok(Change::Nothing);
    }
    let (first_cast, mut marked) = (function.value_count(), SecondaryMap::<Value, PackedOption<Value>>::new());
    for &ptr in pointers.iter().rev() {
        let mut b = Builder::at(function, context.types, function.after(ptr));
        let global = b.emit(Node::new(Type::pointer(space::GLOBAL), Op::Cast { op: CastOp::AddrSpaceCast, arg: ptr }));
        marked[ptr] = b.emit(Node::new(Type::PTR, Op::Cast { op: CastOp::AddrSpaceCast, arg: global })).into();
    }
    function.map_operands(|user, used| marked[used].expand().filter(|_| user.index() < first_cast).unwrap_or(used));
    Ok(Change::Instructions)
}
