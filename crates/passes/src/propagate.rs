//! Folds what follows from values that have just been replaced: their users, the branches on those, and the blocks
//! that no longer run. The rest of the function stays as it is.

use warpsmith_ir::{Block, EntitySet, Function, Node, Op, Types, Value, fold, reverse_postorder};

use crate::Change;

/// Follows the aliases that [`Function::replace`] has left.
pub fn replacements(function: &mut Function, types: &Types) -> Change {
    let mut change = Change::Instructions;
    let mut lost_an_edge = EntitySet::new();
    // A second round is needed only when a dead loop hid that a phi has one input left.
    loop {
        let mut folded_a_branch = false;
        for block in reverse_postorder(function) {
            if block != function.entry() && function.predecessors(block).is_empty() {
                lost_an_edge.extend(function.successors(block).iter().copied());
                function.remove_terminator(block);
                function.terminate(block, Op::Unreachable);
                continue;
            }
            let mut cursor = function.first(block);
            while let Some(value) = cursor {
                cursor = function.next(value);
                let replaced = |&operand: &Value| matches!(function[operand].op, Op::Alias(_));
                if !(function.operands(value).iter().any(replaced)
                    || cursor.is_none()
                    || function[value].op.is_phi() && lost_an_edge.contains(block))
                {
                    continue;
                }
                function.resolve_operands(value);
                if let Some(target) = taken_target(function, &function[value]) {
                    lost_an_edge.extend(function.successors(block).iter().copied());
                    function.keep_only_edge(block, target);
                    folded_a_branch = true;
                } else if let Some(simpler) = simplify(function, types, value) {
                    function.replace(value, simpler);
                }
            }
        }
        if !folded_a_branch {
            return change;
        }
        change = Change::ControlFlow;
        let edges_before: Vec<(Block, usize)> =
            function.blocks().map(|b| (b, function.predecessors(b).len())).collect();
        function.remove_unreachable_blocks();
        lost_an_edge.extend(
            edges_before.iter().filter(|&&(b, edges)| function.predecessors(b).len() < edges).map(|&(block, _)| block),
        );
    }
}

/// An existing value that an instruction equals: by folding, or because it is a phi with one distinct input.
pub fn simplify(function: &mut Function, types: &Types, value: Value) -> Option<Value> {
    let node = function[value];
    if node.op.is_phi() {
        let mut inputs = function.operands(value).iter().copied().filter(|&input| input != value);
        let first = inputs.next()?;
        return inputs.all(|input| input == first).then_some(first);
    }
    fold::simplify(function, types, &node).filter(|&simpler| simpler != value)
}

/// Where a branch or switch on a constant goes.
pub fn taken_target(function: &Function, node: &Node) -> Option<Block> {
    match node.op {
        Op::Branch { cond, targets } if function.is_undefined(cond) => Some(targets[1]),
        Op::Branch { cond, targets: [if_true, if_false] } => {
            Some(if function.bits(cond)? == 0 { if_false } else { if_true })
        }
        Op::Switch { args, .. } => {
            let (tested, cases) = function.list(&args).split_first()?;
            matches!(function[*tested].op, Op::Scalar(_) | Op::Wide(_))
                .then(|| function.targets_of(node)[cases.iter().position(|case| case == tested).map_or(0, |at| at + 1)])
        }
        _ => None,
    }
}
