//! Vectors: lanewise operations in pieces, moves of lanes, and reductions.

use smallvec::SmallVec;
use warpsmith_ir::{
    BinaryOp, Builder, EntitySet, Flags, Function, IntPredicate, Intrinsic, Node, Op, POISON_LANE, Type, Value,
};

use super::Rewrite;

type Lanes = SmallVec<[Value; 16]>;

fn constant_lane(function: &Function, insertion: Value) -> Option<(Value, Value, usize)> {
    let Op::InsertElement([vector, element, lane]) = function[insertion].op else { return None };
    let lane = function.bits(lane).filter(|&lane| lane < function.ty(vector).lanes().into())?;
    Some((function.resolve(vector), function.resolve(element), lane as usize))
}

/// The insertions whose only use is the next insertion. The last of such a chain is rewritten for all of it.
pub(super) fn superseded_insertions(function: &Function) -> EntitySet<Value> {
    let mut superseded = EntitySet::new();
    let insertions = function.collect(|node| matches!(node.op, Op::InsertElement(_)));
    if insertions.len() > 1 {
        let uses = function.use_counts();
        let earlier = insertions.iter().filter_map(|&insertion| Some(constant_lane(function, insertion)?.0));
        superseded.extend(earlier.filter(|&vector| uses[vector] == 1 && constant_lane(function, vector).is_some()));
    }
    superseded
}

/// The type of `lanes` lanes: a scalar, for one.
pub(super) fn lanes_of(element: Type, lanes: u32) -> Type {
    if lanes == 1 { element } else { element.vector(lanes) }
}

