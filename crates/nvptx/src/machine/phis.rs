//! Replaces phis by copies at the ends of their predecessors.
//!
//! Where no edge comes back to the block, nothing can still need a phi's old value, and the predecessors write it
//! directly. In a loop header they write a second register, which the header copies: so a value that leaves the loop
//! is not lost, and phis that swap need no care.
//!
//! An edge gets a block for its copies only where they would overwrite an asynchronous result that the other edge
//! needs in the same register.

use warpsmith_ir::EntityRef;

use super::{Label, MachineBlock, MachineFunction, Opcode, Operand, in_flight};

pub fn run(function: &mut MachineFunction) {
    if !function.asynchronous.is_empty() {
        in_flight::follow_copies(function);
        split_asynchronous_edges(function);
    }
    let ranks = function.ranks(&function.reverse_postorder);
    for label in function.blocks.keys() {
        let predecessors = std::mem::take(&mut function.blocks[label].predecessors);
        let is_header = predecessors.iter().any(|from| ranks[from.index()] >= ranks[label.index()]);
        let count = function.blocks[label].insts.iter().take_while(|inst| inst.opcode == Opcode::Phi).count();
        for index in 0..count {
            let phi = function.blocks[label].insts[index];
            let result = function.defs(&phi)[0].reg().expect("a phi defines a register");
            let incoming = if is_header { function.classes.push(function.classes[result]) } else { result };
            if function.asynchronous.contains(result) {
                function.asynchronous.insert(incoming);
            }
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

fn split_asynchronous_edges(function: &mut MachineFunction) {
    let ranks = function.ranks(&function.reverse_postorder);
    let mut following = vec![Vec::new(); function.blocks.len()];
    for from in function.reverse_postorder.clone() {
        let [.., first, second] = function.blocks[from].insts[..] else { continue };
        let Some(targets) = function.target(&first).zip(function.target(&second)) else { continue };
        let inputs = [targets.0, targets.1].map(|to| asynchronous_inputs(function, from, to));
        if inputs[0] == inputs[1] {
            continue;
        }
        for ((branch, to), inputs) in [(first, targets.0), (second, targets.1)].into_iter().zip(inputs) {
            let is_back_edge = ranks[to.index()] <= ranks[from.index()];
            if inputs.is_empty() || is_back_edge {
                continue;
            }
            let jump = function.inst(Opcode::Bra, &[], &[Operand::Label(to)]);
            let middle = function.blocks.push(MachineBlock { insts: vec![jump], ..MachineBlock::default() });
            function.uses_mut(&branch)[0] = Operand::Label(middle);
            for predecessor in function.blocks[to].predecessors.iter_mut().filter(|label| **label == from) {
                *predecessor = middle;
            }
            following[from.index()].push(middle);
        }
    }
    for order in [&mut function.layout, &mut function.reverse_postorder] {
        *order = order.iter().flat_map(|label| [label].into_iter().chain(&following[label.index()])).copied().collect();
    }
}

/// What the phis of asynchronous results take on an edge.
fn asynchronous_inputs(function: &MachineFunction, from: Label, to: Label) -> Vec<Operand> {
    let block = &function.blocks[to];
    let phis = block.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi);
    let phis = phis.filter(|phi| function.defs(phi)[0].reg().is_some_and(|reg| function.asynchronous.contains(reg)));
    let mut edge = None;
    let mut find_edge = || *edge.get_or_insert_with(|| block.predecessors.iter().position(|&label| label == from));
    phis.filter_map(|phi| Some(function.uses(phi)[find_edge()?])).collect()
}
