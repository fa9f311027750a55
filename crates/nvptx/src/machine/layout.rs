//! Takes out the branches that are not needed: to a block that only jumps on or returns, and to the next block.

use warpsmith_ir::EntityRef;

use super::{Label, MachineFunction, Opcode, Operand, Word};

/// How many empty blocks in a row a branch skips.
const MOST_HOPS: usize = 8;

pub fn run(function: &mut MachineFunction) {
    skip_empty_blocks(function);
    for index in 0..function.layout.len() {
        let label = function.layout[index];
        let next = function.layout.get(index + 1).copied();
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        match *insts.as_mut_slice() {
            [.., jump] if jump.opcode == Opcode::Bra && function.target(&jump) == next => _ = insts.pop(),
            [.., ref mut branch, jump]
                if [branch.opcode, jump.opcode] == [Opcode::Bra; 2] && function.target(branch) == next =>
            {
                function.uses_mut(branch)[0] = function.uses(&jump)[0];
                if let Some(guard) = &mut branch.guard {
                    guard.when = !guard.when;
                }
                insts.pop();
            }
            [.., ref mut jump] if let Some(target) = function.target(jump) => {
                if let [ret] = *function.blocks[target].insts
                    && ret.opcode == Opcode::Word(Word::Ret)
                {
                    *jump = ret;
                }
            }
            _ => {}
        }
        function.blocks[label].insts = insts;
    }
}

fn skip_empty_blocks(function: &mut MachineFunction) {
    let onward = |function: &MachineFunction, label: Label| match *function.blocks[label].insts {
        [jump] if !function.blocks[label].no_unroll => function.target(&jump),
        _ => None,
    };
    let mut reached = vec![false; function.blocks.len()];
    reached[function.layout[0].index()] = true;
    for rank in 0..function.reverse_postorder.len() {
        let label = function.reverse_postorder[rank];
        let branches = function.blocks[label].insts.iter().rev().take_while(|inst| inst.opcode.is_branch()).count();
        for back in 1..=branches {
            let branch = function.blocks[label].insts[function.blocks[label].insts.len() - back];
            for index in 0..function.uses(&branch).len() {
                let Operand::Label(first) = function.uses(&branch)[index] else { continue };
                let last = std::iter::successors(Some(first), |&at| onward(function, at))
                    .take(MOST_HOPS)
                    .last()
                    .unwrap_or(first);
                function.uses_mut(&branch)[index] = Operand::Label(last);
                reached[last.index()] = true;
            }
        }
    }
    function.layout.retain(|label| reached[label.index()]);
}
