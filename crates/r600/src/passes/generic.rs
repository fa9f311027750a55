//! The hardware has no generic addresses. An access through one that inference has left tests which window the
//! address is in, among the spaces that the function ever makes generic, and goes there.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Builder, CastOp, Function, Intrinsic, Op, Pointee, Result, Type, Value};
use warpsmith_passes::{Change, Context};

use crate::space;

/// What an access gives, if anything.
type Values = SmallVec<[Value; 4]>;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut accesses = function.collect(|node| node.op.access().is_some());
    accesses.retain(|&access| function.address(access).is_some_and(|pointer| function.ty(pointer) == Type::PTR));
    if accesses.is_empty() {
        return Ok(Change::Nothing);
    }
    let is_exposed = |&space: &u32| {
        let from_space = |arg: Value| function.ty(arg).element() == Type::pointer(space);
        let is_copy = |index| context.prototype.attributes.param(index).pointee(Pointee::ByVal).is_some();
        space == space::PRIVATE && (0..function.params().len()).any(is_copy)
            || function.any(|node| matches!(node.op, Op::Cast { op: CastOp::AddrSpaceCast, arg } if from_space(arg)))
    };
    let windows = Vec::from_iter([space::SHARED, space::PRIVATE].into_iter().filter(is_exposed));
    for access in accesses {
        function.resolve_operands(access);
        match dispatch(&mut Builder::before(function, context.types, access), access, &windows)[..] {
            [result] => function.replace(access, result),
            _ => function.unlink(access),
        }
    }
    Ok(Change::ControlFlow)
}

/// The access in whichever of `windows` holds its address, or else in global memory.
fn dispatch(b: &mut Builder, access: Value, windows: &[u32]) -> Values {
    let [window, rest @ ..] = windows else { return in_space(b, access, space::GLOBAL) };
    let operands =
        [b.function.address(access).expect("an access has an address"), b.constant(Type::I32, (*window).into())];
    let is_inside = b.intrinsic(Intrinsic::InSpace, Type::I1, &operands);
    b.either(is_inside, |b| in_space(b, access, *window), |b| dispatch(b, access, rest))
}

fn in_space(b: &mut Builder, access: Value, space: u32) -> Values {
    let mut node = b.function.duplicate(access);
    let place = node.op.address_operand().expect("an access has an address");
    let pointer = b.to_space(b.function.operands(access)[place], space);
    b.function.operands_of_mut(&mut node)[place] = pointer;
    let copy = b.emit(node);
    if node.ty == Type::VOID { Values::new() } else { smallvec![copy] }
}
