//! One instruction.

use smallvec::SmallVec;
use warpsmith_ir::{Md, PackedOption};

use super::{Dword, Form, Format, Kind, MOST_GROUPS, Mods, Motion, Opcode, Physical, Reg, Segment, Traits, Unit};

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
    /// each dword stands alone.
    bounds: [u8; MOST_GROUPS + 1],
    result_groups: u8,
    group_count: u8,
    result_dwords: u32,
    dwords: SmallVec<[Dword; 5]>,
}

impl Inst {
    #[inline]
    pub fn new(op: Opcode, mods: Mods, results: &[&[Dword]], operands: &[&[Dword]]) -> Self {
        let mut bounds = [0; MOST_GROUPS + 1];
        let mut dwords = SmallVec::new();
        let result_groups = results.len();
        let group_count = results.len() + operands.len();
        for index in 0..group_count {
            let group = if index < result_groups { results[index] } else { operands[index - result_groups] };
            for &dword in group {
                dwords.push(dword);
            }
            bounds[index + 1] = dwords.len() as u8;
        }
        let result_dwords = bounds[result_groups].into();
        let result_groups = result_groups as u8;
        let group_count = group_count as u8;
        Self { op, mods, line: Line::default(), bounds, result_groups, group_count, result_dwords, dwords }
    }

    /// A pseudo-instruction that moves dwords, all at once, and takes each wherever it is.
    pub fn ungrouped(op: Opcode, mods: Mods, results: &[Dword], operands: &[Dword]) -> Self {
        let dwords = results.iter().chain(operands).copied().collect();
        let result_dwords = results.len() as u32;
        Self {
            op,
            mods,
            line: Line::default(),
            bounds: [0; MOST_GROUPS + 1],
            result_groups: 0,
            group_count: 0,
            result_dwords,
            dwords,
        }
    }

    /// This instruction on the source line of one that it replaces.
    pub fn on(self, line: Line) -> Self {
        Self { line, ..self }
    }

    pub fn copy(to: Dword, from: Dword) -> Self {
        Self::ungrouped(Opcode::Copy, Mods::default(), &[to], &[from])
    }

    /// An instruction with an immediate and nothing else.
    pub fn bare(op: Opcode, immediate: i32) -> Self {
        Self::new(op, Form::Immediate(immediate).into(), &[], &[])
    }

    /// An instruction with one dword for its result and for each operand.
    pub fn simple(op: Opcode, result: Dword, operands: &[Dword]) -> Self {
        let groups: SmallVec<[&[Dword]; 4]> = operands.chunks(1).collect();
        Self::new(op, Mods::default(), &[&[result]], &groups)
    }

    #[inline]
    pub fn is_grouped(&self) -> bool {
        self.group_count != 0
    }

    #[inline]
    pub fn dwords(&self) -> &[Dword] {
        &self.dwords
    }

    #[inline]
    pub fn dwords_mut(&mut self) -> &mut [Dword] {
        &mut self.dwords
    }

    #[inline]
    pub fn results(&self) -> &[Dword] {
        &self.dwords[..self.result_dwords as usize]
    }

    pub fn sets_m0(&self) -> bool {
        self.results() == [Physical::M0.into()]
    }

    #[inline]
    pub fn operands(&self) -> &[Dword] {
        &self.dwords[self.result_dwords as usize..]
    }

    pub fn results_mut(&mut self) -> &mut [Dword] {
        &mut self.dwords[..self.result_dwords as usize]
    }

    pub fn operands_mut(&mut self) -> &mut [Dword] {
        &mut self.dwords[self.result_dwords as usize..]
    }

    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = Reg> {
        self.results().iter().filter_map(|dword| dword.reg())
    }

    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.operands().iter().filter_map(|dword| dword.reg())
    }

    /// Where each group lies among [`Self::dwords`].
    #[inline]
    pub fn group_ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let bounds = self.bounds;
        (0..self.group_count.into()).map(move |index: usize| bounds[index].into()..bounds[index + 1].into())
    }

    #[inline]
    fn group(&self, index: usize) -> &[Dword] {
        &self.dwords[self.bounds[index].into()..self.bounds[index + 1].into()]
    }

    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = &[Dword]> {
        (0..self.group_count.into()).map(|index| self.group(index))
    }

    #[inline]
    pub fn result_groups(&self) -> impl Iterator<Item = &[Dword]> {
        (0..self.result_groups.into()).map(|index| self.group(index))
    }

    #[inline]
    pub fn operand_groups(&self) -> impl Iterator<Item = &[Dword]> {
        (self.result_groups.into()..self.group_count.into()).map(|index| self.group(index))
    }

    /// Empty if there is no such result.
    #[inline]
    pub fn result(&self, index: usize) -> &[Dword] {
        if index < self.result_groups.into() { self.group(index) } else { &[] }
    }

    /// Empty if there is no such operand.
    #[inline]
    pub fn operand(&self, index: usize) -> &[Dword] {
        let index = usize::from(self.result_groups) + index;
        if index < self.group_count.into() { self.group(index) } else { &[] }
    }

    /// Whether its last operand must be in the registers of its result.  An update through a buffer that gives a result has
    /// its data there.
    #[inline]
    pub fn is_tied(&self) -> bool {
        let is_update = self.op.format() == Format::Buffer && self.op.has(Traits::STORES) && self.result_dwords > 0;
        (self.op.operand_kinds().last() == Some(&Kind::Tied) || self.is_dpp() || is_update)
            && self.operand_groups().last().and_then(<[Dword]>::first).is_some_and(|dword| dword.constant().is_none())
    }

    pub fn tied_operand(&self) -> Option<&[Dword]> {
        self.is_tied().then(|| self.group(usize::from(self.group_count) - 1))
    }

    pub fn untied_operand_groups(&self) -> impl Iterator<Item = &[Dword]> {
        (self.result_groups..self.group_count - u8::from(self.is_tied())).map(|index| self.group(index.into()))
    }

    #[inline]
    pub fn accesses_memory(&self) -> bool {
        matches!(self.op.unit(), Unit::ScalarMemory | Unit::SharedMemory | Unit::VectorMemory)
    }

    /// The segment of a `Flat` instruction.
    pub fn segment(&self) -> Option<Segment> {
        self.mods.segment()
    }

    /// A bit for each of global, private and shared memory, if it may access that and something may write it.
    pub fn memories(&self) -> u8 {
        match (self.op.unit(), self.segment()) {
            _ if self.mods.motion == Motion::Invariant => 0,
            (_, Some(Segment::Flat)) => 0b111,
            (_, Some(Segment::Scratch)) => 0b010,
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
            || matches!(self.results(), [Dword::Physical(_), ..])
    }

    pub fn writes_exec(&self) -> bool {
        self.results().first() == Some(&Physical::EXEC.into()) || self.op.has(Traits::WRITES_EXEC)
    }

    /// Whether it must run even if nothing uses its results.
    #[inline]
    pub fn has_effects(&self) -> bool {
        self.is_pinned() || self.op.has(Traits::STORES)
    }
}
