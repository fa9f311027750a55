//! Lets blocks fall through to the next, where a branch would only go there.

use super::{MachineFunction, Opcode, Operand};

pub fn run(function: &mut MachineFunction) {
    for index in 1..function.layout.len() {
        let (label, next) = (function.layout[index - 1], Operand::Label(function.layout[index]));
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        match *insts.as_mut_slice() {
            [.., jump] if jump.opcode == Opcode::Bra && function.uses(&jump) == [next] => _ = insts.pop(),
            [.., ref mut branch, jump]
                if [branch.opcode, jump.opcode] == [Opcode::Bra; 2] && function.uses(branch) == [next] =>
            {
                function.uses_mut(branch)[0] = function.uses(&jump)[0];
                branch.guard.iter_mut().for_each(|guard| guard.when = !guard.when);
                insts.pop();
            }
            _ => {}
        }
        function.blocks[label].insts = insts;
    }
}
