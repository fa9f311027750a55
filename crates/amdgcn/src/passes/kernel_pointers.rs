//! The host can only pass a kernel pointers to global memory, so flat ones become global, behind a cast that
//! address-space inference can see through.

use warpsmith_ir::*;
use warpsmith_passes::{Change, Context};

use crate::{Amdgcn, space};

pub fn run(function: &mut Function, context: &Context, _: &Amdgcn) -> Result<Change> {
    let flat: Vec<Value> = function.params().iter().copied().filter(|&param| function.ty(param) == Type::PTR).collect();
    if !context.prototype.is_kernel() || flat.is_empty() {
        return Ok(Change::Nothing);
    }
    let (count, mut stand_ins) = (function.value_count(), SecondaryMap::<Value, PackedOption<Value>>::new());
    let start = function.start_of(function.entry());
    let mut b = Builder::at(function, context.types, start);
    for param in flat {
        let cast =
            |arg: Value, space: u32| Node::new(Type::pointer(space), Op::Cast { op: CastOp::AddrSpaceCast, arg });
        let global = b.emit(cast(param, space::GLOBAL));
        stand_ins[param] = b.emit(cast(global, space::FLAT)).into();
    }
    function.map_operands(|user, used| stand_ins[used].expand().filter(|_| user.index() < count).unwrap_or(used));
    Ok(Change::Instructions)
}
