//! Straight-line strength reduction: derives a product or an address from a dominating one that differs by a constant
//! multiple of the same stride, as unrolled loops leave them.
//!
//! ```text
//! (b + i) * s   from   (b + j) * s   by adding (i - j) * s
//! p[i * s]      from   p[j * s]      by adding (i - j) * s elements
//! ```

use rustc_hash::FxHashMap;
use warpsmith_ir::*;

use crate::analysis::KnownBits;
use crate::{Change, Context};

/// What the members of a family have in common. Each member adds its own constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Family {
    Product { base: Value, stride: Value },
    Address { base: Value, stride: Value, element: u32 },
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let (dominators, mut known) = (context.dominators(function), KnownBits::new(context.module));
    let mut latest = FxHashMap::<Family, (Value, i64)>::default();
    let mut changed = false;
    super::walk(function, dominators.preorder(), |function, block, value| {
        let mut result = value;
        let families = families(function, context.types, &mut known, value);
        for &(family, constant) in families.iter().flatten() {
            let dominates = |basis: &&(Value, i64)| {
                function.block_of(basis.0).is_some_and(|home| dominators.dominates(home, block))
            };
            let Some(&(basis, basis_constant)) = latest.get(&family).filter(dominates) else { continue };
            let Some(steps) = constant.checked_sub(basis_constant).filter(|&steps| saves_work(family, constant, steps))
            else {
                continue;
            };
            drop_promises(function, basis, family);
            known.forget();
            result = derive(&mut Builder::before(function, context.types, value), family, basis, steps);
            function.replace(value, result);
            changed = true;
            break;
        }
        latest.extend(families.into_iter().flatten().map(|(family, constant)| (family, (result, constant))));
    });
    Ok(Change::instructions_if(changed))
}

/// A basis may have been poison where the member derived from it is not, so it must promise nothing any more.
fn drop_promises(function: &mut Function, basis: Value, family: Family) {
    let (Family::Product { base, stride } | Family::Address { base, stride, .. }) = family;
    for index in 0..2 {
        let operand = function.operands(basis)[index];
        if operand != base && operand != stride && matches!(function[operand].op, Op::Binary { .. }) {
            function[operand].flags = Flags::empty();
        }
    }
    function[basis].flags = Flags::empty();
}

/// One step is one addition. A member that is only `b * s` or `p[s]` is as cheap as that already.
fn saves_work(family: Family, constant: i64, steps: i64) -> bool {
    match family {
        Family::Product { .. } => constant != 0 && steps.unsigned_abs() == 1,
        Family::Address { .. } => constant != 1 && steps == 1,
    }
}

fn derive(b: &mut Builder, family: Family, basis: Value, steps: i64) -> Value {
    match family {
        Family::Product { stride, .. } => {
            b.binary(if steps > 0 { BinaryOp::Add } else { BinaryOp::Sub }, basis, stride)
        }
        Family::Address { stride, element, .. } => b.ptr_add(basis, stride, element, Flags::empty()),
    }
}

fn families(function: &Function, types: &Types, known: &mut KnownBits, value: Value) -> [Option<(Family, i64)>; 2] {
    let node = &function[value];
    let with_constant = |value: Value| match function[value].op {
        Op::Binary { op, args: [x, constant] } => Some((op, function.resolve(x), function.signed(constant)?)),
        _ => None,
    };
    match node.op {
        Op::Binary { op: BinaryOp::Mul, args: [x, y] } if node.ty.is_int() && function.bits(y).is_none() => {
            [(x, y), (y, x)].map(|(sum, stride)| {
                let (base, constant) = match with_constant(sum) {
                    Some((BinaryOp::Add, base, constant)) => (base, constant),
                    Some((BinaryOp::Or, base, constant))
                        if known.of(function, base).zeros | !(constant as u64) == u64::MAX =>
                    {
                        (base, constant)
                    }
                    _ => (sum, 0),
                };
                Some((Family::Product { base, stride }, constant))
            })
        }
        Op::PtrAdd { args: [base, index], stride: element }
            if node.ty.is_pointer() && function.ty(index) == types.index_type(node.ty) =>
        {
            let (stride, constant) = match with_constant(index) {
                Some((BinaryOp::Mul, stride, factor)) => (stride, factor),
                Some((BinaryOp::Shl, stride, amount @ 0..31)) => (stride, 1 << amount),
                _ => (index, 1),
            };
            [
                Some((Family::Address { base, stride, element }, constant)).filter(|_| function.bits(index).is_none()),
                None,
            ]
        }
        _ => [None; 2],
    }
}
