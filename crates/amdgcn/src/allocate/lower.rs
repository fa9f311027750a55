//! Puts the assigned registers into the code, turns phis, copies and calls into moves, and builds the frame.
//!
//! A frame holds the arguments that came on the stack, the function's objects, its vector slots, and the registers that
//! it saves.

use warpsmith_ir::SecondaryMap;

use super::Assignment;
use super::moves::{Mover, Source};
use crate::abi::*;
use crate::isa::counts::Counts;
use crate::isa::{Kind, Opcode::*};
use crate::machine::*;

/// All 32 bits of RDNA2's hardware registers 20 and 21.
const FLAT_SCRATCH_REGISTERS: [i32; 2] = [20 | 31 << 11, 21 | 31 << 11];

struct Lowering<'a> {
    function: &'a MachineFunction,
    assignment: &'a Assignment,
    mover: Mover,
    frame_bytes: u32,
}

pub fn run(function: &mut MachineFunction, assignment: &Assignment) {
    let Frame { makes_calls, is_dynamic, .. } = function.frame;
    let saved = assignment.saved_vectors.len() + if function.is_kernel { 0 } else { assignment.lane_registers.len() };
    let words = assignment.vector_slots - assignment.slots_in_accumulators(function) + saved as u32;
    let align = if makes_calls || is_dynamic { STACK_ALIGN } else { 4 };
    let frame_bytes = (function.frame.bytes.next_multiple_of(4) + 4 * words).next_multiple_of(align);
    let mut blocks = std::mem::take(&mut function.blocks);
    let base = (!function.is_kernel).then_some(STACK_POINTER);
    let mover = Mover {
        subtarget: function.subtarget,
        insts: Vec::new(),
        base,
        callee_offset: (!is_dynamic).then_some(frame_bytes),
        temporaries: assignment.temporaries,
    };
    let mut lowering = Lowering { function, assignment, mover, frame_bytes };

    let mut on_edges = SecondaryMap::<Label, Vec<(Place, Source)>>::new();
    for block in blocks.values_mut() {
        for phi in block.phis.drain(..) {
            for (&input, &from) in phi.inputs.iter().zip(&block.predecessors) {
                on_edges[from]
                    .extend(lowering.source(input).map(|source| (assignment.place(phi.result, function), source)));
            }
        }
    }
    for (label, block) in &mut blocks {
        lowering.mover.insts.reserve(block.insts.len());
        block.insts.drain(..).for_each(|inst| lowering.lower(inst));
        lowering.mover.all(std::mem::take(&mut on_edges[label]));
        block.insts = std::mem::take(&mut lowering.mover.insts);
    }
    (function.blocks, function.frame.bytes, function.is_allocated) = (blocks, frame_bytes, true);
}

