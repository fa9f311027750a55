//! Turns a branch with two arms into one with one, where the other does little but set what the first overwrites.
//!
//! That is the usual fate of a phi's copies. Above the branch they fill spare slots, and save an `ELSE` and a clause.

use warpsmith_ir::Result;

use super::liveness::Liveness;
use super::{Block, End, Inst, MachineFunction, Op, Var};
use crate::isa::AluOp;

/// The most operations to lift out of an arm, other than copies: what one bundle's vector slots hold.
const MOST_OPERATIONS: usize = 4;

pub fn run(function: &mut MachineFunction) -> Result<()> {
    if !function.blocks.iter().any(|block| block.end == End::Else) {
        return Ok(());
    }
    let successors = function.successors();
    let liveness = Liveness::new(function)?;
    let blocks = &mut function.blocks;
    for branch in 0..blocks.len() {
        let (End::If, &[first, second]) = (blocks[branch].end, &successors[branch][..]) else { continue };
        let test = blocks[branch].insts.last().expect("a branch has a test");
        let can_lift = |arm: usize, other: usize| {
            let insts = &blocks[arm].insts;
            let is_needed = |var: &Var| liveness.live_in[other].contains(var) || test.reads().any(|read| read == *var);
            let operations = insts.iter().filter(|inst| !matches!(inst.op, Op::Alu(AluOp::Move) | Op::Undefine));
            let is_harmless = |inst: &Inst| inst.is_speculable() && !inst.results.iter().any(is_needed);
            operations.count() <= MOST_OPERATIONS && insts.iter().all(is_harmless)
        };
        let Op::Alu(tested) = test.op else { unreachable!("a test is an ALU operation") };
        let (lifted, inverse) = match (blocks[first].end, blocks[second].end, tested.inverse()) {
            (_, End::Join, _) if can_lift(second, first) => (second, None),
            (End::Else, _, inverse @ Some(_)) if can_lift(first, second) => (first, inverse),
            _ => continue,
        };
        let mut test = blocks[branch].insts.pop().expect("a branch has a test");
        match inverse {
            None => blocks[second - 1].end = End::Join,
            Some((op, swaps)) => {
                test.op = Op::Alu(op);
                if swaps {
                    test.sources.swap(0, 1);
                }
            }
        }
        let arm = std::mem::replace(&mut blocks[lifted], Block { insts: Vec::new(), end: End::Next });
        blocks[branch].insts.extend(arm.insts.into_iter().chain([test]));
    }
    Ok(())
}
