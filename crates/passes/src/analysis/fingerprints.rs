//! Remembers the instructions that no rule of `instcombine` applied to, so that its next run passes them by.
//!
//! A rule sees an instruction, what it is computed from, which of those have one use, and the facts of its block. A
//! *fingerprint* hashes all that, and an instruction whose fingerprint is as it was would be left alone again. A stale or
//! colliding fingerprint can only lose a rewrite.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use warpsmith_ir::{Block, Dominators, EntityRef, Function, Op, Value};

/// By value. Zero for one that has not been visited.
#[derive(Default)]
pub struct Fingerprints(Vec<u64>);

/// What a rule sees besides an instruction and its operands.
pub struct Surroundings<'a> {
    pub dominators: &'a Dominators,
    pub block: Block,
    pub facts: u64,
    pub has_one_use: bool,
}

impl Fingerprints {
    #[inline]
    pub fn recorded(&self, value: Value) -> u64 {
        self.0.get(value.index()).copied().unwrap_or(0)
    }

    #[inline]
    pub fn compute(&self, function: &Function, value: Value, around: &Surroundings) -> u64 {
        let node = &function[value];
        let mut hasher = FxHasher::default();
        (around.facts, around.has_one_use, node.flags).hash(&mut hasher);
        if let Op::ICmp { pred, .. } = node.op {
            pred.hash(&mut hasher);
        }
        for (index, &operand) in function.operands(value).iter().enumerate() {
            // What comes round a loop depends on this fingerprint, so with it none would ever repeat.
            let comes_round = node.op.is_phi()
                && around.dominators.dominates(around.block, function.predecessors(around.block)[index]);
            let inner = if comes_round { 0 } else { self.recorded(operand) };
            hasher.write_u64(inner ^ u64::from(operand.as_u32()));
        }
        hasher.finish() | 1
    }

    #[inline]
    pub fn record(&mut self, function: &Function, value: Value, fingerprint: u64) {
        if value.index() >= self.0.len() {
            self.0.resize(function.value_count() + function.value_count() / 4, 0);
        }
        self.0[value.index()] = fingerprint;
    }
}
