//! Keeps ptxas from changing what a clamp gives for a NaN.
//!
//! `max(min(x, 1), 0)` is 1 for a NaN. ptxas makes it one saturating instruction, which gives 0, and does the same
//! where either half is a comparison and a select (seen with ptxas 13.5, and on an H200 with its driver's). So the NaN
//! gets a select of its own.

use std::cmp::Ordering::{Greater, Less};

use warpsmith_ir::{Builder, Flags, FloatPredicate, Function, Intrinsic, Node, Op, Result, Type, Value};
use warpsmith_passes::{Change, Context};

use crate::Nvptx;

pub fn run(function: &mut Function, context: &Context, _: &Nvptx) -> Result<Change> {
    let may_clamp = |node: &Node| {
        matches!(node.ty, Type::F32 | Type::F16) && matches!(node.op, Op::Select(_) | Op::Intrinsic { .. })
    };
    let mut changed = false;
    for outer in function.collect(may_clamp) {
        let one = if function.ty(outer) == Type::F32 { 1f32.to_bits().into() } else { 0x3C00 };
        let Some((inner, _, _)) = bound(function, outer, 0, Less) else { continue };
        let Some((x, one, true)) =
            bound(function, inner, one, Greater).filter(|_| !function[inner].flags.contains(Flags::NNAN))
        else {
            continue;
        };
        let node = function.duplicate(outer);
        let mut b = Builder::before(function, context.types, outer);
        let clamped = b.emit(node);
        let is_nan = b.fcmp(FloatPredicate::Uno, x, x);
        function[outer] = Node::new(node.ty, Op::Select([is_nan, one, clamped]));
        changed = true;
    }
    Ok(Change::instructions_if(changed))
}

/// For an instruction that gives the constant with these bits where its operand is `beyond` that, and else the operand:
/// the operand, the constant, and whether a NaN gives the constant too.
fn bound(function: &Function, value: Value, bits: u64, beyond: std::cmp::Ordering) -> Option<(Value, Value, bool)> {
    use Intrinsic::*;
    let constant_last =
        |pair: [Value; 2]| [pair, [pair[1], pair[0]]].into_iter().find(|pair| function.bits(pair[1]) == Some(bits));
    match (function[value].op, function.operands(value)) {
        (Op::Intrinsic { id: id @ (MinNum | MinimumNum | MaxNum | MaximumNum), .. }, &[a, b]) => constant_last([a, b])
            .filter(|_| matches!(id, MinNum | MinimumNum) == beyond.is_gt())
            .map(|[x, limit]| (x, limit, true)),
        (Op::Select([cond, then, otherwise]), _) => {
            let (Op::FCmp { pred, args }, [x, limit]) = (function[cond].op, constant_last([then, otherwise])?) else {
                return None;
            };
            let pred = if args == [x, limit] { pred } else { (args == [limit, x]).then(|| pred.swapped())? };
            let gives_limit = |order| pred.holds(order) == (then == limit);
            (gives_limit(Some(beyond)) && !gives_limit(Some(beyond.reverse()))).then(|| (x, limit, gives_limit(None)))
        }
        _ => None,
    }
}
