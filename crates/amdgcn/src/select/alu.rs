//! Emits one ALU instruction, whatever its operands are: those that its encoding cannot take are moved first.
//!
//! A vector instruction reads SGPRs and its literal over the *constant bus*, which carries one of them on
//! GFX9 and two on RDNA. On GFX9 only the one-word form has a literal at all.

use smallvec::SmallVec;

use super::operand::Operand;
use super::reuse::REUSE_DISTANCE;
use super::{Pair, Selector, Words};
use crate::isa::constants::Immediate;
use crate::isa::forms::{constant_of, swapped_predicate};
use crate::isa::{Form, Format, Kind, Opcode, Traits, Unit};
use crate::machine::{File, Inst, Mods, Word};
use crate::processor::Features;

/// What one instruction reads over the constant bus.
struct Bus {
    carried: SmallVec<[Pair; 3]>,
    room: usize,
    has_literal: bool,
}

impl Bus {
    fn take(&mut self, words: &[Word]) -> bool {
        let key = [words[0], words[words.len() - 1]];
        if !self.carried.contains(&key) && self.carried.len() < self.room {
            self.carried.push(key);
        }
        self.carried.contains(&key)
    }

    fn take_literal(&mut self, bits: u32) -> bool {
        let is_new = !self.carried.contains(&[Word::Constant(bits); 2]);
        let taken = !(is_new && self.has_literal) && self.take(&[Word::Constant(bits)]);
        self.has_literal |= taken;
        taken
    }
}

/// A group that had a word twice, and the distinct registers that it got.
pub struct Tuple {
    given: Words,
    registers: Words,
    /// The position in the block up to which they serve again.
    reusable_until: usize,
}

