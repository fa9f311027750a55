//! Hoists the cheap, safe instructions of a small branch above it, where value numbering and strength reduction can use
//! them for the code after the branch too. Under divergence a warp often runs the branch anyway.

use warpsmith_ir::{Block, CastOp, Function, Node, Op, Position, Result, Value};

use crate::{Change, Context};

/// Enough for the address of an element of a strided array. What only the branch uses, `sink` moves back.
const MOST_HOISTED: usize = 12;
/// If more than this many instructions stay, the branch is not small.
const MOST_LEFT: usize = 5;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut changed = false;
    for &block in context.dominators(function).reverse_postorder() {
        let Op::Branch { targets: [a, b], .. } = function[function.terminator(block)].op else { continue };
        let leads_to = |arm: Block| {
            (function.predecessors(arm).len() == 1)
                .then(|| function.successors(arm))
                .filter(|next| next.len() == 1)
                .map(|next| next[0])
        };
        let is_empty = |arm: Block| function.first(arm) == function.last(arm);
        let arm = match (leads_to(a), leads_to(b)) {
            (Some(join), _) if join == b => a,
            (_, Some(join)) if join == a => b,
            (Some(x), Some(y)) if x == y && (is_empty(a) || is_empty(b)) => {
                if is_empty(a) {
                    b
                } else {
                    a
                }
            }
            _ => continue,
        };
        for value in hoistable(function, arm) {
            function.move_to(value, Position::Before(function.terminator(block)));
            changed = true;
        }
    }
    Ok(Change::instructions_if(changed))
}

/// Integer and address arithmetic, which takes one instruction and never traps.
fn is_cheap(node: &Node) -> bool {
    (node.ty.is_int() || node.ty.is_pointer())
        && match node.op {
            Op::Binary { op, .. } => !op.is_division(),
            Op::Cast { op, .. } => !matches!(op, CastOp::FpToSi | CastOp::FpToUi),
            op => matches!(op, Op::PtrAdd { .. }),
        }
}

fn hoistable(function: &Function, arm: Block) -> Vec<Value> {
    let mut hoisted = Vec::new();
    let mut left = 0;
    for value in function.instructions(arm) {
        let is_ready = |operand: &Value| function.block_of(*operand) != Some(arm) || hoisted.contains(operand);
        if is_cheap(&function[value]) && function.operands(value).iter().all(is_ready) {
            hoisted.push(value);
        } else {
            left += 1;
        }
        if hoisted.len() > MOST_HOISTED || left > MOST_LEFT {
            return Vec::new();
        }
    }
    hoisted
}
