//! Loop unrolling, in two passes.
//!
//! Full unrolling runs early, since constant indices let arrays become registers. Partial unrolling runs last: it saves
//! tests, and puts several iterations' loads side by side. It never leaves a remainder of a loop with a convergent
//! instruction, whose threads would then wait for each other in different copies.

mod copies;
mod simulation;

use std::ops::Range;

use warpsmith_ir::{Effects, EntitySet, Flags, Function, Marker, Md, Metadata, Op, Result, Value};

use self::copies::Unroller;
use super::hints::{Hints, Unrolling};
use super::shape::Shape;
use super::trips::CountedExit;
use crate::analysis::Loop;
use crate::control::threading::is_unique;
use crate::edit::scopes::Renaming;
use crate::edit::{Cloner, scopes};
use crate::{Change, Context, Level};

/// The size that a loop may reach when a pragma asks for it.
const ASKED_SIZE: u32 = 16 * 1024;
/// How much one run may add to a function.
const MOST_GROWTH: u32 = 64 * 1024;
/// The size that a partly unrolled body may reach, and the most copies in it.
const PARTIAL_SIZE: u32 = 75;
/// The size from which a body is worth no more copies, whoever makes them.
const LARGE_BODY: u32 = 400;
/// What each block past the first adds to a body's size.
const BRANCH_WEIGHT: u32 = 2;
const MOST_COPIES: u32 = 8;

/// The size that a loop may reach unasked.
pub(super) fn size_limit(context: &Context) -> u32 {
    let stated = |key| context.prototype.string(key)?.parse::<u32>().ok();
    match context.level {
        _ if let Some(limit) = stated("unroll-threshold") => limit.min(ASKED_SIZE),
        _ if context.prototype.has(Marker::OptSize) || context.prototype.has(Marker::MinSize) => 0,
        Level::O0 | Level::O1 => 0,
        Level::O2 => 150,
        Level::O3 => 300,
    }
}

/// A loop that may be unrolled.
struct Candidate<'a> {
    shape: &'a Shape<'a>,
    hints: Hints,
    size: u32,
    /// The first test that every iteration passes and that has a constant count.
    counted: Option<(CountedExit, u64)>,
}

/// Lets `unroll` try each loop that holds no other that has changed. It returns the size of what it added.
fn for_each_loop(
    function: &mut Function,
    context: &Context,
    unroll: fn(&mut Unroller, &Context, &Candidate) -> Option<u32>,
) -> Change {
    let shapes = Shape::all(function, context);
    let dominators = context.dominators(function);
    if shapes.is_empty() || !context.is_reducible(function) {
        return Change::Nothing;
    }
    let mut cloner = Cloner::within(context.types);
    let mut outdated = EntitySet::<Loop>::new();
    let mut growth = None;
    let mut scoped = Vec::new();
    let room = MOST_GROWTH.saturating_sub(function.value_count() as u32 / 16);
    for shape in &shapes {
        if outdated.contains(shape.id) || growth.is_some_and(|growth| growth > room) {
            continue;
        }
        let hints = Hints::of(context.module, function, function.terminator(shape.latch));
        if hints.unrolling == Unrolling::Disabled
            || shape.instructions(function).any(|value| is_unique(function, context.module, value))
        {
            continue;
        }
        let tests = shape.exits.iter().filter(|&&(from, _)| dominators.dominates(from, shape.latch));
        let counted = tests.filter_map(|&(from, _)| CountedExit::of(function, context.types, shape, from));
        let counted = counted
            .filter_map(|test| Some((test, test.constant_trips(function, context.types)?)))
            .min_by_key(|&(_, trips)| trips);
        let candidate = Candidate {
            shape,
            hints,
            size: context.costs().size_of_blocks(function, shape.blocks.iter().copied()),
            counted,
        };
        cloner.restart();
        let declared = |value: Value| scopes::declared_by(function, &context.module.metadata, value);
        let own_scopes: Vec<Md> = shape.instructions(function).flat_map(declared).collect();
        let mut unroller = Unroller { function, types: context.types, cloner: &mut cloner, shape, copied: Vec::new() };
        if let Some(added) = unroll(&mut unroller, context, &candidate) {
            if !own_scopes.is_empty() {
                scoped.push(ScopedCopies { scopes: own_scopes, copies: unroller.copied });
            }
            growth = Some(growth.unwrap_or(0) + added);
            for outer in std::iter::successors(shape.loops.parent(shape.id), |&id| shape.loops.parent(id)) {
                if !outdated.insert(outer) {
                    break;
                }
            }
        }
    }
    if growth.is_some() {
        cloner.versions.repair(function, context.types);
    }
    if !scoped.is_empty() {
        context.defer(move |module, function| {
            rename_scopes(&mut module.metadata, function, scoped);
            Ok(())
        });
    }
    Change::control_flow_if(growth.is_some())
}

