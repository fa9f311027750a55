//! The order of blocks in a function and of instructions in a block: two doubly linked lists over the arenas.

use std::iter::successors;

use super::{BlockData, Function};
use crate::{Block, Node, Value};

/// A point between instructions.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Position {
    Before(Value),
    End(Block),
}

impl Function {
    /// Makes a block that has no place in the order yet.
    pub fn create_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Puts a block before `next`, or last.
    pub fn place_block(&mut self, block: Block, next: Option<Block>) {
        let link = next.map_or(&mut self.last_block, |next| &mut self.blocks[next].previous);
        let previous = std::mem::replace(link, block.into());
        match previous.expand() {
            Some(previous) => self.blocks[previous].next = block.into(),
            None => self.first_block = block.into(),
        }
        self.blocks[block].previous = previous;
        self.blocks[block].next = next.into();
    }

    /// Makes a block, before `next` or last.
    pub fn add_block(&mut self, next: Option<Block>) -> Block {
        let block = self.create_block();
        self.place_block(block, next);
        block
    }

    /// Takes a block out of the order.
    pub fn unlink_block(&mut self, block: Block) {
        let previous = self.blocks[block].previous.take();
        let next = self.blocks[block].next.take();
        match previous {
            Some(previous) => self.blocks[previous].next = next.into(),
            None => self.first_block = next.into(),
        }
        match next {
            Some(next) => self.blocks[next].previous = previous.into(),
            None => self.last_block = previous.into(),
        }
    }

    /// Whether a block has a place in the order.
    pub fn is_placed(&self, block: Block) -> bool {
        self.blocks[block].previous.is_some() || self.first_block == block.into()
    }

    /// One more than the highest block id, for sizing side tables.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn entry(&self) -> Block {
        self.first_block.expect("a body has a block")
    }

    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].next.expand()
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        successors(self.first_block.expand(), |&block| self.next_block(block))
    }

    #[inline]
    pub fn first(&self, block: Block) -> Option<Value> {
        self.blocks[block].first.expand()
    }

    #[inline]
    pub fn last(&self, block: Block) -> Option<Value> {
        self.blocks[block].last.expand()
    }

    /// The last instruction of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.last(block).expect("a block ends in a terminator")
    }

    #[inline]
    pub fn next(&self, instruction: Value) -> Option<Value> {
        self.places[instruction].next.expand()
    }

    #[inline]
    pub fn previous(&self, instruction: Value) -> Option<Value> {
        self.places[instruction].previous.expand()
    }

    /// `None` for a parameter, a constant or a deleted instruction.
    #[inline]
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.places[value].block.expand()
    }

    #[inline]
    pub fn instructions(&self, block: Block) -> impl Iterator<Item = Value> {
        successors(self.first(block), |&instruction| self.next(instruction))
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.instructions(block).take_while(|&instruction| self[instruction].op.is_phi())
    }

    /// The first point in a block that is past its phis.
    pub fn start_of(&self, block: Block) -> Position {
        self.instructions(block).find(|&value| !self[value].op.is_phi()).map_or(Position::End(block), Position::Before)
    }

    /// The first point at which a value is available to instructions other than phis.
    pub fn after(&self, value: Value) -> Position {
        match self.block_of(value) {
            None => self.start_of(self.entry()),
            Some(block) if self[value].op.is_phi() => self.start_of(block),
            Some(block) => self.next(value).map_or(Position::End(block), Position::Before),
        }
    }

    #[inline]
    pub fn block_at(&self, position: Position) -> Block {
        match position {
            Position::Before(next) => self.block_of(next).expect("a position is in a block"),
            Position::End(block) => block,
        }
    }

    /// Puts an instruction that is in no block at `position`. A terminator's edges are not recorded.
    #[inline]
    pub fn insert(&mut self, instruction: Value, position: Position) {
        debug_assert!(self.block_of(instruction).is_none());
        let block = self.block_at(position);
        let (next, link) = match position {
            Position::Before(next) => (Some(next), &mut self.places[next].previous),
            Position::End(_) => (None, &mut self.blocks[block].last),
        };
        let previous = std::mem::replace(link, instruction.into());
        match previous.expand() {
            Some(previous) => self.places[previous].next = instruction.into(),
            None => self.blocks[block].first = instruction.into(),
        }
        self.placed += 1;
        let place = &mut self.places[instruction];
        place.block = block.into();
        place.previous = previous;
        place.next = next.into();
    }

    /// Makes an instruction at the end of a block, exactly as given. A terminator's edges are not recorded.
    #[inline]
    pub fn append(&mut self, block: Block, node: Node) -> Value {
        let instruction = self.create(node);
        self.insert(instruction, Position::End(block));
        instruction
    }

    /// Takes an instruction out of its block, if it is in one.
    #[inline]
    pub fn unlink(&mut self, instruction: Value) {
        let place = &mut self.places[instruction];
        let Some(block) = place.block.take() else { return };
        let previous = place.previous.take();
        let next = place.next.take();
        self.placed -= 1;
        match previous {
            Some(previous) => self.places[previous].next = next.into(),
            None => self.blocks[block].first = next.into(),
        }
        match next {
            Some(next) => self.places[next].previous = previous.into(),
            None => self.blocks[block].last = previous.into(),
        }
    }

    pub fn move_to(&mut self, instruction: Value, position: Position) {
        if position != Position::Before(instruction) {
            self.unlink(instruction);
            self.insert(instruction, position);
        }
    }
}
