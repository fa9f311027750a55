//! The three ways to lay out copies of a loop's body. Each builds in front of the original loop, which is left to be
//! deleted or to run the iterations that remain.

use std::ops::Range;

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Flags, Function, Op, Position, Types, Value};

use crate::edit::Cloner;
use crate::loops::shape::Shape;
use crate::loops::trips::CountedExit;

pub(super) struct Unroller<'a, 'c> {
    pub function: &'a mut Function,
    pub types: &'a Types,
    pub cloner: &'a mut Cloner<'c>,
    pub shape: &'a Shape<'a>,
    /// The ids of the values in each copy of the body.
    pub copied: Vec<Range<usize>>,
}

type Values = SmallVec<[Value; 8]>;

impl Unroller<'_, '_> {
    /// Cuts the edge into the loop, and returns what the header's phis took on it.
    fn detach(&mut self) -> Values {
        let inputs = self.cloner.inputs(self.function, self.shape.preheader, self.shape.header);
        self.function.remove_terminator(self.shape.preheader);
        inputs
    }

    fn jump(&mut self, from: Block, to: Block, inputs: &[Value]) {
        self.function.terminate(from, Op::Jump(to));
        crate::control::push_inputs(self.function, to, inputs);
    }

    /// Copies one iteration to the end of `into`. Returns the copy of the latch, still open, unless nothing reaches it.
    fn iteration(&mut self, into: Block, inputs: &[Value]) -> Option<Block> {
        let shape = self.shape;
        self.cloner.enter(self.function, shape.header, into, inputs);
        let first = self.function.value_count();
        let open = self.cloner.copy_region(self.function, &shape.blocks, into, |block| block == shape.latch);
        self.copied.push(first..self.function.value_count());
        open.first().map(|&(_, latch)| latch)
    }

    fn carried(&mut self) -> Values {
        self.cloner.inputs(self.function, self.shape.latch, self.shape.header)
    }

    /// Ends a copy of the latch with its test, which goes on to `next`.
    fn close(&mut self, latch: Block, next: Block) -> Value {
        let header = self.shape.header;
        let terminator = self.cloner.copy_terminator(self.function, self.shape.latch, latch, |_, _, target| {
            if target == header { next } else { target }
        });
        self.function.set_attachments(terminator, None);
        terminator
    }

    /// Copies `count` iterations, with or without the latch's test between them. Returns the last latch, still open.
    fn iterations(&mut self, mut into: Block, mut inputs: Values, count: u32, tested: bool) -> Option<Block> {
        for _ in 1..count {
            into = self.iteration(into, &inputs)?;
            inputs = self.carried();
            if tested {
                let next = self.function.add_block(self.function.next_block(into));
                self.close(std::mem::replace(&mut into, next), next);
            }
        }
        self.iteration(into, &inputs)
    }

    /// `counted` is a test that is known to fail in the last iteration and in no other. Should the last copy still be
    /// able to go round, it goes on in the original.
    pub fn fully(&mut self, trips: u32, counted: Option<CountedExit>) {
        let mut into = self.shape.preheader;
        let mut inputs = self.detach();
        for trip in 1..=trips {
            self.cloner.decided = counted.map(|test| (test.block, if trip < trips { test.stay } else { test.exit }));
            let Some(latch) = self.iteration(into, &inputs) else { return };
            inputs = self.carried();
            if trip == trips {
                self.close(latch, self.shape.header);
                let closing = self.function.terminator(self.shape.latch);
                self.function[closing].flags |= Flags::ROLLED;
            } else if counted.is_some_and(|test| test.block == self.shape.latch) {
                into = latch;
            } else {
                into = self.function.add_block(self.function.next_block(latch));
                self.close(latch, into);
            }
        }
    }

    /// A new header, entered from the preheader.
    fn open_loop(&mut self) -> (Block, Values) {
        let header = self.cloner.open_like(self.function, self.shape.header, Some(self.shape.header));
        (header, self.function.phis(header).collect())
    }

    /// One loop of several copies. Unless they are `tested`, their number must divide the trip count.
    pub fn in_place(&mut self, copies: u32, tested: bool, is_final: bool) -> u32 {
        let inputs = self.detach();
        let (header, phis) = self.open_loop();
        self.jump(self.shape.preheader, header, &inputs);
        if let Some(latch) = self.iterations(header, phis, copies, tested) {
            let closing = self.close(latch, header);
            self.function[closing].flags.set(Flags::ROLLED, is_final);
        }
        copies
    }

    /// A loop of several copies that runs while that many iterations are sure to be left, and then the original.
    pub fn with_remainder(&mut self, copies: u32, test: &CountedExit, is_final: bool) -> u32 {
        let shape = self.shape;
        let inputs = self.cloner.inputs(self.function, self.shape.preheader, self.shape.header);
        let (header, phis) = self.open_loop();
        let guard = self.function.terminator(shape.preheader);
        let entry = self.function.add_block(Some(header));
        let location = self.function.location(guard);
        self.jump(entry, header, &inputs);
        let later = Position::Before(self.function.terminator(entry));
        let (has_room, pred, limit) =
            test.in_groups(&mut Builder::before(self.function, self.types, guard), later, copies);
        self.function.remove_terminator(shape.preheader);
        self.function.terminate(shape.preheader, Op::Branch { cond: has_room, targets: [entry, shape.header] });
        crate::control::push_inputs(self.function, shape.header, &inputs);
        if let Some(latch) = self.iterations(header, phis, copies, false) {
            let tested = self.cloner.get(self.function, test.tested);
            let carried = self.carried();
            let after = self.function.add_block(self.function.next_block(latch));
            let mut b = Builder { location, ..Builder::at(self.function, self.types, Position::End(latch)) };
            let cond = b.icmp(pred, tested, limit);
            let closing = self.function.terminate(latch, Op::Branch { cond, targets: [header, after] });
            self.function[closing].flags.set(Flags::ROLLED, is_final);
            crate::control::push_inputs(self.function, header, &carried);
            self.close(after, shape.header);
        }
        let closing = self.function.terminator(shape.latch);
        self.function[closing].flags |= Flags::ROLLED;
        copies
    }
}
