//! Deletes the instructions whose results nothing reads.
//!
//! Selection leaves many: it selects every value, and then lets a user look through it to fold an offset, an
//! extension or a lane.

use warpsmith_ir::EntityRef;

use super::{MachineFunction, Opcode};

pub fn run(function: &mut MachineFunction) {
    let mut read = vec![false; function.classes.len()];
    // A phi's input may come later in the order than the phi, so those count as read from the start.
    for block in function.blocks.values() {
        for phi in block.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi) {
            for reg in function.read_registers(phi) {
                read[reg.index()] = true;
            }
        }
    }
    for rank in (0..function.reverse_postorder.len()).rev() {
        let label = function.reverse_postorder[rank];
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        let mut first_kept = insts.len();
        for index in (0..insts.len()).rev() {
            let inst = insts[index];
            let mut results = function.defs(&inst).iter().filter_map(|def| def.reg());
            if !inst.opcode.is_removable() || results.any(|reg| read[reg.index()]) {
                for reg in function.read_registers(&inst) {
                    read[reg.index()] = true;
                }
                first_kept -= 1;
                insts[first_kept] = inst;
            }
        }
        insts.drain(..first_kept);
        function.blocks[label].insts = insts;
    }
}
