//! Gathers values into bundles: rows of columns, each of which will be one register and holds values that are never
//! alive together.
//!
//! The dwords of a result start as one bundle. Each group of operands, phi and copy then asks for columns to be the same,
//! the most often run first. A bundle joins another only if it fits within it, so none grows wider than some group.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::EntityRef;

use super::edits::Edits;
use crate::machine::liveness::{Liveness, Span, Spans, reads_late};
use crate::machine::{Dword, File, Inst, Label, MachineFunction, Reg};
use crate::processor::Features;

#[derive(Default)]
pub struct Bundle {
    /// None, once it has joined another.
    pub columns: SmallVec<[Spans; 1]>,
    pub members: SmallVec<[Reg; 2]>,
    pub align: u32,
}

impl Bundle {
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.columns.iter().flatten().copied()
    }

    pub fn start(&self) -> u32 {
        self.columns.iter().filter_map(|column| Some(column.first()?.start)).min().unwrap_or(0)
    }

    pub fn end(&self) -> u32 {
        self.columns.iter().filter_map(|column| Some(column.last()?.end)).max().unwrap_or(0)
    }

    /// The points that it covers, in all its columns.
    pub fn length(&self) -> u64 {
        self.spans().map(|span| u64::from(span.end - span.start)).sum()
    }
}

/// A column of a bundle.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Position {
    pub bundle: u32,
    pub column: u32,
}

impl Position {
    fn plus(self, columns: usize) -> Self {
        Self { column: self.column + columns as u32, ..self }
    }
}

/// An operand that could not be where its group needs it, and the register that it is copied to.
#[derive(Clone, Copy)]
struct Copied {
    label: Label,
    index: usize,
    dword: usize,
    copy: Reg,
}

pub struct Bundles {
    all: Vec<Bundle>,
    positions: Vec<Position>,
    copies: Vec<Copied>,
    /// The bundles that have not joined another.
    by_file: [Vec<u32>; File::COUNT],
}

/// A reason for columns to be the same. Of those in one loop, a phi's copy is the dearest, as it needs a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Affinity {
    Phi,
    Groups,
    Copy,
}

/// What the first register of a tuple must be a multiple of.
pub fn alignment(function: &MachineFunction, file: File, width: usize) -> u32 {
    match (file, width) {
        (_, ..2) => 1,
        (File::Scalar, 2) => 2,
        (File::Scalar, _) => 4,
        _ => 1 + u32::from(function.subtarget.has(Features::ALIGNED_TUPLES)),
    }
}

fn is_free(column: &[Span], span: Span) -> bool {
    column.get(column.partition_point(|held| held.end <= span.start)).is_none_or(|held| held.start >= span.end)
}

fn occupy(column: &mut Spans, span: Span) {
    column.insert(column.partition_point(|held| held.end <= span.start), span);
}

impl Bundles {
    /// It adds a register to the function for each copy that it wants.
    pub fn of(function: &mut MachineFunction, liveness: &Liveness) -> Self {
        let alone = |(reg, spans): (Reg, &Spans)| match spans.is_empty() {
            true => Bundle::default(),
            false => Bundle { columns: [Spans::from_slice(spans)].into(), members: smallvec![reg], align: 1 },
        };
        let positions = (0..function.files.len() as u32).map(|bundle| Position { bundle, column: 0 }).collect();
        let mut all = Vec::with_capacity(function.files.len() + function.files.len() / 2);
        all.extend(liveness.spans.iter().map(alone));
        let mut this = Self { all, positions, copies: Vec::new(), by_file: Default::default() };
        for access in function.insts().filter(|inst| inst.accesses_memory()) {
            this.hold_unused(access);
        }
        let mut affinities = Vec::new();
        for (label, block) in &function.blocks {
            let depth = Reverse(block.depth);
            for (index, phi) in block.phis.iter().enumerate() {
                let edges = block.predecessors.iter().enumerate().filter(|&(edge, _)| phi.inputs[edge].reg().is_some());
                affinities
                    .extend(edges.map(|(edge, &from)| {
                        (Reverse(function.blocks[from].depth), Affinity::Phi, label, index, edge)
                    }));
            }
            for (index, inst) in block.insts.iter().enumerate() {
                if inst.op == crate::isa::Opcode::Copy {
                    affinities.push((depth, Affinity::Copy, label, index, 0));
                } else if this.place_results(function, liveness, label, index) {
                    affinities.push((depth, Affinity::Groups, label, index, 0));
                }
            }
        }
        affinities.sort_unstable();
        for (_, affinity, label, index, edge) in affinities {
            let block = &function.blocks[label];
            match affinity {
                Affinity::Phi => {
                    this.try_to_share(function, block.phis[index].result.into(), block.phis[index].inputs[edge])
                }
                Affinity::Copy => {
                    for (&to, &from) in block.insts[index].results().iter().zip(block.insts[index].operands()) {
                        this.try_to_share(function, to, from);
                    }
                }
                Affinity::Groups => this.place_operands(function, liveness, label, index),
            }
        }
        for copied in &this.copies {
            if copied.copy != function.files.next_key() {
                continue;
            }
            let source = function.blocks[copied.label].insts[copied.index].dwords()[copied.dword];
            let file = function.files[source.reg().expect("only a register is copied")];
            function.files.push(file);
        }
        for (bundle, id) in this.all.iter().zip(0..) {
            if let Some(&member) = bundle.members.first() {
                this.by_file[function.files[member] as usize].push(id);
            }
        }
        this
    }

