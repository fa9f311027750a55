//! Which variables are live at the edges of blocks, and from that, their live ranges.

use std::ops::Range;

use cranelift_entity::SparseSet;
use smallvec::SmallVec;
use warpsmith_ir::{PrimaryMap, Result, ensure};

use super::{End, Inst, MachineFunction, Var};
use crate::isa::REGISTERS;

/// Far more than the registers hold. Giving up here keeps the sets, and so the time, in step with the code.
const MOST_LIVE: usize = 16 * REGISTERS as usize;

/// One moment of the code: all its reads come before all its writes.
pub trait Point {
    fn for_each_read(&self, visit: impl FnMut(Var));
    fn for_each_write(&self, visit: impl FnMut(Var));
}

impl Point for Inst {
    fn for_each_read(&self, visit: impl FnMut(Var)) {
        self.reads().for_each(visit);
    }

    fn for_each_write(&self, visit: impl FnMut(Var)) {
        self.results.iter().copied().for_each(visit);
    }
}

/// Turns the set that is live after an instruction into the one that is live before it.
pub fn step_back(live: &mut SparseSet<Var>, inst: &Inst) {
    inst.for_each_write(|var| _ = live.remove(var));
    inst.for_each_read(|var| _ = live.insert(var));
}

pub struct Liveness {
    pub live_in: Vec<Vec<Var>>,
    pub live_out: Vec<Vec<Var>>,
}

/// Sorted and disjoint. A position is the gap after a point, or the start of a block.
pub type Ranges = SmallVec<[Range<u32>; 2]>;

impl Liveness {
    /// A loop is left only from its end, so two backward walks are exact: the first finds what each header needs.
    pub fn new(function: &MachineFunction) -> Result<Self> {
        let successors = function.successors();
        let count = function.blocks.len();
        let mut this = Self { live_in: vec![Vec::new(); count], live_out: vec![Vec::new(); count] };
        let mut live = SparseSet::new();
        let has_loop = function.blocks.iter().any(|block| block.end == End::Loop);
        let walks = if has_loop { 2 } else { 1 };
        for _ in 0..walks {
            for (index, block) in function.blocks.iter().enumerate().rev() {
                live.clear();
                for &var in successors[index].iter().flat_map(|&next| &this.live_in[next]) {
                    live.insert(var);
                }
                live.as_slice().clone_into(&mut this.live_out[index]);
                for inst in block.insts.iter().rev() {
                    step_back(&mut live, inst);
                    ensure!(
                        live.len() <= MOST_LIVE,
                        "more values are live at once than the {REGISTERS} registers hold"
                    );
                }
                live.as_slice().clone_into(&mut this.live_in[index]);
            }
        }
        Ok(this)
    }

    /// Where each variable is live in code of the same blocks, and how many positions there are.
    pub fn ranges<P: Point>(&self, vars: usize, blocks: &[&[P]]) -> (PrimaryMap<Var, Ranges>, u32) {
        fn extend(ranges: &mut Ranges, new: Range<u32>) {
            match ranges.last_mut() {
                Some(earliest) if earliest.start <= new.end => earliest.start = earliest.start.min(new.start),
                _ => ranges.push(new),
            }
        }
        let mut all = PrimaryMap::<Var, Ranges>::from_iter(std::iter::repeat_with(Ranges::new).take(vars));
        let positions = blocks.iter().map(|points| points.len() as u32 + 1).sum();
        let mut end = positions;
        for (points, live_out) in blocks.iter().zip(&self.live_out).rev() {
            let start = end - points.len() as u32 - 1;
            for &var in live_out {
                extend(&mut all[var], start..end);
            }
            for (point, position) in points.iter().zip(start + 1..end).rev() {
                point.for_each_write(|var| match all[var].last_mut() {
                    Some(earliest) if earliest.start <= position => earliest.start = position,
                    _ => all[var].push(position..position + 1),
                });
                point.for_each_read(|var| extend(&mut all[var], start..position));
            }
            end = start;
        }
        for ranges in all.values_mut() {
            ranges.reverse();
        }
        (all, positions)
    }
}

/// The checker of machine IR: nothing is read before it is written, and tests stand where control flow wants them.
pub fn verify(function: &MachineFunction) -> Result<()> {
    for (index, block) in function.blocks.iter().enumerate() {
        let tests = block.insts.iter().filter(|inst| inst.is_test()).count();
        let branches = matches!(block.end, End::If | End::Repeat);
        let ends_in_test = block.insts.last().is_some_and(Inst::is_test);
        ensure!(tests == branches.into() && ends_in_test == branches, "block {index} has a test out of place");
    }
    // Too many values is the kernel's fault and no pass's, and scheduling reports it.
    let Ok(liveness) = Liveness::new(function) else { return Ok(()) };
    for &var in &liveness.live_in[0] {
        ensure!(function.vars[var].register.is_some(), "{var} can be read before it is written");
    }
    Ok(())
}
