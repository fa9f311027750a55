//! Checks what a function pass says that it changed. One that says too little leaves stale analyses for the next.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use warpsmith_ir::{Function, Result, Value, ensure};

use crate::Change;

pub struct Fingerprint {
    control_flow: u64,
    instructions: u64,
}

impl Fingerprint {
    /// Neither the order of blocks, nor of a block's successors, is part of any analysis. Flags and terms of accesses are not
    /// either, so an instruction counts with only its operands.
    pub fn of(function: &Function) -> Self {
        let mut fingerprint = Self { control_flow: 0, instructions: 0 };
        for block in function.blocks() {
            let edges = function.successors(block).iter().map(|&successor| hash((block, successor)));
            fingerprint.control_flow = edges.fold(fingerprint.control_flow, u64::wrapping_add);
            let with_instruction = |before: u64, value: Value| {
                let operands = function.operands(value).iter().map(|&operand| function.resolve(operand));
                operands.fold(hash((before, value)), |before, operand| hash((before, operand)))
            };
            let contents = function.instructions(block).fold(0, with_instruction);
            fingerprint.instructions = fingerprint.instructions.wrapping_add(contents);
        }
        fingerprint
    }

    pub fn check(&self, after: &Function, pass: &str, claimed: Change) -> Result<()> {
        let after = Self::of(after);
        let has_kept_edges = claimed == Change::ControlFlow || self.control_flow == after.control_flow;
        let has_kept_instructions = claimed != Change::Nothing || self.instructions == after.instructions;
        ensure!(has_kept_edges, "`{pass}` changed the control flow without saying so");
        ensure!(has_kept_instructions, "`{pass}` changed instructions without saying so");
        Ok(())
    }
}

fn hash(item: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    item.hash(&mut hasher);
    hasher.finish()
}