    /// A load writes its unused dwords too, and to take their registers before it is done would mean waiting for it.
    fn hold_unused(&mut self, load: &Inst) {
        let is_used = |span: &Span| span.end > span.start + 1;
        let first_spans = load.defs().map(|reg| self.all[reg.index()].columns[0][0]);
        let Some(end) = first_spans.filter(is_used).map(|span| span.end).min() else { return };
        for reg in load.defs() {
            if let [only] = &mut self.all[reg.index()].columns[0][..]
                && !is_used(only)
            {
                only.end = end;
            }
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, id: u32) -> &Bundle {
        &self.all[id as usize]
    }

    pub fn in_file(&self, file: File) -> &[u32] {
        &self.by_file[file as usize]
    }

    pub fn position_of(&self, reg: Reg) -> Position {
        self.positions[reg.index()]
    }

    fn empty_row(&mut self, function: &MachineFunction, first: Reg, width: usize) -> Position {
        let align = alignment(function, function.files[first], width);
        self.all.push(Bundle { columns: smallvec![Spans::new(); width], members: SmallVec::new(), align });
        Position { bundle: self.all.len() as u32 - 1, column: 0 }
    }

    /// Places an instruction's results, and an operand that is tied to them. Returns whether other groups are left.
    fn place_results(&mut self, function: &MachineFunction, liveness: &Liveness, label: Label, index: usize) -> bool {
        let inst = &function.blocks[label].insts[index];
        let mut has_more = false;
        for range in inst.group_ranges().filter(|range| !range.is_empty()) {
            let Some(first) = inst.dwords()[range.start].reg() else { continue };
            if range.end == inst.dwords().len() && inst.is_tied() {
                let start = liveness.point(label, index);
                let result = inst.defs().next().expect("a tie is to a result");
                self.place_group(
                    function,
                    (label, index),
                    range,
                    self.position_of(result),
                    Span { start, end: start + 1 },
                );
            } else if range.start >= inst.results().len() {
                has_more |= range.len() > 1;
            } else if range.len() > 1 {
                let row = self.empty_row(function, first, range.len());
                for (column, reg) in inst.dwords()[range].iter().filter_map(|dword| dword.reg()).enumerate() {
                    self.join(row.plus(column), self.position_of(reg));
                }
            }
        }
        has_more
    }

    fn place_operands(&mut self, function: &MachineFunction, liveness: &Liveness, label: Label, index: usize) {
        let inst = &function.blocks[label].insts[index];
        let start = liveness.point(label, index);
        let span = Span { start, end: start + 1 + u32::from(reads_late(inst, function.subtarget)) };
        let is_open = |range: &Range<usize>| {
            range.len() > 1
                && range.start >= inst.results().len()
                && !(inst.is_tied() && range.end == inst.dwords().len())
        };
        for range in inst.group_ranges().filter(is_open) {
            let dwords = &inst.dwords()[range.clone()];
            let Some(first) = dwords[0].reg() else { continue };
            // The constant bus carries a pair once, however often it is named, so it must stay one pair.
            if let Some(same) = inst
                .group_ranges()
                .filter(is_open)
                .take_while(|other| *other != range)
                .find(|other| inst.dwords()[other.clone()] == *dwords)
            {
                let made =
                    self.copies.iter().rev().take_while(|earlier| (earlier.label, earlier.index) == (label, index));
                let again = made
                    .filter(|earlier| same.contains(&earlier.dword))
                    .map(|earlier| Copied { dword: earlier.dword - same.start + range.start, ..*earlier });
                let again: Vec<Copied> = again.collect();
                self.copies.extend(again);
                continue;
            }
            let in_bundle = self.position_of(first);
            let align = alignment(function, function.files[first], dwords.len());
            let is_in_place = |(column, dword): (usize, &Dword)| {
                dword.reg().is_some_and(|reg| self.position_of(reg) == in_bundle.plus(column))
            };
            if !(dwords.iter().enumerate().all(is_in_place)
                && in_bundle.column.is_multiple_of(align)
                && self.all[in_bundle.bundle as usize].align >= align)
            {
                let row = self.empty_row(function, first, dwords.len());
                self.place_group(function, (label, index), range, row, span);
            }
        }
    }

    /// Puts a group's dwords in the columns from `row` on, which are free over `span`.
    fn place_group(
        &mut self,
        function: &MachineFunction,
        (label, index): (Label, usize),
        range: Range<usize>,
        mut row: Position,
        span: Span,
    ) {
        let dwords = function.blocks[label].insts[index].dwords()[range.clone()].iter();
        let regs: SmallVec<[Reg; 16]> = dwords.filter_map(|dword| dword.reg()).collect();
        for (position, &reg) in regs.iter().enumerate() {
            // The dword's neighbours come with it, and must leave room for the rest of the group.
            let in_bundle = self.position_of(reg);
            let leaves_room = regs.iter().enumerate().all(|(other, &wanted)| {
                let column = (in_bundle.column as usize + other).checked_sub(position);
                column.is_none_or(|column| {
                    self.position_of(wanted) == Position { column: column as u32, ..in_bundle }
                        || self.all[in_bundle.bundle as usize]
                            .columns
                            .get(column)
                            .is_none_or(|spans| is_free(spans, span))
                })
            });
            if leaves_room && self.join(row.plus(position), in_bundle) {
                row = Position { column: self.position_of(reg).column - position as u32, ..self.position_of(reg) };
            }
        }
        for (position, &reg) in regs.iter().enumerate() {
            let in_bundle = row.plus(position);
            let copy = Reg::new(self.positions.len());
            if self.position_of(reg) != in_bundle {
                let bundle = &mut self.all[in_bundle.bundle as usize];
                occupy(&mut bundle.columns[in_bundle.column as usize], span);
                bundle.members.push(copy);
                self.positions.push(in_bundle);
                self.copies.push(Copied { label, index, dword: range.start + position, copy });
            }
        }
    }

    fn try_to_share(&mut self, function: &MachineFunction, a: Dword, b: Dword) {
        if let (Dword::Virtual(a), Dword::Virtual(b)) = (a, b)
            && function.files[a] == function.files[b]
        {
            self.join(self.position_of(a), self.position_of(b));
        }
    }

    /// Makes two columns one, and so the columns beside them, if that can be.
    fn join(&mut self, a: Position, b: Position) -> bool {
        if a.bundle == b.bundle {
            return a == b;
        }
        let size = |in_bundle: Position| {
            (self.all[in_bundle.bundle as usize].columns.len(), self.all[in_bundle.bundle as usize].members.len())
        };
        let (into, from) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let outer = &self.all[into.bundle as usize];
        let inner = &self.all[from.bundle as usize];
        let Some(shift) = into.column.checked_sub(from.column).filter(|shift| shift % inner.align == 0) else {
            return false;
        };
        let Some(window) = outer.columns.get(shift as usize..shift as usize + inner.columns.len()) else {
            return false;
        };
        if !window.iter().zip(&inner.columns).all(|(column, spans)| spans.iter().all(|&span| is_free(column, span))) {
            return false;
        }
        let inner = std::mem::take(&mut self.all[from.bundle as usize]);
        let outer = &mut self.all[into.bundle as usize];
        for (column, spans) in outer.columns[shift as usize..].iter_mut().zip(inner.columns) {
            for span in spans {
                occupy(column, span);
            }
        }
        for &member in &inner.members {
            self.positions[member.index()] =
                Position { bundle: into.bundle, column: self.positions[member.index()].column + shift };
        }
        outer.members.extend(inner.members);
        outer.align = outer.align.max(inner.align);
        true
    }

    /// Takes a complete colouring of one file, with the copies that the file's bundles count on.
    pub fn record(&self, function: &MachineFunction, file: File, firsts: &[Option<u32>], edits: &mut Edits) {
        for (bundle, first) in self.in_file(file).iter().filter_map(|&id| Some((self.get(id), firsts[id as usize]?))) {
            for &member in &bundle.members {
                edits.numbers[member] = first + self.position_of(member).column;
            }
        }
        let mut last_made = None;
        for &Copied { label, index, dword, copy } in self.copies.iter().filter(|it| function.files[it.copy] == file) {
            // A copy that serves two groups is listed twice, and new ones have rising numbers.
            if Some(copy) > last_made {
                last_made = Some(copy);
                edits.insert(
                    label,
                    index,
                    Inst::copy(copy.into(), function.blocks[label].insts[index].dwords()[dword]),
                );
            }
            edits.rename(label, index, dword, copy.into());
        }
    }
}