impl Selector<'_> {
    #[inline]
    pub(super) fn fresh(&mut self, file: File) -> Word {
        Word::Virtual(self.machine.files.push(file))
    }

    pub(super) fn fresh_row(&mut self, file: File, count: usize) -> Words {
        (0..count).map(|_| self.fresh(file)).collect()
    }

    #[inline]
    pub(super) fn is_vector(&self, word: Word) -> bool {
        self.machine.is_vector(word)
    }

    #[inline]
    pub(super) fn are_scalar(&self, words: &[Word]) -> bool {
        !words.iter().any(|&word| self.is_vector(word))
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
        let mut key = (op, mods, [Word::Undefined; 5]);
        let count = groups.iter().map(|group| group.len()).sum::<usize>();
        if !is_reusable || count > key.2.len() {
            return self.push_alu(op, mods, &groups);
        }
        for (slot, &word) in key.2.iter_mut().zip(groups.iter().copied().flatten()) {
            *slot = word;
        }
        let results = self.reused(&key).unwrap_or_else(|| {
            let results = self.push_alu(op, mods, &groups).map(|result| result.words);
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

    fn groups_of<'a>(&self, op: Opcode, operands: &'a [Operand]) -> SmallVec<[&'a [Word]; 4]> {
        let mask_words = self.subtarget.mask_words();
        op.operand_kinds()
            .iter()
            .zip(operands)
            .map(|(kind, operand)| &operand.words[..kind.words(mask_words)])
            .collect()
    }

    fn push_alu(&mut self, op: Opcode, mods: Mods, operands: &[&[Word]]) -> [Operand; 2] {
        let mut results = [[Word::Undefined; 2]; 2];
        let mut widths = [0; 2];
        for ((&kind, words), width) in op.result_kinds().iter().zip(&mut results).zip(&mut widths) {
            let is_scalar = op.unit() == Unit::Scalar || matches!(kind, Kind::Mask | Kind::Scalar);
            *width = kind.words(self.subtarget.mask_words());
            words[..*width].fill_with(|| self.fresh(if is_scalar { File::Scalar } else { File::Vector }));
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
            && self.is_vector(operands[0].word())
            && !self.is_vector(operands[1].word())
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
                self.move_to_vectors(&mut operand.words);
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
            && operands.get(1).is_none_or(|second| matches!(second.word(), Word::Virtual(_) | Word::Physical(_)));
        // What can be nowhere else gets the bus first.
        let needs_bus = |kind: Kind| kind.is_mask() || matches!(kind, Kind::Scalar | Kind::Literal);
        for first in [true, false] {
            for (index, &kind) in op.operand_kinds().iter().enumerate().filter(|(_, kind)| needs_bus(**kind) == first) {
                let may_be_literal = is_scalar
                    || has_long_literals && !mods.is_sdwa()
                    || kind == Kind::Literal
                    || stays_short && index == 0;
                let words = &mut operands[index].words[..kind.words(self.subtarget.mask_words())];
                self.place_operand(kind, words, &mut bus, may_be_literal);
            }
        }
        (op, mods, operands)
    }

    fn place_operand(&mut self, kind: Kind, words: &mut [Word], bus: &mut Bus, may_be_literal: bool) {
        if words.iter().all(|&word| self.is_vector(word)) {
            return;
        }
        if words.iter().all(|word| matches!(word, Word::Constant(_) | Word::Undefined)) && kind != Kind::Tied {
            for word in words.iter_mut().filter(|word| **word == Word::Undefined) {
                *word = Word::ZERO;
            }
        }
        match constant_of(words).and_then(|bits| Immediate::of(kind, bits, words.len())).filter(|_| !kind.is_mask()) {
            Some(Immediate::Literal(bits)) if !(may_be_literal && bus.take_literal(bits)) => {}
            Some(_) => return,
            None => {}
        }
        if !matches!(kind, Kind::Vector | Kind::Tied | Kind::Tuple) && self.are_scalar(words) {
            let is_known = words.iter().all(|word| matches!(word, Word::Virtual(_) | Word::Physical(_)));
            if is_known || bus.carried.len() < bus.room {
                self.move_to_scalars(words);
                if bus.take(words) {
                    return;
                }
            }
        }
        self.move_to_vectors(words);
    }

    /// The word in a VGPR.
    pub(super) fn in_vector(&mut self, word: Word) -> Word {
        match word {
            Word::Undefined => self.undefined(File::Vector),
            _ if self.is_vector(word) => word,
            _ => {
                let moved = emit!(self, Opcode::VMovB32, word).word();
                self.set_range(moved, self.range(word));
                moved
            }
        }
    }

    /// A word that is the same in all running lanes, as a constant or in an SGPR.
    pub(super) fn as_scalar(&mut self, word: Word) -> Word {
        if self.is_vector(word) { emit!(self, Opcode::VReadfirstlaneB32, word).word() } else { word }
    }

    pub(super) fn move_to_vectors(&mut self, words: &mut [Word]) {
        for word in words.iter_mut() {
            *word = self.in_vector(*word);
        }
    }

    /// A word that is repeated needs a register for each place. The allocator would make those again for each user.
    pub(super) fn move_to_tuple(&mut self, words: &mut Words) {
        self.move_to_vectors(words);
        if !(1..words.len()).any(|index| words[..index].contains(&words[index])) {
            return;
        }
        let given = words.clone();
        let here = self.insts.len();
        if let Some(last) =
            self.in_block.last_tuple.as_ref().filter(|last| last.given == given && here <= last.reusable_until)
        {
            return words.clone_from(&last.registers);
        }
        for index in (1..words.len()).filter(|&index| given[..index].contains(&given[index])) {
            words[index] = self.fresh(File::Vector);
            self.insts.push(Inst::copy(words[index], given[index]));
        }
        self.in_block.last_tuple =
            Some(Tuple { given, registers: words.clone(), reusable_until: here + REUSE_DISTANCE });
    }

    /// Puts a group of uniform words in SGPRs that the allocator can make consecutive.
    pub(super) fn move_to_scalars(&mut self, words: &mut [Word]) {
        if let [Word::Physical(first), rest @ ..] = &*words
            && rest.iter().zip(1..).all(|(&word, index)| word == first.plus(index).into())
        {
            return;
        }
        if words.len() == 2 && constant_of(words).is_some_and(|bits| Immediate::of(Kind::Bits64, bits, 2).is_some()) {
            let hoisted = self.before_loop(Opcode::SMovB64, Mods::default(), words, 2);
            return words
                .copy_from_slice(&hoisted.unwrap_or_else(|| emit!(self, Opcode::SMovB64, pair_of(words)).words));
        }
        // A word that two groups share would have to be copied into one of them anyway.
        let is_constant = matches!(words, [Word::Constant(_)]);
        for word in words {
            *word = match *word {
                Word::Virtual(_) => self.as_scalar(*word),
                Word::Undefined => self.undefined(File::Scalar),
                _ if is_constant
                    && let Some([hoisted, _]) = self.before_loop(Opcode::SMovB32, Mods::default(), &[*word], 1) =>
                {
                    hoisted
                }
                _ => emit!(self, Opcode::SMovB32, *word).word(),
            };
        }
    }

    fn undefined(&mut self, file: File) -> Word {
        let word = self.fresh(file);
        self.insts.push(Inst::ungrouped(Opcode::Undefined, Mods::default(), &[word], &[]));
        word
    }
}

/// The first two words, with any that are missing undefined.
pub fn pair_of(words: &[Word]) -> Pair {
    [0, 1].map(|index| words.get(index).copied().unwrap_or(Word::Undefined))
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
