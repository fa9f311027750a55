//! Moves a pure instruction down into the branch that has all its uses, so that other paths skip it and its result is
//! not kept alive across the decision. It never moves into a loop.
//!
//! One backward pass: each instruction settles after its users, and then tells its operands where they are needed.

use warpsmith_ir::{Block, Effects, EntityRef, Function, Op, PackedOption, Result, Value};

use crate::{Change, Context};

/// How many levels of the dominator tree a search climbs.
const MOST_LEVELS: usize = 32;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    sink(function, context, false)
}

/// Also moves a load into the branch just below it, if nothing between them has any effect but to read.
pub fn with_loads(function: &mut Function, context: &Context) -> Result<Change> {
    sink(function, context, true)
}

fn sink(function: &mut Function, context: &Context, takes_loads: bool) -> Result<Change> {
    let dominators = context.dominators(function);
    let loops = context.loops(function);
    if dominators.preorder().len() == 1 {
        return Ok(Change::Nothing);
    }
    let ancestors =
        |block: Block| std::iter::successors(Some(block), |&block| dominators.parent(block)).take(MOST_LEVELS);
    // The lowest block that dominates all the uses seen so far.
    let mut needed_in = vec![PackedOption::<Block>::default(); function.value_count()];
    let note_use = |function: &Function, needed_in: &mut [PackedOption<Block>], value: Value, block: Block| {
        let (Some(home), so_far) = (function.block_of(value), &mut needed_in[value.index()]) else { return };
        let common = so_far
            .expand()
            .map_or(Some(block), |so_far| ancestors(so_far).find(|&above| dominators.dominates(above, block)));
        *so_far = common.unwrap_or(home).into();
    };
    for &block in dominators.preorder() {
        for phi in function.phis(block) {
            let inputs = function.operands(phi).iter().zip(function.predecessors(block));
            for (&input, &from) in inputs {
                note_use(function, &mut needed_in, input, from);
            }
        }
    }
    let mut changed = false;
    for &home in dominators.reverse_postorder().iter().rev() {
        let mut cursor = function.last(home);
        let mut is_quiet = takes_loads;
        while let Some(value) = cursor.filter(|&value| !function[value].op.is_phi()) {
            cursor = function.previous(value);
            let is_branch_arm = |&block: &Block| {
                matches!(*function.predecessors(block), [from] if function.successors(from).len() > 1)
                    && loops.of(block) == loops.of(home)
            };
            let effects = || context.module.effects(function, value);
            is_quiet = is_quiet
                && (function[value].op.is_terminator() || (Effects::READS | Effects::MAY_TRAP).contains(effects()));
            let arm = needed_in[value.index()].expand().filter(|&lowest| lowest != home).and_then(|lowest| {
                let mut way = ancestors(lowest).take_while(|&block| block != home);
                match function[value].op {
                    _ if effects().is_empty() => way.find(is_branch_arm),
                    Op::Load { .. } if is_quiet => {
                        way.find(|arm| is_branch_arm(arm) && function.predecessors(*arm) == [home])
                    }
                    _ => None,
                }
            });
            if let Some(arm) = arm {
                function.move_to(value, function.start_of(arm));
                changed = true;
            }
            function
                .operands(value)
                .iter()
                .for_each(|&operand| note_use(function, &mut needed_in, operand, arm.unwrap_or(home)));
        }
    }
    Ok(Change::instructions_if(changed))
}
