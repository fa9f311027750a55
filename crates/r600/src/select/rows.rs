//! The row of operands that stands for each value. Each lane of a vector takes words of its own, and an aggregate's
//! words are its members', in order.

use smallvec::SmallVec;
use warpsmith_ir::{Aggregate, EntityRef, Op, Type, Types, Value};
use warpsmith_passes::analysis::chains::takes_over_row;

use super::writer::{Writer, low_bits};
use super::{NO_ROW, Operands, Selector};
use crate::isa::AluOp::*;
use crate::machine::Operand;

/// How a scalar or a vector lies in words.
#[derive(Clone, Copy)]
pub struct Shape {
    bits: u32,
    /// No word straddles a multiple of this many bits.
    lane: u32,
}

/// One word of a shape, and the bits of the value that it holds.
#[derive(Clone, Copy)]
struct Part {
    index: u32,
    start: u32,
    bits: u32,
}

#[derive(Clone, Copy)]
pub struct Bits {
    row: u32,
    shape: Shape,
}

impl Shape {
    pub fn of(types: &Types, ty: Type) -> Self {
        Self { bits: types.bits(ty), lane: types.lane_bits(ty) }
    }

    /// As memory holds bits.
    pub fn packed(bits: u32) -> Self {
        Self { bits, lane: bits }
    }

    fn count(self) -> u32 {
        self.bits / self.lane * self.lane.div_ceil(32)
    }

    fn part_at(self, offset: u32) -> Part {
        let lane = offset / self.lane;
        let word = offset % self.lane / 32;
        Part {
            index: lane * self.lane.div_ceil(32) + word,
            start: lane * self.lane + 32 * word,
            bits: (self.lane - 32 * word).min(32),
        }
    }

    fn parts(self) -> impl Iterator<Item = Part> {
        let next =
            move |part: &Part| Some(part.start + part.bits).filter(|&end| end < self.bits).map(|end| self.part_at(end));
        std::iter::successors(Some(self.part_at(0)), next)
    }
}

