//! If-conversion of scheduled code: short arms run in the clause of their test, under its predicate.
//!
//! Selection has already turned the arms without effects into selects. This is for those that write shared memory.

use crate::isa::{AluOp, CLAUSE_WORDS, Class};
use crate::machine::End;
use crate::schedule::{Bundle, Destination, Locks, ScheduledBlock, Step};

/// A branch that no lane takes costs about this many issues, so arms this long lose nothing by always running.
const MOST_BUNDLES: usize = 4;

fn bundle(step: &Step) -> Option<&Bundle> {
    if let Step::Bundle(bundle) = step { Some(bundle) } else { None }
}

fn can_predicate(step: &Step) -> bool {
    let is_plain = |op: AluOp| op.is_pure() || op.class() == Class::Lds;
    bundle(step).is_some_and(|bundle| {
        bundle.slots.iter().all(|slot| is_plain(slot.op) && slot.destination != Destination::Queue)
    })
}

pub fn run(blocks: &mut [ScheduledBlock]) {
    for index in 0..blocks.len() {
        let [branch, rest @ ..] = &mut blocks[index..] else { continue };
        let arms = match (branch.end, rest.first().map(|arm| arm.end), rest.get(1).map(|arm| arm.end)) {
            (End::If, Some(End::Join), _) => &mut rest[..1],
            (End::If, Some(End::Else), Some(End::Join)) => &mut rest[..2],
            _ => continue,
        };
        let steps = || arms.iter().flat_map(|arm| &arm.steps);
        if steps().count() > MOST_BUNDLES || !steps().all(can_predicate) {
            continue;
        }
        let start = branch.steps.iter().rposition(|step| bundle(step).is_some_and(|bundle| bundle.starts_clause));
        let clause = || branch.steps[start.unwrap_or(0)..].iter().chain(steps()).filter_map(bundle);
        if clause().map(Bundle::words).sum::<usize>() > CLAUSE_WORDS
            || Locks::default().covering(clause().flat_map(Bundle::operands)).is_none()
        {
            continue;
        }
        if let Some(Step::Bundle(test)) = branch.steps.last_mut() {
            test.only_predicates = true;
        }
        branch.end = End::Next;
        for (arm, passed) in arms.iter_mut().zip([true, false]) {
            arm.end = End::Next;
            for mut step in arm.steps.drain(..) {
                if let Step::Bundle(bundle) = &mut step {
                    bundle.starts_clause = false;
                    bundle.only_if = Some(passed);
                }
                branch.steps.push(step);
            }
        }
    }
}
