//! On gfx908 an MFMA's accumulator and result must be AGPRs, which few other instructions can touch (CDNA1 ISA, "Matrix
//! Arithmetic Instructions").
//!
//! The AGPRs are a file of their own there, and a wave gets as many of them as of VGPRs. So the allocator sees only
//! VGPRs, and each has the AGPR of its number as a shadow. A value moves to the shadow for the first MFMA that adds to it,
//! and back when something else reads it, or its block ends.

use crate::isa::{Opcode, Traits};
use crate::machine::{Inst, MachineFunction, Physical, Registers, Word};

fn vgprs(words: &[Word]) -> Registers {
    let registers = words.iter().filter_map(|word| word.physical());
    Registers::of(registers.filter(|register| register.is_vector()).map(Physical::number))
}

#[derive(Default)]
struct Shadows {
    /// The VGPRs whose values are in their shadows.
    moved: Registers,
    insts: Vec<Inst>,
}

pub fn run(function: &mut MachineFunction) {
    let has_matrices = |insts: &[Inst]| insts.iter().any(|inst| inst.op.has(Traits::MATRIX));
    for block in function.blocks.values_mut().filter(|block| has_matrices(&block.insts)) {
        let mut shadows = Shadows::default();
        block.insts.drain(..).for_each(|inst| shadows.add(inst));
        shadows.bring_back(Registers::ALL);
        block.insts = shadows.insts;
    }
}

impl Shadows {
    fn add(&mut self, inst: Inst) {
        if inst.op.has(Traits::MATRIX) {
            return self.multiply(&inst);
        }
        let leaves = inst.writes_exec() || matches!(inst.op, Opcode::SSwappcB64 | Opcode::SSetpcB64);
        if inst.op == Opcode::SEndpgm {
            self.moved = Registers::default();
        }
        self.bring_back(if leaves { Registers::ALL } else { vgprs(inst.operands()) });
        self.moved = self.moved - vgprs(inst.results());
        self.insts.push(inst);
    }

    /// A constant goes through the AGPRs too, since MFMA can misread one (LLVM's `FeatureMFMAInlineLiteralBug`).
    fn multiply(&mut self, mfma: &Inst) {
        self.bring_back(vgprs(mfma.operand(0)) | vgprs(mfma.operand(1)));
        let results = vgprs(mfma.results());
        let constant = mfma.accumulator()[0].constant().map(Word::Constant);
        let missing = if constant.is_some() { results } else { results - self.moved };
        for number in missing.numbers() {
            let source = constant.unwrap_or(Physical::vgpr(number).into());
            self.insts.push(Inst::simple(Opcode::VAccvgprWrite, Physical::agpr(number).into(), &[source]));
        }
        self.moved |= results;
        let shadows: Vec<Word> = results.numbers().map(|number| Physical::agpr(number).into()).collect();
        let operands = [mfma.operand(0), mfma.operand(1), &shadows];
        self.insts.push(Inst::new(mfma.op, mfma.mods, &[&shadows], &operands).on(mfma.line));
    }

    fn bring_back(&mut self, wanted: Registers) {
        for number in (self.moved & wanted).numbers() {
            let shadow = Physical::agpr(number).into();
            self.insts.push(Inst::simple(Opcode::VAccvgprRead, Physical::vgpr(number).into(), &[shadow]));
        }
        self.moved = self.moved - wanted;
    }
}