impl Selector<'_> {
    pub(super) fn define(&mut self, value: Value, operands: &[Operand]) {
        self.row_of[value.index()] = self.rows.len() as u32;
        self.rows.extend_from_slice(operands);
    }

    fn word_count(&self, ty: Type) -> u32 {
        match ty.is_aggregate() {
            true => self.member_start(ty, self.types.aggregate(ty).len()),
            false => Shape::of(self.types, ty).count(),
        }
    }

    fn member_start(&self, ty: Type, index: u64) -> u32 {
        match self.types.aggregate(ty) {
            Aggregate::Array { element, .. } => (u64::from(self.word_count(*element)) * index) as u32,
            Aggregate::Struct { fields, .. } => {
                fields[..index as usize].iter().map(|&field| self.word_count(field)).sum()
            }
        }
    }

    /// For each word of a type, whether it is an `i1`.
    pub(super) fn masks_in(&self, ty: Type) -> SmallVec<[bool; 16]> {
        let mut masks = SmallVec::new();
        self.types.for_each_leaf(ty, 0, &mut |leaf, _| {
            masks.extend((0..self.word_count(leaf)).map(|_| leaf.element() == Type::I1))
        });
        masks
    }

    /// Where a value's row starts. A constant gets its row on first use.
    fn row(&mut self, value: Value) -> u32 {
        if self.row_of[value.index()] == NO_ROW {
            let function = self.function;
            let ty = self.ty(value);
            let row: Operands = match function[value].op {
                Op::Scalar(bits) if ty == Type::I1 => {
                    [Operand::Literal((bits.get() as u32).wrapping_neg())].into_iter().collect()
                }
                Op::Scalar(bits) => {
                    (0..self.word_count(ty)).map(|word| Operand::Literal((bits.get() >> (32 * word)) as u32)).collect()
                }
                Op::Wide(words) => function.words(words).iter().map(|&word| Operand::Literal(word)).collect(),
                Op::Symbol(symbol) => [self.addresses[&symbol]].into_iter().collect(),
                Op::Aggregate(members) => {
                    function.list(&members).iter().flat_map(|&member| self.operands(member)).collect()
                }
                Op::Poison => Operands::from_elem(Operand::Undefined, self.word_count(ty) as usize),
                // `undef` must stay some one value.
                _ => Operands::from_elem(Operand::ZERO, self.word_count(ty) as usize),
            };
            self.define(value, &row);
        }
        self.row_of[value.index()]
    }

    pub(super) fn operands(&mut self, value: Value) -> Operands {
        let row = self.row(value);
        let count = self.word_count(self.ty(value));
        Operands::from_slice(&self.rows[row as usize..][..count as usize])
    }

    /// The operand of a value of one word.
    pub(super) fn word(&mut self, value: Value) -> Operand {
        let row = self.row(value);
        self.rows[row as usize]
    }

    pub(super) fn bits_of(&mut self, value: Value) -> Bits {
        Bits { row: self.row(value), shape: Shape::of(self.types, self.ty(value)) }
    }

    /// Words that belong to no value, as memory holds them.
    pub(super) fn bits_of_words(&mut self, words: impl IntoIterator<Item = Operand>) -> Bits {
        let row = self.rows.len() as u32;
        self.rows.extend(words);
        Bits { row, shape: Shape::packed(32 * (self.rows.len() as u32 - row)) }
    }

    /// The words of a shape, cut from the bits of `pieces` from `offset` on. All pieces but the last are equally wide.
    pub(super) fn gather(&mut self, pieces: &[Bits], offset: u32, shape: Shape) -> Operands {
        let piece_bits = pieces[0].shape.bits;
        let word = |part: Part| {
            let mut word = Operand::Undefined;
            let mut filled = 0;
            while filled < part.bits {
                let bit = offset + part.start + filled;
                let Bits { row, shape } = pieces[(bit / piece_bits) as usize];
                let from = shape.part_at(bit % piece_bits);
                let source = self.rows[(row + from.index) as usize];
                let skipped = bit % piece_bits - from.start;
                if source != Operand::Undefined {
                    let low = self.writer.alu(LShr, [source, Operand::Literal(skipped)]);
                    let placed = self.writer.alu(Shl, [low, Operand::Literal(filled)]);
                    word = if word == Operand::Undefined {
                        placed
                    } else {
                        self.writer.blend(Operand::Literal(low_bits(filled)), word, placed)
                    };
                }
                filled += from.bits - skipped;
            }
            if shape.lane == 1 { self.writer.sign_extend(word, 1) } else { word }
        };
        shape.parts().map(word).collect()
    }

    /// The instructions that only regroup their operands' bits.
    pub(super) fn regroup(&mut self, value: Value) {
        let function = self.function;
        let ty = self.ty(value);
        let row = match function[value].op {
            Op::ExtractValue { arg, index } => {
                self.row_of[value.index()] = self.row(arg) + self.member_start(self.ty(arg), index.into());
                return;
            }
            Op::InsertValue { args: [whole, member], index } => {
                if takes_over_row(function, whole, self.use_counts[whole] == 1) {
                    self.row_of[value.index()] = self.row(whole);
                } else {
                    let copy = self.operands(whole);
                    self.define(value, &copy);
                }
                let start = self.row(value) + self.member_start(ty, index.into());
                let new = self.operands(member);
                return self.rows[start as usize..][..new.len()].copy_from_slice(&new);
            }
            Op::Freeze(arg) => {
                let words = self.operands(arg).into_iter().zip(self.masks_in(ty));
                words.map(|(word, is_mask)| self.writer.freeze(word, is_mask)).collect()
            }
            op => {
                let pieces: SmallVec<[Bits; 4]> =
                    function.operands(value).iter().map(|&piece| self.bits_of(piece)).collect();
                let offset = if let Op::Slice { offset, .. } = op { offset } else { 0 };
                self.gather(&pieces, offset, Shape::of(self.types, ty))
            }
        };
        self.define(value, &row);
    }
}

impl Writer {
    /// Poison is whatever a register holds, which for an `i1` need not be a mask.
    fn freeze(&mut self, word: Operand, is_mask: bool) -> Operand {
        match word {
            Operand::Undefined => Operand::ZERO,
            Operand::Var(_) if is_mask && self.definition(word).is_none_or(|(op, _)| op.as_test().is_none()) => {
                self.intern(Ne, [word, Operand::ZERO, Operand::ZERO].map(Into::into))
            }
            _ => word,
        }
    }
}
