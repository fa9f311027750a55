//! Marks generic pointers as global. Each is cast there and back, for address-space inference to see through.

use warpsmith_ir::{Builder, CastOp, EntityRef, Function, Node, Op, PackedOption, SecondaryMap, Type, Types, Value};

use crate::Change;

pub fn mark_global(function: &mut Function, types: &Types, pointers: &[Value], global_space: u32) -> Change {
    if pointers.is_empty() {
        return Change::Nothing;
    }
    let first_cast = function.value_count();
    let mut marked = SecondaryMap::<Value, PackedOption<Value>>::new();
    let cast = |arg: Value, ty: Type| Node::new(ty, Op::Cast { op: CastOp::AddrSpaceCast, arg });
    for &pointer in pointers.iter().rev() {
        let mut b = Builder::at(function, types, function.after(pointer));
        let global = b.emit(cast(pointer, Type::pointer(global_space)));
        marked[pointer] = b.emit(cast(global, Type::PTR)).into();
    }
    function.map_operands(|user, used| marked[used].expand().filter(|_| user.index() < first_cast).unwrap_or(used));
    Change::Instructions
}
