//! Simplifies the counters of loops, and deletes the loops that compute nothing else.
//!
//! - Of two counters with one step and starts a constant apart, the second is computed from the first.
//! - A phi that holds a counter's last value becomes the counter. Rotation leaves that of a loop that steps first.
//! - Where a loop's trips are constant, its counters get the wrap flags that hold.
//! - A loop without effects whose results are all counters is replaced by their final values.

use smallvec::SmallVec;
use warpsmith_ir::{Builder, Flags, Function, Marker, Position, Result, Types, Value, sign_extend};

use super::hints::Hints;
use super::shape::Shape;
use super::trips::{CountedExit, advance, split_constant};
use crate::analysis::{Counter, Users};
use crate::edit::scopes;
use crate::{Change, Context};

/// How many of a loop's counters or phis are compared with each other.
const MOST_COUNTERS: usize = 32;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let shapes = Shape::all(function, context);
    let mut users = None;
    let mut change = Change::Nothing;
    // Earlier loops go first, so a final value never adds a use to a loop that is still to be looked at.
    for shape in shapes.iter().rev() {
        let is_idle = |value: Value| {
            function[value].op.is_terminator()
                || scopes::is_declaration(&function[value])
                || !context.module.effects(function, value).must_stay()
        };
        if shape.is_innermost
            && shape.instructions(function).all(is_idle)
            && delete(function, context, shape, users.get_or_insert_with(|| Users::new(function))).is_some()
        {
            change = Change::ControlFlow;
        }
    }
    if change == Change::ControlFlow {
        function.remove_unreachable_blocks();
        return Ok(change);
    }
    let simplify = |shape: &&Shape| {
        [merge_counters, merge_trailing, prove_flags].iter().any(|step| step(function, context.types, shape))
    };
    Ok(Change::instructions_if(shapes.iter().filter(simplify).count() > 0))
}

fn counters(function: &Function, shape: &Shape) -> SmallVec<[Counter; 4]> {
    shape.recurrences.counters(function).take(MOST_COUNTERS).collect()
}

fn merge_counters(function: &mut Function, types: &Types, shape: &Shape) -> bool {
    let mut kept = SmallVec::<[Counter; 4]>::new();
    let mut changed = false;
    let origin = |function: &Function, start: Value| match function.signed(start) {
        Some(constant) => (None, constant),
        None => {
            let (base, offset, _) = split_constant(function, start);
            (Some(base), offset)
        }
    };
    for counter in counters(function, shape) {
        let ty = function.ty(counter.phi);
        let (base, offset) = origin(function, counter.start);
        let is_parallel = |other: &&Counter| {
            (other.step, other.stride, function.ty(other.phi), origin(function, other.start).0)
                == (counter.step, counter.stride, ty, base)
                && function[counter.next].flags.contains(function[other.next].flags)
                && (other.start == counter.start || function[other.next].flags.is_empty())
        };
        let Some(leader) = kept.iter().find(is_parallel).filter(|_| types.bits(ty) <= 64) else {
            kept.push(counter);
            continue;
        };
        let apart = offset.wrapping_sub(origin(function, leader.start).1);
        let b = &mut Builder::at(function, types, function.start_of(shape.header));
        let apart = b.function.signed_constant(types.as_int(ty), apart);
        let derived = advance(b, leader.phi, apart);
        function.replace(counter.phi, derived);
        changed = true;
    }
    changed
}

/// The start and the step of an integer counter, where both are constants.
fn constant_course(function: &Function, counter: &Counter) -> Option<[i128; 2]> {
    let ty = function.ty(counter.phi);
    (ty.is_int() && (2..=64).contains(&ty.lane_bits())).then_some(())?;
    Some([function.signed(counter.start)?, function.signed(counter.step)?].map(i128::from))
}

fn merge_trailing(function: &mut Function, types: &Types, shape: &Shape) -> bool {
    let edges = &shape.recurrences;
    let mut changed = false;
    for counter in counters(function, shape) {
        let Some([start, step]) = constant_course(function, &counter) else { continue };
        let trails = |&phi: &Value| {
            let [first, later] = [edges.entry, edges.latch].map(|edge| function.resolve(function.operands(phi)[edge]));
            later == counter.phi && function.signed(first).map(i128::from) == Some(start - step)
        };
        let found = function.phis(shape.header).take(MOST_COUNTERS).find(trails);
        if let Some(trailing) = found {
            let ahead = Builder::at(function, types, function.start_of(shape.header)).add(trailing, counter.step);
            function.replace(counter.phi, ahead);
            changed = true;
        }
    }
    changed
}

fn prove_flags(function: &mut Function, types: &Types, shape: &Shape) -> bool {
    let counted = CountedExit::of(function, types, shape, shape.latch);
    let Some(trips) = counted.and_then(|counted| counted.constant_trips(function, types)) else { return false };
    let mut changed = false;
    for counter in counters(function, shape) {
        let Some([start, step]) = constant_course(function, &counter) else { continue };
        let last = start + step * i128::from(trips);
        if sign_extend(last as u128, function.ty(counter.phi).lane_bits()) == last {
            let proved = if start >= 0 && step >= 0 { Flags::NSW | Flags::NUW } else { Flags::NSW };
            changed |= !function[counter.next].flags.contains(Flags::NSW);
            function[counter.next].flags |= proved;
        }
    }
    changed
}

fn delete(function: &mut Function, context: &Context, shape: &Shape, users: &Users) -> Option<()> {
    let &[(exiting, exit)] = &shape.exits[..] else { return None };
    let counted = CountedExit::of(function, context.types, shape, exiting)
        .filter(|counted| exiting == shape.latch && counted.is_exact());
    let must_end = Hints::of(context.module, function, function.terminator(shape.latch)).must_progress
        || context.prototype.has(Marker::MustProgress);
    let is_outside = |user: &Value| function.block_of(*user).is_some_and(|block| !shape.contains(block));
    let results: Vec<Value> =
        shape.instructions(function).filter(|&value| users.of(value).iter().any(is_outside)).collect();
    (function.predecessors(exit).len() == 1 && (counted.is_some() || must_end && results.is_empty())).then_some(())?;
    let counters = counters(function, shape);
    let counter_of = |&result: &Value| counters.iter().find(|counter| [counter.phi, counter.next].contains(&result));
    let sources: Vec<&Counter> = results.iter().map(counter_of).collect::<Option<_>>()?;

    let mut b = Builder::before(function, context.types, function.terminator(shape.preheader));
    let passes = counted.filter(|_| !results.is_empty()).map(|counted| counted.passes(&mut b));
    for (&result, counter) in results.iter().zip(sources) {
        let start = b.function.resolve(counter.start);
        let step = b.function.resolve(counter.step);
        let ty = if b.ty(start).is_pointer() { b.types.index_type(b.ty(start)) } else { b.ty(start) };
        let steps = b.zext(passes?, ty);
        let step = b.sext(step, ty);
        let steps = b.add_with(steps, (result == counter.next).into());
        let step = b.mul_with(step, counter.stride.into());
        let distance = b.mul(steps, step);
        let last = advance(&mut b, start, distance);
        b.function.replace(result, last);
    }
    // The last trip's alias scopes reach past the loop.
    let declarations =
        Vec::from_iter(shape.instructions(function).filter(|&value| scopes::is_declaration(&function[value])));
    for declaration in declarations {
        function.move_to(declaration, Position::Before(function.terminator(shape.preheader)));
    }
    let inputs = crate::control::edge_inputs(function, exiting, exit);
    crate::control::jump_instead(function, shape.preheader, exit, &inputs);
    Some(())
}
