//! Shifts and masks that move whole bytes. Where two such words are joined, one `v_perm_b32` takes the bytes straight from
//! where they started, or the result turns out to be the word that they were all cut from.

use smallvec::SmallVec;

use super::Selector;
use super::words::{IntOp, Range};
use crate::isa::Opcode::VPermB32;
use crate::machine::Word;

/// For each byte of a word, the word and the byte that it is from, unless it is zero.
pub type Origins = [Option<(Word, u8)>; 4];

/// The selector of `v_perm_b32` for a zero byte.
const ZERO: u8 = 0x0C;

impl Selector<'_> {
    fn own_bytes(&self, word: Word) -> Origins {
        [0, 1, 2, 3].map(|byte| (8 * u32::from(byte) < self.range(word).unsigned).then_some((word, byte)))
    }

    fn origins_of(&self, word: Word) -> Origins {
        self.in_block.origins.get(&word).copied().unwrap_or_else(|| self.own_bytes(word))
    }

    /// The word and the byte of it that a word is no more than.
    pub(super) fn lone_byte(&self, word: Word) -> Option<(Word, u8)> {
        match self.in_block.origins.get(&word)? {
            &[only, None, None, None] => only,
            _ => None,
        }
    }

    /// Notes that `result` is the bytes of `word` from `offset` up, where `mask` has ones. Both are in bits.
    pub(super) fn note_bytes(&mut self, result: Word, word: Word, offset: i32, mask: u32) {
        if offset % 8 == 0 && mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xFF)) {
            let cut = |from: Origins| {
                [0, 1, 2, 3].map(|byte: i32| {
                    from.get((byte + offset / 8) as usize).copied().filter(|_| mask >> (8 * byte) & 1 == 1)?
                })
            };
            // Bytes of two words leave no room for a third in the `v_perm_b32` that joins them to others.
            let traced = cut(self.origins_of(word));
            let mut sources = traced.iter().flatten().map(|&(source, _)| source);
            let is_from_one = sources.next().is_none_or(|first| sources.all(|other| other == first));
            self.in_block.origins.insert(result, if is_from_one { traced } else { cut(self.own_bytes(word)) });
        }
    }

    pub(super) fn note_operation(&mut self, result: Word, op: IntOp, word: Word, constant: u32) {
        match op {
            IntOp::And => self.note_bytes(result, word, 0, constant),
            IntOp::LShr => self.note_bytes(result, word, (constant % 32) as i32, u32::MAX),
            IntOp::Shl => self.note_bytes(result, word, -((constant % 32) as i32), u32::MAX),
            _ => {}
        }
    }

    /// `a | b`, if no byte is from both and that is cheaper than the instructions that cut them out.
    pub(super) fn join_bytes(&mut self, a: Word, b: Word) -> Option<Word> {
        let first = self.in_block.origins.get(&a)?;
        let second = self.in_block.origins.get(&b)?;
        let direct = merged(*first, *second)?;
        let choices = [Some(direct), merged(self.own_bytes(a), *second), merged(*first, self.own_bytes(b))];
        choices.into_iter().flatten().find_map(|origins| self.permutation(origins))
    }

    /// Those bytes, if they are from no more than two words.
    fn permutation(&mut self, origins: Origins) -> Option<Word> {
        let mut sources = SmallVec::<[Word; 4]>::new();
        let selectors = origins.map(|origin| {
            origin.map_or(ZERO, |(word, byte)| {
                if !sources.contains(&word) {
                    sources.push(word);
                }
                4 * u8::from(sources[0] != word) + byte
            })
        });
        let result = match *sources {
            [only] if origins == self.own_bytes(only) => return Some(only),
            [low] => emit!(self, VPermB32, 0, low, u32::from_le_bytes(selectors)),
            [low, high] => emit!(self, VPermB32, high, low, u32::from_le_bytes(selectors)),
            _ => return None,
        };
        let bytes = origins.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        self.in_block.origins.insert(result.word(), origins);
        Some(self.set_range(result.word(), Range::unsigned(8 * bytes as u32)))
    }

    /// The low halves of two words, of which at least one is in a VGPR.
    pub(super) fn join_halves(&mut self, low: Word, high: Word) -> Word {
        let halves = |[a, b, ..]: Origins, [c, d, ..]: Origins| [a, b, c, d];
        let [own_low, own_high] = [low, high].map(|word| self.own_bytes(word));
        let [from_low, from_high] = [low, high].map(|word| self.origins_of(word));
        let choices = [halves(from_low, from_high), halves(own_low, own_high)];
        choices.into_iter().find_map(|origins| self.permutation(origins)).unwrap_or(Word::ZERO)
    }
}

fn merged(a: Origins, b: Origins) -> Option<Origins> {
    a.iter().zip(b).all(|(a, b)| a.is_none() || b.is_none()).then(|| [0, 1, 2, 3].map(|byte| a[byte].or(b[byte])))
}
