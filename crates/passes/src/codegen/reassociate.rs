//! Regroups sums, products and addresses so that they reuse ones computed already: where `a + c` dominates,
//! `(a + b) + c` becomes `(a + c) + b`. It does so only when `a + b` has no other use, so each rewrite saves one
//! instruction.

use warpsmith_ir::{BinaryOp, Flags, Function, Node, Op, Result, Types, Value};

use crate::analysis::Expressions;
use crate::edit::walk;
use crate::{Change, Context};

fn is_regroupable(node: &Node) -> bool {
    match node.op {
        Op::Binary { op: BinaryOp::Add | BinaryOp::Mul, .. } => node.ty.is_int(),
        Op::PtrAdd { .. } => node.ty.is_pointer(),
        _ => false,
    }
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let mut uses = function.use_counts();
    let mut expressions = Expressions::new(dominators, function.value_count() / 4);
    let mut changed = false;
    walk(function, dominators.preorder(), |function, block, value| {
        if !is_regroupable(&function[value]) {
            return;
        }
        let mut regroupings =
            regroupings(function, context.types, value).filter(|regrouping| uses[regrouping.dissolved] == 1);
        let found = regroupings.find_map(|regrouping| {
            let reused = expressions.find(function, &Node::new(function.ty(value), regrouping.wanted), block)?;
            (reused != regrouping.dissolved).then_some((reused, regrouping))
        });
        drop(regroupings);
        if let Some((reused, Regrouping { dissolved, rest, .. })) = found {
            // It may have been poison where this sum is not.
            function[reused].flags = Flags::empty();
            function[value].flags = Flags::empty();
            function.operands_mut(value).copy_from_slice(&[reused, rest]);
            function.unlink(dissolved);
            uses[reused] += 1;
            changed = true;
        }
        expressions.find_or_add(function, value, block);
    });
    Ok(Change::instructions_if(changed))
}

/// A way to compute an instruction as `wanted`, then the same operation with `rest`.
struct Regrouping {
    /// The operand that is no longer needed then.
    dissolved: Value,
    wanted: Op,
    rest: Value,
}

fn regroupings(function: &Function, types: &Types, value: Value) -> impl Iterator<Item = Regrouping> {
    let terms = move |operand: Value, wanted: BinaryOp| match function[operand].op {
        Op::Binary { op, args: [a, b] } if op == wanted => Some([(a, b), (b, a)]),
        _ => None,
    };
    let of_operands = match function[value].op {
        Op::Binary { op, args: [x, y] } => [(x, y), (y, x)].map(|(dissolved, c)| {
            Some(terms(dissolved, op)?.map(|(a, rest)| Regrouping {
                dissolved,
                wanted: Op::Binary { op, args: [a, c] },
                rest,
            }))
        }),
        Op::PtrAdd { args: [base, dissolved], stride }
            if function.ty(dissolved) == types.index_type(function.ty(value)) =>
        {
            let regroup = |(a, rest)| Regrouping { dissolved, wanted: Op::PtrAdd { args: [base, a], stride }, rest };
            [terms(dissolved, BinaryOp::Add).map(|terms| terms.map(regroup)), None]
        }
        _ => [None, None],
    };
    of_operands.into_iter().flatten().flatten()
}
