//! Puts the assigned registers into the code, turns phis, copies and calls into moves, and builds the frame.

use warpsmith_ir::SecondaryMap;

use super::assignment::{Area, Assignment};
use super::moves::{Move, Mover, Source};
use super::scavenge;
use crate::abi::{FRAME_POINTER, InitialState, RETURN_ADDRESS, SCRATCH_DESCRIPTOR, STACK_ALIGN, STACK_POINTER};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::isa::counts::Counts;
use crate::isa::{Form, Kind};
use crate::machine::{Dword, Frame, Inst, Label, MachineFunction, Mods, Physical, Place, Reg, Registers};
use crate::processor::Features;

/// All 32 bits of RDNA2's hardware registers 20 and 21.
const FLAT_SCRATCH_REGISTERS: [i32; 2] = [20 | 31 << 11, 21 | 31 << 11];

const EMERGENCY_BYTES: u32 = 8;

struct Lowering<'a> {
    function: &'a MachineFunction,
    assignment: &'a Assignment,
    mover: Mover,
    frame_bytes: u32,
}

/// A register, and where it is kept while something else uses it.
type Saved = (Physical, Place);

fn save(&(register, place): &Saved) -> Move {
    (place, Source::At(Place::Register(register)))
}

fn restore(&(register, place): &Saved) -> Move {
    (Place::Register(register), Source::At(place))
}

pub fn run(function: &mut MachineFunction, assignment: &Assignment) {
    let Frame { makes_calls, is_dynamic, .. } = function.frame;
    let align = if makes_calls || is_dynamic { STACK_ALIGN } else { 4 };
    let emergency_offset = assignment.offset(Area::Emergency, function);
    // The emergency dwords must lie below any objects that are made at run time.
    let needs_free_vgprs = assignment.temporaries.is_none() && (assignment.vgpr_slots > 0 || assignment.uses_agprs);
    let emergency_bytes = if needs_free_vgprs && is_dynamic { EMERGENCY_BYTES } else { 0 };
    let frame_bytes = (emergency_offset + emergency_bytes).next_multiple_of(align);
    let mut free_vgprs =
        if needs_free_vgprs { scavenge::free_vgprs(function, assignment) } else { SecondaryMap::new() };
    let reserved =
        Registers::of(assignment.temporaries.into_iter().flat_map(|first| first.number()..first.number() + 2));

    let mut blocks = std::mem::take(&mut function.blocks);
    let mover = Mover {
        subtarget: function.subtarget,
        insts: Vec::new(),
        temporary: function.scalar_temporaries(),
        carrier: function.scalar_temporaries().plus(1),
        base: (!function.is_kernel).then_some(STACK_POINTER),
        callee_offset: (!is_dynamic).then_some(frame_bytes),
        free_vgprs: reserved,
        emergency_offset,
        has_used_emergency: false,
    };
    let mut lowering = Lowering { function, assignment, mover, frame_bytes };

    let mut on_edges = SecondaryMap::<Label, Vec<Move>>::new();
    for block in blocks.values_mut() {
        for phi in block.phis.drain(..) {
            for (&input, &from) in phi.inputs.iter().zip(&block.predecessors) {
                on_edges[from].extend(lowering.copy(phi.result, input));
            }
        }
    }
    for (label, block) in &mut blocks {
        lowering.mover.insts.reserve(block.insts.len());
        let mut next_free = || free_vgprs[label].pop().unwrap_or(reserved);
        for inst in block.insts.drain(..) {
            lowering.mover.free_vgprs = if inst.op == Copy { next_free() } else { reserved };
            lowering.lower(inst);
        }
        lowering.mover.free_vgprs = next_free();
        lowering.mover.all(std::mem::take(&mut on_edges[label]));
        block.insts = std::mem::take(&mut lowering.mover.insts);
    }
    let used_bytes = if lowering.mover.has_used_emergency { emergency_offset + EMERGENCY_BYTES } else { 0 };
    let frame = Frame { bytes: frame_bytes.max(used_bytes), ..function.frame };
    if let Some(places) = frame.scratch_inputs.filter(|_| frame.uses_scratch()) {
        lowering.set_up_scratch(places);
        blocks[Label::from_u32(0)].insts.splice(0..0, lowering.mover.insts);
    }
    function.frame = frame;
    function.blocks = blocks;
    function.is_allocated = true;
}

