//! Follows the structurizer's layout, turning its branches into `If`s and loops, and its phis into copies.
//!
//! A branch whose arms turn out short and harmless is flattened: both run, and its phis become selects. Spare slots
//! often take the extra work for nothing, while a branch costs three instructions and cuts the bundles around it short.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, EntitySet, Op, Result, error};

use super::writer::Writer;
use super::{Operands, Selector};
use crate::machine::{End, Inst, Operand, Var};

/// The most operations in the arms of a branch that is flattened.
const MOST_FLATTENED: usize = 28;

/// A construct whose end is still to come.
pub enum Open {
    Branch {
        /// The machine block that ends in the test.
        block: usize,
        /// The first arm is for the lanes in which the mask is `wanted`.
        mask: Operand,
        wanted: bool,
        scope: usize,
        /// Once it has ended, the first arm's last block: in the IR, and in machine code.
        first_arm: Option<(Block, usize)>,
    },
    /// The variables that the header's phis are copied into.
    Loop(Vec<Var>),
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self) -> Result<()> {
        let function = self.function;
        let mut seen = EntitySet::new();
        for block in function.blocks() {
            match *function.predecessors(block) {
                [] => {}
                [from] => self.continue_from(block, from),
                [first, second] if seen.contains(first) && seen.contains(second) => self.join(block),
                [first, second] => self.start_loop(block, if seen.contains(first) { first } else { second }),
                _ => unreachable!("the structurizer leaves at most two edges into a block"),
            }
            seen.insert(block);
            let terminator = function.terminator(block);
            for value in
                function.instructions(block).filter(|&value| value != terminator && !function[value].op.is_phi())
            {
                self.instruction(value).map_err(|error| error.at(value))?;
                if let Some(op) = self.writer.missing {
                    return Err(
                        error!("{} has no instruction {}", self.writer.machine.processor.name, op.name()).at(value)
                    );
                }
            }
            self.leave(block, &seen);
        }
        Ok(())
    }

    fn leave(&mut self, block: Block, seen: &EntitySet<Block>) {
        let function = self.function;
        let next = self.function.next_block(block);
        match function[function.terminator(block)].op {
            Op::Jump(header) if seen.contains(header) => self.end_loop(block, header, Operand::ONES),
            Op::Jump(target) if Some(target) != next => {
                let Some(Open::Branch { scope, first_arm, .. }) = self.open.last_mut() else {
                    unreachable!("only the first arm of a branch jumps ahead");
                };
                *first_arm = Some((block, self.writer.current_block()));
                self.writer.leave(*scope);
                self.writer.end_block(End::Else);
            }
            Op::Branch { cond, targets: [header, _] } if seen.contains(header) => {
                let repeats = self.word(cond);
                self.end_loop(block, header, repeats);
            }
            Op::Branch { cond, targets: [taken, _] } => {
                let mask = self.word(cond);
                let wanted = Some(taken) == next;
                self.open.push(Open::Branch {
                    block: self.writer.current_block(),
                    mask,
                    wanted,
                    scope: self.writer.scope(),
                    first_arm: None,
                });
                self.writer.end_block(End::If);
            }
            _ => {}
        }
    }

    /// The words that a block's phis take from a predecessor, all in a row.
    fn inputs(&mut self, block: Block, from: Block) -> Vec<Operand> {
        let function = self.function;
        function.phis(block).flat_map(|phi| self.operands(function.phi_input(phi, from))).collect()
    }

    /// Gives each word of a block's phis an operand, from its place in the row and whether it is an `i1`.
    fn define_phis(&mut self, block: Block, mut word: impl FnMut(&mut Writer, usize, bool) -> Operand) {
        let mut places = 0..;
        for phi in self.function.phis(block) {
            let masks = self.masks_in(self.ty(phi)).into_iter().zip(&mut places);
            let row: Operands = masks.map(|(is_mask, place)| word(&mut self.writer, place, is_mask)).collect();
            self.define(phi, &row);
        }
    }

    /// After a loop, a loop-carried value is taken from the variable of the header's phi. Otherwise both would
    /// be live at the latch, and could not be one variable.
    fn continue_from(&mut self, block: Block, from: Block) {
        let inputs = self.inputs(block, from);
        let mut carried = std::mem::take(&mut self.carried_out);
        self.define_phis(block, |writer, place, is_mask| match carried.remove(&inputs[place]) {
            Some(phi_var) => writer.copy_out_of_phi(phi_var, writer.zeros(inputs[place]), is_mask),
            None => inputs[place],
        });
    }

    fn join(&mut self, join: Block) {
        let Some(Open::Branch { block, mask, wanted, scope, first_arm: Some((first, first_end)) }) = self.open.pop()
        else {
            unreachable!("a join follows the second arm of a branch");
        };
        let second = *self.function.predecessors(join).iter().find(|&&from| from != first).expect("there are two arms");
        let inputs = [first, second].map(|from| self.inputs(join, from));
        let second_end = self.writer.current_block();
        let blocks = &mut self.writer.machine.blocks;
        let arms = || blocks[block + 1..].iter().flat_map(|arm| &arm.insts);
        if self.optimizes
            && second_end == block + 2
            && arms().count() <= MOST_FLATTENED
            && arms().all(Inst::is_speculable)
        {
            let arms = blocks.split_off(block + 1);
            blocks[block].insts.extend(arms.into_iter().flat_map(|arm| arm.insts));
            blocks[block].end = End::Return;
            let [first, second] = &inputs;
            let (then, otherwise) = if wanted { (first, second) } else { (second, first) };
            return self.define_phis(join, |writer, place, _| writer.choose(mask, then[place], otherwise[place]));
        }

        let test = self.writer.test(mask, wanted, block);
        self.writer.machine.blocks[block].insts.push(test);
        self.writer.leave(scope);
        self.writer.end_block(End::Join);
        self.define_phis(join, |writer, place, is_mask| {
            let words = inputs.each_ref().map(|arm| arm[place]);
            // Only what no arm computed can stand in for poison, or be taken as it is.
            match words {
                [a, b] if a == b => return a,
                [only, Operand::Undefined] | [Operand::Undefined, only] if only.var().is_none() => return only,
                _ => {}
            }
            let phi_var = writer.machine.fresh();
            for (end, word) in [first_end, second_end].into_iter().zip(words) {
                writer.machine.blocks[end].insts.push(Inst::copy(phi_var, word));
            }
            writer.copy_out_of_phi(phi_var, writer.zeros(words[0]) & writer.zeros(words[1]), is_mask)
        });
    }

    fn start_loop(&mut self, header: Block, preheader: Block) {
        let mut carried = Vec::new();
        for word in self.inputs(header, preheader) {
            let phi_var = self.writer.machine.fresh();
            self.writer.append(Inst::copy(phi_var, word));
            carried.push(phi_var);
        }
        self.writer.end_block(End::Loop);
        self.define_phis(header, |writer, place, is_mask| writer.copy_out_of_phi(carried[place], 0, is_mask));
        self.open.push(Open::Loop(carried));
    }

    fn end_loop(&mut self, latch: Block, header: Block, repeats: Operand) {
        let Some(Open::Loop(carried)) = self.open.pop() else { unreachable!("a latch is outside its loop's branches") };
        self.carried_out = FxHashMap::default();
        for (phi_var, word) in carried.into_iter().zip(self.inputs(header, latch)) {
            self.writer.append(Inst::copy(phi_var, word));
            if word.var().is_some() {
                self.carried_out.insert(word, phi_var);
            }
        }
        let mut test = self.writer.test(repeats, false, self.writer.current_block());
        for source in &mut test.sources {
            source.operand =
                self.carried_out.get(&source.operand).map_or(source.operand, |&phi_var| Operand::Var(phi_var));
        }
        self.writer.append(test);
        self.writer.end_block(End::Repeat);
    }
}

impl Writer {
    /// Copies a phi's value out of the variable that its inputs are copied into, which may be written again while it is in use.
    fn copy_out_of_phi(&mut self, phi_var: Var, zeros: u32, is_mask: bool) -> Operand {
        let result = self.machine.fresh();
        self.append(Inst::copy(result, Operand::Var(phi_var)));
        self.assume(result, zeros, is_mask)
    }
}
