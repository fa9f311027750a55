//! A CUDA host has only pointers to global memory to give, so that is what a kernel's generic pointer arguments are,
//! alone or within aggregates.

use warpsmith_ir::{CastOp, Function, Node, Op, Pointee, Result, Type, Value};
use warpsmith_passes::lower::kernel_pointers::mark_global;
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
    let pointers: Vec<Value> = pointers.map(|(value, _)| value).collect();
    Ok(mark_global(function, context.types, &pointers, space::GLOBAL))
}
