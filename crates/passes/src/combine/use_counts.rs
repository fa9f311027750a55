//! How many live instructions use each value, kept roughly right while they are rewritten. The counts decide only
//! whether a rewrite pays, never whether it is correct.

use warpsmith_ir::{Function, Module, SecondaryMap, Value};

pub struct UseCounts {
    counts: SecondaryMap<Value, u32>,
    pending: Vec<Value>,
}

impl UseCounts {
    pub fn new(function: &Function) -> Self {
        let mut counts = function.use_counts();
        counts.resize(function.value_count() + function.value_count() / 4);
        Self { counts, pending: Vec::new() }
    }

    #[inline]
    pub fn of(&self, value: Value) -> u32 {
        self.counts[value]
    }

    /// Counts the uses by the instructions made since there were `count` values.
    pub fn add_new(&mut self, function: &Function, count: usize) {
        for new in function.values_since(count) {
            for &operand in function.operands(new) {
                self.counts[operand] += 1;
            }
        }
    }

    /// Hands the uses of `old` to `new`, and takes back those of whatever that leaves dead.
    pub fn retire(&mut self, function: &Function, module: &Module, old: Value, new: Value) {
        let moved = std::mem::take(&mut self.counts[old]);
        self.counts[new] = self.counts[new].saturating_add(moved);
        self.pending.push(old);
        while let Some(dead) = self.pending.pop() {
            for operand in function.operands(dead).iter().map(|&operand| function.resolve(operand)) {
                let Some(left) = self.counts[operand].checked_sub(1) else { continue };
                self.counts[operand] = left;
                if left == 0 && function.block_of(operand).is_some() && !module.effects(function, operand).must_stay() {
                    self.pending.push(operand);
                }
            }
        }
    }
}
