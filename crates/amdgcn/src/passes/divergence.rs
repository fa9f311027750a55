//! Whether an operand differs between lanes, for the passes that run before control flow is structured.

use warpsmith_ir::{Dominators, Function, Module, Value};
use warpsmith_passes::analysis::{Loops, Uniformity};

use crate::processor::Subtarget;

pub struct Divergence {
    loops: Loops,
    uniformity: Uniformity,
}

impl Divergence {
    pub fn of(module: &Module, function: &Function, subtarget: Subtarget) -> Self {
        let dominators = Dominators::new(function);
        let loops = Loops::new(function, &dominators);
        let uniformity = Uniformity::new(function, &dominators, &loops, &|function, value| {
            subtarget.variation(module, function, value)
        });
        Self { loops, uniformity }
    }

    /// What leaves a divergent loop differs between lanes too, though within the loop it does not.
    pub fn varies(&self, function: &Function, user: Value, operand: Value) -> bool {
        let home = function.block_of(operand).and_then(|home| self.loops.of(home));
        let is_outside =
            |home_loop| function.block_of(user).is_some_and(|block| !self.loops.contains(home_loop, block));
        self.uniformity.is_divergent(operand) || home.is_some_and(is_outside) && self.uniformity.is_divergent(user)
    }
}