impl Rewrite<'_> {
    /// A vector of these lanes, packed register by register.
    pub(super) fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let packed = self.context.target.packed_lanes(ty.element()) as usize;
        if packed == 1 || lanes.len() <= packed {
            return self.b.concat(lanes, ty);
        }
        let pack = |group: &[Value]| self.b.concat(group, lanes_of(ty.element(), group.len() as u32));
        let registers: Lanes = lanes.chunks(packed).map(pack).collect();
        self.b.concat(&registers, ty)
    }

    pub(super) fn split(&mut self, step: u32) -> Value {
        let Node { ty, flags, op } = self.node;
        if let Op::Intrinsic { id, .. } = op
            && ty.is_aggregate()
        {
            return self.split_pair(id);
        }
        let mut pieces = Lanes::new();
        for first in (0..ty.lanes()).step_by(step as usize) {
            let count = step.min(ty.lanes() - first);
            let part = |&arg: &Value| match self.b.ty(arg) {
                ty if ty.is_vector() => {
                    self.b.slice(arg, first * self.b.types.lane_bits(ty), lanes_of(ty.element(), count))
                }
                _ => arg,
            };
            let args: SmallVec<[Value; 4]> = self.args.iter().map(part).collect();
            pieces.push(self.again(lanes_of(ty.element(), count), &args, flags));
        }
        if step == 1 { self.build_vector(ty, &pieces) } else { self.b.concat(&pieces, ty) }
    }

    /// An intrinsic that returns two vectors. The struct of two scalars may be missing from the frozen type table,
    /// so each lane is expanded at once.
    fn split_pair(&mut self, id: Intrinsic) -> Value {
        let members: SmallVec<[Type; 2]> = self.b.types.aggregate(self.node.ty).members().collect();
        let mut results = [Lanes::new(), Lanes::new()];
        for lane in 0..members[0].lanes() {
            let args: Lanes = self.args.iter().map(|&arg| self.b.lane(arg, lane)).collect();
            let pair = match id {
                Intrinsic::Frexp => self.frexp(args[0], members[1].element()),
                _ => self.with_overflow(id, args[0], args[1]),
            };
            for (lanes, value) in results.iter_mut().zip(pair) {
                lanes.push(value);
            }
        }
        let vectors = [0, 1].map(|index| self.build_vector(members[index], &results[index]));
        self.b.aggregate(self.node.ty, &vectors)
    }

    pub(super) fn expand_lane_move(&mut self) -> Option<Value> {
        let ty = self.node.ty;
        let lanes = match self.node.op {
            Op::ExtractElement([vector, lane]) => return Some(self.extract(vector, lane)),
            Op::InsertElement(_) if constant_lane(self.b.function, self.value).is_some() => self.inserted_lanes(),
            Op::InsertElement([vector, element, lane]) => {
                let lane = self.b.zext(lane, Type::I32);
                let choose = |index: u32| {
                    let old = self.b.lane(vector, index);
                    let here = self.b.icmp_with(IntPredicate::Eq, lane, index.into());
                    self.b.select(here, element, old)
                };
                (0..ty.lanes()).map(choose).collect()
            }
            Op::Shuffle { args, mask } => {
                let count = self.b.ty(args[0]).lanes();
                let pick = |index: usize| match self.b.function.words(mask)[index] {
                    POISON_LANE => self.b.function.poison(ty.element()),
                    lane => self.b.lane(args[(lane / count) as usize], lane % count),
                };
                (0..ty.lanes() as usize).map(pick).collect()
            }
            _ => return None,
        };
        Some(self.build_vector(ty, &lanes))
    }

    /// The lanes after a chain of insertions at constant places.
    fn inserted_lanes(&mut self) -> Lanes {
        let mut lanes = SmallVec::<[Option<Value>; 16]>::from_elem(None, self.node.ty.lanes() as usize);
        let mut vector = self.value;
        while let Some((earlier, element, lane)) = constant_lane(self.b.function, vector) {
            lanes[lane].get_or_insert(element);
            vector = earlier;
        }
        lanes.iter().zip(0..).map(|(lane, index)| lane.unwrap_or_else(|| self.b.lane(vector, index))).collect()
    }

    fn extract(&mut self, vector: Value, lane: Value) -> Value {
        let b = &mut self.b;
        let ty = self.node.ty;
        let lane = b.zext(lane, Type::I32);
        if let Some(lane) = b.function.bits(lane).filter(|&lane| lane < b.ty(vector).lanes().into()) {
            return b.lane(vector, lane as u32);
        }
        // A tree of selects, with one bit of the index for each level.
        let mut candidates = b.lanes(vector);
        let mut bit = 1;
        while candidates.len() > 1 {
            let masked = b.and_with(lane, bit);
            let odd = b.icmp_with(IntPredicate::Ne, masked, 0);
            candidates = candidates.chunks(2).map(|pair| b.select(odd, pair[pair.len() - 1], pair[0])).collect();
            bit <<= 1;
        }
        debug_assert_eq!(b.ty(candidates[0]), ty);
        candidates[0]
    }

    pub(super) fn expand_vector_intrinsic(&mut self, id: Intrinsic) -> Option<Value> {
        let ty = self.node.ty;
        let args = self.args;
        let start = |this: &Self| Some(this.b.function.bits(*args.last()?)?.min(u32::MAX.into()) as usize);
        let lanes: Lanes = match id {
            Intrinsic::StepVector => (0..ty.lanes()).map(|lane| self.b.constant(ty.element(), lane.into())).collect(),
            Intrinsic::VectorReverse => self.b.lanes(args[0]).into_iter().rev().collect(),
            Intrinsic::VectorExtract => self.b.lanes(args[0]).get(start(self)?..)?.get(..ty.lanes() as usize)?.into(),
            Intrinsic::VectorInsert => {
                let mut lanes = self.b.lanes(args[0]);
                let inserted = self.b.lanes(args[1]);
                lanes.get_mut(start(self)?..)?.get_mut(..inserted.len())?.copy_from_slice(&inserted);
                lanes
            }
            _ => return self.reduce(id),
        };
        Some(self.build_vector(ty, &lanes))
    }

    fn reduce(&mut self, id: Intrinsic) -> Option<Value> {
        use Intrinsic::*;
        let step = match id {
            ReduceAdd => Step::Binary(BinaryOp::Add),
            ReduceMul => Step::Binary(BinaryOp::Mul),
            ReduceAnd => Step::Binary(BinaryOp::And),
            ReduceOr => Step::Binary(BinaryOp::Or),
            ReduceXor => Step::Binary(BinaryOp::Xor),
            ReduceFAdd => Step::Binary(BinaryOp::FAdd),
            ReduceFMul => Step::Binary(BinaryOp::FMul),
            ReduceSMin => Step::Intrinsic(SMin),
            ReduceSMax => Step::Intrinsic(SMax),
            ReduceUMin => Step::Intrinsic(UMin),
            ReduceUMax => Step::Intrinsic(UMax),
            ReduceFMin => Step::Intrinsic(MinNum),
            ReduceFMax => Step::Intrinsic(MaxNum),
            ReduceFMinimum => Step::Intrinsic(Minimum),
            ReduceFMaximum => Step::Intrinsic(Maximum),
            _ => return None,
        };
        let b = &mut self.b;
        let flags = self.node.flags & Flags::FAST;
        let (&vector, start) = self.args.split_last()?;
        let mut lanes = b.lanes(vector);
        // Only the float sum and product have a start value, and they go in order unless they may reassociate.
        if start.is_empty() || flags.contains(Flags::REASSOC) {
            while lanes.len() > 1 {
                lanes = lanes.chunks(2).filter_map(|pair| step.over(b, pair.iter().copied(), flags)).collect();
            }
        }
        step.over(b, start.iter().copied().chain(lanes), flags)
    }
}

/// What a reduction does with two lanes.
#[derive(Clone, Copy)]
enum Step {
    Binary(BinaryOp),
    Intrinsic(Intrinsic),
}

impl Step {
    fn over(self, b: &mut Builder, values: impl Iterator<Item = Value>, flags: Flags) -> Option<Value> {
        values.reduce(|x, y| match self {
            Self::Binary(op) => b.binary_with(op, x, y, flags),
            Self::Intrinsic(id) => b.intrinsic_with(id, b.ty(x), &[x, y], flags),
        })
    }
}
