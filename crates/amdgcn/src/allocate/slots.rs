//! Numbers the spill slots, by a linear scan over the hulls of their live ranges.
//!
//! Slots that one copy fills from consecutive registers, or empties into them, are made consecutive too. One wide access
//! then does for all.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::SecondaryMap;

use super::bundles::Bundles;
use super::spill::WIDEST_ACCESS;
use crate::isa::Opcode;
use crate::machine::{Dword, File, MachineFunction, Reg};

/// How many of the lowest free slots are tried as the start of a run, before the frame grows.
const MOST_TRIES: usize = 64;

/// Bundles that get consecutive slots.
type Run = SmallVec<[u32; WIDEST_ACCESS]>;

/// Returns how many slots it took. The registers that are spilled must have their numbers.
pub fn number(function: &MachineFunction, bundles: &Bundles, file: File, numbers: &mut SecondaryMap<Reg, u32>) -> u32 {
    let slots = bundles.in_file(file);
    if slots.is_empty() {
        return 0;
    }
    let mut runs = if file == File::VectorSlot { wide_runs(function, bundles, numbers) } else { Vec::new() };
    let in_runs: BTreeSet<u32> = runs.iter().flatten().copied().collect();
    runs.extend(slots.iter().filter(|id| !in_runs.contains(id)).map(|&id| smallvec![id]));
    let start_of = |run: &Run| run.iter().map(|&id| bundles.get(id).start()).min().unwrap_or(0);
    runs.sort_by_cached_key(start_of);

    let mut count = 0;
    let mut free = BTreeSet::new();
    let mut in_use = BinaryHeap::<Reverse<(u32, u32)>>::new();
    for run in &runs {
        while let Some(&Reverse((end, slot))) = in_use.peek()
            && end <= start_of(run)
        {
            in_use.pop();
            free.insert(slot);
        }
        let fits = |&first: &u32| (first..first + run.len() as u32).all(|slot| slot >= count || free.contains(&slot));
        let first = free.iter().copied().take(MOST_TRIES).find(fits).unwrap_or(count);
        for (&id, slot) in run.iter().zip(first..) {
            free.remove(&slot);
            count = count.max(slot + 1);
            in_use.push(Reverse((bundles.get(id).end(), slot)));
            for &member in &bundles.get(id).members {
                numbers[member] = slot;
            }
        }
    }
    count
}

/// A slot is in at most one run. Reloads choose first, since they outnumber the stores and are waited for.
fn wide_runs(function: &MachineFunction, bundles: &Bundles, numbers: &SecondaryMap<Reg, u32>) -> Vec<Run> {
    let mut reloads = Vec::new();
    let mut stores = Vec::new();
    let mut survey = |moves: &mut dyn Iterator<Item = (Dword, Dword)>| {
        let mut accesses = [Vec::new(), Vec::new()];
        for (to, from) in moves.filter_map(|(to, from)| Some((to.reg()?, from.reg()?))) {
            match [to, from].map(|reg| function.files[reg] == File::VectorSlot) {
                [false, true] => accesses[0].push((numbers[to], bundles.position_of(from).bundle)),
                [true, false] => accesses[1].push((numbers[from], bundles.position_of(to).bundle)),
                _ => {}
            }
        }
        for (list, found) in [&mut reloads, &mut stores].into_iter().zip(accesses) {
            if found.len() > 1 {
                list.push(found);
            }
        }
    };
    for block in function.blocks.values() {
        for edge in 0..block.predecessors.len() {
            survey(&mut block.phis.iter().map(|phi| (phi.result.into(), phi.inputs[edge])));
        }
        for copy in block.insts.iter().filter(|inst| inst.op == Opcode::Copy) {
            survey(&mut copy.results().iter().copied().zip(copy.operands().iter().copied()));
        }
    }

    let mut runs = Vec::new();
    let mut taken = BTreeSet::new();
    for mut accesses in reloads.into_iter().chain(stores) {
        accesses.sort_unstable_by_key(|&(_, slot)| slot);
        accesses.dedup_by_key(|&mut (_, slot)| slot);
        accesses.retain(|(_, slot)| !taken.contains(slot));
        accesses.sort_unstable();
        let consecutive =
            accesses.chunk_by(|&(value, _), &(next, _)| value + 1 == next).flat_map(|run| run.chunks(WIDEST_ACCESS));
        for run in consecutive.filter(|run| run.len() > 1) {
            runs.push(run.iter().map(|&(_, slot)| slot).collect::<Run>());
            taken.extend(run.iter().map(|&(_, slot)| slot));
        }
    }
    runs
}
