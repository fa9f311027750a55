//! Reading a part of a value that was itself made of parts.
//!
//! These folds make the legalizer's scaffolding vanish: each lowered instruction ends by putting its result together,
//! and each user begins by taking it apart.

use smallvec::SmallVec;

use super::Folder;
use crate::{CastOp, Function, Op, POISON_LANE, Result, Type, Types, Value, ValueList, Words, low_bits};

/// How many instructions a search looks through, so that a long chain of insertions costs linear time.
const WINDOW: usize = 160;

/// Each insertion into a constant copies it, so a chain of them into a longer vector is left alone.
const FOLDED_LANES: u32 = 64;

/// The innermost value known to hold bits `offset..offset + width` of `whole`, and where they start in it.
pub fn locate_bits(function: &Function, types: &Types, mut whole: Value, mut offset: u32, width: u32) -> (Value, u32) {
    for _ in 0..WINDOW {
        whole = function.resolve(whole);
        let ty = function.ty(whole);
        let within = |value: Value, start: u32| {
            let inside = offset >= start && offset + width <= start + types.bits(function.ty(value));
            inside.then(|| (value, offset - start))
        };
        let inner = match function[whole].op {
            Op::Slice { arg, offset: start } => Some((arg, offset + start)),
            Op::Cast { op: CastOp::Bitcast, arg } => Some((arg, offset)),
            Op::Cast { op: CastOp::Trunc | CastOp::ZExt | CastOp::SExt, arg } if ty.is_int() => within(arg, 0),
            Op::Concat(pieces) => {
                let pieces = function.list(&pieces);
                let size = |piece: Value| types.bits(function.ty(piece));
                let index = offset / size(pieces[0]);
                pieces.get(index as usize).and_then(|&piece| within(piece, index * size(pieces[0])))
            }
            Op::InsertElement([vector, element, lane]) => {
                function.bits(lane).filter(|&lane| lane < ty.lanes().into()).and_then(|lane| {
                    let start = lane as u32 * types.lane_bits(ty);
                    let size = types.lane_bits(ty);
                    within(element, start)
                        .or((offset + width <= start || offset >= start + size).then_some((vector, offset)))
                })
            }
            Op::Shuffle { args, mask } => {
                let size = types.lane_bits(ty);
                let count = function.ty(args[0]).lanes();
                let picked = &function.words(mask)[(offset / size) as usize..(offset + width).div_ceil(size) as usize];
                let first = picked[0];
                let last = picked[picked.len() - 1];
                let in_a_row = first != POISON_LANE && picked.iter().zip(first..).all(|(&lane, next)| lane == next);
                (in_a_row && first / count == last / count)
                    .then(|| (args[(first / count) as usize], first % count * size + offset % size))
            }
            _ => None,
        };
        match inner {
            Some(found) => (whole, offset) = found,
            None => break,
        }
    }
    (function.resolve(whole), offset)
}

/// The value that holds all these pieces side by side, and where the first starts in it.
pub fn locate_run(function: &Function, types: &Types, pieces: &[Value]) -> Option<(Value, u32)> {
    let size = |piece: Value| types.bits(function.ty(piece));
    let (source, start) = locate_bits(function, types, pieces[0], 0, size(pieces[0]));
    let mut next = start;
    let in_place = |pair: &[Value]| {
        next += size(pair[0]);
        locate_bits(function, types, pair[1], 0, size(pair[1])) == (source, next)
    };
    pieces.windows(2).all(in_place).then_some((source, start))
}

/// What a chain of insertions put at `index` of an aggregate; or else the aggregate at the chain's start.
pub fn locate_member(function: &Function, mut whole: Value, index: u32) -> Result<Value, Value> {
    for _ in 0..WINDOW {
        match function[whole].op {
            Op::InsertValue { args: [_, member], index: at } if at == index => return Ok(function.resolve(member)),
            Op::InsertValue { args: [inner, _], .. } => whole = function.resolve(inner),
            _ => break,
        }
    }
    Err(whole)
}

