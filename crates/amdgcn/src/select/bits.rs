//! Taking values apart and putting them together. Only what does not fall on the edges of words costs instructions.

use warpsmith_ir::{Node, Op, Type, Value};

use super::words::IntOp;
use super::{Selector, Words};
use crate::isa::Opcode::*;
use crate::machine::Word;

/// Some words, and how many of their bits count.
pub type Piece = (Words, u32);

impl Selector<'_> {
    pub(super) fn regroup(&mut self, value: Value) -> Words {
        let Node { op, ty, .. } = self.function[value];
        let data = match op {
            Op::Freeze(arg) => {
                return self
                    .row(arg)
                    .iter()
                    .map(|&word| if word == Word::Undefined { Word::ZERO } else { word })
                    .collect();
            }
            Op::Concat(ref pieces) => {
                let pieces = self.function.list(pieces).iter().map(|&piece| (self.data(piece), self.width(piece)));
                let pieces: Vec<Piece> = pieces.collect();
                self.concatenate(&pieces)
            }
            Op::Slice { arg, offset } => {
                let whole = self.data(arg);
                self.slice(&whole, offset, self.width(value))
            }
            _ => unreachable!("only these instructions regroup"),
        };
        self.row_from_data(ty, data)
    }

    /// `bits` from `offset` up.
    pub(super) fn slice(&mut self, whole: &[Word], offset: u32, bits: u32) -> Words {
        let word_at = |start: u32| {
            let index = start as usize / 32;
            let shift = start % 32;
            match whole[index] {
                low if shift == 0 => low,
                low if shift + (offset + bits - start).min(32) > 32 => {
                    self.funnel([low, whole[index + 1]], shift.into())
                }
                Word::Undefined => Word::Undefined,
                low => self.int(IntOp::LShr, low, shift),
            }
        };
        (offset..offset + bits).step_by(32).map(word_at).collect()
    }

    pub(super) fn concatenate(&mut self, pieces: &[Piece]) -> Words {
        let mut row = Words::new();
        let mut filled = 0;
        for (words, bits) in pieces {
            for (&word, start) in words.iter().zip((0..*bits).step_by(32)) {
                let used = filled % 32;
                let length = (bits - start).min(32);
                match row.last_mut().filter(|_| used != 0) {
                    Some(last) => *last = self.put_above(*last, used, word),
                    None => row.push(word),
                }
                if used != 0 && used + length > 32 {
                    row.push(self.int(IntOp::LShr, word, 32 - used));
                }
                filled += length;
            }
        }
        row
    }

    /// The lowest `bits` of `low`, and `high` above them.
    fn put_above(&mut self, low: Word, bits: u32, high: Word) -> Word {
        let is_clean = self.range(low).unsigned <= bits || low.constant().is_some();
        match (low, high) {
            (_, Word::Undefined) => low,
            (Word::Virtual(_), Word::Virtual(_))
                if bits == 16 && self.are_scalar(&[low, high]) && self.subtarget.has_instruction(SPackLlB32B16) =>
            {
                emit!(self, SPackLlB32B16, low, high).word()
            }
            (Word::Virtual(_), Word::Virtual(_))
                if bits == 16
                    && !self.are_scalar(&[low, high])
                    && (!is_clean || self.in_block.origins.contains_key(&high)) =>
            {
                self.join_halves(low, high)
            }
            _ => {
                let parts = [self.extend_word(low, bits, false), self.int(IntOp::Shl, high, bits)];
                self.int(IntOp::Or, parts[0], parts[1])
            }
        }
    }

    /// An integer or pointer, extended or cut to `count` words.
    pub(super) fn extended(&mut self, value: Value, signed: bool, count: usize) -> Words {
        let (bits, mut words) = match self.ty(value) {
            Type::I1 => (32, [self.pick(value, if signed { Word::ONES } else { 1.into() }, Word::ZERO)][..].into()),
            _ => (self.width(value), self.row(value)),
        };
        if words.len() > count {
            return words[..count].into();
        }
        let last = words.len() - 1;
        words[last] = self.extend_word(words[last], bits - 32 * last as u32, signed);
        if words.len() < count {
            let fill = if signed { self.int(IntOp::AShr, words[last], 31) } else { Word::ZERO };
            words.resize(count, fill);
        }
        words
    }
}
