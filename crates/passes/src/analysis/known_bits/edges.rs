//! What the branch before an edge says of a phi's input. This gives a loop's counter its upper bound.

use warpsmith_ir::{BinaryOp, Function, IntPredicate, Op, Value};

use super::{Known, KnownBits};

/// The comparison of a phi's input that holds whenever its edge is taken, and what it is compared with.
fn test_on_edge(function: &Function, phi: Value, edge: usize) -> Option<(IntPredicate, Value)> {
    let block = function.block_of(phi)?;
    let from = *function.predecessors(block).get(edge)?;
    let Op::Branch { cond, targets } = function[function.last(from)?].op else { return None };
    let Op::ICmp { pred, args: [tested, limit] } = function[function.resolve(cond)].op else { return None };
    let pred = match targets.map(|target| target == block) {
        [true, false] => pred,
        [false, true] => pred.inverse(),
        _ => return None,
    };
    (function.resolve(tested) == function.resolve(function.operands(phi)[edge]))
        .then(|| (pred, function.resolve(limit)))
}

impl KnownBits<'_> {
    /// No less than a phi's input whenever its edge is taken. `input` is what is known of that everywhere.
    pub(super) fn bound_on_edge(
        &mut self,
        function: &Function,
        phi: Value,
        edge: usize,
        input: Known,
        depth: u32,
    ) -> Option<u64> {
        let ty = Some(function.ty(phi)).filter(|ty| ty.is_int())?;
        let (pred, limit) = test_on_edge(function, phi, edge)?;
        if pred == IntPredicate::Ne {
            return self.bound_short_of(function, phi, edge, function.bits(limit)?, depth);
        }
        let is_strict = match pred.unsigned() {
            IntPredicate::Ult => true,
            IntPredicate::Ule => false,
            _ => return None,
        };
        let limit = self.at_depth(function, limit, depth);
        let readings_agree = input.fits(ty.lane_bits() - 1) && limit.fits(ty.lane_bits() - 1);
        (!pred.is_signed() || readings_agree).then(|| limit.max.saturating_sub(is_strict.into()))
    }

    /// A counter that starts below `end`, steps by one and stops there never reaches it.
    fn bound_short_of(&mut self, function: &Function, phi: Value, edge: usize, end: u64, depth: u32) -> Option<u64> {
        let (next, start) = match *function.operands(phi) {
            [first, second] if edge == 0 => (first, second),
            [first, second] => (second, first),
            _ => return None,
        };
        let Op::Binary { op: BinaryOp::Add, args: [base, step] } = function[function.resolve(next)].op else {
            return None;
        };
        let counts_up = function.resolve(base) == phi && function.bits(function.resolve(step)) == Some(1);
        (counts_up && self.at_depth(function, start, depth).max < end).then(|| end - 1)
    }
}
