//! Lays the blocks out in nested order, and restores SSA form.
//!
//! A definition may no longer dominate a use, but the paths that miss it are taken only by threads that never get to
//! the use. So phis with undefined inputs carry it there. A value also gets a phi wherever it leaves a structured loop.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, Dominators, EntitySet, Function, Position, Value};

use crate::analysis::{Loop, Loops, Nesting};

pub fn run(function: &mut Function, structured: &EntitySet<Block>) {
    let dominators = Dominators::new(function);
    let loops = Loops::new(function, &dominators);
    let nesting = Nesting::new(function, &dominators, &loops);
    for &block in nesting.order() {
        function.unlink_block(block);
        function.place_block(block, None);
        while function.predecessors(block).len() == 1
            && let Some(phi) = function.first(block).filter(|&first| function[first].op.is_phi())
        {
            function.replace(phi, function.operands(phi)[0]);
        }
    }
    function.resolve_aliases();
    let dominators = &dominators;
    let loops = &loops;
    let nesting = &nesting;
    let mut repairer = Repairer { function, dominators, loops, nesting, structured, phis: FxHashMap::default() };
    for &block in nesting.order() {
        repairer.repair_uses_in(block);
    }
}

struct Repairer<'a> {
    function: &'a mut Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    nesting: &'a Nesting,
    structured: &'a EntitySet<Block>,
    /// The phi that stands for a value in a block.
    phis: FxHashMap<(Value, Block), Value>,
}

impl Repairer<'_> {
    fn repair_uses_in(&mut self, block: Block) {
        let mut cursor = self.function.first(block);
        while let Some(user) = cursor {
            cursor = self.function.next(user);
            let is_phi = self.function[user].op.is_phi();
            for index in 0..self.function.operands(user).len() {
                let place = if is_phi { self.function.predecessors(block)[index] } else { block };
                let value = self.function.operands(user)[index];
                if self.function.block_of(value).is_some_and(|home| home != place) {
                    let outside = self.leave_loops(value, place);
                    self.function.operands_mut(user)[index] = self.carry(outside, place);
                }
            }
        }
    }

    fn home(&self, value: Value) -> Block {
        self.function.block_at(Position::Before(value))
    }

    fn latch(&self, of_loop: Loop) -> Option<Block> {
        let last = self.nesting.order()[self.nesting.last_position(of_loop) as usize];
        (self.structured.contains(last) && self.function.successors(last)[0] == self.loops.header(of_loop))
            .then_some(last)
    }

    /// The value as it comes out of the structured loops that do not hold `place`.
    fn leave_loops(&mut self, mut value: Value, place: Block) -> Value {
        let mut around = self.loops.of(self.home(value));
        while let Some(left) = around.filter(|&candidate| !self.loops.contains(candidate, place)) {
            around = self.loops.parent(left);
            let Some(latch) = self.latch(left) else { continue };
            let exit = self.function.successors(latch)[1];
            value = self.phis.get(&(value, exit)).copied().unwrap_or_else(|| {
                let last = self.carry(value, latch);
                let phi = self.function.add_phi(exit, self.function.ty(value), &[last]);
                self.phis.insert((value, exit), phi);
                phi
            });
        }
        value
    }

    /// The value at the end of a block, undefined on the paths that miss its definition.
    fn carry(&mut self, value: Value, to: Block) -> Value {
        let mut unfilled = Vec::new();
        let carried = self.find(value, to, &mut unfilled);
        while let Some((phi, block)) = unfilled.pop() {
            for index in 0..self.function.predecessors(block).len() {
                let input = self.find(value, self.function.predecessors(block)[index], &mut unfilled);
                self.function.push_phi_input(phi, input);
            }
        }
        carried
    }

    fn find(&mut self, value: Value, mut block: Block, unfilled: &mut Vec<(Value, Block)>) -> Value {
        let home = self.home(value);
        let ty = self.function.ty(value);
        let precedes_home = |block: Block| self.nesting.position(block) < self.nesting.position(home);
        while !self.dominators.dominates(home, block) {
            let Some(parent) = self.dominators.parent(block).filter(|_| !precedes_home(block)) else {
                return self.function.undef(ty);
            };
            let is_header = self.loops.of(block).is_some_and(|innermost| self.loops.header(innermost) == block);
            if precedes_home(parent) && !is_header && self.function.predecessors(block).len() > 1 {
                return *self.phis.entry((value, block)).or_insert_with(|| {
                    let phi = self.function.add_phi(block, ty, &[]);
                    unfilled.push((phi, block));
                    phi
                });
            }
            block = parent;
        }
        value
    }
}
