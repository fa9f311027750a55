//! Taking values apart and putting them together. Only what does not fall on the edges of dwords costs instructions.

use warpsmith_ir::{Node, Op, Type, Value};

use super::dwords::IntOp;
use super::{Dwords, Selector};
use crate::isa::Opcode::*;
use crate::machine::Dword;

/// Some dwords, and how many of their bits count.
pub type Piece = (Dwords, u32);

impl Selector<'_> {
    pub(super) fn regroup(&mut self, value: Value) -> Dwords {
        let Node { op, ty, .. } = self.function[value];
        let data = match op {
            Op::Freeze(arg) => {
                return self
                    .row(arg)
                    .iter()
                    .map(|&dword| if dword == Dword::Undefined { Dword::ZERO } else { dword })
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
    pub(super) fn slice(&mut self, whole: &[Dword], offset: u32, bits: u32) -> Dwords {
        let dword_at = |start: u32| {
            let index = start as usize / 32;
            let shift = start % 32;
            match whole[index] {
                low if shift == 0 => low,
                low if shift + (offset + bits - start).min(32) > 32 => {
                    self.funnel([low, whole[index + 1]], shift.into())
                }
                Dword::Undefined => Dword::Undefined,
                low => self.int(IntOp::LShr, low, shift),
            }
        };
        (offset..offset + bits).step_by(32).map(dword_at).collect()
    }

    pub(super) fn concatenate(&mut self, pieces: &[Piece]) -> Dwords {
        let mut row = Dwords::new();
        let mut filled = 0;
        for (dwords, bits) in pieces {
            for (&dword, start) in dwords.iter().zip((0..*bits).step_by(32)) {
                let used = filled % 32;
                let length = (bits - start).min(32);
                match row.last_mut().filter(|_| used != 0) {
                    Some(last) => *last = self.put_above(*last, used, dword),
                    None => row.push(dword),
                }
                if used != 0 && used + length > 32 {
                    row.push(self.int(IntOp::LShr, dword, 32 - used));
                }
                filled += length;
            }
        }
        row
    }

    /// The lowest `bits` of `low`, and `high` above them.
    fn put_above(&mut self, low: Dword, bits: u32, high: Dword) -> Dword {
        let is_clean = self.range(low).unsigned <= bits || low.constant().is_some();
        match (low, high) {
            (_, Dword::Undefined) => low,
            (Dword::Virtual(_), Dword::Virtual(_))
                if bits == 16 && self.are_scalar(&[low, high]) && self.subtarget.has_instruction(SPackLlB32B16) =>
            {
                emit!(self, SPackLlB32B16, low, high).dword()
            }
            (Dword::Virtual(_), Dword::Virtual(_))
                if bits == 16
                    && !self.are_scalar(&[low, high])
                    && (!is_clean || self.in_block.origins.contains_key(&high)) =>
            {
                self.join_halves(low, high)
            }
            _ => {
                let parts = [self.extend_dword(low, bits, false), self.int(IntOp::Shl, high, bits)];
                self.int(IntOp::Or, parts[0], parts[1])
            }
        }
    }

    /// An integer or pointer, extended or cut to `count` dwords.
    pub(super) fn extended(&mut self, value: Value, signed: bool, count: usize) -> Dwords {
        let (bits, mut dwords) = match self.ty(value) {
            Type::I1 => (32, [self.pick(value, if signed { Dword::ONES } else { 1.into() }, Dword::ZERO)][..].into()),
            _ => (self.width(value), self.row(value)),
        };
        if dwords.len() > count {
            return dwords[..count].into();
        }
        let last = dwords.len() - 1;
        dwords[last] = self.extend_dword(dwords[last], bits - 32 * last as u32, signed);
        if dwords.len() < count {
            let fill = if signed { self.int(IntOp::AShr, dwords[last], 31) } else { Dword::ZERO };
            dwords.resize(count, fill);
        }
        dwords
    }
}
