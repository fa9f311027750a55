//! Forward dataflow over the branches of allocated code, for the passes that put waits between instructions.

use std::collections::BTreeSet;

use warpsmith_ir::{EntityRef, SecondaryMap};

use super::{Inst, Label, MachineFunction};
use crate::processor::Subtarget;

/// What is known at a point, of all the paths that lead to it.
pub trait State: Clone + PartialEq {
    /// What must be waited for.
    type Wait: Clone;

    fn join(&mut self, other: &Self);

    /// Goes past an instruction, and returns the wait that it takes to have come before it.
    fn step(&mut self, inst: &Inst, subtarget: Subtarget) -> Option<Self::Wait>;
}

/// For each block, its waits, each with the index of the instruction that it precedes.
pub fn waits<S: State>(function: &MachineFunction, start: S) -> SecondaryMap<Label, Vec<(usize, S::Wait)>> {
    let mut states = SecondaryMap::<Label, Option<S>>::new();
    let mut waits = SecondaryMap::<Label, Vec<_>>::new();
    let mut pending = BTreeSet::from([Label::new(0)]);
    states[Label::new(0)] = Some(start);
    while let Some(label) = pending.pop_first() {
        let block = &function.blocks[label];
        let mut state = states[label].clone().expect("a path has reached it");
        let steps = block.insts.iter().map(|inst| state.step(inst, function.subtarget));
        waits[label].clear();
        waits[label].extend(steps.enumerate().filter_map(|(index, wait)| Some((index, wait?))));
        for &next in block.exit.targets() {
            let before = states[next].clone();
            states[next].get_or_insert_with(|| state.clone()).join(&state);
            if states[next] != before {
                pending.insert(next);
            }
        }
    }
    waits
}
