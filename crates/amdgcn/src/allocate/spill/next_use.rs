//! How far each value is from its next use.
//!
//! Distances follow the layout, and go round the loops that hold the point of view. Leaving a loop counts as a very long
//! way, so whatever a loop does not use is further off than anything that it does. This takes memory in step with the
//! uses, where exact distances for each block would take blocks times values.

use warpsmith_ir::{EntityRef, SecondaryMap};

use crate::machine::liveness::Liveness;
use crate::machine::loops::{Loop, Loops};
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

    /// The last use before a point, and the first at or after it, in the layout.
    fn around(&self, reg: Reg, point: u32) -> [Option<u32>; 2] {
        let uses = &self.uses[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize];
        let (before, after) = uses.split_at(uses.partition_point(|&(_, at)| at < point));
        [before.last(), after.first()].map(|used| used.map(|&(_, at)| at))
    }

    pub fn first_from(&self, reg: Reg, point: u32) -> Option<u32> {
        self.around(reg, point)[1]
    }

    /// From a point of the block `label`.
    pub fn distance(&self, reg: Reg, label: Label, point: u32, loops: &Loops, liveness: &Liveness) -> u64 {
        let [behind, ahead] = self.around(reg, point);
        let depth_of = |around: Option<Loop>| around.map_or(0, |around| around.depth);
        let exits_to =
            |around: Option<Loop>| u64::from(depth_of(loops.innermost(label)) - depth_of(around)) * LOOP_EXIT;
        let to_end = |around: Loop| u64::from(liveness.end(around.last) - point);
        let has_none_ahead = |around: Loop| ahead.is_none_or(|at| at >= liveness.end(around.last));
        let has_none_behind = |around: Loop| behind.is_none_or(|at| at < liveness.start(around.header));

        let (_, using) = loops.split(label, |around| has_none_ahead(around) && has_none_behind(around));
        if let Some(repeated) = using.filter(|&around| has_none_ahead(around) && self.homes[reg] < Some(around.header))
        {
            let start = liveness.start(repeated.header);
            let first = self.first_from(reg, start).expect("the loop has a use");
            return exits_to(using) + to_end(repeated) + u64::from(first - start);
        }
        let (left, within) = loops.split(label, has_none_ahead);
        exits_to(within) + ahead.map_or_else(|| left.map_or(0, to_end) + LOOP_EXIT, |at| u64::from(at - point))
    }
}
