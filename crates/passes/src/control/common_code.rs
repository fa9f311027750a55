//! Moves what both arms of a branch begin with above it, and the stores that both end with below it. The code gets
//! smaller, a divergent warp does the work once, and what is left of the arms may be small enough for selects.

use smallvec::SmallVec;
use warpsmith_ir::{Access, Block, Effects, Flags, Function, Op, Position, Result, Value};

use super::threading::can_copy;
use crate::edit::weaken;
use crate::{Change, Context};

/// How many instructions that have no twin a search passes.
const WINDOW: usize = 16;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut changed = false;
    for &block in context.dominators(function).reverse_postorder().iter().rev() {
        if let Op::Branch { targets, .. } = function[function.terminator(block)].op
            && targets.iter().all(|&arm| function.predecessors(arm).len() == 1)
        {
            changed |= hoist(function, context, block, targets);
        }
        if let &[a, b] = function.predecessors(block)
            && [a, b].iter().all(|&arm| function.successors(arm).len() == 1 && arm != block)
        {
            while sink_store(function, context, block, [a, b]).is_some() {
                changed = true;
            }
        }
    }
    Ok(Change::instructions_if(changed))
}

fn are_twins(function: &Function, a: Value, b: Value) -> bool {
    let same_operation = match (function[a].op, function[b].op) {
        (Op::Intrinsic { id, .. }, Op::Intrinsic { id: same, .. }) => id == same,
        (Op::Call { site, .. }, Op::Call { site: same, .. }) => site == same,
        (one, other) => one == other,
    };
    same_operation
        && function.ty(a) == function.ty(b)
        && function.operands(a) == function.operands(b)
        && function[a].flags & Flags::VOLATILE == function[b].flags & Flags::VOLATILE
        && function.range(a) == function.range(b)
}

/// The first instructions of an arm that could run before it: none passes an effect that it might depend on.
fn leading(function: &mut Function, context: &Context, arm: Block) -> SmallVec<[Value; WINDOW]> {
    let mut found = SmallVec::new();
    let mut passed = Effects::empty();
    for value in function.instructions(arm).take(WINDOW).collect::<SmallVec<[Value; WINDOW]>>() {
        function.resolve_operands(value);
        let op = &function[value].op;
        let effects = context.module.effects(function, value);
        let is_free = passed.is_empty() || effects.is_empty() || !(passed | effects).must_stay();
        let is_ready = function.operands(value).iter().all(|&operand| function.block_of(operand) != Some(arm));
        if is_free && is_ready && !op.is_phi() && !op.is_terminator() && can_copy(function, context, value) {
            found.push(value);
        }
        passed |= effects;
    }
    found
}

fn hoist(function: &mut Function, context: &Context, block: Block, arms: [Block; 2]) -> bool {
    let mut changed = false;
    loop {
        let [first, second] = arms.map(|arm| leading(function, context, arm));
        let twins = first.iter().find_map(|&a| Some((a, *second.iter().find(|&&b| are_twins(function, a, b))?)));
        let Some((kept, twin)) = twins else { return changed };
        weaken(function, kept, twin);
        function.move_to(kept, Position::Before(function.terminator(block)));
        function.replace(twin, kept);
        changed = true;
    }
}

/// Merges the last stores of both arms, if they go to one address.
fn sink_store(function: &mut Function, context: &Context, join: Block, arms: [Block; 2]) -> Option<()> {
    let last_store = |arm: Block| {
        let earlier = std::iter::successors(function.previous(function.terminator(arm)), |&at| function.previous(at));
        let store = earlier.take(WINDOW).find(|&at| !context.module.effects(function, at).is_empty())?;
        let Op::Store { access, args } = function[store].op else { return None };
        (function[store].flags.is_empty() && !access.ordering.is_atomic())
            .then(|| (store, access, args.map(|arg| function.resolve(arg))))
    };
    let (kept, access, [first, ptr]) = last_store(arms[0])?;
    let (twin, other_access, [second, other_ptr]) = last_store(arms[1])?;
    let dominators = context.dominators(function);
    let is_above = function.block_of(ptr).is_none_or(|home| home != join && dominators.dominates(home, join));
    let closes_loop = arms.iter().any(|&arm| dominators.dominates(join, arm));
    (ptr == other_ptr && is_above && !closes_loop && function.ty(first) == function.ty(second)).then_some(())?;
    let value = function.add_phi(join, function.ty(first), &[first, second]);
    function[kept].op = Op::Store { access: Access::plain(access.align.min(other_access.align)), args: [value, ptr] };
    weaken(function, kept, twin);
    function.unlink(twin);
    function.move_to(kept, function.start_of(join));
    Some(())
}
