//! Mends SSA form after blocks have been copied, when a use of an instruction may now be reached from any of its copies.
//!
//! The instruction and its copies are the writes of one variable, and each use outside its own block is a read. A pass
//! makes all its copies first and mends once, since that takes a walk of the whole function.

use warpsmith_ir::{Block, Dominators, Function, Node, Op, PackedOption, Position, SecondaryMap, Type, Types, Value};

use super::ssa::{Event, Slot, Variables};

#[derive(Default)]
pub struct Versions {
    /// Each original, and what stands for it at the end of a block.
    copies: Vec<(Value, Block, Value)>,
    /// The block of each original, which may since have been deleted.
    homes: SecondaryMap<Value, PackedOption<Block>>,
}

impl Versions {
    pub fn add(&mut self, function: &Function, original: Value, block: Block, copy: Value) {
        if function.ty(original) != Type::VOID {
            self.homes[original] = function.block_of(original).into();
            self.copies.push((original, block, copy));
        }
    }

    /// Also deletes the blocks that nothing reaches any more.
    pub fn repair(self, function: &mut Function, types: &Types) {
        function.resolve_aliases();
        function.remove_unreachable_blocks();
        let mut reads = Reads { homes: &self.homes, slots: SecondaryMap::new(), variables: Variables::default() };
        let mut on_edges = Vec::new();
        for user in function.collect(|_| true) {
            let home = function.block_at(Position::Before(user));
            for index in 0..function.operands(user).len() {
                let used = function.operands(user)[index];
                let block = if function[user].op.is_phi() { function.predecessors(home)[index] } else { home };
                if let Some(read @ Event::Read(_, placeholder)) = reads.of(function, used, block) {
                    function.operands_mut(user)[index] = placeholder;
                    if function[user].op.is_phi() {
                        on_edges.push((block, read))
                    } else {
                        reads.variables.events[block].push(read)
                    }
                }
            }
        }
        // A copy may have folded to an instruction that has copies itself, which then needs a variable too.
        let mut written = vec![None; self.copies.len()];
        let mut settled = 0;
        while std::mem::replace(&mut settled, reads.variables.types.len()) != settled {
            for (&(original, block, copy), written) in self.copies.iter().zip(&mut written).rev() {
                if let Some(slot) =
                    reads.slots[original].expand().filter(|_| written.is_none() && function.is_placed(block))
                {
                    let copy = function.resolve(copy);
                    let read = reads.of(function, copy, block);
                    reads.variables.events[block].extend(read);
                    let value = if let Some(Event::Read(_, placeholder)) = read { placeholder } else { copy };
                    *written = Some((block, Event::Write(slot, value)));
                }
            }
        }
        let Reads { slots, mut variables, .. } = reads;
        if variables.types.is_empty() {
            return;
        }
        let own_writes = slots.iter().filter_map(|(original, slot)| {
            Some((function.block_of(original)?, Event::Write(slot.expand()?, original)))
        });
        for (block, event) in own_writes.chain(written.into_iter().flatten()).chain(on_edges) {
            variables.events[block].push(event);
        }
        variables.promote(function, types, &Dominators::new(function));
    }
}

struct Reads<'a> {
    homes: &'a SecondaryMap<Value, PackedOption<Block>>,
    slots: SecondaryMap<Value, PackedOption<Slot>>,
    variables: Variables,
}

impl Reads<'_> {
    /// `None` if a use of the value in this block can stay as it is.
    fn of(&mut self, function: &mut Function, value: Value, block: Block) -> Option<Event> {
        self.homes[value].expand().filter(|&home| home != block)?;
        let ty = function.ty(value);
        let slot = self.slots[value].expand().unwrap_or_else(|| self.variables.types.push(ty));
        self.slots[value] = slot.into();
        Some(Event::Read(slot, function.create(Node::new(ty, Op::Placeholder))))
    }
}
