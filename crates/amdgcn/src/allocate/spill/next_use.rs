//! How far each value is from its next use.
//!
//! Distances follow the layout, and go round the loops that hold the point of view. Leaving a loop counts as a very long
//! way, so whatever a loop does not use is further off than anything that it does. This takes memory in step with the
//! uses, where exact distances for each block would take blocks times values.

use warpsmith_ir::{EntityRef, SecondaryMap};

use crate::machine::liveness::Liveness;
use crate::machine::loops::Loops;
use crate::machine::{File, Inst, Label, MachineFunction, Reg};

/// Longer than any loop, and short enough that many can be added up.
const LOOP_EXIT: u64 = 1 << 32;

pub struct NextUses {
    /// Each use in the file as its register and point, in order.
    uses: Vec<(Reg, u32)>,
    /// Where each register's uses start.
    starts: Vec<u32>,
    /// The block that defines each register.
    pub homes: SecondaryMap<Reg, Option<Label>>,
}

impl NextUses {
    pub fn of(function: &MachineFunction, liveness: &Liveness, file: File) -> Self {
        let mut uses = Vec::new();
        let mut homes = SecondaryMap::with_capacity(function.files.len());
        for (label, block) in &function.blocks {
            for phi in &block.phis {
                homes[phi.result] = Some(label);
                let edges = phi.inputs.iter().zip(&block.predecessors);
                uses.extend(edges.filter_map(|(input, &from)| Some((input.reg()?, liveness.end(from) - 1))));
            }
            for (index, inst) in block.insts.iter().enumerate() {
                uses.extend(inst.uses().map(|reg| (reg, liveness.point(label, index))));
            }
            for reg in block.insts.iter().flat_map(Inst::defs) {
                homes[reg] = Some(label);
            }
        }
        uses.retain(|&(reg, _)| function.files[reg] == file);
        uses.sort_unstable();
        let mut starts = vec![0; function.files.len() + 1];
        for &(reg, _) in &uses {
            starts[reg.index() + 1] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        Self { uses, starts, homes }
    }

    /// The first use at or after a point, in the layout.
    pub fn first_from(&self, reg: Reg, point: u32) -> Option<u32> {
        let uses = &self.uses[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize];
        uses.get(uses.partition_point(|&(_, at)| at < point)).map(|&(_, at)| at)
    }

    /// From a point of the block `label`.
    pub fn distance(&self, reg: Reg, label: Label, mut point: u32, loops: &Loops, liveness: &Liveness) -> u64 {
        let mut travelled = 0;
        for around in loops.around(label) {
            let start = liveness.start(around.header);
            let end = liveness.end(around.last);
            if let Some(ahead) = self.first_from(reg, point).filter(|&at| at < end) {
                return travelled + u64::from(ahead - point);
            }
            travelled += u64::from(end - point);
            let is_invariant = self.homes[reg] < Some(around.header);
            if is_invariant && let Some(behind) = self.first_from(reg, start).filter(|&at| at < end) {
                return travelled + u64::from(behind - start);
            }
            travelled += LOOP_EXIT;
            point = end;
        }
        travelled + self.first_from(reg, point).map_or(LOOP_EXIT, |ahead| u64::from(ahead - point))
    }
}
