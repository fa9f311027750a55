//! Vector register merging. A store, an export or a texture fetch reads one whole register, so its words must meet.
//!
//! Words that already share a register are used where they are, through a swizzle if the instruction has one. Words
//! that were computed nearby are told to compute themselves into place. Only the rest are copied.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::SecondaryMap;

use super::{Inst, MachineFunction, Op, Operand, Placement, Source, Var};
use crate::isa::AluOp;

/// How far back, in instructions for each word of the tuple, a word may have been computed and still be put in place.
/// A lone word must be in channel x, which would crowd if many waited there for long.
const REACH: usize = 12;

/// Sources that must be in one register.
struct Tuple {
    sources: Range<usize>,
    /// Which channels they go in.
    channels: u8,
    /// Whether any channels will do, and the numbers 0 and 1 need none.
    has_swizzle: bool,
}

fn tuples(inst: &Inst) -> SmallVec<[Tuple; 2]> {
    let fixed = |sources: Range<usize>, channels: u8| Tuple { sources, channels, has_swizzle: false };
    let all = inst.sources.len();
    match inst.op {
        Op::Write { channels, .. } => {
            let index = all - channels.count_ones() as usize;
            [fixed(0..index, (1 << index) - 1), fixed(index..all, channels)].into()
        }
        Op::Alu(AluOp::Dot) => [fixed(0..4, 0b1111), fixed(4..8, 0b1111)].into(),
        Op::StreamOut { channels, .. } => SmallVec::from_iter([fixed(0..all, channels)]),
        Op::Export { .. } | Op::Texture { .. } => {
            SmallVec::from_iter([Tuple { has_swizzle: true, ..fixed(0..4, 0b1111) }])
        }
        _ => SmallVec::new(),
    }
}

/// A word of a tuple, and its channel.
type Words = SmallVec<[(Operand, u8); 4]>;

struct Merger<'a> {
    function: &'a mut MachineFunction,
    writes: SecondaryMap<Var, u32>,
    /// Where each variable was written, counting instructions from the function's start.
    written_at: SecondaryMap<Var, usize>,
    block_start: usize,
    position: usize,
    /// The tuples that this block has built from values that never change.
    built: FxHashMap<Words, SmallVec<[Var; 4]>>,
    insts: Vec<Inst>,
}

pub fn run(function: &mut MachineFunction) {
    let mut blocks = std::mem::take(&mut function.blocks);
    let mut writes = SecondaryMap::new();
    for &var in blocks.iter().flat_map(|block| &block.insts).flat_map(|inst| &inst.results) {
        writes[var] += 1;
    }
    let written_at = SecondaryMap::new();
    let built = FxHashMap::default();
    let mut merger = Merger { function, writes, written_at, block_start: 0, position: 1, built, insts: Vec::new() };
    for block in &mut blocks {
        merger.block_start = merger.position;
        merger.built = FxHashMap::default();
        merger.insts.reserve(block.insts.len());
        for mut inst in block.insts.drain(..) {
            for tuple in tuples(&inst) {
                merger.gather(&mut inst.sources[tuple.sources.clone()], &tuple);
            }
            for &result in &inst.results {
                merger.written_at[result] = merger.position;
            }
            merger.position += 1;
            merger.insts.push(inst);
        }
        std::mem::swap(&mut block.insts, &mut merger.insts);
    }
    function.blocks = blocks;
}

impl Merger<'_> {
    fn gather(&mut self, sources: &mut [Source], tuple: &Tuple) {
        let is_selectable = |operand| matches!(operand, Operand::ZERO | Operand::FLOAT_ONE | Operand::Undefined);
        let channels = (0..4).filter(|channel| tuple.channels >> channel & 1 == 1);
        let mut places: SmallVec<[_; 4]> = sources.iter_mut().zip(channels).collect();
        places.retain(|(source, _)| !(tuple.has_swizzle && is_selectable(source.operand)));
        let words: Words = places.iter().map(|(source, channel)| (source.operand, *channel)).collect();
        if self.share_a_register(&words) && (tuple.has_swizzle || self.pin_in_place(&words)) {
            return;
        }
        let members = self.built.get(&words).cloned().unwrap_or_else(|| self.build(words));
        for ((source, _), member) in places.into_iter().zip(members) {
            source.operand = Operand::Var(member);
        }
    }

    fn share_a_register(&self, words: &Words) -> bool {
        let home = |operand: Operand| operand.var().map(|var| self.function.vars[var].group.ok_or(var));
        words.iter().all(|&(operand, _)| home(operand).is_some() && home(operand) == home(words[0].0))
    }

    /// For words of one register: settles their channels, if those that they want are still open.
    fn pin_in_place(&mut self, words: &Words) -> bool {
        let MachineFunction { vars, groups, .. } = &mut *self.function;
        let members = || words.iter().filter_map(|&(operand, channel)| Some((operand.var()?, channel)));
        let fits = |(var, channel): (Var, u8)| match vars[var] {
            Placement { channel: Some(settled), .. } => settled == channel,
            Placement { group: Some(group), .. } => {
                groups[group].iter().all(|&other| vars[other].channel != Some(channel))
                    && members().filter(|&(other, _)| other == var).count() == 1
            }
            _ => false,
        };
        let all_fit = members().all(fits);
        if all_fit {
            for (var, channel) in members() {
                vars[var].channel = Some(channel);
            }
        }
        all_fit
    }

    fn build(&mut self, words: Words) -> SmallVec<[Var; 4]> {
        let earliest = self.position.saturating_sub(REACH * words.len()).max(self.block_start);
        let mut members = SmallVec::new();
        for &(operand, channel) in &words {
            let can_move = |&var: &Var| {
                self.function.vars[var].is_free() && self.writes[var] == 1 && self.written_at[var] >= earliest
            };
            let member = operand.var().filter(can_move).unwrap_or_else(|| {
                let copy = self.function.fresh();
                self.insts.push(Inst::copy(copy, operand));
                copy
            });
            self.function.vars[member].channel = Some(channel);
            members.push(member);
        }
        self.function.bind(&members);
        if words.iter().all(|&(operand, _)| operand.var().is_none()) {
            self.built.insert(words, members.clone());
        }
        members
    }
}
