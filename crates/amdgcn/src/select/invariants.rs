//! Constants and symbols' addresses exist only once selection needs them in registers, so no pass on the IR can take them
//! out of a loop. The first few scalar ones of each loop are put before it here.

use super::alu::pair_of;
use super::{Pair, Selector};
use crate::isa::{Opcode, Traits};
use crate::machine::{Dword, File, Inst, Mods};

const MOST_HOISTED: usize = 10;

/// An instruction with its operand, and its result.
pub type Hoisted = ((Opcode, Mods, Pair), Pair);

impl Selector<'_> {
    /// The result of a scalar instruction whose operand, if it has one, is constant; `None` if it must be computed in place.
    pub(super) fn before_loop(&mut self, op: Opcode, mods: Mods, operand: &[Dword], dwords: usize) -> Option<Pair> {
        let loops = self.context.loops(self.function);
        let header = loops.header(loops.of(self.block)?);
        let key = (op, mods, pair_of(operand));
        let known = self.reuse.hoisted.entry(header).or_default();
        if let Some(&(_, result)) = known.iter().find(|(other, _)| *other == key) {
            return Some(result);
        }
        let before = self.plan.label(self.context.dominators(self.function).parent(header)?);
        // Few registers outlive a call.
        if known.len() == MOST_HOISTED
            || self.machine.frame.makes_calls
            || op.has(Traits::WRITES_SCC) && self.machine.blocks[before].exit.reads_scc()
        {
            return None;
        }
        let result = self.fresh_row(File::Scalar, dwords);
        self.machine.blocks[before].insts.push(Inst::new(op, mods, &[&result], &[operand][..operand.len().min(1)]));
        self.reuse.hoisted.entry(header).or_default().push((key, pair_of(&result)));
        Some(pair_of(&result))
    }
}
