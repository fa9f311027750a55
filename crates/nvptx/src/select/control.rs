//! Phis and terminators.

use warpsmith_ir::{BinaryOp, Block, Op, Result, Value};
use warpsmith_passes::loops::hints::{Hints, Unrolling};

use super::{Operands, Selector, label};
use crate::machine::{Class, Comparison, Guard, Label, MachineBlock, Mnemonic, Opcode, Operand, Ty, Variable, Word};

/// A switch with more cases than this searches them by halves.
const MOST_SEQUENTIAL_CASES: usize = 4;

/// Fewer cases than this are quicker to search than to look up.
const LEAST_IN_TABLE: usize = 8;

/// A case's signed value and its target.
type Case = (i64, Label);

impl Selector<'_> {
    pub(super) fn phi(&mut self, value: Value, block: Block) -> Result<()> {
        let predecessors = self.function.predecessors(block);
        let listed = &mut self.machine.blocks[label(block)].predecessors;
        if listed.is_empty() {
            listed.extend(predecessors.iter().map(|&from| label(from)));
        }
        self.phis.push((value, label(block), self.insts.len()));
        for register in self.define_fresh(value) {
            self.push(Opcode::Phi, &[register], &Operands::from_elem(register, predecessors.len()));
        }
        Ok(())
    }

    /// An undefined input stays the phi's own register, which needs no copy.
    pub(super) fn fill_phis(&mut self) {
        for (value, block, first) in std::mem::take(&mut self.phis) {
            let inputs = self.function.operands(value);
            let any_defined = inputs.iter().any(|&input| input != value && !self.function.is_undefined(input));
            for (edge, &input) in
                inputs.iter().enumerate().filter(|&(_, &input)| !(any_defined && self.function.is_undefined(input)))
            {
                for (index, operand) in self.operands(input).into_iter().enumerate() {
                    let phi = self.machine.blocks[block].insts[first + index];
                    self.machine.uses_mut(&phi)[edge] = operand;
                }
            }
        }
    }

    fn jump(&mut self, guard: Option<Operand>, target: Label) {
        let mut branch = self.machine.inst(Opcode::Bra, &[], &[Operand::Label(target)]);
        branch.guard = guard.and_then(Operand::reg).map(|predicate| Guard { predicate, when: true });
        self.insts.push(branch);
    }

    pub(super) fn terminator(&mut self, value: Value, block: Block) -> Result<()> {
        if Hints::of(self.module, self.function, value).unrolling == Unrolling::Disabled {
            let dominators = self.context.dominators(self.function);
            for &header in self.function.successors(block).iter().filter(|&&header| dominators.dominates(header, block))
            {
                self.machine.blocks[label(header)].no_unroll = true;
            }
        }
        match self.function[value].op {
            Op::Jump(target) => self.jump(None, label(target)),
            Op::Branch { mut cond, mut targets } => {
                if let Op::Binary { op: BinaryOp::Xor, args: [inverse, one] } = self.function[cond].op
                    && self.function.bits(one) == Some(1)
                {
                    cond = inverse;
                    targets.reverse();
                }
                let cond = self.register(cond);
                self.jump(Some(cond), label(targets[0]));
                self.jump(None, label(targets[1]));
            }
            Op::Switch { .. } => self.switch(value, block),
            Op::Unreachable => self.push(Opcode::Word(Word::Exit), &[], &[]),
            op => {
                if let (Op::Return(result), Some(slot)) = (op, self.machine.interface.result) {
                    let chunks = self.chunks_of(result, slot, &self.context.prototype.attributes.result);
                    self.send(&chunks, Variable::Result, slot);
                }
                self.push(Opcode::Word(Word::Ret), &[], &[]);
            }
        }
        Ok(())
    }

    /// The tests go in blocks of their own after the switch's, which keeps one place for the copies of phis.
    fn switch(&mut self, value: Value, block: Block) {
        let function = self.function;
        let operands = self.function.operands(value);
        let (&default, targets) = function.successors(block).split_first().expect("a switch has a default");
        let case = |(&case, &target)| (function.signed(case).expect("a legal case has at most 64 bits"), label(target));
        let mut cases: Vec<Case> =
            operands[1..].iter().zip(targets).map(case).filter(|&(_, target)| target != label(default)).collect();
        cases.sort_unstable();
        let tested = self.register(operands[0]);
        let class = self.class(operands[0]);
        let search = Search { tested, class, default: label(default), block };
        let first = self.machine.blocks.push(MachineBlock::default());
        self.jump(None, first);
        let block_insts = std::mem::take(&mut self.insts);
        self.search(search, &cases, first);
        self.insts = block_insts;
    }

    /// Ends the block `current`, and starts the next.
    fn finish_test(&mut self, search: Search, current: Label) {
        self.machine.blocks[current].insts = self.insts.drain(..).collect();
        self.reusable.clear();
        self.machine.reverse_postorder.push(current);
        self.extra_blocks[search.block].push(current);
    }

    fn test(&mut self, search: Search, comparison: Comparison, against: i64, then: Label, otherwise: Label) {
        let opcode = Opcode::Setp { comparison, ftz: false, ty: Ty::int(search.class.bits(), true) };
        let holds = self.emit(opcode, Class::Pred, &[search.tested, Operand::int(against)]);
        self.jump(Some(holds), then);
        self.jump(None, otherwise);
    }

    /// Checks the range of dense cases in one block, and starts another with the jump through their table.
    fn look_up(&mut self, search: Search, cases: &[Case], [check, dispatch]: [Label; 2]) {
        let least = cases[0].0;
        let class = search.class;
        let mut table = vec![Operand::Label(search.default); cases[cases.len() - 1].0.abs_diff(least) as usize + 1];
        for &(value, target) in cases {
            table[value.abs_diff(least) as usize] = Operand::Label(target);
        }
        let index = match least {
            0 => search.tested,
            _ => self.emit(
                Opcode::plain(Mnemonic::Sub, Ty::int(class.bits(), true)),
                class,
                &[search.tested, Operand::int(least)],
            ),
        };
        let opcode = Opcode::Setp { comparison: Comparison::Gt, ftz: false, ty: Ty::int(class.bits(), false) };
        let outside = self.emit(opcode, Class::Pred, &[index, Operand::int(table.len() as i64 - 1)]);
        self.jump(Some(outside), search.default);
        self.jump(None, dispatch);
        self.finish_test(search, check);
        table.insert(0, self.reclass(index, class, Class::B32));
        self.push(Opcode::BraIndexed, &[], &table);
    }

    /// Fills `current`, and any blocks after it, with the tests for some sorted cases.
    fn search(&mut self, search: Search, cases: &[Case], current: Label) {
        let mut new_block = || self.machine.blocks.push(MachineBlock::default());
        match *cases {
            [] => self.jump(None, search.default),
            [(value, target)] => self.test(search, Comparison::Eq, value, target, search.default),
            [(value, target), ref rest @ ..] if cases.len() <= MOST_SEQUENTIAL_CASES => {
                let next = new_block();
                self.test(search, Comparison::Eq, value, target, next);
                self.finish_test(search, current);
                return self.search(search, rest, next);
            }
            [(least, _), .., (most, _)]
                if cases.len() >= LEAST_IN_TABLE
                    && most.abs_diff(least) < 3 * cases.len() as u64
                    && self.target.has(30, 60) =>
            {
                let dispatch = new_block();
                self.look_up(search, cases, [current, dispatch]);
                return self.finish_test(search, dispatch);
            }
            _ => {
                let halves = cases.split_at(cases.len() / 2);
                let labels = [new_block(), new_block()];
                self.test(search, Comparison::Lt, halves.1[0].0, labels[0], labels[1]);
                self.finish_test(search, current);
                self.search(search, halves.0, labels[0]);
                return self.search(search, halves.1, labels[1]);
            }
        }
        self.finish_test(search, current);
    }
}

/// What all the tests of one switch share.
#[derive(Clone, Copy)]
struct Search {
    tested: Operand,
    class: Class,
    default: Label,
    block: Block,
}
