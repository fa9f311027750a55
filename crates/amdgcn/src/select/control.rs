//! Branches and phis, and the mask of running lanes.
//!
//! No lane leaves a structured arm or loop except at its end. So a divergent branch saves EXEC once and narrows it, and
//! its join puts it back; a divergent loop drops the lanes that are done, until none is left.

use warpsmith_ir::{Block, Op, Type, Value};

use super::alu::pair_of;
use super::masks::Logic;
use super::{Dwords, Pair, Selector};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::machine::{Dword, Exit, File, Inst, Mods, Phi, Physical, Reg, Test};

impl Selector<'_> {
    pub(super) fn exec(&self) -> Dwords {
        Physical::EXEC.pair()[..self.subtarget.mask_dwords()].into()
    }

    /// `exec = op(exec, mask)`, or just `mask`.
    fn exec_write(&self, op: Option<Logic>, mask: Pair) -> Inst {
        let exec = self.exec();
        let mask = &mask[..self.subtarget.mask_dwords()];
        match op {
            Some(op) => Inst::new(self.logic_opcode(op), Mods::default(), &[&exec], &[&exec, mask]),
            None => Inst::new(self.for_masks([SMovB32, SMovB64]), Mods::default(), &[&exec], &[mask]),
        }
    }

    fn save_exec(&mut self, branch: Block, op: Opcode, operand: &[Dword]) {
        let saved = self.fresh_row(File::Scalar, self.subtarget.mask_dwords());
        self.insts.push(Inst::new(op, Mods::default(), &[&saved], &[operand]));
        self.plan.blocks[branch].saved = Some(pair_of(&saved));
    }

    fn saved(&self, branch: Block) -> Pair {
        self.plan.blocks[branch].saved.expect("a branch comes before its join")
    }

    /// The divergent branch whose arms meet at a block.
    fn branch_joined_at(&self, block: Block) -> Option<Block> {
        self.plan.blocks[block].parted_at.expand().filter(|&branch| self.plan.blocks[branch].join == block.into())
    }

    /// Whether a phi becomes machine phis. The others stand for their one input, or for a choice between masks.
    fn needs_copies(&self, phi: Value, block: Block) -> bool {
        let is_blended = self.ty(phi) == Type::I1 || !self.analyses.uniformity.is_divergent(phi);
        self.function.predecessors(block).len() > 1 && !(is_blended && self.branch_joined_at(block).is_some())
    }

    pub(super) fn declare_phis(&mut self) {
        for block in self.function.blocks() {
            for phi in self.function.phis(block) {
                if self.needs_copies(phi, block) {
                    let is_vector = self.ty(phi) != Type::I1 && self.analyses.placement.is_vector(phi);
                    let count = self.row_count(self.ty(phi));
                    let row = self.add_phis(block, if is_vector { File::Vector } else { File::Scalar }, count);
                    self.define(phi, &row);
                }
            }
        }
    }

    fn add_phis(&mut self, block: Block, file: File, count: usize) -> Dwords {
        let row = self.fresh_row(file, count);
        let edges = self.function.predecessors(block).len();
        let phi = |result: Reg| Phi { result, inputs: smallvec::smallvec![Dword::Undefined; edges] };
        self.machine.blocks[self.plan.label(block)].phis.extend(row.iter().filter_map(|dword| dword.reg()).map(phi));
        row
    }

    fn set_phi_input(&mut self, block: Block, result: Dword, edge: u32, input: Dword) {
        let phis = &mut self.machine.blocks[self.plan.label(block)].phis;
        if let Ok(index) = phis.binary_search_by_key(&result.reg(), |phi| Some(phi.result)) {
            phis[index].inputs[edge as usize] = input;
        }
    }

    pub(super) fn open_block(&mut self) {
        let block = self.block;
        let plan = self.plan.blocks[self.block];
        let Some(branch) = plan.parted_at.expand().filter(|_| !plan.is_divergent_header) else { return };
        self.insts.push(self.exec_write(None, self.saved(branch)));
        if self.branch_joined_at(block).is_none() {
            return;
        }
        let cond = self.pair(self.function.operands(self.function.terminator(branch))[0]);
        let is_in_order = self.function.predecessors(block).is_sorted_by_key(|&end| self.plan.label(end));
        for phi in self.function.phis(block) {
            if self.ty(phi) == Type::I1 && self.analyses.uniformity.is_divergent(phi) {
                let [first, second] = [!is_in_order, is_in_order].map(|arm| self.incoming_mask(phi, arm.into()));
                let blended = self.blend_masks(cond, first, second);
                self.define(phi, &blended);
            }
        }
    }

    fn incoming_mask(&mut self, phi: Value, edge: usize) -> Pair {
        let input = self.function.operands(phi)[edge];
        if self.function.is_undefined(input) { [Dword::Undefined; 2] } else { self.pair(input) }
    }

    pub(super) fn terminator(&mut self, value: Value) {
        let block = self.block;
        for successor in 0..self.function.successors(block).len() {
            self.phi_copies(block, successor);
        }
        let exit = match self.function[value].op {
            Op::Jump(next) => self.jump(next),
            Op::Branch { cond, .. } if !self.analyses.uniformity.is_divergent(value) => {
                Exit::Branch(self.test(cond), [0, 1].map(|successor| self.plan.target(block, successor)))
            }
            Op::Branch { cond, targets } => match self.plan.blocks[block].join.expand() {
                Some(join) => self.divergent_if(cond, targets[1], join),
                None => self.divergent_latch(cond),
            },
            Op::Return(result) => self.leave(Some(result)),
            Op::ReturnVoid => self.leave(None),
            _ => self.end_wave(),
        };
        self.machine.blocks[self.plan.label(block)].exit = exit;
    }

    pub(super) fn end_wave(&mut self) -> Exit {
        self.insts.push(Inst::bare(SEndpgm, 0));
        Exit::None
    }

    fn jump(&mut self, next: Block) -> Exit {
        let plan = self.plan.blocks[next];
        match (plan.parted_at.expand(), self.branch_joined_at(next)) {
            (_, Some(branch)) if self.plan.label(self.block) < self.plan.target(branch, 1) => {
                return Exit::Jump(self.plan.target(branch, 1));
            }
            (Some(latch), _) if plan.is_divergent_header => {
                self.save_exec(latch, self.for_masks([SMovB32, SMovB64]), &self.exec())
            }
            _ => {}
        }
        Exit::Jump(self.plan.label(next))
    }

    fn divergent_if(&mut self, cond: Value, second: Block, join: Block) -> Exit {
        if self.is_only_a_jump(second) {
            self.phi_copies(second, 0);
        }
        let block = self.block;
        let mut mask = self.row(cond);
        self.move_to_scalars(&mut mask);
        self.save_exec(block, self.for_masks([SAndSaveexecB32, SAndSaveexecB64]), &mask);
        let turn = self.plan.target(block, 1);
        let invert = self.exec_write(Some(Logic::Xor), self.saved(block));
        self.machine.blocks[turn].insts.push(invert);
        self.machine.blocks[turn].exit = Exit::Branch(Test::NoLanes, [join, second].map(|next| self.plan.label(next)));
        Exit::Branch(Test::NoLanes, [turn, self.plan.target(block, 0)])
    }

    /// Whether a block is a second arm with nothing in it, whose phis' inputs are best put in place before the branch.
    fn is_only_a_jump(&self, block: Block) -> bool {
        let function = self.function;
        let end = self.function.terminator(block);
        matches!((function.predecessors(block), function[end].op), (&[branch], Op::Jump(next))
            if function.first(block) == Some(end)
                && self.plan.blocks[branch].join == next.into()
                && function.successors(branch)[1] == block)
    }

    fn divergent_latch(&mut self, cond: Value) -> Exit {
        let is_comparison = |inner: &Value| {
            self.is_foldable(*inner) && matches!(self.function[*inner].op, Op::ICmp { .. } | Op::FCmp { .. })
        };
        let (op, tested) = match self.inverse_of(cond).filter(|inner| !is_comparison(inner)) {
            Some(inner) => (Logic::AndNot, inner),
            None => (Logic::And, cond),
        };
        let mut mask = self.row(tested);
        self.move_to_scalars(&mut mask);
        self.insts.push(self.exec_write(Some(op), pair_of(&mask)));
        Exit::Branch(Test::SomeLanes, [0, 1].map(|successor| self.plan.target(self.block, successor)))
    }

    /// Gives the phis of a block's successor their inputs.
    fn phi_copies(&mut self, from: Block, successor: usize) {
        if from == self.block && self.is_only_a_jump(from) {
            return;
        }
        let next = self.function.successors(from)[successor];
        let edge = self.plan.blocks[from].edges[successor];
        let loops = self.context.loops(self.function);
        let is_branch = self.function.successors(from).len() > 1;
        // A copy before the branch costs less than a block on the edge, unless it would run in each iteration.
        let is_forward = is_branch && self.plan.label(next) > self.plan.label(from) && loops.of(next) == loops.of(from);
        for phi in self.function.phis(next) {
            let input = self.function.operands(phi)[edge as usize];
            if !self.needs_copies(phi, next) {
                self.stand_in(phi, next, input);
                continue;
            }
            for (result, dword) in self.row(phi).into_iter().zip(self.row(input)) {
                let file = if self.is_vector(result) { File::Vector } else { File::Scalar };
                let mut dword = if file == File::Scalar { self.as_scalar(dword) } else { dword };
                let is_moved = dword.reg().is_none_or(|reg| self.machine.files[reg] != file);
                if dword != Dword::Undefined && (from != self.block || is_forward && is_moved) {
                    let copy = self.fresh(file);
                    self.insts.push(Inst::copy(copy, std::mem::replace(&mut dword, copy)));
                }
                self.set_phi_input(next, result, edge, dword);
            }
        }
    }

    /// Defines a phi that is no machine phi.
    fn stand_in(&mut self, phi: Value, block: Block, input: Value) {
        let is_mask = self.ty(phi) == Type::I1;
        let is_divergent = self.analyses.uniformity.is_divergent(phi);
        let is_parted = self.plan.blocks[block].parted_at.is_some();
        let is_join = self.branch_joined_at(block).is_some();
        let mut row = self.row(input);
        match (is_join, is_divergent) {
            _ if !is_parted || self.function[input].op.is_constant() && !is_join => {}
            (true, _) if is_divergent || self.function.is_undefined(input) => return,
            // Both arms pass on one value from before the branch. Either may be skipped, so neither may convert it.
            (true, _) if self.function.operands(phi).iter().all(|&other| other == input) => {}
            // The value was computed in some lanes, and is now wanted in all.
            (true, _) if is_mask => {
                let holds = self.test(input);
                row = self.mask_of_scc().into_iter().collect();
                if holds == Test::SccClear {
                    row = self.logic(Logic::Xor, pair_of(&row), [Dword::ONES; 2]).into_iter().collect();
                }
            }
            (true, _) => {
                for dword in &mut row {
                    *dword = self.as_scalar(*dword);
                }
            }
            (false, false) => {}
            (false, true) if is_mask => row = self.accumulate(input).into_iter().collect(),
            // Each lane keeps the value of the iteration in which it left.
            (false, true) => {
                for dword in row.iter_mut().filter(|dword| dword.reg().is_some()) {
                    *dword = self.in_vector(*dword);
                }
            }
        }
        self.define(phi, &row);
    }

    /// At a divergent latch, a mask with each lane's bit from the last iteration that the lane ran.
    fn accumulate(&mut self, input: Value) -> Pair {
        let header = self.function.successors(self.block)[0];
        let before = self.add_phis(header, File::Scalar, self.subtarget.mask_dwords());
        let mask = self.pair(input);
        let after = self.blend_masks(Physical::EXEC.pair(), mask, pair_of(&before));
        let edge = self.plan.blocks[self.block].edges[0];
        for (&result, input) in before.iter().zip(after) {
            self.set_phi_input(header, result, edge, input);
        }
        after
    }
}
