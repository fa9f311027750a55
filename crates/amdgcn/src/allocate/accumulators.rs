//! Moves the sums that loops keep in matrix instructions to CDNA's accumulation registers, in a kernel whose values do
//! not fit in the vector ones.
//!
//! A *chain* is all that matrix instructions and phis connect. Its sums pass round a loop without a move. Any other
//! instruction that gives or takes one gets a copy, so a chain stays where it is if a loop has such an instruction.

use warpsmith_ir::{EntityRef, EntitySet};

use crate::isa::{Opcode, Traits};
use crate::machine::liveness::Liveness;
use crate::machine::*;

/// A forest, in which each register leads to the one that stands for its chain.
struct Chains(Vec<Reg>);

impl Chains {
    fn root(&mut self, mut reg: Reg) -> Reg {
        while self.0[reg.index()] != reg {
            self.0[reg.index()] = self.0[self.0[reg.index()].index()];
            reg = self.0[reg.index()];
        }
        reg
    }

    fn connect(&mut self, first: Reg, others: &[Word]) {
        for other in others.iter().filter_map(|word| word.reg()) {
            let root = self.root(other);
            self.0[root.index()] = self.root(first);
        }
    }
}

pub fn run(function: &mut MachineFunction) {
    let is_matrix = |inst: &&Inst| inst.op.has(Traits::MATRIX);
    if function.usable_accumulators() == 0 || !function.insts().any(|inst| is_matrix(&inst)) {
        return;
    }
    let needed = Liveness::of(function).pressure(function, File::Vector).into_iter().max().unwrap_or(0);
    if needed <= function.budget.vectors * 15 / 16 {
        return;
    }
    let phis = || {
        function.blocks.values().flat_map(|block| &block.phis).filter(|phi| function.files[phi.result] == File::Vector)
    };
    let sums = || function.insts().filter(is_matrix).flat_map(Inst::defs);
    let mut chains = Chains(function.files.keys().collect());
    phis().for_each(|phi| chains.connect(phi.result, &phi.inputs));
    for (inst, first) in function.insts().filter(is_matrix).filter_map(|inst| Some((inst, inst.defs().next()?))) {
        [inst.results(), inst.accumulator()].into_iter().for_each(|words| chains.connect(first, words));
    }
    let (mut carried, mut chosen) = (EntitySet::new(), EntitySet::new());
    carried.extend(phis().map(|phi| chains.root(phi.result)));
    for block in function.blocks.values().filter(|block| block.depth > 0) {
        for reg in block.insts.iter().filter(|inst| !is_matrix(inst) && inst.op != Opcode::Copy).flat_map(Inst::uses) {
            carried.remove(chains.root(reg));
        }
    }
    chosen.extend(sums().map(|sum| chains.root(sum)).filter(|&root| carried.contains(root)));
    let moved: Vec<Reg> =
        sums().chain(phis().map(|phi| phi.result)).filter(|&reg| chosen.contains(chains.root(reg))).collect();
    moved.into_iter().for_each(|reg| function.files[reg] = File::Accumulator);
    insert_copies(function);
}

fn insert_copies(MachineFunction { blocks, files, .. }: &mut MachineFunction) {
    for block in blocks.values_mut() {
        let mut insts = Vec::with_capacity(block.insts.len());
        for mut inst in block.insts.drain(..) {
            let accumulates = inst.defs().next().is_some_and(|first| files[first] == File::Accumulator);
            let first_sum = inst.operands().len() - if accumulates { inst.accumulator().len() } else { 0 };
            let takes_any = inst.op == Opcode::Copy;
            for (index, word) in inst.operands_mut().iter_mut().enumerate().filter(|_| !takes_any) {
                let wanted = if index >= first_sum { File::Accumulator } else { File::Vector };
                if word.reg().is_some_and(|reg| files[reg].is_per_lane() && files[reg] != wanted) {
                    let copy = files.push(wanted).into();
                    insts.push(Inst::copy(copy, std::mem::replace(word, copy)));
                }
            }
            insts.push(inst);
        }
        block.insts = insts;
    }
}
