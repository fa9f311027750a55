//! Replaces phis by copies at the ends of their predecessors, with no splitting of edges.
//!
//! Where no edge comes back to the block, nothing can still need a phi's old value, and the predecessors write it
//! directly. In a loop header they write a second register, which the header copies: so a value that leaves the loop
//! is not lost, and phis that swap need no care.

use warpsmith_ir::EntityRef;

use super::{MachineFunction, Opcode, Operand};

pub fn run(function: &mut MachineFunction) {
    let ranks = function.ranks(&function.reverse_postorder);
    for label in function.blocks.keys() {
        let predecessors = std::mem::take(&mut function.blocks[label].predecessors);
        let is_header = predecessors.iter().any(|from| ranks[from.index()] >= ranks[label.index()]);
        let count = function.blocks[label].insts.iter().take_while(|inst| inst.opcode == Opcode::Phi).count();
        for index in 0..count {
            let phi = function.blocks[label].insts[index];
            let result = function.defs(&phi)[0].reg().expect("a phi defines a register");
            let incoming = if is_header { function.classes.push(function.classes[result]) } else { result };
            for (edge, &from) in predecessors.iter().enumerate() {
                let input = function.uses(&phi)[edge];
                // Selection marks an undefined input by the phi's own register; in a header that is a real input too.
                if input == Operand::Reg(result) && ranks[from.index()] < ranks[label.index()]
                    || predecessors[..edge].last() == Some(&from)
                {
                    continue;
                }
                let copy = function.copy(incoming, input);
                let insts = &mut function.blocks[from].insts;
                let branches = insts.iter().rev().take_while(|inst| inst.opcode.is_branch()).count();
                insts.insert(insts.len() - branches, copy);
            }
            if is_header {
                function.blocks[label].insts[index] = function.copy(result, incoming.into());
            }
        }
        if !is_header {
            function.blocks[label].insts.drain(..count);
        }
    }
}
