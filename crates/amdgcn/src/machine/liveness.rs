//! Where each virtual register is alive, as spans of one numbering of the whole function.
//!
//! An instruction has two points: it reads at the first and writes at the second. A block has two more at its start, for
//! its phis. One walk settles the registers that stay within a block, and the rest are [traced](distant) through the graphs.

mod distant;

use std::ops::Range;

use smallvec::SmallVec;
use warpsmith_ir::{EntityRef, PrimaryMap};

use self::distant::Distant;
use super::{Dword, File, Inst, Label, MachineFunction, Reg};
use crate::isa::{Opcode, Traits, Unit};
use crate::processor::{Features, Subtarget};

/// From `start` up to but not including `end`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Sorted and disjoint.
pub type Spans = SmallVec<[Span; 2]>;

pub struct Liveness {
    /// The first point of each block, and last the number of points.
    starts: Vec<u32>,
    pub spans: PrimaryMap<Reg, Spans>,
}

/// Whether an instruction's results must not be in the registers of its operands, but for a tied one.
pub fn reads_late(inst: &Inst, subtarget: Subtarget) -> bool {
    match inst.op {
        Opcode::VMadU64U32 | Opcode::VMadI64I32 => subtarget.has(Features::MAD_FORWARDING),
        op if op.unit() == Unit::ScalarMemory => {
            subtarget.may_replay() && (inst.results().len() > 1 || subtarget.has(Features::TRANSLATION_COUNTER))
        }
        op => op.has(Traits::MATRIX | Traits::TUPLES),
    }
}

impl Liveness {
    pub fn of(function: &MachineFunction) -> Self {
        let mut starts = vec![0];
        function
            .blocks
            .values()
            .for_each(|block| starts.push(starts[starts.len() - 1] + 2 + 2 * block.insts.len() as u32));
        let mut this = Self { starts, spans: function.files.keys().map(|_| Spans::new()).collect() };
        let mut distant = Distant::new(function);
        for (label, block) in &function.blocks {
            let define = |this: &mut Self, distant: &mut Distant, reg: Reg, start: u32| {
                this.spans[reg].push(Span { start, end: start + 1 });
                distant.homes[reg.index()] = Some(label);
            };
            for phi in &block.phis {
                let start = this.starts[label.index()];
                define(&mut this, &mut distant, phi.result, start);
                for (input, &from) in phi.inputs.iter().zip(&block.predecessors) {
                    if let Some(reg) = input.reg() {
                        distant.note(reg, from, None);
                    }
                }
            }
            for (inst, point) in block.insts.iter().zip((this.point(label, 0)..).step_by(2)) {
                let tied = || if inst.is_tied() { inst.result(0).len() } else { 0 };
                let late = if reads_late(inst, function.subtarget) { inst.operands().len() - tied() } else { 0 };
                for (index, dword) in inst.operands().iter().enumerate() {
                    let (Dword::Virtual(reg), end) = (*dword, point + 1 + u32::from(index < late)) else { continue };
                    if distant.homes[reg.index()] == Some(label) {
                        let home_span = &mut this.spans[reg][0];
                        home_span.end = home_span.end.max(end);
                    } else {
                        distant.note(reg, label, Some(end));
                    }
                }
                for reg in inst.defs() {
                    define(&mut this, &mut distant, reg, point + 1);
                }
            }
        }
        distant.trace(function, &mut this);
        this
    }

    /// The point at which an instruction reads.
    pub fn point(&self, label: Label, index: usize) -> u32 {
        self.starts[label.index()] + 2 + 2 * index as u32
    }

    /// The point at which a block's phis are defined.
    pub fn start(&self, label: Label) -> u32 {
        self.starts[label.index()]
    }

    /// The indices of the blocks that a span touches.
    pub fn blocks_of(&self, span: Span) -> Range<usize> {
        let first = self.starts.partition_point(|&start| start <= span.start) - 1;
        first..self.starts.partition_point(|&start| start < span.end)
    }

    /// One past a block's last point.
    pub fn end(&self, label: Label) -> u32 {
        self.starts[label.index() + 1]
    }

    pub fn point_count(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    pub fn is_live_at(&self, reg: Reg, point: u32) -> bool {
        let spans = &self.spans[reg];
        spans.get(spans.partition_point(|span| span.end <= point)).is_some_and(|span| span.start <= point)
    }

    /// Whether a register is live after the instruction at `point`. After a block's last, a late operand seems to be.
    pub fn outlives(&self, reg: Reg, label: Label, point: u32) -> bool {
        self.is_live_at(reg, (point + 2).min(self.end(label) - 1))
    }

    pub fn peak(&self, function: &MachineFunction, file: File) -> u32 {
        self.pressure(function, file).into_iter().max().unwrap_or(0)
    }

    /// How many registers of a file are alive at each point.
    pub fn pressure(&self, function: &MachineFunction, file: File) -> Vec<u32> {
        let mut counts = vec![0u32; self.point_count() + 1];
        // Most functions have no AGPRs and no slots.
        if !function.files.values().as_slice().contains(&file) {
            return counts;
        }
        for span in self.spans.iter().filter(|(reg, _)| function.files[*reg] == file).flat_map(|(_, spans)| spans) {
            counts[span.start as usize] = counts[span.start as usize].wrapping_add(1);
            counts[span.end as usize] = counts[span.end as usize].wrapping_sub(1);
        }
        let mut alive = 0u32;
        for count in &mut counts {
            alive = alive.wrapping_add(*count);
            *count = alive;
        }
        counts
    }
}
