//! Shifts and masks that move whole bytes. Where two such dwords are joined, one `v_perm_b32` takes the bytes straight from
//! where they started, or the result turns out to be the dword that they were all cut from.

use smallvec::SmallVec;

use super::Selector;
use super::dwords::{IntOp, Range};
use crate::isa::Opcode::VPermB32;
use crate::machine::Dword;

/// For each byte of a dword, the dword and the byte that it is from, unless it is zero.
pub type Origins = [Option<(Dword, u8)>; 4];

/// The selector of `v_perm_b32` for a zero byte.
const ZERO: u8 = 0x0C;

impl Selector<'_> {
    fn own_bytes(&self, dword: Dword) -> Origins {
        [0, 1, 2, 3].map(|byte| (8 * u32::from(byte) < self.range(dword).unsigned).then_some((dword, byte)))
    }

    fn origins_of(&self, dword: Dword) -> Origins {
        self.in_block.origins.get(&dword).copied().unwrap_or_else(|| self.own_bytes(dword))
    }

    /// The dword and the byte of it that a dword is no more than.
    pub(super) fn lone_byte(&self, dword: Dword) -> Option<(Dword, u8)> {
        match self.in_block.origins.get(&dword)? {
            &[only, None, None, None] => only,
            _ => None,
        }
    }

    /// Notes that `result` is the bytes of `dword` from `offset` up, where `mask` has ones. Both are in bits.
    pub(super) fn note_bytes(&mut self, result: Dword, dword: Dword, offset: i32, mask: u32) {
        if offset % 8 == 0 && mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xFF)) {
            let cut = |from: Origins| {
                [0, 1, 2, 3].map(|byte: i32| {
                    from.get((byte + offset / 8) as usize).copied().filter(|_| mask >> (8 * byte) & 1 == 1)?
                })
            };
            // Bytes of two dwords leave no room for a third in the `v_perm_b32` that joins them to others.
            let traced = cut(self.origins_of(dword));
            let mut sources = traced.iter().flatten().map(|&(source, _)| source);
            let is_from_one = sources.next().is_none_or(|first| sources.all(|other| other == first));
            self.in_block.origins.insert(result, if is_from_one { traced } else { cut(self.own_bytes(dword)) });
        }
    }

    pub(super) fn note_operation(&mut self, result: Dword, op: IntOp, dword: Dword, constant: u32) {
        match op {
            IntOp::And => self.note_bytes(result, dword, 0, constant),
            IntOp::LShr => self.note_bytes(result, dword, (constant % 32) as i32, u32::MAX),
            IntOp::Shl => self.note_bytes(result, dword, -((constant % 32) as i32), u32::MAX),
            _ => {}
        }
    }

    /// `a | b`, if no byte is from both and that is cheaper than the instructions that cut them out.
    pub(super) fn join_bytes(&mut self, a: Dword, b: Dword) -> Option<Dword> {
        let first = self.in_block.origins.get(&a)?;
        let second = self.in_block.origins.get(&b)?;
        let direct = merged(*first, *second)?;
        let choices = [Some(direct), merged(self.own_bytes(a), *second), merged(*first, self.own_bytes(b))];
        choices.into_iter().flatten().find_map(|origins| self.permutation(origins))
    }

    /// Those bytes, if they are from no more than two dwords.
    fn permutation(&mut self, origins: Origins) -> Option<Dword> {
        let mut sources = SmallVec::<[Dword; 4]>::new();
        let selectors = origins.map(|origin| {
            origin.map_or(ZERO, |(dword, byte)| {
                if !sources.contains(&dword) {
                    sources.push(dword);
                }
                4 * u8::from(sources[0] != dword) + byte
            })
        });
        let result = match *sources {
            [only] if origins == self.own_bytes(only) => return Some(only),
            [low] => emit!(self, VPermB32, 0, low, u32::from_le_bytes(selectors)),
            [low, high] => emit!(self, VPermB32, high, low, u32::from_le_bytes(selectors)),
            _ => return None,
        };
        let bytes = origins.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        self.in_block.origins.insert(result.dword(), origins);
        Some(self.set_range(result.dword(), Range::unsigned(8 * bytes as u32)))
    }

    /// The low halves of two dwords, of which at least one is in a VGPR.
    pub(super) fn join_halves(&mut self, low: Dword, high: Dword) -> Dword {
        let halves = |[a, b, ..]: Origins, [c, d, ..]: Origins| [a, b, c, d];
        let [own_low, own_high] = [low, high].map(|dword| self.own_bytes(dword));
        let [from_low, from_high] = [low, high].map(|dword| self.origins_of(dword));
        let choices = [halves(from_low, from_high), halves(own_low, own_high)];
        choices.into_iter().find_map(|origins| self.permutation(origins)).unwrap_or(Dword::ZERO)
    }
}

fn merged(a: Origins, b: Origins) -> Option<Origins> {
    a.iter().zip(b).all(|(a, b)| a.is_none() || b.is_none()).then(|| [0, 1, 2, 3].map(|byte| a[byte].or(b[byte])))
}
