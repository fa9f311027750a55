//! On gfx908 an MFMA's accumulator and result must be AGPRs, which few other instructions can touch (CDNA1 ISA, "Matrix
//! Arithmetic Instructions").
//!
//! The AGPRs are a file of their own there, and a wave gets as many of them as of VGPRs. So the allocator sees only
//! VGPRs, and each has the AGPR of its number as a shadow. A value moves to the shadow for the first MFMA that adds to it,
//! and back when something else reads it, or its block ends. What only MFMAs touch in a loop stays there for the whole loop.

use std::ops::RangeInclusive;

use warpsmith_ir::{EntityRef, SecondaryMap};

use crate::isa::{Opcode, Traits};
use crate::machine::{Dword, Inst, Label, MachineFunction, Physical, Registers};

fn vgprs(dwords: &[Dword]) -> Registers {
    let registers = dwords.iter().filter_map(|dword| dword.physical());
    Registers::of(registers.filter(|register| register.is_vector()).map(Physical::number))
}

#[derive(Default)]
struct Shadows {
    /// The VGPRs whose values are in their shadows.
    moved: Registers,
    insts: Vec<Inst>,
}

/// A move copies only the running lanes, so none may be outstanding when those change, or when another function runs.
fn needs_all_back(inst: &Inst) -> bool {
    inst.writes_exec() || matches!(inst.op, Opcode::SSwappcB64 | Opcode::SSetpcB64)
}

/// The VGPRs that these blocks use only to accumulate.
fn accumulated_in(function: &MachineFunction, blocks: RangeInclusive<usize>) -> Registers {
    let mut accumulated = Registers::default();
    let mut others = Registers::default();
    for inst in blocks.flat_map(|index| &function.blocks[Label::new(index)].insts) {
        if needs_all_back(inst) {
            return Registers::default();
        } else if inst.op.has(Traits::MATRIX) {
            accumulated |= vgprs(inst.results());
            others |= vgprs(inst.multiplicands());
        } else {
            others |= vgprs(inst.dwords());
        }
    }
    accumulated - others
}

/// Which shadows hold values on the edges between blocks.
#[derive(Default)]
struct Plan {
    /// At the start of each block of an innermost loop, and of each that the loop leaves to.
    at_start: SecondaryMap<Label, Registers>,
    /// Of the blocks within such a loop, whose VGPRs need not have them too at the end.
    kept: SecondaryMap<Label, Registers>,
}

impl Plan {
    fn of(function: &MachineFunction) -> Self {
        let targets = |index: usize| function.blocks[Label::new(index)].exit.targets();
        let back_edges = |last: usize| targets(last).iter().map(move |first| first.index()..=last);
        let mut loops: Vec<_> = (0..function.blocks.len()).flat_map(back_edges).filter(|it| !it.is_empty()).collect();
        loops.sort_by_key(|blocks| blocks.end() - blocks.start());
        let mut this = Self::default();
        let mut is_taken = SecondaryMap::<Label, bool>::new();
        for blocks in loops {
            let reached = || blocks.clone().map(Label::new).chain(blocks.clone().flat_map(targets).copied());
            if reached().any(|label| is_taken[label] || label.index() == 0) {
                continue;
            }
            let accumulated = accumulated_in(function, blocks.clone());
            for label in reached() {
                is_taken[label] = true;
                this.at_start[label] = accumulated;
            }
            for index in blocks {
                this.kept[Label::new(index)] = accumulated;
            }
        }
        this
    }
}

pub fn run(function: &mut MachineFunction) {
    if !function.insts().any(|inst| inst.op.has(Traits::MATRIX)) {
        return;
    }
    let plan = Plan::of(function);
    for (label, block) in &mut function.blocks {
        let mut shadows = Shadows { moved: plan.at_start[label], insts: Vec::new() };
        for inst in block.insts.drain(..) {
            shadows.add(inst);
        }
        let wanted = block.exit.targets().iter().fold(Registers::default(), |all, &next| all | plan.at_start[next]);
        let missing = wanted - shadows.moved;
        shadows.bring_back(Registers::ALL - plan.kept[label]);
        shadows.fill(missing, None);
        block.insts = shadows.insts;
    }
}

impl Shadows {
    fn add(&mut self, inst: Inst) {
        if inst.op.has(Traits::MATRIX) {
            return self.multiply(&inst);
        }
        if inst.op == Opcode::SEndpgm {
            self.moved = Registers::default();
        }
        self.bring_back(if needs_all_back(&inst) { Registers::ALL } else { vgprs(inst.operands()) });
        self.moved = self.moved - vgprs(inst.results());
        self.insts.push(inst);
    }

    /// A constant goes through the AGPRs too, since MFMA can misread one (LLVM's `FeatureMFMAInlineLiteralBug`).
    fn multiply(&mut self, mfma: &Inst) {
        self.bring_back(vgprs(mfma.multiplicands()));
        let results = vgprs(mfma.results());
        let constant = mfma.accumulator()[0].constant().map(Dword::Constant);
        let missing = if constant.is_some() { results } else { results - self.moved };
        self.fill(missing, constant);
        self.moved |= results;
        let shadows: Vec<Dword> = results.numbers().map(|number| Physical::agpr(number).into()).collect();
        let operands = [mfma.operand(0), mfma.operand(1), &shadows];
        self.insts.push(Inst::new(mfma.op, mfma.mods, &[&shadows], &operands).on(mfma.line));
    }

    /// Gives shadows the values of their VGPRs, or a constant.
    fn fill(&mut self, registers: Registers, constant: Option<Dword>) {
        for number in registers.numbers() {
            let source = constant.unwrap_or(Physical::vgpr(number).into());
            self.insts.push(Inst::simple(Opcode::VAccvgprWrite, Physical::agpr(number).into(), &[source]));
        }
    }

    fn bring_back(&mut self, wanted: Registers) {
        for number in (self.moved & wanted).numbers() {
            let shadow = Physical::agpr(number).into();
            self.insts.push(Inst::simple(Opcode::VAccvgprRead, Physical::vgpr(number).into(), &[shadow]));
        }
        self.moved = self.moved - wanted;
    }
}
