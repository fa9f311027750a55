//! Emits one ALU instruction, whatever its operands are: those that its encoding cannot take are moved first.
//!
//! A vector instruction reads SGPRs and its literal over the *constant bus*, which carries one of them on
//! GFX9 and two on RDNA. On GFX9 only the one-dword form has a literal at all.

use smallvec::SmallVec;

use super::operand::Operand;
use super::reuse::REUSE_DISTANCE;
use super::{Dwords, Pair, Selector};
use crate::isa::constants::Immediate;
use crate::isa::forms::{constant_of, swapped_predicate};
use crate::isa::{Form, Format, Kind, Opcode, Traits, Unit};
use crate::machine::{Dword, File, Inst, Mods};
use crate::processor::Features;

/// What one instruction reads over the constant bus.
struct Bus {
    carried: SmallVec<[Pair; 3]>,
    room: usize,
    has_literal: bool,
}

impl Bus {
    fn take(&mut self, dwords: &[Dword]) -> bool {
        let key = [dwords[0], dwords[dwords.len() - 1]];
        if !self.carried.contains(&key) && self.carried.len() < self.room {
            self.carried.push(key);
        }
        self.carried.contains(&key)
    }

    fn take_literal(&mut self, bits: u32) -> bool {
        let is_new = !self.carried.contains(&[Dword::Constant(bits); 2]);
        let taken = !(is_new && self.has_literal) && self.take(&[Dword::Constant(bits)]);
        self.has_literal |= taken;
        taken
    }
}

/// A group that had a dword twice, and the distinct registers that it got.
pub struct Tuple {
    given: Dwords,
    registers: Dwords,
    /// The position in the block up to which they serve again.
    reusable_until: usize,
}