impl Lowering<'_> {
    fn source(&self, word: Word) -> Option<Source> {
        match word {
            Word::Virtual(reg) => Some(Source::At(self.assignment.place(reg, self.function))),
            Word::Physical(register) => Some(Source::At(Place::Register(register))),
            Word::Constant(bits) => Some(Source::Constant(bits)),
            Word::Undefined => None,
        }
    }

    fn lower(&mut self, mut inst: Inst) {
        match inst.op {
            Undefined | Opaque => {}
            Copy => {
                let to = inst.defs().map(|reg| self.assignment.place(reg, self.function));
                to.zip(self.source(inst.operands()[0])).for_each(|(to, from)| self.mover.one(to, from));
            }
            Entry => {
                self.prologue();
                self.take_results(&inst);
            }
            Call => self.call(&inst),
            Return => {
                self.give_operands(&inst);
                self.epilogue();
            }
            _ => {
                for word in inst.words_mut() {
                    if let Some(Source::At(Place::Register(register))) = self.source(*word) {
                        *word = register.into();
                    }
                }
                if inst.op.operand_kinds().last() == Some(&Kind::ImpliedMask) {
                    let (mask_words, operands) = (self.function.subtarget.mask_words(), inst.operands_mut());
                    let first = operands.len() - mask_words;
                    for (word, register) in operands[first..].iter_mut().zip([Physical::VCC, Physical::VCC_HIGH]) {
                        self.source(std::mem::replace(word, register.into()))
                            .into_iter()
                            .for_each(|from| self.mover.one(Place::Register(register), from));
                    }
                }
                self.mover.insts.push(inst);
            }
        }
    }

    fn give_operands(&mut self, inst: &Inst) {
        let places = &self.function.transfers[inst.mods.imm as usize].operands;
        self.mover.all(
            places.iter().zip(inst.operands()).filter_map(|(&to, &word)| Some((to, self.source(word)?))).collect(),
        );
    }

    fn take_results(&mut self, inst: &Inst) {
        let places = &self.function.transfers[inst.mods.imm as usize].results;
        let moves =
            inst.defs().zip(places).map(|(reg, &from)| (self.assignment.place(reg, self.function), Source::At(from)));
        self.mover.all(moves.collect());
    }

    fn call(&mut self, inst: &Inst) {
        self.give_operands(inst);
        let steps_past_frame = !self.function.is_kernel && !self.function.frame.is_dynamic && self.frame_bytes > 0;
        let step = |op| {
            steps_past_frame
                .then(|| Inst::simple(op, STACK_POINTER.into(), &[STACK_POINTER.into(), self.frame_bytes.into()]))
        };
        let jump = Inst::new(SSwappcB64, Mods::default(), &[&RETURN_ADDRESS.pair()], &[&CALL_TARGET.pair()]);
        self.mover.insts.extend([step(SAddU32), Some(jump), step(SSubU32)].into_iter().flatten());
        self.take_results(inst);
    }

    /// Each register that is saved, and where: the vector ones, those of them that hold lanes, and the scalar ones.
    fn saves(&self) -> [Vec<(Place, Place)>; 3] {
        let (assignment, function) = (self.assignment, self.function);
        let mut words = (assignment.vector_slots..).map(|index| Assignment::spill_word(index, function));
        let mut in_frame =
            |registers: &[Physical]| registers.iter().map(|&own| Place::Register(own)).zip(&mut words).collect();
        let lanes = (assignment.scalar_slots..).map(|slot| assignment.lane(slot, function));
        let scalars = assignment.saved_scalars.iter().map(|&own| Place::Register(own)).zip(lanes).collect();
        [in_frame(&assignment.saved_vectors), in_frame(&assignment.lane_registers), scalars]
    }

    /// Writing a lane takes no notice of EXEC, so the registers that hold lanes are saved in all of them.
    fn move_in_all_lanes(&mut self, moves: impl ExactSizeIterator<Item = (Place, Place)>) {
        if moves.len() == 0 {
            return;
        }
        let words = self.function.subtarget.mask_words();
        let [vcc, exec, all] = [Physical::VCC.pair(), Physical::EXEC.pair(), [Word::ONES; 2]];
        let (enable, restore) = ([SOrSaveexecB32, SOrSaveexecB64][words - 1], [SMovB32, SMovB64][words - 1]);
        self.mover.insts.push(Inst::new(enable, Mods::default(), &[&vcc[..words]], &[&all[..words]]));
        moves.for_each(|(to, from)| self.mover.one(to, Source::At(from)));
        self.mover.insts.push(Inst::new(restore, Mods::default(), &[&exec[..words]], &[&vcc[..words]]));
    }

    /// The wave's scratch memory is at its offset within the dispatch's.
    fn set_up_scratch(&mut self, [base, offset]: [Physical; 2]) {
        let is_rdna = self.function.subtarget.is_rdna();
        let sum = if is_rdna { base } else { Physical::FLAT_SCRATCH };
        self.mover.push(SAddU32, sum, &[base.into(), offset.into()]);
        self.mover.push(SAddcU32, sum.plus(1), &[base.plus(1).into(), Word::ZERO]);
        for (half, register) in sum.pair().into_iter().zip(FLAT_SCRATCH_REGISTERS).filter(|_| is_rdna) {
            self.mover.insts.push(Inst::new(SSetregB32, Mods::imm(register), &[], &[&[half]]));
        }
    }

    fn prologue(&mut self) {
        let (frame, subtarget) = (self.function.frame, self.function.subtarget);
        if self.function.is_kernel {
            if let Some(places) =
                frame.scratch_inputs.filter(|_| Frame { bytes: self.frame_bytes, ..frame }.uses_scratch())
            {
                self.set_up_scratch(places);
            }
            if frame.makes_calls || frame.is_dynamic {
                self.mover.push(SMovB32, STACK_POINTER, &[self.frame_bytes.into()]);
            }
            return;
        }
        self.mover.insts.extend(Counts::all_results(subtarget).instructions(subtarget));
        let [vectors, holders, scalars] = self.saves();
        self.move_in_all_lanes(holders.into_iter().map(|(register, place)| (place, register)));
        vectors.into_iter().chain(scalars).for_each(|(register, place)| self.mover.one(place, Source::At(register)));
        if frame.is_dynamic {
            self.mover.push(SMovB32, FRAME_POINTER, &[STACK_POINTER.into()]);
            self.mover.push(SAddU32, STACK_POINTER, &[STACK_POINTER.into(), self.frame_bytes.into()]);
            self.mover.base = Some(FRAME_POINTER);
        }
    }

    fn epilogue(&mut self) {
        let base = self.mover.base.replace(STACK_POINTER);
        if self.function.frame.is_dynamic {
            self.mover.push(SMovB32, STACK_POINTER, &[FRAME_POINTER.into()]);
        }
        let [vectors, holders, scalars] = self.saves();
        vectors.into_iter().chain(scalars).for_each(|(register, place)| self.mover.one(register, Source::At(place)));
        self.move_in_all_lanes(holders.into_iter());
        self.mover.insts.push(Inst::new(SSetpcB64, Mods::default(), &[], &[&RETURN_ADDRESS.pair()]));
        self.mover.base = base;
    }
}
