//! A warp's `wgmma` operations that it has not waited for.
//!
//! Each takes effect when it is issued, because compilers copy accumulators that are in flight and leave it to ptxas to
//! coalesce the copies. What would be wrong on a GPU is a fault instead: any other use of an accumulator between its
//! commit and its wait, and a multiplicand in shared memory that has changed by then. A use before the commit is let pass,
//! since stock Triton has one for `max_num_imprecise_acc`.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::step::Step;
use crate::ptx::program::{Access, Control, Dst, Instruction, Op, Slot, Src};
use crate::ptx::units::shared_matrix::{CHUNK, Chunk};
use crate::runtime::{FaultKind, Space};

struct Product {
    group: u64,
    site: u32,
    /// What it read of shared memory.
    chunks: Vec<(u64, Chunk)>,
}

#[derive(Default)]
pub(super) struct Products {
    /// The number of the open group, which is how many have been committed.
    open_group: u64,
    in_flight: VecDeque<Product>,
    /// The group that must complete before each register may be used, by its frame and slot.
    accumulators: FxHashMap<(usize, Slot), u64>,
}

impl Products {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.accumulators.is_empty()
    }

    /// Follows an instruction that is about to run in `frame`.
    pub fn check(&mut self, frame: usize, instruction: &Instruction) -> Result<(), FaultKind> {
        let awaited = |accumulators: &FxHashMap<_, u64>, srcs: &[Src]| {
            let group_of = |src: &Src| match *src {
                Src::Slot(slot) => accumulators.get(&(frame, slot)).copied(),
                Src::Constant(_) => None,
            };
            srcs.iter().filter_map(group_of).max()
        };
        let is_committed = |group: Option<u64>| group.is_some_and(|group| group < self.open_group);
        let is_early = match &instruction.op {
            Op::Compute(assignments) => assignments.iter().any(|assignment| {
                let group = awaited(&self.accumulators, &assignment.srcs);
                match group.filter(|_| instruction.is_copy) {
                    Some(group) => self.accumulators.insert((frame, assignment.dst.slot), group),
                    None => self.accumulators.remove(&(frame, assignment.dst.slot)),
                };
                is_committed(group) && !instruction.is_copy
            }),
            Op::Access(Access::Load { dsts, .. }) => {
                for dst in dsts {
                    self.accumulators.remove(&(frame, dst.slot));
                }
                false
            }
            Op::Access(Access::Store { srcs, .. }) => is_committed(awaited(&self.accumulators, srcs)),
            Op::Access(Access::Atomic(atomic)) => is_committed(awaited(&self.accumulators, &atomic.operands)),
            Op::Control(Control::Collective(collective)) => is_committed(awaited(&self.accumulators, &collective.srcs)),
            _ => false,
        };
        match is_early {
            true => Err(FaultKind::MissingWait("an accumulator is used before `wgmma.wait_group` covers it".into())),
            false => Ok(()),
        }
    }
}

impl Step<'_, '_> {
    pub fn begin_product(&mut self, accumulators: &[Dst], chunks: Vec<(u64, Chunk)>) {
        let products = &mut *self.products;
        let group = products.open_group;
        products.accumulators.extend(accumulators.iter().map(|dst| ((self.frame_index, dst.slot), group)));
        products.in_flight.push_back(Product { group, site: self.machine.memory.site, chunks });
    }

    pub fn commit_products(&mut self) {
        self.products.open_group += 1;
    }

    /// Completes all but the `pending` newest groups.
    pub fn wait_for_products(&mut self, pending: u64) -> Result<(), FaultKind> {
        let first_pending = self.products.open_group.saturating_sub(pending);
        self.products.accumulators.retain(|_, group| *group >= first_pending);
        while let Some(product) = self.products.in_flight.pop_front_if(|product| product.group < first_pending) {
            for (address, chunk) in product.chunks {
                if self.machine.memory.read(0, Space::Shared, address, CHUNK, 1)? != chunk {
                    self.units.failed_site = Some(product.site);
                    return Err(FaultKind::MissingWait(format!(
                        "shared memory at {address:#x} changed before `wgmma.wait_group` covered this read of it"
                    )));
                }
            }
        }
        Ok(())
    }
}
