//! One instruction.

use smallvec::SmallVec;
use warpsmith_ir::{Md, PackedOption};

use super::{Physical, Reg, Word};
use crate::isa::forms::{SDWA, segment};
use crate::isa::{Format, Kind, MOST_GROUPS, Opcode, Traits, Unit};

/// What may move past a memory instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Motion {
    /// Whatever does not conflict with it.
    #[default]
    Plain,
    /// Anything: it reads what nothing writes.
    Invariant,
    /// Nothing.
    Pinned,
    /// Whatever is not a spill or a reload, as this is. It need not be a memory instruction: SGPRs spill to VGPR lanes.
    Spill,
}

/// An instruction's fields other than its operands. The first four have a bit for each operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Mods {
    pub neg: u8,
    /// In a packed instruction, negates the upper half instead.
    pub abs: u8,
    /// Reads the upper half where the lower would be read.
    pub high: u8,
    /// In a packed instruction, reads the lower half where the upper would be read.
    pub low: u8,
    pub clamp: bool,
    /// A predicate, a segment, or another of the choices in [`forms`](crate::isa::forms).
    pub code: u8,
    pub cache: u8,
    pub motion: Motion,
    /// An offset, or another number that the instruction holds.
    pub imm: i32,
}

impl Mods {
    pub fn imm(imm: i32) -> Self {
        Self { imm, ..Self::default() }
    }

    pub fn code(code: u8) -> Self {
        Self { code, ..Self::default() }
    }

    /// Whether an ALU instruction takes its operands as they are, and gives its result as it is.
    pub fn is_plain(self) -> bool {
        self.neg | self.abs | self.high | self.low == 0 && !self.clamp && self.code != SDWA
    }
}

/// A source location. All are equal, so that debug information never changes the code.
#[derive(Clone, Copy, Default, Debug)]
pub struct Line(pub PackedOption<Md>);

impl PartialEq for Line {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Line {}

impl std::hash::Hash for Line {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Inst {
    pub op: Opcode,
    pub mods: Mods,
    /// Without one, it counts with the instruction before.
    pub line: Line,
    /// Where each group starts, and then where the last ends: the results', then the operands'. There are none where
    /// each word stands alone.
    bounds: [u8; MOST_GROUPS + 1],
    result_groups: u8,
    group_count: u8,
    result_words: u32,
    words: SmallVec<[Word; 5]>,
}

impl Inst {
    #[inline]
    pub fn new(op: Opcode, mods: Mods, results: &[&[Word]], operands: &[&[Word]]) -> Self {
        let mut bounds = [0; MOST_GROUPS + 1];
        let mut words = SmallVec::new();
        let result_groups = results.len();
        let group_count = results.len() + operands.len();
        for index in 0..group_count {
            let group = if index < result_groups { results[index] } else { operands[index - result_groups] };
            group.iter().for_each(|&word| words.push(word));
            bounds[index + 1] = words.len() as u8;
        }
        let result_words = bounds[result_groups].into();
        let result_groups = result_groups as u8;
        let group_count = group_count as u8;
        Self { op, mods, line: Line::default(), bounds, result_groups, group_count, result_words, words }
    }

    /// A pseudo-instruction that moves words, all at once, and takes each wherever it is.
    pub fn ungrouped(op: Opcode, mods: Mods, results: &[Word], operands: &[Word]) -> Self {
        let words = results.iter().chain(operands).copied().collect();
        let result_words = results.len() as u32;
        Self {
            op,
            mods,
            line: Line::default(),
            bounds: [0; MOST_GROUPS + 1],
            result_groups: 0,
            group_count: 0,
            result_words,
            words,
        }
    }

    /// This instruction on the source line of one that it replaces.
    pub fn on(self, line: Line) -> Self {
        Self { line, ..self }
    }

    pub fn copy(to: Word, from: Word) -> Self {
        Self::ungrouped(Opcode::Copy, Mods::default(), &[to], &[from])
    }

    /// An instruction with an immediate and nothing else.
    pub fn bare(op: Opcode, imm: i32) -> Self {
        Self::new(op, Mods::imm(imm), &[], &[])
    }

    /// An instruction with one word for its result and for each operand.
    pub fn simple(op: Opcode, result: Word, operands: &[Word]) -> Self {
        let groups: SmallVec<[&[Word]; 4]> = operands.chunks(1).collect();
        Self::new(op, Mods::default(), &[&[result]], &groups)
    }

    #[inline]
    pub fn is_grouped(&self) -> bool {
        self.group_count != 0
    }

    #[inline]
    pub fn words(&self) -> &[Word] {
        &self.words
    }

    #[inline]
    pub fn words_mut(&mut self) -> &mut [Word] {
        &mut self.words
    }

