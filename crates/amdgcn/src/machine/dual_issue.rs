//! RDNA3 can issue two simple vector instructions as one, if they read different banks of the register file and write
//! different halves of it. Each candidate looks a short way ahead for a partner that can rise to it.
//!
//! The pair's form holds the two numbers of [`duals`]. Its groups are the two results, then each one's first operand
//! and its others.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Dword, Inst, MachineFunction, Physical, Registers};
use crate::isa::constants::is_inline;
use crate::isa::forms::duals;
use crate::isa::{Form, Opcode, Traits};
use crate::processor::{Features, Subtarget};

const WINDOW: usize = 12;
/// Those numbered from here on can only be the second of a pair.
const SECOND_ONLY: u8 = 16;

/// One half of a pair.
#[derive(Clone, Copy)]
struct Half {
    number: u8,
    commutes: bool,
    result: Dword,
    first: Dword,
    /// The second operand, and then the accumulator or the mask.
    others: [Dword; 2],
}

impl Half {
    fn of(inst: &Inst, subtarget: Subtarget) -> Option<Self> {
        if inst.op == Opcode::VMovB32
            && inst.dwords().iter().any(|dword| dword.physical().is_some_and(Physical::is_agpr))
        {
            return None;
        }
        let &(_, number) = duals(subtarget.generation())
            .iter()
            .find(|&&(op, _)| op == inst.op)
            .filter(|_| !inst.is_dpp() && !inst.is_sdwa() && !inst.reads_flag() && inst.is_short(subtarget))?;
        let other = |index: usize| inst.operands().get(index).copied().unwrap_or(Dword::Undefined);
        let commutes = inst.op.has(Traits::COMMUTES);
        Some(Self { number, commutes, result: inst.results()[0], first: other(0), others: [other(1), other(2)] })
    }

    fn commuted(self) -> Option<Self> {
        let can = self.commutes && bank(self.first).is_some();
        can.then_some(Self { first: self.others[0], others: [self.first, self.others[1]], ..self })
    }

    fn others(&self) -> &[Dword] {
        &self.others[..self.others.iter().take_while(|&&dword| dword != Dword::Undefined).count()]
    }
}

/// What an instruction is to the search.
#[derive(Clone, Copy)]
enum Role {
    Candidate {
        half: Half,
        /// It is the first to read what a load of its block gives. Rising past another load would delay that one.
        awaits_load: bool,
    },
    Other,
    /// It has risen to an earlier one.
    Gone,
}

fn vgprs(dwords: &[Dword]) -> Registers {
    let registers = dwords.iter().filter_map(|dword| dword.physical());
    Registers::of(registers.filter(|register| register.is_vector()).map(Physical::number))
}

fn bank(dword: Dword) -> Option<u32> {
    dword.physical().filter(|register| register.is_vector()).map(|register| register.number() % 4)
}

/// Whether a pair's registers keep the rules of "Dual Issue VALU" in the RDNA manuals, and the processor's own.
pub fn is_legal(pair: &Inst, subtarget: Subtarget) -> bool {
    let share = |banks: u32, x: &[Dword], y: &[Dword]| {
        let bank_of = |dwords: &[Dword]| dwords.first().and_then(|&dword| bank(dword)).map(|bank| bank % banks);
        bank_of(x).is_some() && bank_of(x) == bank_of(y)
    };
    let source_banks = if subtarget.has(Features::DUAL_SOURCE_PARITY) { 2 } else { 4 };
    let overwrites_source = [2, 3].iter().any(|&index| pair.operand(index).contains(&pair.result(0)[0]));
    !(share(2, pair.result(0), pair.result(1))
        || share(source_banks, pair.operand(0), pair.operand(2))
        || share(source_banks, pair.operand(1), pair.operand(3))
        || subtarget.has(Features::DUAL_KEEPS_SOURCES) && overwrites_source)
}

fn pair(a: Half, b: Half, subtarget: Subtarget) -> Option<Inst> {
    let (x, y) = if a.number < SECOND_ONLY { (a, b) } else { (b, a) };
    if x.number >= SECOND_ONLY {
        return None;
    }
    let is_scalar = |dword: &Dword| {
        bank(*dword).is_none() && *dword != Dword::Undefined && !dword.constant().is_some_and(is_inline)
    };
    let mut scalars: SmallVec<[Dword; 4]> =
        [x.first, y.first, x.others[1], y.others[1]].into_iter().filter(is_scalar).collect();
    scalars.dedup();
    let fits = scalars.len() <= 2 && scalars.iter().filter(|dword| dword.constant().is_some()).count() <= 1;
    let mods = Form::Dual([x.number, y.number]).into();
    fits.then(|| {
        Inst::new(Opcode::VDual, mods, &[&[x.result], &[y.result]], &[&[x.first], x.others(), &[y.first], y.others()])
    })
    .filter(|pair| is_legal(pair, subtarget))
}

/// The index of a partner for the first instruction, and the pair.
fn find_partner(insts: &[Inst], roles: &[Role], subtarget: Subtarget) -> Option<(usize, Inst)> {
    let Role::Candidate { half: a, .. } = roles[0] else { return None };
    let present = |range: Range<usize>| range.filter(|&index| !matches!(roles[index], Role::Gone));
    for index in present(1..insts.len()).take(WINDOW) {
        let inst = &insts[index];
        let Role::Candidate { half: b, awaits_load } = roles[index] else {
            if inst.op.has(Traits::ORDERED) || inst.results().first() == Some(&Physical::EXEC.into()) {
                break;
            } else {
                continue;
            }
        };
        let is_obstacle = |other: usize| {
            insts[other].results().iter().any(|dword| inst.dwords().contains(dword))
                || other != 0 && insts[other].operands().contains(&b.result)
                || awaits_load && insts[other].accesses_memory()
        };
        if bank(a.result).map(|bank| bank % 2) != bank(b.result).map(|bank| bank % 2)
            && !present(0..index).any(is_obstacle)
        {
            let choices = |half| [Some(half), Half::commuted(half)].into_iter().flatten();
            if let Some(pair) = choices(a).find_map(|a| choices(b).find_map(|b| pair(a, b, subtarget))) {
                return Some((index, pair.on(insts[0].line)));
            }
        }
    }
    None
}

pub fn run(function: &mut MachineFunction) {
    let subtarget = function.subtarget;
    let mut roles = Vec::new();
    if !subtarget.has_instruction(Opcode::VDual) || subtarget.lanes != 32 {
        return;
    }
    for block in function.blocks.values_mut() {
        let mut loading = Registers::default();
        for inst in &block.insts {
            let still_loading = loading - vgprs(inst.operands());
            let awaits_load = still_loading != loading;
            loading = if inst.accesses_memory() { still_loading | vgprs(inst.results()) } else { still_loading };
            roles.push(Half::of(inst, subtarget).map_or(Role::Other, |half| Role::Candidate { half, awaits_load }));
        }
        for index in 0..roles.len() {
            if let Some((distance, pair)) = find_partner(&block.insts[index..], &roles[index..], subtarget) {
                block.insts[index] = pair;
                roles[index + distance] = Role::Gone;
            }
        }
        let mut roles = roles.drain(..);
        block.insts.retain(|_| !matches!(roles.next(), Some(Role::Gone)));
    }
}