/// The alias scopes that a loop declared, and the ids of the values in each copy of its body.
struct ScopedCopies {
    scopes: Vec<Md>,
    copies: Vec<Range<usize>>,
}

/// Gives each copy of a body its own alias scopes. The old ones are forgotten, since code after the loop may still name
/// them and their declarations may be gone.
fn rename_scopes(metadata: &mut Metadata, function: &mut Function, loops: Vec<ScopedCopies>) {
    let mut old = Vec::new();
    for ScopedCopies { scopes, copies } in loops {
        for ids in copies {
            Renaming::fresh(metadata, &scopes).apply(metadata, function, ids);
        }
        old.extend(scopes);
    }
    Renaming::forgetting(&old).apply(metadata, function, 0..function.value_count());
}

pub fn fully(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(for_each_loop(function, context, |unroller, context, candidate| {
        let (limit, most_trips) = match candidate.hints.unrolling {
            Unrolling::Count(count) => (ASKED_SIZE, count),
            Unrolling::Enabled | Unrolling::Full => (ASKED_SIZE, ASKED_SIZE),
            _ => (size_limit(context), size_limit(context).max(1)),
        };
        let estimate = simulation::run(unroller.function, context, candidate, limit, most_trips)?;
        unroller.fully(
            estimate.trips,
            candidate.counted.filter(|&(_, trips)| trips == u64::from(estimate.trips)).map(|(exit, _)| exit),
        );
        Some(estimate.size)
    }))
}

pub fn partly(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(for_each_loop(function, context, |unroller, context, &Candidate { shape, hints, size, counted }| {
        if hints.unrolling == Unrolling::Unstated && counted.is_some() && size > LARGE_BODY {
            // An assembler that unrolls by itself would fill the instruction cache for nothing.
            let closing = unroller.function.terminator(shape.latch);
            unroller.function[closing].flags |= Flags::ROLLED;
            return None;
        }
        let function = &*unroller.function;
        // What a copy saves is one test and branch, which counts for little beside slow instructions or other branches.
        let weight = shape.instructions(function).map(|value| context.costs().latency(function, value)).sum::<u32>()
            + BRANCH_WEIGHT * (shape.blocks.len() as u32 - 1);
        let (most, is_asked) = match hints.unrolling {
            Unrolling::Count(count) => (count.min(ASKED_SIZE / size.max(1)), true),
            Unrolling::Enabled => (fitting(size, size_limit(context).max(PARTIAL_SIZE)), false),
            Unrolling::Unstated
                if shape.is_innermost && shape.exits.len() == 1 && !has_real_call(function, context, shape) =>
            {
                (fitting(weight, PARTIAL_SIZE * size_limit(context) / 300), false)
            }
            _ => return None,
        };
        (most >= 2).then_some(())?;
        let at_latch = counted.filter(|(exit, _)| exit.block == shape.latch);
        let is_convergent = shape
            .instructions(function)
            .any(|value| context.module.effects(function, value).contains(Effects::CONVERGENT));
        let divisor =
            at_latch.and_then(|(_, trips)| (2..=most).rev().find(|&copies| trips.is_multiple_of(copies.into())));
        let test = CountedExit::of(function, context.types, shape, shape.latch)
            .filter(|test| !is_convergent && !hints.no_remainder && !test.exposes_address(function));
        let copies = match (divisor.filter(|&copies| !is_asked || copies == most), test) {
            (Some(copies), _) => unroller.in_place(copies, false, is_asked),
            (None, Some(test))
                if u64::from(most) < 1 << (context.types.bits(function.ty(test.tested)) - 1)
                    && (is_asked || at_latch.is_none_or(|(_, trips)| trips > 2 * u64::from(most))) =>
            {
                unroller.with_remainder(if is_asked { most } else { 1 << most.ilog2() }, &test, is_asked)
            }
            _ if is_asked => unroller.in_place(most, true, true),
            _ => return None,
        };
        Some(copies * size)
    }))
}

/// How many copies of a body fit in a size. They share one test and one branch.
fn fitting(size: u32, limit: u32) -> u32 {
    (limit.saturating_sub(2) / size.saturating_sub(2).max(1)).min(MOST_COPIES)
}

/// Next to a call, a loop's own instructions do not count.
fn has_real_call(function: &Function, context: &Context, shape: &Shape) -> bool {
    shape.instructions(function).any(|value| {
        matches!(function[value].op, Op::Call { .. })
            && match function[function.operands(value)[0]].op {
                Op::Symbol(callee) => !context.module.symbols[callee].is_reserved(),
                callee => !matches!(callee, Op::Asm(_)),
            }
    })
}