    #[inline]
    pub fn results(&self) -> &[Word] {
        &self.words[..self.result_words as usize]
    }

    pub fn sets_m0(&self) -> bool {
        self.results() == [Physical::M0.into()]
    }

    #[inline]
    pub fn operands(&self) -> &[Word] {
        &self.words[self.result_words as usize..]
    }

    pub fn results_mut(&mut self) -> &mut [Word] {
        &mut self.words[..self.result_words as usize]
    }

    pub fn operands_mut(&mut self) -> &mut [Word] {
        &mut self.words[self.result_words as usize..]
    }

    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = Reg> {
        self.results().iter().filter_map(|word| word.reg())
    }

    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.operands().iter().filter_map(|word| word.reg())
    }

    /// Where each group lies among [`Self::words`].
    #[inline]
    pub fn group_ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let bounds = self.bounds;
        (0..self.group_count.into()).map(move |index: usize| bounds[index].into()..bounds[index + 1].into())
    }

    #[inline]
    fn group(&self, index: usize) -> &[Word] {
        &self.words[self.bounds[index].into()..self.bounds[index + 1].into()]
    }

    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = &[Word]> {
        (0..self.group_count.into()).map(|index| self.group(index))
    }

    #[inline]
    pub fn result_groups(&self) -> impl Iterator<Item = &[Word]> {
        (0..self.result_groups.into()).map(|index| self.group(index))
    }

    #[inline]
    pub fn operand_groups(&self) -> impl Iterator<Item = &[Word]> {
        (self.result_groups.into()..self.group_count.into()).map(|index| self.group(index))
    }

    /// Empty if there is no such result.
    #[inline]
    pub fn result(&self, index: usize) -> &[Word] {
        if index < self.result_groups.into() { self.group(index) } else { &[] }
    }

    /// Empty if there is no such operand.
    #[inline]
    pub fn operand(&self, index: usize) -> &[Word] {
        let index = usize::from(self.result_groups) + index;
        if index < self.group_count.into() { self.group(index) } else { &[] }
    }

    /// Whether its last operand must be in the registers of its result.  An update through a buffer that gives a result has
    /// its data there.
    #[inline]
    pub fn is_tied(&self) -> bool {
        let is_update = self.op.format() == Format::Buffer && self.op.has(Traits::STORES) && self.result_words > 0;
        (self.op.operand_kinds().last() == Some(&Kind::Tied) || self.is_dpp() || is_update)
            && self.operand_groups().last().and_then(<[Word]>::first).is_some_and(|word| word.constant().is_none())
    }

    pub fn tied_operand(&self) -> Option<&[Word]> {
        self.is_tied().then(|| self.group(usize::from(self.group_count) - 1))
    }

    pub fn untied_operand_groups(&self) -> impl Iterator<Item = &[Word]> {
        (self.result_groups..self.group_count - u8::from(self.is_tied())).map(|index| self.group(index.into()))
    }

    #[inline]
    pub fn accesses_memory(&self) -> bool {
        matches!(self.op.unit(), Unit::ScalarMemory | Unit::SharedMemory | Unit::VectorMemory)
    }

    /// The segment of a `Flat` instruction.
    pub fn segment(&self) -> Option<u8> {
        (self.op.format() == Format::Flat).then_some(self.mods.code)
    }

    /// A bit for each of global, private and shared memory, if it may access that and something may write it.
    pub fn memories(&self) -> u8 {
        match (self.op.unit(), self.segment()) {
            _ if self.mods.motion == Motion::Invariant => 0,
            (_, Some(segment::FLAT)) => 0b111,
            (_, Some(segment::SCRATCH)) => 0b010,
            (Unit::VectorMemory, _) => 0b001,
            (Unit::ScalarMemory, _) if !self.op.has(Traits::ORDERED) => 0b001,
            (Unit::SharedMemory, _) => 0b100,
            _ => 0,
        }
    }

    /// Whether two instructions may access the same memory, and one of them write it.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.memories() & other.memories() != 0 && (self.op.has(Traits::STORES) || other.op.has(Traits::STORES))
    }

    /// Whether nothing may move past it. That is so of whatever writes a register of the hardware, such as EXEC.
    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.op.has(Traits::ORDERED)
            || self.mods.motion == Motion::Pinned
            || matches!(self.results(), [Word::Physical(_), ..])
    }

    pub fn writes_exec(&self) -> bool {
        use Opcode::*;
        self.results().first() == Some(&Physical::EXEC.into())
            || matches!(self.op, SAndSaveexecB32 | SAndSaveexecB64 | SOrSaveexecB32 | SOrSaveexecB64)
    }

    /// Whether it must run even if nothing uses its results.
    #[inline]
    pub fn has_effects(&self) -> bool {
        self.is_pinned() || self.op.has(Traits::STORES)
    }
}