impl Folder<'_> {
    pub(super) fn extract_element(&mut self, vector: Value, lane: Value, ty: Type) -> Option<Value> {
        match u32::try_from(self.function.wide_bits(lane)?) {
            Ok(lane) if lane < self.function.ty(vector).lanes() => self.slice(vector, lane * self.types.bits(ty), ty),
            _ => Some(self.function.poison(ty)),
        }
    }

    pub(super) fn insert_element(&mut self, [vector, element, lane]: [Value; 3]) -> Option<Value> {
        let ty = self.function.ty(vector);
        let place = self.function.bits(lane).filter(|&lane| lane < ty.lanes().into())? as u32;
        if !self.function[element].op.is_constant() || ty.lanes() > FOLDED_LANES {
            return None;
        }
        let lane = |index| {
            if index == place { Some(element) } else { self.function.constant_member(vector, index, ty.element()) }
        };
        let lanes = (0..ty.lanes()).map(lane).collect::<Option<SmallVec<[Value; 16]>>>()?;
        Some(self.function.aggregate(ty, &lanes))
    }

    pub(super) fn shuffle(&mut self, args: [Value; 2], mask: Words, ty: Type) -> Option<Value> {
        let count = self.function.ty(args[0]).lanes();
        if count == ty.lanes() && self.function.words(mask).iter().copied().eq(0..count) {
            return Some(args[0]);
        }
        let lane = |index: usize| match self.function.words(mask)[index] {
            POISON_LANE => Some(self.function.poison(ty.element())),
            picked => self.function.constant_member(args[(picked / count) as usize], picked % count, ty.element()),
        };
        let lanes = (0..ty.lanes() as usize).map(lane).collect::<Option<SmallVec<[Value; 16]>>>()?;
        Some(self.function.aggregate(ty, &lanes))
    }

    pub(super) fn extract_value(&mut self, whole: Value, index: u32, ty: Type) -> Option<Value> {
        locate_member(self.function, whole, index)
            .map_or_else(|base| self.function.constant_member(base, index, ty), Some)
    }

    pub(super) fn slice(&mut self, whole: Value, offset: u32, ty: Type) -> Option<Value> {
        let width = self.types.bits(ty);
        let lane_width = self.types.lane_bits(ty);
        let (source, offset) = locate_bits(self.function, self.types, whole, offset, width);
        let from = self.function.ty(source);
        match self.function[source].op {
            _ if from == ty => Some(source),
            op @ (Op::Undef | Op::Poison) => Some(self.function.leaf(ty, op)),
            Op::Zero => Some(self.function.zero(ty)),
            Op::Cast { op: CastOp::ZExt, arg } if from.is_int() && offset >= self.function.ty(arg).lane_bits() => {
                Some(self.function.zero(ty))
            }
            Op::Scalar(_) | Op::Wide(_) | Op::Aggregate(_) => {
                let lane = |folder: &mut Self, index: u32| {
                    folder.constant_bits(source, offset + index * lane_width, ty.element())
                };
                if !ty.is_vector() {
                    return lane(self, 0);
                }
                let lanes = (0..ty.lanes()).map(|index| lane(self, index)).collect::<Option<Vec<_>>>()?;
                Some(self.function.aggregate(ty, &lanes))
            }
            _ => None,
        }
    }

    /// The scalar at bit `offset` of a constant scalar or vector.
    fn constant_bits(&mut self, source: Value, offset: u32, ty: Type) -> Option<Value> {
        let from = self.function.ty(source);
        let width = self.types.bits(ty);
        let size = self.types.lane_bits(from);
        let lanes = match &self.function[source].op {
            Op::Aggregate(lanes) => self.function.list(lanes),
            _ => std::slice::from_ref(&source),
        };
        if from.element() == ty && offset.is_multiple_of(size) {
            return Some(lanes[(offset / size) as usize]);
        }
        let mut words = Bitstring::new(width);
        let mut done = 0;
        while done < width {
            let lane = lanes[((offset + done) / size) as usize];
            let start = (offset + done) % size;
            let count = (size - start).min(width - done);
            words.copy(self.function, lane, start, count, done)?;
            done += count;
        }
        words.finish(self.function, ty)
    }

    pub(super) fn concat(&mut self, pieces: ValueList, ty: Type) -> Option<Value> {
        let list = self.function.list(&pieces);
        if !list.iter().all(|&piece| self.function[piece].op.is_constant()) {
            let (source, _) = locate_run(self.function, self.types, list)?;
            return (self.function.ty(source) == ty).then_some(source);
        }
        let list = list.to_vec();
        if ty.is_vector() {
            let mut lanes = Vec::with_capacity(ty.lanes() as usize);
            for piece in list {
                match self.function.ty(piece) {
                    piece_type if piece_type == ty.element() => lanes.push(piece),
                    piece_type if piece_type.element() == ty.element() => {
                        lanes.extend(
                            (0..piece_type.lanes())
                                .filter_map(|lane| self.function.constant_member(piece, lane, ty.element())),
                        );
                    }
                    _ => return None,
                }
            }
            return Some(self.function.aggregate(ty, &lanes));
        }
        let mut words = Bitstring::new(self.types.bits(ty));
        let mut done = 0;
        for piece in list {
            let count = self.types.bits(self.function.ty(piece));
            words.copy(self.function, piece, 0, count, done)?;
            done += count;
        }
        words.finish(self.function, ty)
    }
}

/// The words of a constant that is being put together.
struct Bitstring(SmallVec<[u32; 4]>);

impl Bitstring {
    fn new(width: u32) -> Self {
        Self(SmallVec::from_elem(0, width.div_ceil(32) as usize))
    }

    /// Copies `count` bits from bit `from` of a scalar constant to bit `to`. Undefined bits become zeros.
    fn copy(&mut self, function: &Function, source: Value, from: u32, count: u32, to: u32) -> Option<()> {
        let pair;
        let words = match function[source].op {
            Op::Scalar(bits) => {
                pair = [bits.get() as u32, (bits.get() >> 32) as u32];
                &pair[..]
            }
            Op::Wide(words) => function.words(words),
            Op::Zero | Op::Undef | Op::Poison => &[],
            _ => return None,
        };
        let mut done = 0;
        while done < count {
            let from = from + done;
            let to = to + done;
            let run = (32 - from % 32).min(32 - to % 32).min(count - done);
            let word = words.get(from as usize / 32).map_or(0, |word| word >> (from % 32));
            self.0[to as usize / 32] |= (word & low_bits(run) as u32) << (to % 32);
            done += run;
        }
        Some(())
    }

    /// The only pointer that is a constant is null.
    fn finish(self, function: &mut Function, ty: Type) -> Option<Value> {
        (!ty.is_pointer() || self.0.iter().all(|&word| word == 0)).then(|| function.constant_from_words(ty, &self.0))
    }
}
