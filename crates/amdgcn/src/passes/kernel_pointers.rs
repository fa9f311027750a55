//! The host can only pass a kernel pointers to global memory, so flat ones become global.

use warpsmith_ir::{Function, Result, Type, Value};
use warpsmith_passes::lower::kernel_pointers::mark_global;
use warpsmith_passes::{Change, Context};

use crate::{Amdgcn, space};

pub fn run(function: &mut Function, context: &Context, _: &Amdgcn) -> Result<Change> {
    if !context.prototype.is_kernel() {
        return Ok(Change::Nothing);
    }
    let flat: Vec<Value> = function.params().iter().copied().filter(|&param| function.ty(param) == Type::PTR).collect();
    Ok(mark_global(function, context.types, &flat, space::GLOBAL))
}
