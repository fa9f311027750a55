//! Value numbering: one walk down the dominator tree that folds each instruction, or finds an earlier one that computes
//! the same. It moves nothing, so it never adds work to a path or keeps a value alive for a path that lacked it.
//!
//! `gvn` also [forwards](super::forwarding) loads from earlier loads and stores.

use warpsmith_ir::{Effects, Function, Result};

use super::forwarding::Memory;
use crate::analysis::Expressions;
use crate::edit::walk;
use crate::edit::weaken;
use crate::{Change, Context, dead_code, propagate};

/// Pure instructions only.
pub fn early_cse(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(number(function, context, None))
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(number(function, context, Some(Memory::new(function))))
}

fn number(function: &mut Function, context: &Context, mut memory: Option<Memory>) -> Change {
    let dominators = context.dominators(function);
    let mut expressions = Expressions::new(dominators, function.instruction_count() * 3 / 4);
    let mut changed = false;
    for &block in dominators.preorder() {
        if let Some(memory) = &mut memory {
            memory.enter(function, dominators, block);
        }
        walk(function, &[block], |function, block, value| {
            let effects = context.module.effects(function, value);
            let same = if (effects - Effects::MAY_TRAP).is_empty() {
                propagate::simplify(function, context.types, value).or_else(|| {
                    let earlier =
                        (!function[value].op.is_phi()).then(|| expressions.find_or_add(function, value, block))??;
                    weaken(function, earlier, value).then_some(earlier)
                })
            } else {
                memory.as_mut().and_then(|memory| memory.visit(function, context, block, value, effects))
            };
            if let Some(same) = same {
                if same == value {
                    function.unlink(value)
                } else {
                    function.replace(value, same)
                }
                changed = true;
            }
        });
    }
    Change::instructions_if(dead_code::sweep(function, context.module) || changed)
}
