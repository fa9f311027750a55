//! Loop-invariant code motion: what every iteration computes alike is computed once, before the loop.
//!
//! A load moves if nothing in the loop may write what it reads, and the first iteration is sure to run it or it cannot
//! fault. Sums and addresses are regrouped so that their invariant terms meet. Then [`promotion`] keeps in a register
//! what the loop both reads and writes.

use warpsmith_ir::{
    BinaryOp, Builder, Effects, EntitySet, Flags, Function, Node, Op, Position, Result, SecondaryMap, Value,
};

use super::promotion;
use super::shape::Shape;
use crate::analysis::may_not_return;
use crate::analysis::{AccessIndex, Location, Touch, is_speculatable};
use crate::edit::walk;
use crate::memory::sroa;
use crate::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let shapes = Shape::all(function, context);
    if shapes.is_empty() {
        return Ok(Change::Nothing);
    }
    let uses = function.use_counts();
    let mut temporaries = EntitySet::new();
    let mut changed = false;
    for shape in &shapes {
        // A loop that deals out the roles of specialized warps runs few times, and some roles have very few registers.
        let changes_budget = |value| context.target.new_register_budget(context.module, function, value).is_some();
        if shape.instructions(function).any(changes_budget) {
            continue;
        }
        changed |= hoist(function, context, shape, &uses);
        promotion::run(function, context, shape, &mut temporaries);
    }
    let promoted = if temporaries.is_empty() { Change::Nothing } else { sroa::run(function, context)? };
    Ok(promoted.max(Change::instructions_if(changed)))
}

fn writes_of(function: &Function, context: &Context, shape: &Shape) -> AccessIndex {
    let mut writes = AccessIndex::default();
    for value in shape.instructions(function) {
        if context.module.effects(function, value).contains(Effects::WRITES)
            && let Some(touch) = Touch::of(function, context, value)
        {
            writes.add_writes(1, &touch);
        }
    }
    writes
}

fn hoist(function: &mut Function, context: &Context, shape: &Shape, uses: &SecondaryMap<Value, u32>) -> bool {
    let mut writes = None;
    let mut is_unwritten = |function: &Function, location: Location| {
        if location.invariant {
            return true;
        }
        let (writes, declares_scopes) =
            writes.get_or_insert_with(|| (writes_of(function, context, shape), shape.declares_scopes(function)));
        let location = if *declares_scopes { location } else { location.in_one_trip() };
        !writes.overlaps_since(0, &location, context)
    };
    let end = function.terminator(shape.preheader);
    let mut may_have_stopped = false;
    let mut changed = false;
    for &block in &shape.blocks {
        let is_reached = shape.always_reaches(context.dominators(function), block);
        walk(function, &[block], |function, _, value| {
            may_have_stopped |= may_not_return(function, context, value);
            if !function.operands(value).iter().all(|&operand| shape.is_invariant(function, operand)) {
                changed |= regroup(function, context, shape, uses, value).is_some();
                return;
            }
            let op = function[value].op;
            let effects = context.module.effects(function, value);
            let is_certain = is_reached && !may_have_stopped;
            let can_move = match op {
                Op::Phi(_) | Op::Alloca { .. } => false,
                Op::Load { .. } if !effects.must_stay() => {
                    Location::of(function, context, value).is_some_and(|location| is_unwritten(function, location))
                }
                _ => (effects - Effects::MAY_TRAP).is_empty(),
            };
            if can_move && (is_certain || is_speculatable(function, context, value)) {
                function.move_to(value, Position::Before(end));
                if !is_certain && !effects.is_empty() {
                    function.set_attachments(value, None);
                }
                changed = true;
            }
        });
    }
    changed
}

/// `(varying op a) op b` becomes `varying op (a op b)`, and the like for addresses. Constants stay outermost, where
/// they fold into accesses.
fn regroup(
    function: &mut Function,
    context: &Context,
    shape: &Shape,
    uses: &SecondaryMap<Value, u32>,
    value: Value,
) -> Option<()> {
    let is_fixed = |value: Value| shape.is_invariant(function, value);
    let varying_first = |[a, b]: [Value; 2]| {
        Some(if is_fixed(a) { [b, a] } else { [a, b] })
            .filter(|pair| is_fixed(pair[1]) && !function[pair[1]].op.is_constant())
    };
    let outer = function[value];
    let end = function.terminator(shape.preheader);
    let inner = |value: Value| Some(function[value]).filter(|_| uses[value] == 1);
    match outer.op {
        Op::Binary { op, args } if op.is_commutative() && !op.is_float() => {
            let [nested, second] = varying_first(args)?;
            let Node { op: Op::Binary { op: same, args }, flags, .. } = inner(nested)? else { return None };
            let [varying, first] = varying_first(args).filter(|_| same == op)?;
            // An extension of the sum would need to know that it does not wrap.
            let both = flags & outer.flags;
            let flags = if op == BinaryOp::Add && both.contains(Flags::NUW) { both } else { Flags::empty() };
            (flags == both || outer.ty.lane_bits() != 32).then_some(())?;
            let fixed = Builder::before(function, context.types, end).binary_with(op, first, second, flags);
            function[value] = Node::new(outer.ty, Op::Binary { op, args: [varying, fixed] }).with(flags);
        }
        Op::PtrAdd { args: [nested, index], stride }
            if outer.ty.is_pointer() && is_fixed(index) && function.bits(index).is_none() =>
        {
            let Op::PtrAdd { args: [base, varying], stride: inner_stride } = inner(nested)?.op else { return None };
            is_fixed(base).then_some(())?;
            let fixed = Builder::before(function, context.types, end).ptr_add(base, index, stride, Flags::empty());
            function[value] = Node::new(outer.ty, Op::PtrAdd { args: [fixed, varying], stride: inner_stride });
        }
        _ => return None,
    }
    Some(())
}
