//! Gives the oldest processors what selection and the allocator take for granted, once registers are known.
//!
//! GCN3 has no addition without a carry, no `v_swap_b32`, and no `scratch_*` instructions, and M0 bounds
//! its LDS. The first CDNA multiplies matrices only [into AGPRs](accumulators). On CDNA5, what the allocator takes
//! for AGPRs are VGPRs, which plain moves reach.

mod accumulators;

use super::{Dword, Inst, MachineFunction, Mods, Physical};
use crate::abi::SCRATCH_DESCRIPTOR;
use crate::isa::{Buffer, Form, Opcode, Segment, Traits, Unit};
use crate::processor::{Features, Subtarget};

/// The form of an addition or subtraction that writes a carry.
fn with_carry(op: Opcode) -> Option<Opcode> {
    match op {
        Opcode::VAddNcU32 => Some(Opcode::VAddCoU32),
        Opcode::VSubNcU32 => Some(Opcode::VSubCoU32),
        Opcode::VSubrevNcU32 => Some(Opcode::VSubrevCoU32),
        _ => None,
    }
}

fn moves_agpr(op: Opcode) -> bool {
    matches!(op, Opcode::VAccvgprRead | Opcode::VAccvgprWrite | Opcode::VAccvgprMovB32)
}

/// Whether earlier passes may use an instruction on any processor.
pub fn covers(op: Opcode) -> bool {
    op == Opcode::VSwapB32 || with_carry(op).is_some() || moves_agpr(op)
}

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    if subtarget.has(Features::MFMA) && !subtarget.has(Features::UNIFIED_AGPRS) {
        accumulators::run(function);
    }
    if subtarget.has(Features::UPPER_VGPRS) {
        let insts = function.blocks.values_mut().flat_map(|block| &mut block.insts);
        for inst in insts.filter(|inst| moves_agpr(inst.op)) {
            inst.op = Opcode::VMovB32;
        }
    }
    if subtarget.has(Features::CARRYLESS_ADD | Features::SEGMENT_ACCESSES | Features::UNRESTRICTED_LDS) {
        return;
    }
    let temporary = function.scalar_temporaries().into();
    for block in function.blocks.values_mut() {
        let mut rewriter = Rewriter { subtarget, temporary, insts: Vec::new(), is_lds_open: false, scaled_base: None };
        for inst in block.insts.drain(..) {
            rewriter.add(inst);
        }
        block.insts = rewriter.insts;
    }
}

struct Rewriter {
    subtarget: Subtarget,
    temporary: Dword,
    insts: Vec<Inst>,
    /// Whether M0 admits all of LDS.
    is_lds_open: bool,
    /// The base of which the temporary holds the wave's offset.
    scaled_base: Option<Dword>,
}

impl Rewriter {
    fn add(&mut self, inst: Inst) {
        if inst.segment() == Some(Segment::Scratch) && !self.subtarget.has(Features::SEGMENT_ACCESSES) {
            return self.scratch_access(&inst);
        }
        self.scaled_base = None;
        self.open_lds(&inst);
        if self.subtarget.has_instruction(inst.op) {
            self.insts.push(inst);
        } else if let Some(op) = with_carry(inst.op) {
            // The allocator leaves VCC free for this.
            let operands: Vec<&[Dword]> = inst.operand_groups().collect();
            self.insts
                .push(Inst::new(op, inst.mods, &[inst.results(), &Physical::VCC.pair()], &operands).on(inst.line));
        } else if let (Opcode::VSwapB32, &[a, b]) = (inst.op, inst.results()) {
            self.insts.extend([a, b, a].map(|to| Inst::simple(Opcode::VXorB32, to, &[a, b])));
        } else {
            self.insts.push(inst);
        }
    }

    /// LLVM's "User Guide for AMDGPU Backend", "M0": up to GFX8 it must be at least the size of LDS.
    fn open_lds(&mut self, inst: &Inst) {
        let is_bounded = inst.op.unit() == Unit::SharedMemory
            && !inst.op.has(Traits::GLOBAL_SYNC | Traits::CROSS_LANE)
            && inst.mods.form != Form::Gds
            && !self.subtarget.has(Features::UNRESTRICTED_LDS);
        if is_bounded && !std::mem::replace(&mut self.is_lds_open, true) {
            self.insts.push(Inst::simple(Opcode::SMovB32, Physical::M0.into(), &[Dword::ONES]).on(inst.line));
        }
        self.is_lds_open &= !inst.sets_m0() && !matches!(inst.op, Opcode::SSetGprIdxOn | Opcode::SSwappcB64);
    }

    /// The descriptor interleaves the lanes' dwords. So each dword is an access of its own, and a scalar offset counts
    /// the bytes of the whole wave.
    fn scratch_access(&mut self, inst: &Inst) {
        let stores = inst.op.has(Traits::STORES);
        let address = inst.operand(0);
        let data = if stores { inst.operand(1) } else { inst.result(0) };
        let op = match (data.len(), stores) {
            (1, _) => inst.op.through_buffer().expect("scratch has only plain loads and stores"),
            (_, true) => Opcode::BufferStoreB32,
            (_, false) => Opcode::BufferLoadB32,
        };
        let wave_offset = inst.operand(2).first().map_or(Dword::ZERO, |&base| self.wave_offset(base));
        let descriptor = [0, 1, 2, 3].map(|index| SCRATCH_DESCRIPTOR.plus(index).into());
        let form = Form::Buffer(Buffer { offen: !address.is_empty(), ..Buffer::default() });
        // A load that overwrites the address goes last.
        let mut dwords: Vec<(i32, Dword)> = (inst.mods.offset..).step_by(4).zip(data.iter().copied()).collect();
        dwords.sort_by_key(|(_, dword)| address.contains(dword));
        for (offset, dword) in dwords {
            let dword = [dword];
            let (result, stored): (&[Dword], &[Dword]) = if stores { (&[], &dword) } else { (&dword, &[]) };
            let operands = [address, stored, &descriptor, &[wave_offset]];
            self.insts.push(Inst::new(op, Mods { form, offset, ..inst.mods }, &[result], &operands).on(inst.line));
        }
    }

    /// A multiplication leaves SCC alone, which a shift would not.
    fn wave_offset(&mut self, base: Dword) -> Dword {
        if self.scaled_base.replace(base) != Some(base) {
            self.insts.push(Inst::simple(Opcode::SMulI32, self.temporary, &[base, self.subtarget.lanes.into()]));
        }
        self.temporary
    }
}
