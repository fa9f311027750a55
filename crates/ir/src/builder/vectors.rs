//! Taking vectors, aggregates and wide integers apart, and putting them together.

use smallvec::SmallVec;

use crate::{Builder, Node, Op, Type, Value, fold};

impl Builder<'_> {
    /// The bits of a scalar or vector from `offset` up, as a `ty`.
    pub fn slice(&mut self, whole: Value, offset: u32, ty: Type) -> Value {
        let (arg, offset) = fold::locate_bits(self.function, self.types, whole, offset, self.types.bits(ty));
        let from = self.ty(arg);
        if self.types.bits(from) == self.types.bits(ty) {
            return self.reinterpret(arg, ty);
        }
        if from.is_int() && ty.is_int() && offset == 0 && from.lane_bits() <= 64 {
            return self.trunc(arg, ty);
        }
        self.build(Node::new(ty, Op::Slice { arg, offset }))
    }

    /// The bits of `pieces`, lowest first, as a `ty`. Pieces of uneven widths are cut to their common divisor.
    pub fn concat(&mut self, pieces: &[Value], ty: Type) -> Value {
        let (&last, rest) = pieces.split_last().expect("there is a piece");
        let width = |b: &Self, piece: Value| b.types.bits(b.ty(piece));
        let Some(&first) = rest.first() else { return self.reinterpret(last, ty) };
        if width(self, last) > width(self, first) || rest.iter().any(|&piece| width(self, piece) != width(self, first))
        {
            let unit = pieces.iter().fold(0, |unit, &piece| greatest_common_divisor(unit, width(self, piece)));
            let unit_type = match unit / self.types.lane_bits(ty) {
                _ if !ty.is_vector() || !unit.is_multiple_of(self.types.lane_bits(ty)) => Type::int(unit),
                1 => ty.element(),
                lanes => ty.element().vector(lanes),
            };
            let mut even = Vec::new();
            for &piece in pieces {
                even.extend((0..width(self, piece) / unit).map(|index| self.slice(piece, index * unit, unit_type)));
            }
            return self.concat(&even, ty);
        }
        if let Some((source, offset)) = fold::locate_run(self.function, self.types, pieces) {
            return self.slice(source, offset, ty);
        }
        let pieces = self.function.make_list(pieces);
        self.build(Node::new(ty, Op::Concat(pieces)))
    }

    /// One lane of a vector; a scalar stands for itself in every lane.
    pub fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.ty(vector);
        if ty.is_vector() { self.slice(vector, lane * self.types.lane_bits(ty), ty.element()) } else { vector }
    }

    pub fn lanes(&mut self, vector: Value) -> SmallVec<[Value; 16]> {
        (0..self.ty(vector).lanes()).map(|lane| self.lane(vector, lane)).collect()
    }

    pub fn extract_value(&mut self, arg: Value, index: u32) -> Value {
        let ty = self.types.member(self.ty(arg), index.into()).expect("the aggregate has this member");
        self.build(Node::new(ty, Op::ExtractValue { arg, index }))
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, index: u32) -> Value {
        self.build(Node::new(self.ty(aggregate), Op::InsertValue { args: [aggregate, member], index }))
    }

    /// An array or struct of these members.
    pub fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        if members.iter().all(|&member| self.function[member].op.is_constant()) {
            return self.function.aggregate(ty, members);
        }
        let empty = self.function.poison(ty);
        members.iter().zip(0..).fold(empty, |whole, (&member, index)| self.insert_value(whole, member, index))
    }
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