impl Lowering<'_> {
    fn source(&self, dword: Dword) -> Option<Source> {
        match dword {
            Dword::Virtual(reg) => Some(Source::At(self.assignment.place(reg, self.function))),
            Dword::Physical(register) => Some(Source::At(Place::Register(register))),
            Dword::Constant(bits) => Some(Source::Constant(bits)),
            Dword::Undefined => None,
        }
    }

    fn copy(&self, to: Reg, from: Dword) -> Option<Move> {
        Some((self.assignment.place(to, self.function), self.source(from)?))
    }

    fn lower(&mut self, mut inst: Inst) {
        match inst.op {
            Undefined | Opaque | SchedBarrier | SchedGroup => {}
            Copy => {
                let moves = inst.defs().zip(inst.operands()).filter_map(|(to, &from)| self.copy(to, from));
                self.mover.all(moves.collect());
            }
            Entry => {
                self.prologue();
                self.take_results(&inst);
            }
            Call if self.function.transfer(&inst).verbatim.is_some() => {
                self.give_operands(&inst);
                self.mover.insts.push(Inst::ungrouped(Call, inst.mods, &[], &[]).on(inst.line));
                self.take_results(&inst);
            }
            Call => self.call(&inst),
            Return => {
                self.give_operands(&inst);
                self.epilogue();
            }
            _ => {
                for dword in inst.dwords_mut() {
                    if let Some(Source::At(Place::Register(register))) = self.source(*dword) {
                        *dword = register.into();
                    }
                }
                if inst.op.operand_kinds().last() == Some(&Kind::ImpliedMask) {
                    let mask_dwords = self.function.subtarget.mask_dwords();
                    let operands = inst.operands_mut();
                    let first = operands.len() - mask_dwords;
                    for (dword, register) in operands[first..].iter_mut().zip([Physical::VCC, Physical::VCC_HIGH]) {
                        if let Some(from) = self.source(std::mem::replace(dword, register.into())) {
                            self.mover.one(Place::Register(register), from);
                        }
                    }
                }
                self.mover.insts.push(inst);
            }
        }
    }

    fn give_operands(&mut self, inst: &Inst) {
        let places = &self.function.transfer(inst).operands;
        self.mover.all(
            places.iter().zip(inst.operands()).filter_map(|(&to, &dword)| Some((to, self.source(dword)?))).collect(),
        );
    }

    fn take_results(&mut self, inst: &Inst) {
        let places = &self.function.transfer(inst).results;
        let moves =
            inst.defs().zip(places).map(|(reg, &from)| (self.assignment.place(reg, self.function), Source::At(from)));
        self.mover.all(moves.collect());
    }

    fn call(&mut self, inst: &Inst) {
        self.give_operands(inst);
        let lane_vgprs = self.in_frame(Area::LaneVgprsAcrossCalls, self.assignment.clobbered_lane_vgprs(self.function));
        self.move_in_all_lanes(lane_vgprs.iter().map(save));
        let steps_past_frame = !self.function.is_kernel && !self.function.frame.is_dynamic && self.frame_bytes > 0;
        let step = |op| {
            steps_past_frame
                .then(|| Inst::simple(op, STACK_POINTER.into(), &[STACK_POINTER.into(), self.frame_bytes.into()]))
        };
        let transfer = self.function.transfer(inst);
        let Place::Register(target) = transfer.operands[0] else { unreachable!("a call's target is in SGPRs") };
        let scale = |op| transfer.scales_stack_pointer.then(|| self.stack_pointer_shift(op));
        let jump = Inst::new(SSwappcB64, Mods::default(), &[&RETURN_ADDRESS.pair()], &[&target.pair()]);
        let sequence = [step(SAddU32), scale(SLshlB32), Some(jump), scale(SLshrB32), step(SSubU32)];
        self.mover.insts.extend(sequence.into_iter().flatten());
        self.move_in_all_lanes(lane_vgprs.iter().map(restore));
        self.take_results(inst);
    }

    fn in_frame(&self, area: Area, registers: impl Iterator<Item = Physical>) -> Vec<Saved> {
        registers.zip((self.assignment.offset(area, self.function)..).step_by(4).map(Place::Frame)).collect()
    }

    /// The callee-saved registers, and apart from them the lane VGPRs.
    fn saves(&self) -> [Vec<Saved>; 2] {
        let assignment = self.assignment;
        let mut saved = self.in_frame(Area::SavedVgprs, assignment.saved_vgprs.iter().copied());
        let slots = (assignment.sgpr_slots..).map(|slot| assignment.sgpr_slot(slot, self.function));
        saved.extend(assignment.saved_sgprs.iter().copied().zip(slots));
        [saved, self.in_frame(Area::SavedLaneVgprs, assignment.lane_vgprs.iter().copied())]
    }

    /// Writing a lane takes no notice of EXEC, so the registers that hold lanes are saved in all of them.
    fn move_in_all_lanes(&mut self, moves: impl ExactSizeIterator<Item = Move>) {
        if moves.len() == 0 {
            return;
        }
        let dwords = self.function.subtarget.mask_dwords();
        let vcc = Physical::VCC.pair();
        let exec = Physical::EXEC.pair();
        let all = [Dword::ONES; 2];
        let enable = [SOrSaveexecB32, SOrSaveexecB64][dwords - 1];
        let disable = [SMovB32, SMovB64][dwords - 1];
        self.mover.insts.push(Inst::new(enable, Mods::default(), &[&vcc[..dwords]], &[&all[..dwords]]));
        self.mover.independent(moves);
        self.mover.insts.push(Inst::new(disable, Mods::default(), &[&exec[..dwords]], &[&vcc[..dwords]]));
    }

    /// Turns the stack pointer from bytes of one lane to bytes of the wave, or back.
    fn stack_pointer_shift(&self, op: Opcode) -> Inst {
        Inst::simple(op, STACK_POINTER.into(), &[STACK_POINTER.into(), self.function.subtarget.lanes.ilog2().into()])
    }

    /// Whether the stack pointer arrives in bytes of the wave, and is used.
    fn rescales_stack_pointer(&self) -> bool {
        let frame = Frame { bytes: self.frame_bytes, ..self.function.frame };
        self.function.convention.scales_stack_pointer(self.function.subtarget) && frame.uses_scratch()
    }

    /// The wave's scratch memory is at its offset within the dispatch's: "Kernel Prolog" in LLVM's "User Guide for AMDGPU
    /// Backend".
    fn set_up_scratch(&mut self, [base, offset]: [Physical; 2]) {
        let subtarget = self.function.subtarget;
        if self.function.initial_state.is_some_and(InitialState::has_scratch_descriptor) {
            let [low, high] = [SCRATCH_DESCRIPTOR, SCRATCH_DESCRIPTOR.plus(1)];
            self.mover.push(SAddU32, low, &[low.into(), offset.into()]);
            self.mover.push(SAddcU32, high, &[high.into(), Dword::ZERO]);
        }
        // GFX8 has a lane's size in the low register, and the wave's offset, in units of 256 bytes, in the high one.
        if !subtarget.has(Features::SEGMENT_ACCESSES) {
            self.mover.push(SMovB32, Physical::FLAT_SCRATCH, &[base.plus(1).into()]);
            self.mover.push(SAddU32, base, &[base.into(), offset.into()]);
            return self.mover.push(SLshrB32, Physical::FLAT_SCRATCH_HIGH, &[base.into(), 8.into()]);
        }
        let is_hardware_register = subtarget.has(Features::WORKGROUP_PROCESSOR);
        let sum = if is_hardware_register { base } else { Physical::FLAT_SCRATCH };
        self.mover.push(SAddU32, sum, &[base.into(), offset.into()]);
        self.mover.push(SAddcU32, sum.plus(1), &[base.plus(1).into(), Dword::ZERO]);
        for (half, register) in sum.pair().into_iter().zip(FLAT_SCRATCH_REGISTERS).filter(|_| is_hardware_register) {
            self.mover.insts.push(Inst::new(SSetregB32, Form::Immediate(register).into(), &[], &[&[half]]));
        }
    }

    fn prologue(&mut self) {
        let frame = self.function.frame;
        let subtarget = self.function.subtarget;
        if self.function.is_kernel {
            if frame.makes_calls || frame.is_dynamic {
                self.mover.push(SMovB32, STACK_POINTER, &[self.frame_bytes.into()]);
            }
            return;
        }
        self.mover.insts.extend(Counts::all_results(subtarget).instructions(subtarget));
        if self.rescales_stack_pointer() {
            self.mover.insts.push(self.stack_pointer_shift(SLshrB32));
        }
        let [saved, lane_vgprs] = self.saves();
        self.move_in_all_lanes(lane_vgprs.iter().map(save));
        self.mover.independent(saved.iter().map(save));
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
        let [saved, lane_vgprs] = self.saves();
        self.mover.independent(saved.iter().map(restore));
        self.move_in_all_lanes(lane_vgprs.iter().map(restore));
        if self.rescales_stack_pointer() {
            self.mover.insts.push(self.stack_pointer_shift(SLshlB32));
        }
        self.mover.insts.push(Inst::new(SSetpcB64, Mods::default(), &[], &[&RETURN_ADDRESS.pair()]));
        self.mover.base = base;
    }
}
