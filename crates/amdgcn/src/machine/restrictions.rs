//! The rules on which registers one instruction may name together. They are seldom broken, so the allocator does not
//! know them: [`run`] mends what it left, and [`check`] confirms the finished code.

use warpsmith_ir::{Result, ensure};

use super::{Dword, Inst, MachineFunction, Mods, Physical, Registers, dual_issue};
use crate::isa::sdwa::{Part, Sdwa};
use crate::isa::{Form, Kind, Opcode, Unit};
use crate::processor::{Features, Subtarget};

/// CDNA gives a wave its VGPRs in steps of this many.
const VGPR_STEP: u32 = 8;

/// What the rules need to know of a function.
struct Rules {
    issues_twice: bool,
    keeps_count_from_last: bool,
    widens_by_sdwa: bool,
    used_vgprs: Registers,
}

impl Rules {
    fn of(function: &MachineFunction) -> Self {
        let subtarget = function.subtarget;
        let keeps_count_from_last =
            subtarget.has(Features::SHIFT_COUNT_NOT_LAST) && function.insts().any(is_wide_shift);
        let dwords = function.insts().take_while(|_| keeps_count_from_last).flat_map(Inst::dwords);
        let vgprs =
            dwords.filter_map(|dword| dword.physical()).filter(|register| register.is_vector() && !register.is_agpr());
        Self {
            issues_twice: subtarget.issues_twice(),
            keeps_count_from_last,
            widens_by_sdwa: subtarget.has(Features::FP8_WIDENS_BY_SDWA),
            used_vgprs: Registers::of(vgprs.map(Physical::number)),
        }
    }

    /// RDNA runs a wave of 64 in two passes, and the first must not write an SGPR that the second reads (RDNA3 ISA,
    /// "Wave64 Destination Restrictions"). Of a mask, each pass reads only its own half.
    fn overwritten_source(&self, inst: &Inst) -> Option<Physical> {
        if !self.issues_twice || inst.op.unit() != Unit::Vector {
            return None;
        }
        let mask = inst.result(inst.op.result_kinds().iter().position(|&kind| kind == Kind::Mask)?)[0];
        mask.physical().filter(|_| inst.sources().any(|(kind, dwords)| !kind.is_mask() && dwords.contains(&mask)))
    }

    /// The count of a 64-bit shift, if it may be in the last VGPR that the wave is given.
    fn count_in_last_vgpr(&self, inst: &Inst) -> Option<Physical> {
        if !self.keeps_count_from_last || !is_wide_shift(inst) {
            return None;
        }
        let count = inst.operand(0)[0].physical().filter(|register| register.is_vector())?;
        let next = count.number() + 1;
        (next.is_multiple_of(VGPR_STEP) && !self.used_vgprs.contains(next)).then_some(count)
    }

    fn widens_unreliably(&self, inst: &Inst) -> bool {
        self.widens_by_sdwa && inst.op.widens_fp8() && !inst.is_sdwa() && !inst.is_dpp()
    }

    fn is_broken_by(&self, inst: &Inst) -> bool {
        self.overwritten_source(inst).is_some()
            || self.count_in_last_vgpr(inst).is_some()
            || self.widens_unreliably(inst)
    }
}

fn is_wide_shift(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64)
}

fn reads_second_scalar(inst: &Inst, subtarget: Subtarget) -> bool {
    let reads_second = inst.mods.high | !inst.mods.low;
    let is_wrong = |((kind, dwords), index): ((Kind, &[Dword]), u8)| {
        let is_scalar = dwords[0].physical().is_some_and(|register| !register.is_vector());
        kind == Kind::PackedFloats && is_scalar && reads_second >> index & 1 == 1
    };
    subtarget.has(Features::PACKED_SCALARS_REPEAT) && inst.sources().zip(0..).any(is_wrong)
}

pub fn run(function: &mut MachineFunction) {
    let rules = Rules::of(function);
    let temporaries = function.scalar_temporaries();
    for block in function.blocks.values_mut().filter(|block| block.insts.iter().any(|inst| rules.is_broken_by(inst))) {
        for mut inst in std::mem::take(&mut block.insts) {
            if let Some(mask) = rules.overwritten_source(&inst) {
                read_from_temporaries(inst, mask, temporaries, &mut block.insts);
            } else if let Some(count) = rules.count_in_last_vgpr(&inst) {
                move_count(inst, count, &mut block.insts);
            } else {
                // Only inline assembly has the other forms.
                if rules.widens_unreliably(&inst) {
                    let part = if inst.results().len() == 2 { Part::Word0 } else { Part::Byte0 };
                    inst.mods.form = Form::Sdwa(Sdwa::reading(&[part]), 0);
                }
                block.insts.push(inst);
            }
        }
    }
}

fn rename(dwords: &mut [Dword], from: &[Dword], to: &[Dword]) {
    for dword in dwords {
        if let Some(index) = from.iter().position(|source| source == dword) {
            *dword = to[index];
        }
    }
}

fn read_from_temporaries(mut inst: Inst, mask: Physical, temporaries: Physical, insts: &mut Vec<Inst>) {
    let copy = temporaries.pair();
    insts.push(Inst::new(Opcode::SMovB64, Mods::default(), &[&copy], &[&mask.pair()]).on(inst.line));
    rename(inst.operands_mut(), &mask.pair(), &copy);
    insts.push(inst);
}

fn move_count(mut shift: Inst, count: Physical, insts: &mut Vec<Inst>) {
    let result = shift.results()[0];
    if !shift.operand(1).contains(&result) {
        insts.push(Inst::simple(Opcode::VMovB32, result, &[count.into()]).on(shift.line));
        shift.operands_mut()[0] = result;
        return insts.push(shift);
    }
    // No register is free, so the count's pair changes places with another for as long as the shift takes.
    let borrowed_pair = Physical(count.0 - 1).pair();
    let other = Physical::vgpr(if result == Physical::vgpr(0).into() { 2 } else { 0 }).pair();
    let moved = if borrowed_pair[0] == result { 0..2 } else { 1..2 };
    let exchange = |insts: &mut Vec<Inst>| {
        for (a, b) in moved.clone().map(|half| (borrowed_pair[half], other[half])) {
            insts.extend([a, b, a].map(|to| Inst::simple(Opcode::VXorB32, to, &[a, b])));
        }
    };
    rename(shift.dwords_mut(), &borrowed_pair[moved.clone()], &other[moved.clone()]);
    exchange(insts);
    insts.push(shift);
    exchange(insts);
}

pub fn check(function: &MachineFunction) -> Result<()> {
    let rules = Rules::of(function);
    for inst in function.insts() {
        let check = || {
            ensure!(function.subtarget.has_instruction(inst.op), "the processor has no such instruction");
            ensure!(rules.overwritten_source(inst).is_none(), "in a wave of 64, its mask overwrites its source");
            ensure!(rules.count_in_last_vgpr(inst).is_none(), "its count is in the wave's last VGPR");
            ensure!(!rules.widens_unreliably(inst), "it widens 8-bit floats without SDWA");
            ensure!(!reads_second_scalar(inst, function.subtarget), "it reads the second float of a pair of SGPRs");
            ensure!(inst.op != Opcode::VDual || dual_issue::is_legal(inst, function.subtarget), "its halves conflict");
            Ok(())
        };
        check().map_err(|error: warpsmith_ir::Error| error.explained(format_args!("{inst:?}")))?;
    }
    Ok(())
}