impl Selector<'_> {
    #[inline]
    pub(super) fn fresh(&mut self, file: File) -> Dword {
        Dword::Virtual(self.machine.files.push(file))
    }

    pub(super) fn fresh_row(&mut self, file: File, count: usize) -> Dwords {
        (0..count).map(|_| self.fresh(file)).collect()
    }

    #[inline]
    pub(super) fn is_vector(&self, dword: Dword) -> bool {
        self.machine.is_vector(dword)
    }

    #[inline]
    pub(super) fn are_scalar(&self, dwords: &[Dword]) -> bool {
        !dwords.iter().any(|&dword| self.is_vector(dword))
    }

    #[inline]
    pub(super) fn alu(&mut self, op: Opcode, operands: &[Operand]) -> Operand {
        self.alu_with(op, Mods::default(), operands)[0]
    }

    /// Returns both results. One that the instruction lacks is undefined.
    pub(super) fn alu_with(&mut self, op: Opcode, mods: Mods, operands: &[Operand]) -> [Operand; 2] {
        let (op, mods, operands) = self.legalize(op, mods, operands);
        let groups = self.groups_of(op, &operands);
        let is_reusable = !op.has(Traits::READS_SCC | Traits::ORDERED)
            && !op.result_kinds().is_empty()
            && matches!(mods.form, Form::Plain | Form::Sdwa(..));
        let mut key = (op, mods, [Dword::Undefined; 5]);
        let count = groups.iter().map(|group| group.len()).sum::<usize>();
        if !is_reusable || count > key.2.len() {
            return self.push_alu(op, mods, &groups);
        }
        for (slot, &dword) in key.2.iter_mut().zip(groups.iter().copied().flatten()) {
            *slot = dword;
        }
        let results = self.reused(&key).unwrap_or_else(|| {
            let results = self.push_alu(op, mods, &groups).map(|result| result.dwords);
            self.remember(key, results);
            results
        });
        results.map(Operand::from)
    }

    /// A scalar instruction that is wanted for the SCC that it leaves, so that no earlier one can serve.
    pub(super) fn alu_for_scc(&mut self, op: Opcode, mods: Mods, operands: &[Operand]) -> Operand {
        let (op, mods, operands) = self.legalize(op, mods, operands);
        self.push_alu(op, mods, &self.groups_of(op, &operands))[0]
    }

    fn groups_of<'a>(&self, op: Opcode, operands: &'a [Operand]) -> SmallVec<[&'a [Dword]; 4]> {
        let mask_dwords = self.subtarget.mask_dwords();
        op.operand_kinds()
            .iter()
            .zip(operands)
            .map(|(kind, operand)| &operand.dwords[..kind.dwords(mask_dwords)])
            .collect()
    }

    fn push_alu(&mut self, op: Opcode, mods: Mods, operands: &[&[Dword]]) -> [Operand; 2] {
        let mut results = [[Dword::Undefined; 2]; 2];
        let mut widths = [0; 2];
        for ((&kind, dwords), width) in op.result_kinds().iter().zip(&mut results).zip(&mut widths) {
            let is_scalar = op.unit() == Unit::Scalar || matches!(kind, Kind::Mask | Kind::Scalar);
            *width = kind.dwords(self.subtarget.mask_dwords());
            dwords[..*width].fill_with(|| self.fresh(if is_scalar { File::Scalar } else { File::Vector }));
        }
        let groups = [&results[0][..widths[0]], &results[1][..widths[1]]];
        self.insts.push(Inst::new(op, mods, &groups[..op.result_kinds().len()], operands));
        results.map(Operand::from)
    }

    fn legalize(
        &mut self,
        mut op: Opcode,
        mut mods: Mods,
        given: &[Operand],
    ) -> (Opcode, Mods, SmallVec<[Operand; 4]>) {
        debug_assert_eq!(given.len(), op.operand_kinds().len(), "{op:?}");
        let mut operands = SmallVec::<[Operand; 4]>::from_slice(given);
        let format = op.encoding(self.subtarget.generation()).format;
        let has_long_literals = self.subtarget.has(Features::VOP3_LITERAL);
        if matches!(format, Format::Vop2 | Format::Vopc)
            && !mods.is_sdwa()
            && self.is_vector(operands[0].dword())
            && !self.is_vector(operands[1].dword())
            && let Some(reversed) = reversed(op, mods)
        {
            operands.swap(0, 1);
            (op, mods) = reversed;
        }
        for (index, (operand, &kind)) in operands.iter_mut().zip(op.operand_kinds()).enumerate() {
            operand.fold_modifiers(kind);
            if kind == Kind::PackedFloats
                && operand.halves != [0; 2]
                && self.subtarget.has(Features::PACKED_SCALARS_REPEAT)
            {
                self.move_to_vectors(&mut operand.dwords);
            }
            mods.neg |= u8::from(operand.neg) << index;
            mods.abs |= u8::from(if kind.is_packed() { operand.neg } else { operand.abs }) << index;
            mods.high |= operand.halves[0] << index;
            mods.low |= (1 - operand.halves[1]) << index;
        }
        let is_scalar = op.unit() == Unit::Scalar;
        let room = if is_scalar { usize::MAX } else { self.subtarget.constant_bus(op) };
        let mut bus = Bus { carried: SmallVec::new(), room, has_literal: false };
        let stays_short = matches!(format, Format::Vop1 | Format::Vop2)
            && mods.is_plain()
            && !op.operand_kinds().iter().chain(op.result_kinds()).any(|kind| kind.is_mask())
            && operands.get(1).is_none_or(|second| matches!(second.dword(), Dword::Virtual(_) | Dword::Physical(_)));
        // What can be nowhere else gets the bus first.
        let needs_bus = |kind: Kind| kind.is_mask() || matches!(kind, Kind::Scalar | Kind::Literal);
        for first in [true, false] {
            for (index, &kind) in op.operand_kinds().iter().enumerate().filter(|(_, kind)| needs_bus(**kind) == first) {
                let may_be_literal = is_scalar
                    || has_long_literals && !mods.is_sdwa()
                    || kind == Kind::Literal
                    || stays_short && index == 0;
                let dwords = &mut operands[index].dwords[..kind.dwords(self.subtarget.mask_dwords())];
                self.place_operand(kind, dwords, &mut bus, may_be_literal);
            }
        }
        (op, mods, operands)
    }

    fn place_operand(&mut self, kind: Kind, dwords: &mut [Dword], bus: &mut Bus, may_be_literal: bool) {
        if dwords.iter().all(|&dword| self.is_vector(dword)) {
            return;
        }
        if dwords.iter().all(|dword| matches!(dword, Dword::Constant(_) | Dword::Undefined)) && kind != Kind::Tied {
            for dword in dwords.iter_mut().filter(|dword| **dword == Dword::Undefined) {
                *dword = Dword::ZERO;
            }
        }
        match constant_of(dwords).and_then(|bits| Immediate::of(kind, bits, dwords.len())).filter(|_| !kind.is_mask()) {
            Some(Immediate::Literal(bits)) if !(may_be_literal && bus.take_literal(bits)) => {}
            Some(_) => return,
            None => {}
        }
        if !matches!(kind, Kind::Vector | Kind::Tied | Kind::Tuple) && self.are_scalar(dwords) {
            let is_known = dwords.iter().all(|dword| matches!(dword, Dword::Virtual(_) | Dword::Physical(_)));
            if is_known || bus.carried.len() < bus.room {
                self.move_to_scalars(dwords);
                if bus.take(dwords) {
                    return;
                }
            }
        }
        self.move_to_vectors(dwords);
    }

    /// The dword in a VGPR.
    pub(super) fn in_vector(&mut self, dword: Dword) -> Dword {
        match dword {
            Dword::Undefined => self.undefined(File::Vector),
            _ if self.is_vector(dword) => dword,
            _ => {
                let moved = emit!(self, Opcode::VMovB32, dword).dword();
                self.set_range(moved, self.range(dword));
                moved
            }
        }
    }

    /// A dword that is the same in all running lanes, as a constant or in an SGPR.
    pub(super) fn as_scalar(&mut self, dword: Dword) -> Dword {
        if self.is_vector(dword) { emit!(self, Opcode::VReadfirstlaneB32, dword).dword() } else { dword }
    }

    pub(super) fn move_to_vectors(&mut self, dwords: &mut [Dword]) {
        for dword in dwords.iter_mut() {
            *dword = self.in_vector(*dword);
        }
    }

    /// A dword that is repeated needs a register for each place. The allocator would make those again for each user.
    pub(super) fn move_to_tuple(&mut self, dwords: &mut Dwords) {
        self.move_to_vectors(dwords);
        if !(1..dwords.len()).any(|index| dwords[..index].contains(&dwords[index])) {
            return;
        }
        let given = dwords.clone();
        let here = self.insts.len();
        if let Some(last) =
            self.in_block.last_tuple.as_ref().filter(|last| last.given == given && here <= last.reusable_until)
        {
            return dwords.clone_from(&last.registers);
        }
        for index in (1..dwords.len()).filter(|&index| given[..index].contains(&given[index])) {
            dwords[index] = self.fresh(File::Vector);
            self.insts.push(Inst::copy(dwords[index], given[index]));
        }
        self.in_block.last_tuple =
            Some(Tuple { given, registers: dwords.clone(), reusable_until: here + REUSE_DISTANCE });
    }

    /// Puts a group of uniform dwords in SGPRs that the allocator can make consecutive.
    pub(super) fn move_to_scalars(&mut self, dwords: &mut [Dword]) {
        if let [Dword::Physical(first), rest @ ..] = &*dwords
            && rest.iter().zip(1..).all(|(&dword, index)| dword == first.plus(index).into())
        {
            return;
        }
        if dwords.len() == 2 && constant_of(dwords).is_some_and(|bits| Immediate::of(Kind::Bits64, bits, 2).is_some()) {
            let hoisted = self.before_loop(Opcode::SMovB64, Mods::default(), dwords, 2);
            return dwords
                .copy_from_slice(&hoisted.unwrap_or_else(|| emit!(self, Opcode::SMovB64, pair_of(dwords)).dwords));
        }
        // A dword that two groups share would have to be copied into one of them anyway.
        let is_constant = matches!(dwords, [Dword::Constant(_)]);
        for dword in dwords {
            *dword = match *dword {
                Dword::Virtual(_) => self.as_scalar(*dword),
                Dword::Undefined => self.undefined(File::Scalar),
                _ if is_constant
                    && let Some([hoisted, _]) = self.before_loop(Opcode::SMovB32, Mods::default(), &[*dword], 1) =>
                {
                    hoisted
                }
                _ => emit!(self, Opcode::SMovB32, *dword).dword(),
            };
        }
    }

    fn undefined(&mut self, file: File) -> Dword {
        let dword = self.fresh(file);
        self.insts.push(Inst::ungrouped(Opcode::Undefined, Mods::default(), &[dword], &[]));
        dword
    }
}

/// The first two dwords, with any that are missing undefined.
pub fn pair_of(dwords: &[Dword]) -> Pair {
    [0, 1].map(|index| dwords.get(index).copied().unwrap_or(Dword::Undefined))
}

/// The instruction that does the same with its first two operands exchanged.
fn reversed(op: Opcode, mods: Mods) -> Option<(Opcode, Mods)> {
    use Opcode::*;
    match op {
        _ if op.has(Traits::COMMUTES) => Some((op, mods)),
        VSubNcU32 => Some((VSubrevNcU32, mods)),
        VSubF32 => Some((VSubrevF32, mods)),
        VCmpI16 | VCmpU16 | VCmpI32 | VCmpU32 | VCmpI64 | VCmpU64 | VCmpF16 | VCmpF32 | VCmpF64 => {
            Some((op, Mods { form: swapped_predicate(mods.detail()), ..mods }))
        }
        _ => None,
    }
}
