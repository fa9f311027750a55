//! What each loop reads from outside, and its peak demand. A loop takes over what was found of those within it.

use warpsmith_ir::SecondaryMap;

use crate::machine::liveness::Liveness;
use crate::machine::loops::Loops;
use crate::machine::{File, Label, MachineFunction, Reg};

#[derive(Clone)]
pub struct LoopUse {
    last: Label,
    /// The values of the file that are defined before the loop and read in it, in order.
    pub invariants: Vec<Reg>,
    pub peak: u32,
}

/// By each loop's header.
pub fn survey(
    function: &MachineFunction,
    liveness: &Liveness,
    loops: &Loops,
    file: File,
    homes: &SecondaryMap<Reg, Option<Label>>,
    demand: &[u32],
) -> SecondaryMap<Label, Option<LoopUse>> {
    let mut surveyed = SecondaryMap::<Label, Option<LoopUse>>::new();
    for current in loops.all() {
        let mut invariants = Vec::new();
        let mut peak = 0;
        let mut label = current.header;
        while label <= current.last {
            let block = &function.blocks[label];
            let phi_inputs = block.phis.iter().flat_map(|phi| phi.inputs.iter().zip(&block.predecessors));
            invariants
                .extend(phi_inputs.filter(|&(_, &from)| from >= current.header).filter_map(|(input, _)| input.reg()));
            if let Some(inner) = &surveyed[label] {
                invariants.extend(&inner.invariants);
                peak = peak.max(inner.peak);
                label = inner.last;
            } else {
                invariants.extend(block.insts.iter().flat_map(|inst| inst.uses()));
                let points = liveness.start(label) as usize..liveness.end(label) as usize;
                peak = demand[points].iter().copied().fold(peak, u32::max);
            }
            label = Label::from_u32(label.as_u32() + 1);
        }
        invariants.retain(|&reg| function.files[reg] == file && homes[reg] < Some(current.header));
        invariants.sort_unstable();
        invariants.dedup();
        surveyed[current.header] = Some(LoopUse { last: current.last, invariants, peak });
    }
    surveyed
}
