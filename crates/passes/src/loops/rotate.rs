//! Moves a loop's test from its top to its bottom, with a copy before the loop as a guard. An iteration then takes one
//! branch, and the body is known to run, so that loads can be hoisted from it.

use warpsmith_ir::{Block, Function, Op, Position, Result};

use super::shape::Shape;
use crate::control::pass_hints;
use crate::control::threading::can_copy;
use crate::edit::scopes::Renaming;
use crate::edit::{Cloner, scopes};
use crate::{Change, Context};

/// The most that the copied header may cost.
const BUDGET: u32 = 16;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut cloner = Cloner::within(context.types);
    let mut changed = false;
    let mut mingled = Vec::new();
    for Shape { preheader, header, latch, exits, .. } in Shape::all(function, context) {
        let is_exiting = |block: Block| exits.iter().any(|&(exiting, _)| exiting == block);
        let test = function.terminator(header);
        let closing = function.terminator(latch);
        if !matches!(function[test].op, Op::Branch { .. })
            || !is_exiting(header)
            || is_exiting(latch) && !is_only_way_to_trap(function, &exits, latch, header)
            || function
                .successors(header)
                .iter()
                .any(|&next| function.predecessors(next).len() > 1 && !exits.contains(&(header, next)))
            || context.costs().size_of_blocks(function, [header]) > BUDGET
            || !function.instructions(header).all(|value| can_copy(function, context, value))
        {
            continue;
        }
        // The next trip's header comes to lie beside this trip's body.
        mingled.extend(
            function
                .instructions(header)
                .flat_map(|value| scopes::declared_by(function, &context.module.metadata, value)),
        );
        cloner.restart();
        let inputs = cloner.inputs(function, preheader, header);
        function.remove_terminator(preheader);
        cloner.enter(function, header, preheader, &inputs);
        cloner.copy_instructions(function, header, Position::End(preheader));
        cloner.copy_terminator(function, header, preheader, |_, _, target| target);
        pass_hints(function, closing, test);
        function.set_attachments(closing, None);
        changed = true;
    }
    if changed {
        cloner.versions.repair(function, context.types);
    }
    if !mingled.is_empty() {
        context.defer(move |module, function| {
            Renaming::forgetting(&mingled).apply(&mut module.metadata, function, 0..function.value_count());
            Ok(())
        });
    }
    Ok(Change::control_flow_if(changed))
}

/// Whether the latch only checks for an error, while the header is the real way out.
fn is_only_way_to_trap(function: &Function, exits: &[(Block, Block)], latch: Block, header: Block) -> bool {
    let traps = |from: Block| {
        exits
            .iter()
            .filter(|&&(exiting, _)| exiting == from)
            .all(|&(_, to)| function[function.terminator(to)].op == Op::Unreachable)
    };
    traps(latch) && !traps(header)
}
