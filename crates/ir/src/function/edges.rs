//! Every edit of the control-flow graph.
//!
//! A terminator's targets, its successors' predecessor lists and their phis' inputs must agree. Only this file
//! changes any of them.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, ListPool, SecondaryMap};
use smallvec::SmallVec;

use super::Function;
use crate::{Block, Node, Op, Position, Result, Type, Value, ValueList, error};

/// The blocks that a reader's phis name, in the order of the file, until [`Function::link_edges`] sorts them.
#[derive(Default, Debug)]
pub struct PhiSources {
    phis: Vec<(Value, std::ops::Range<usize>)>,
    blocks: Vec<Block>,
}

impl PhiSources {
    /// Records where each operand of `phi` comes from.
    pub fn add(&mut self, phi: Value, blocks: &[Block]) {
        self.phis.push((phi, self.blocks.len()..self.blocks.len() + blocks.len()));
        self.blocks.extend_from_slice(blocks);
    }

    pub fn clear(&mut self) {
        self.phis.clear();
        self.blocks.clear();
    }
}

impl Function {
    /// One entry for each edge into the block, in the order of its phis' inputs.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.blocks[block].predecessors.as_slice(&self.block_lists)
    }

    /// One entry for each edge out of the block.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.last(block).map_or(&[], |last| self.nodes[last].op.targets(&self.block_lists))
    }

    /// The blocks that a terminator names.
    pub fn targets_of<'a>(&'a self, terminator: &'a Node) -> &'a [Block] {
        terminator.op.targets(&self.block_lists)
    }

    /// The input that a phi takes on an edge from `predecessor`.
    pub fn phi_input(&self, phi: Value, predecessor: Block) -> Value {
        self.operands(phi)[self.edge_index(predecessor, self.block_at(Position::Before(phi)))]
    }

    /// The place of an edge among its target's predecessors.
    ///
    /// Searches from the back, where the edges that passes add and remove tend to be.
    pub fn edge_index(&self, from: Block, to: Block) -> usize {
        self.predecessors(to).iter().rposition(|&block| block == from).expect("the edge exists")
    }

    /// Records the edges of a body that was built with [`Self::append`], and puts its phis' inputs in their order.
    pub fn link_edges(&mut self, sources: &PhiSources) -> Result<()> {
        let mut cursor = self.first_block.expand();
        while let Some(block) = cursor {
            self.record_edges(block);
            cursor = self.next_block(block);
        }
        let mut input_from = SecondaryMap::<Block, (PackedOption<Value>, PackedOption<Value>)>::new();
        let mut is_predecessor_of = SecondaryMap::<Block, PackedOption<Value>>::new();
        let mut sorted = Vec::new();
        for &(phi, ref range) in &sources.phis {
            let block = self.block_at(Position::Before(phi));
            let named = &sources.blocks[range.clone()];
            if named == self.predecessors(block) {
                continue;
            }
            for (&source, &input) in named.iter().zip(self.operands(phi)) {
                let entry = (phi.into(), self.resolve(input).into());
                let earlier = std::mem::replace(&mut input_from[source], entry);
                if earlier.0 == entry.0 && earlier != entry {
                    return Err(error!("a phi has two different inputs from one block").at(phi));
                }
            }
            sorted.clear();
            for &predecessor in self.predecessors(block) {
                is_predecessor_of[predecessor] = phi.into();
                let (owner, input) = input_from[predecessor];
                let input = input.expand().filter(|_| owner == phi.into());
                sorted.push(
                    input.ok_or_else(|| error!("a phi has no input for one of its block's predecessors").at(phi))?,
                );
            }
            if named.iter().any(|&source| is_predecessor_of[source] != phi.into()) {
                return Err(error!("a phi has an input from a block that is not a predecessor").at(phi));
            }
            if sorted.len() == named.len() {
                self.operands_mut(phi).copy_from_slice(&sorted);
            } else {
                self[phi].op = Op::Phi(self.make_list(&sorted));
            }
        }
        Ok(())
    }

    fn record_edges(&mut self, block: Block) {
        for index in 0..self.successors(block).len() {
            let target = self.successors(block)[index];
            self.blocks[target].predecessors.push(block, &mut self.block_lists);
        }
    }

    /// Ends a block. Each phi of a target then needs [`Self::push_phi_input`] for the new edge.
    pub fn terminate(&mut self, block: Block, op: Op) -> Value {
        let terminator = self.append(block, Node::new(Type::VOID, op));
        self.record_edges(block);
        terminator
    }

    /// Ends a block with a copy of a terminator, whose targets go through `map`. Phis need inputs as above.
    pub fn terminate_like(&mut self, block: Block, mut node: Node, mut map: impl FnMut(Block) -> Block) -> Value {
        for target in node.op.targets_mut(&mut self.block_lists).iter_mut() {
            *target = map(*target);
        }
        let terminator = self.append(block, node);
        self.record_edges(block);
        terminator
    }

    /// Makes a phi at the head of a block, with the inputs of the edges that it has so far.
    pub fn add_phi(&mut self, block: Block, ty: Type, inputs: &[Value]) -> Value {
        let inputs = self.make_list(inputs);
        let phi = self.create(Node::new(ty, Op::Phi(inputs)));
        self.insert(phi, self.first(block).map_or(Position::End(block), Position::Before));
        phi
    }

    pub fn push_phi_input(&mut self, phi: Value, input: Value) {
        if let Op::Phi(inputs) = &mut self.nodes[phi].op {
            inputs.push(input, &mut self.value_lists);
        }
    }

    /// Edits the inputs of each phi in a block.
    fn edit_phis(&mut self, block: Block, mut edit: impl FnMut(&mut ValueList, &mut ListPool<Value>)) {
        let mut cursor = self.first(block);
        while let Some(phi) = cursor
            && let Op::Phi(inputs) = &mut self.nodes[phi].op
        {
            edit(inputs, &mut self.value_lists);
            cursor = self.next(phi);
        }
    }

    /// Forgets the edge at this index of a block's predecessors. The last edge takes its place.
    fn forget_edge(&mut self, to: Block, index: usize) {
        self.blocks[to].predecessors.swap_remove(index, &mut self.block_lists);
        self.edit_phis(to, |inputs, pool| inputs.swap_remove(index, pool));
    }

    /// Deletes a block's terminator, with its edges and the phi inputs on them.
    pub fn remove_terminator(&mut self, block: Block) {
        for index in (0..self.successors(block).len()).rev() {
            let target = self.successors(block)[index];
            self.forget_edge(target, self.edge_index(block, target));
        }
        self.unlink(self.terminator(block));
    }

    /// Turns a block's terminator into a jump to one of its targets.
    pub fn keep_only_edge(&mut self, block: Block, kept: Block) {
        let mut dropped = SmallVec::<[Block; 4]>::from_slice(self.successors(block));
        dropped.remove(dropped.iter().position(|&target| target == kept).expect("the edge exists"));
        for &target in dropped.iter().rev() {
            self.forget_edge(target, self.edge_index(block, target));
        }
        let terminator = self.terminator(block);
        self[terminator].op = Op::Jump(kept);
    }

    /// Exchanges the targets of a conditional branch, and gives it a new condition.
    pub fn invert_branch(&mut self, branch: Value, inverse: Value) {
        if let Op::Branch { cond, targets } = &mut self[branch].op {
            *cond = inverse;
            targets.reverse();
        }
    }

    /// Points successor `index` of `block` at `target`, whose phis then each need [`Self::push_phi_input`].
    pub fn redirect_edge(&mut self, block: Block, index: usize, target: Block) {
        let old = std::mem::replace(&mut self.targets_mut(block)[index], target);
        self.forget_edge(old, self.edge_index(block, old));
        self.blocks[target].predecessors.push(block, &mut self.block_lists);
    }

    fn targets_mut(&mut self, block: Block) -> &mut [Block] {
        let terminator = self.terminator(block);
        self.nodes[terminator].op.targets_mut(&mut self.block_lists)
    }

    /// Puts a new block on the edge to successor `index` of `block`.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let middle = self.add_block(self.next_block(block));
        let target = std::mem::replace(&mut self.targets_mut(block)[index], middle);
        let edge = self.edge_index(block, target);
        self.blocks[target].predecessors.as_mut_slice(&mut self.block_lists)[edge] = middle;
        self.blocks[middle].predecessors.push(block, &mut self.block_lists);
        self.append(middle, Node::new(Type::VOID, Op::Jump(target)));
        middle
    }

    /// Sends the edges from the chosen predecessors through a new block, which gets a phi for each of the block's own.
    pub fn split_predecessors(&mut self, block: Block, mut is_chosen: impl FnMut(Block) -> bool) -> Block {
        let middle = self.add_block(Some(block));
        let edges = self.predecessors(block).iter().enumerate();
        let chosen: SmallVec<[(usize, Block); 4]> =
            edges.filter(|&(_, &from)| is_chosen(from)).map(|(index, &from)| (index, from)).collect();
        let phis: SmallVec<[Value; 8]> = self.phis(block).collect();
        for &phi in &phis {
            let inputs: SmallVec<[Value; 4]> = chosen.iter().map(|&(index, _)| self.operands(phi)[index]).collect();
            let node = Node::new(self.ty(phi), Op::Phi(self.make_list(&inputs)));
            let merged = self.append(middle, node);
            self.push_phi_input(phi, merged);
        }
        self.terminate(middle, Op::Jump(block));
        for &(_, from) in &chosen {
            self.blocks[middle].predecessors.push(from, &mut self.block_lists);
            for target in self.targets_mut(from).iter_mut().filter(|target| **target == block) {
                *target = middle;
            }
        }
        for &(index, _) in chosen.iter().rev() {
            self.forget_edge(block, index);
        }
        middle
    }

    /// Moves what precedes `instruction` in its block, and the edges in, to a new block that is left open.
    ///
    /// The head moves rather than the tail, so a pass that walks forward and splits often stays linear.
    pub fn split_off_head(&mut self, instruction: Value) -> Block {
        let tail = self.block_at(Position::Before(instruction));
        let head = self.add_block(Some(tail));
        while let Some(first) = self.first(tail).filter(|&first| first != instruction) {
            self.move_to(first, Position::End(head));
        }
        self.take_edges_in(tail, head);
        head
    }

    /// Appends to `block` the block that it jumps to, which has no other predecessor.
    pub fn merge_successor(&mut self, block: Block) {
        let absorbed = self.successors(block)[0];
        debug_assert!(self.predecessors(absorbed) == [block] && absorbed != block);
        self.unlink(self.terminator(block));
        while let Some(first) = self.first(absorbed) {
            if self[first].op.is_phi() {
                self.replace(first, self.operands(first)[0]);
            } else {
                self.move_to(first, Position::End(block));
            }
        }
        for index in 0..self.successors(block).len() {
            let target = self.successors(block)[index];
            let edge = self.edge_index(absorbed, target);
            self.blocks[target].predecessors.as_mut_slice(&mut self.block_lists)[edge] = block;
        }
        self.blocks[absorbed].predecessors.clear(&mut self.block_lists);
        self.unlink_block(absorbed);
    }

    /// The same merge the other way round, for when the successor is the longer: it takes in its one predecessor.
    pub fn merge_predecessor(&mut self, block: Block) {
        let absorbed = self.predecessors(block)[0];
        debug_assert!(self.successors(absorbed) == [block] && absorbed != block);
        while let Some(phi) = self.first(block).filter(|&first| self[first].op.is_phi()) {
            self.replace(phi, self.operands(phi)[0]);
        }
        self.unlink(self.terminator(absorbed));
        while let Some(last) = self.last(absorbed) {
            self.move_to(last, Position::Before(self.first(block).expect("a block has a terminator")));
        }
        self.blocks[block].predecessors.clear(&mut self.block_lists);
        self.take_edges_in(absorbed, block);
        self.unlink_block(block);
        self.place_block(block, Some(absorbed));
        self.unlink_block(absorbed);
    }

    /// Gives a block without predecessors those of another, and its name.
    fn take_edges_in(&mut self, from: Block, to: Block) {
        self.blocks[to].predecessors = std::mem::take(&mut self.blocks[from].predecessors);
        self.blocks[to].name = std::mem::take(&mut self.blocks[from].name);
        for index in 0..self.predecessors(to).len() {
            let targets = self.targets_mut(self.predecessors(to)[index]);
            for target in targets.iter_mut().filter(|target| **target == from) {
                *target = to;
            }
        }
    }

    /// Deletes a block that no edge leads into, and whose values nothing else uses.
    pub fn delete_block(&mut self, block: Block) {
        self.remove_terminator(block);
        while let Some(instruction) = self.first(block) {
            self.unlink(instruction);
        }
        self.unlink_block(block);
    }

    /// Deletes the blocks that the entry cannot reach. Returns whether there were any.
    pub fn remove_unreachable_blocks(&mut self) -> bool {
        if self.first_block == self.last_block {
            return false;
        }
        let mut reached = EntitySet::with_capacity(self.block_count());
        let mut pending = vec![self.entry()];
        reached.insert(self.entry());
        while let Some(block) = pending.pop() {
            pending.extend(self.successors(block).iter().filter(|&&next| reached.insert(next)));
        }
        let dead: Vec<Block> = self.blocks().filter(|&block| !reached.contains(block)).collect();
        if dead.is_empty() {
            return false;
        }
        for block in reached.keys().filter(|&block| reached.contains(block)) {
            for index in (0..self.predecessors(block).len()).rev() {
                if !reached.contains(self.predecessors(block)[index]) {
                    self.forget_edge(block, index);
                }
            }
        }
        for block in dead {
            while let Some(instruction) = self.first(block) {
                self.unlink(instruction);
            }
            self.blocks[block].predecessors.clear(&mut self.block_lists);
            self.unlink_block(block);
        }
        true
    }
}
