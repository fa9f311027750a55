//! Follows the structurizer's layout, turning its branches into `If`s and loops, and its phis into copies.
//!
//! A branch whose arms turn out short and harmless is flattened: both run, and its phis become selects. Spare slots
//! often take the extra work for nothing, while a branch costs three instructions and cuts the bundles around it short.

use super::*;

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
        let (function, mut seen) = (self.function, EntitySet::new());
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
                if let Some(op) = self.w.missing {
                    return Err(error!("{} has no instruction {}", self.w.machine.processor.name, op.name()).at(value));
                }
            }
            self.leave(block, &seen);
        }
        Ok(())
    }

    fn leave(&mut self, block: Block, seen: &EntitySet<Block>) {
        let (function, next) = (self.function, self.function.next_block(block));
        match function[function.terminator(block)].op {
            Op::Jump(header) if seen.contains(header) => self.end_loop(block, header, Operand::ONES),
            Op::Jump(target) if Some(target) != next => {
                let Some(Open::Branch { scope, first_arm, .. }) = self.open.last_mut() else {
                    unreachable!("only the first arm of a branch jumps ahead");
                };
                *first_arm = Some((block, self.w.current_block()));
                self.w.leave(*scope);
                self.w.end_block(End::Else);
            }
            Op::Branch { cond, targets: [header, _] } if seen.contains(header) => {
                let goes_round = self.word(cond);
                self.end_loop(block, header, goes_round);
            }
            Op::Branch { cond, targets: [taken, _] } => {
                let (mask, wanted) = (self.word(cond), Some(taken) == next);
                self.open.push(Open::Branch {
                    block: self.w.current_block(),
                    mask,
                    wanted,
                    scope: self.w.scope(),
                    first_arm: None,
                });
                self.w.end_block(End::If);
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
            let row: Operands = masks.map(|(is_mask, place)| word(&mut self.w, place, is_mask)).collect();
            self.define(phi, &row);
        }
    }

    /// After a loop, a value that also went round is taken from where it met the header's phi. Otherwise both would
    /// be live at the latch, and could not be one variable.
    fn continue_from(&mut self, block: Block, from: Block) {
        let (inputs, mut carried) = (self.inputs(block, from), std::mem::take(&mut self.carried_out));
        self.define_phis(block, |w, place, is_mask| match carried.remove(&inputs[place]) {
            Some(meeting) => w.take(meeting, w.zeros(inputs[place]), is_mask),
            None => inputs[place],
        });
    }

    fn join(&mut self, join: Block) {
        let Some(Open::Branch { block, mask, wanted, scope, first_arm: Some((first, first_end)) }) = self.open.pop()
        else {
            unreachable!("a join follows the second arm of a branch");
        };
        let second = *self.function.predecessors(join).iter().find(|&&from| from != first).expect("there are two arms");
        let (inputs, second_end) = ([first, second].map(|from| self.inputs(join, from)), self.w.current_block());
        let blocks = &mut self.w.machine.blocks;
        let arms = || blocks[block + 1..].iter().flat_map(|arm| &arm.insts);
        if self.optimizes
            && second_end == block + 2
            && arms().count() <= MOST_FLATTENED
            && arms().all(Inst::is_speculable)
        {
            let arms = blocks.split_off(block + 1);
            blocks[block].insts.extend(arms.into_iter().flat_map(|arm| arm.insts));
            blocks[block].end = End::Return;
            let [then, otherwise] = [usize::from(!wanted), usize::from(wanted)].map(|arm| &inputs[arm]);
            return self.define_phis(join, |w, place, _| w.choose(mask, then[place], otherwise[place]));
        }

        let test = self.w.test(mask, wanted, block);
        self.w.machine.blocks[block].insts.push(test);
        self.w.leave(scope);
        self.w.end_block(End::Join);
        self.define_phis(join, |w, place, is_mask| {
            let words = inputs.each_ref().map(|arm| arm[place]);
            // Only what no arm computed can stand in for poison, or be taken as it is.
            match words {
                [a, b] if a == b => return a,
                [only, Operand::Undefined] | [Operand::Undefined, only] if only.var().is_none() => return only,
                _ => {}
            }
            let meeting = w.machine.fresh();
            for (end, word) in [first_end, second_end].into_iter().zip(words) {
                w.machine.blocks[end].insts.push(Inst::copy(meeting, word));
            }
            w.take(meeting, w.zeros(words[0]) & w.zeros(words[1]), is_mask)
        });
    }

    fn start_loop(&mut self, header: Block, preheader: Block) {
        let mut carried = Vec::new();
        for word in self.inputs(header, preheader) {
            let meeting = self.w.machine.fresh();
            self.w.append(Inst::copy(meeting, word));
            carried.push(meeting);
        }
        self.w.end_block(End::Loop);
        self.define_phis(header, |w, place, is_mask| w.take(carried[place], 0, is_mask));
        self.open.push(Open::Loop(carried));
    }

    fn end_loop(&mut self, latch: Block, header: Block, goes_round: Operand) {
        let Some(Open::Loop(carried)) = self.open.pop() else { unreachable!("a latch is outside its loop's branches") };
        self.carried_out = FxHashMap::default();
        for (meeting, word) in carried.into_iter().zip(self.inputs(header, latch)) {
            self.w.append(Inst::copy(meeting, word));
            self.carried_out.extend(word.var().map(|_| (word, meeting)));
        }
        let mut test = self.w.test(goes_round, false, self.w.current_block());
        for source in &mut test.sources {
            source.operand =
                self.carried_out.get(&source.operand).map_or(source.operand, |&meeting| Operand::Var(meeting));
        }
        self.w.append(test);
        self.w.end_block(End::Repeat);
    }
}

impl Writer {
    /// Copies a phi's value out of the variable where its inputs meet, which may be written again while it is in use.
    fn take(&mut self, meeting: Var, zeros: u32, is_mask: bool) -> Operand {
        let own = self.machine.fresh();
        self.append(Inst::copy(own, Operand::Var(meeting)));
        self.assume(own, zeros, is_mask)
    }
}
