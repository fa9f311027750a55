//! The machine function's blocks and its two graphs, laid out before any instruction is selected.
//!
//! Each block of the IR is one machine block. The second arm of a divergent branch gets another before it, which turns
//! the mask of lanes round; and each edge from a branch to a block with other predecessors gets one, for phis' copies.

use warpsmith_ir::{Block, Function, PackedOption, Result, SecondaryMap, bail};
use warpsmith_passes::Context;
use warpsmith_passes::analysis::Uniformity;

use super::Pair;
use crate::machine::{Exit, Label, MachineBlock, MachineFunction};

#[derive(Clone, Copy, Default)]
pub struct BlockPlan {
    label: PackedOption<Label>,
    /// For each successor, where the branch goes: to its block, or to one on the way.
    pub targets: [PackedOption<Label>; 2],
    /// For each successor, this block's place among its predecessors.
    pub edges: [u32; 2],
    /// The block at which the threads that part here meet again.
    pub join: PackedOption<Block>,
    /// For a join, the branch; for the header and the exit of a divergent loop, its latch.
    pub parted_at: PackedOption<Block>,
    pub is_divergent_header: bool,
    /// For a divergent branch, the lanes that were running before it.
    pub saved: Option<Pair>,
}

pub struct Plan {
    pub blocks: SecondaryMap<Block, BlockPlan>,
}

impl Plan {
    pub fn label(&self, block: Block) -> Label {
        self.blocks[block].label.expect("each block has a label")
    }

    pub fn target(&self, block: Block, successor: usize) -> Label {
        self.blocks[block].targets[successor].expect("each edge has a label")
    }

    pub fn of(
        function: &Function,
        context: &Context,
        uniformity: &Uniformity,
        machine: &mut MachineFunction,
    ) -> Result<Self> {
        let mut this = Self { blocks: SecondaryMap::new() };
        let loops = context.loops(function);
        let mut previous = function.entry();
        for block in function.blocks() {
            let mut add = |depth: u32| machine.blocks.push(MachineBlock { depth, ..MachineBlock::default() });
            if let [branch] = *function.predecessors(block)
                && uniformity.is_divergent(function.terminator(branch))
                && function.successors(branch)[1] == block
            {
                let first = function.successors(branch)[0];
                match *function.successors(previous) {
                    _ if previous == branch
                        && loops.of(first).is_some_and(|innermost| loops.header(innermost) == first) =>
                    {
                        (this.blocks[first].parted_at, this.blocks[block].parted_at) = (branch.into(), branch.into());
                        this.blocks[first].is_divergent_header = true;
                    }
                    [join] if function.predecessors(join).len() == 2 => {
                        (this.blocks[branch].join, this.blocks[join].parted_at) = (join.into(), branch.into());
                        this.blocks[branch].targets[1] = add(loops.depth(block)).into();
                    }
                    _ => bail!("a divergent branch has not been structured"),
                }
            }
            this.blocks[block].label = add(loops.depth(block)).into();
            if let successors @ [_, _] = function.successors(block) {
                for (index, &next) in
                    successors.iter().enumerate().filter(|&(_, &to)| function.predecessors(to).len() > 1)
                {
                    this.blocks[block].targets[index] = add(loops.depth(block).min(loops.depth(next))).into();
                }
            }
            previous = block;
        }
        for block in function.blocks() {
            this.connect(function, block, machine);
        }
        for branch in function.blocks() {
            if let Some(join) = this.blocks[branch].join.expand() {
                let turn = this.target(branch, 1);
                let [first_end, second_end] = this.arm_ends(function, join);
                machine.blocks[turn].linear_predecessor = Some(first_end);
                machine.blocks[this.label(join)].linear_predecessor = Some(second_end);
                machine.blocks[turn].skipped_from = Some(this.label(branch));
                machine.blocks[this.label(join)].skipped_from = Some(turn);
            }
        }
        Ok(this)
    }

    fn arm_ends(&self, function: &Function, join: Block) -> [Label; 2] {
        let ends = [0, 1].map(|arm| self.label(function.predecessors(join)[arm]));
        [ends[0].min(ends[1]), ends[0].max(ends[1])]
    }

    /// Records the logical edges into a block.
    fn connect(&mut self, function: &Function, block: Block, machine: &mut MachineFunction) {
        let label = self.label(block);
        for (&from, edge) in function.predecessors(block).iter().zip(0..) {
            let successor = usize::from(function.successors(from)[0] != block);
            let source = self.label(from);
            self.blocks[from].edges[successor] = edge;
            let last = match self.blocks[from].targets[successor].expand() {
                Some(between) => {
                    machine.blocks[between].predecessors.push(source);
                    machine.blocks[between].exit = Exit::Jump(label);
                    between
                }
                None => {
                    self.blocks[from].targets[successor] = label.into();
                    source
                }
            };
            machine.blocks[label].predecessors.push(last);
        }
    }
}
