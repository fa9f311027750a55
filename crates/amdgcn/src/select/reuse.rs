//! Finds again what selection has emitted lately. Constants, extensions and parts of addresses exist only from here on, so
//! no pass on the IR can share them.

use rustc_hash::FxHashMap;
use warpsmith_ir::Block;

use super::invariants::Hoisted;
use super::{Pair, Selector};
use crate::isa::{Opcode, Traits};
use crate::machine::{Dword, Mods};

/// How many instructions after its last use a result is still worth keeping in a register, rather than computing again.
pub const REUSE_DISTANCE: usize = 96;
/// How many instructions back an operand's definition is looked for. Fusing with it keeps its own operands alive that long.
const FUSION_DISTANCE: usize = 16;

pub type Computation = (Opcode, Mods, [Dword; 5]);

#[derive(Clone, Copy)]
struct Computed {
    results: [Pair; 2],
    block: Block,
    /// The position at which it was last asked for.
    last_use: usize,
}

#[derive(Default)]
pub struct Reuse {
    computed: FxHashMap<Computation, Computed>,
    /// How many instructions the blocks before this one have.
    earlier_insts: usize,
    /// The constants and addresses that have been computed before each loop, by its header.
    pub(super) hoisted: FxHashMap<Block, Vec<Hoisted>>,
}

impl Reuse {
    pub fn pass_block(&mut self, inst_count: usize) {
        self.earlier_insts += inst_count;
    }

    /// No result from before this point is used again: keeping it would cost too much, or its value may have changed.
    pub fn fence(&mut self) {
        self.computed.clear();
    }
}

/// Whether the result holds only for the lanes that are running, or for what a register of the hardware holds now.
fn is_local((op, _, operands): &Computation) -> bool {
    op.has(Traits::CROSS_LANE)
        || op.result_kinds().iter().any(|kind| kind.is_mask())
        || operands.iter().any(|dword| dword.physical().is_some())
}

impl Selector<'_> {
    fn position(&self) -> usize {
        self.reuse.earlier_insts + self.insts.len()
    }

    /// Another block's result serves if all of this block's lanes have just run that one. It is never carried into a loop,
    /// where it would take a register for the whole of it.
    pub(super) fn reused(&mut self, computation: &Computation) -> Option<[Pair; 2]> {
        let here = self.position();
        let earlier =
            self.reuse.computed.get_mut(computation).filter(|earlier| here <= earlier.last_use + REUSE_DISTANCE)?;
        if earlier.block != self.block {
            let loops = self.context.loops(self.function);
            let is_available = loops.of(earlier.block) == loops.of(self.block)
                && self.context.dominators(self.function).dominates(earlier.block, self.block);
            if !is_available || is_local(computation) {
                return None;
            }
        }
        earlier.last_use = here;
        Some(earlier.results)
    }

    pub(super) fn remember(&mut self, computation: Computation, results: [Pair; 2]) {
        let here = self.position();
        // In a huge function the table would outgrow the cache.
        if self.reuse.computed.len() == self.reuse.computed.capacity() && self.reuse.computed.len() > 8 * REUSE_DISTANCE
        {
            self.reuse.computed.retain(|_, earlier| here <= earlier.last_use + REUSE_DISTANCE);
        }
        self.reuse.computed.insert(computation, Computed { results, block: self.block, last_use: here });
    }

    /// The two operands of the instruction that has just defined a dword, if it is an `op` and they are still the same.
    pub(super) fn recent_operands(&self, dword: Dword, op: Opcode) -> Option<Pair> {
        let mut recent = self.insts.iter().rev().take(FUSION_DISTANCE);
        let operands: Pair = recent
            .find(|inst| inst.op == op && inst.results() == [dword] && inst.mods == Mods::default())?
            .operands()
            .try_into()
            .ok()?;
        operands
            .iter()
            .all(|operand| operand.physical().is_none())
            .then_some(operands)
            .filter(|_| dword.reg().is_some())
    }
}
