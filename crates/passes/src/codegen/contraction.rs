//! Fuses a multiply into the one add or subtract that uses it, where both allow it.

use warpsmith_ir::{BinaryOp, Builder, Flags, Function, Intrinsic, Marker, Node, Op};

use crate::{Change, Context};

/// `forced` overrides the instructions' own `contract` flags.
pub fn run(function: &mut Function, context: &Context, forced: Option<bool>) -> Change {
    let may_fuse = |node: &Node| forced.unwrap_or(context.float_flags(node).contains(Flags::CONTRACT));
    let sums = function
        .collect(|node| matches!(node.op, Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub, .. }) && may_fuse(node));
    if sums.is_empty() || context.prototype.has(Marker::StrictFp) {
        return Change::Nothing;
    }
    let uses = function.use_counts();
    let mut changed = false;
    for sum in sums {
        let Node { op: Op::Binary { op, args }, flags, .. } = function[sum] else { continue };
        let factors = |side: usize| match function[args[side]] {
            product @ Node { op: Op::Binary { op: BinaryOp::FMul, args: factors }, .. } if may_fuse(&product) => {
                // A product from outside a loop is better left there.
                (uses[args[side]] == 1 && function.block_of(args[side]) == function.block_of(sum)).then_some((
                    side,
                    factors,
                    product.flags,
                ))
            }
            _ => None,
        };
        let Some((side, [x, y], product_flags)) = factors(0).or_else(|| factors(1)) else { continue };
        let mut operands = [x, y, args[1 - side]];
        let mut b = Builder::before(function, context.types, sum);
        if op == BinaryOp::FSub {
            let negated = if side == 0 { 2 } else { usize::from(b.function[y].op.is_constant()) };
            operands[negated] = b.fneg(operands[negated]);
        }
        // It stays `fmuladd`, so that a target without the instruction can take it apart again.
        function[sum].op = Op::Intrinsic { id: Intrinsic::FMulAdd, args: function.make_list(&operands) };
        function[sum].flags = flags & product_flags;
        function.unlink(args[side]);
        changed = true;
    }
    Change::instructions_if(changed)
}
