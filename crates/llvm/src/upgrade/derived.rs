//! Generic intrinsics that are too rare to be instructions of their own, written out in those that are.

use smallvec::SmallVec;
use warpsmith_ir::{
    Access, Align, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, Type, Types, Value,
};

use super::Body;
use super::intrinsics::Expansion;

/// The widest carry-less product, since each bit costs a few instructions.
const CARRYLESS_BITS: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rule {
    /// A question whose answer on a GPU is always this number.
    Answer(u8),
    Trap,
    LoadRelative,
    FixedPoint {
        divides: bool,
        signed: bool,
        saturates: bool,
    },
    CarrylessProduct,
    SinCos,
    /// `llvm.experimental.constrained.*`.
    Strict(Strict),
    Splice {
        from_end: bool,
    },
    Interleave,
    Deinterleave,
    Compress,
    ExpandLoad,
    CompressStore,
    ActiveLanes,
    FirstSetLane,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Strict {
    Binary(BinaryOp),
    Cast(CastOp),
    Compare,
    Intrinsic(Intrinsic),
}

impl Rule {
    /// `stem` is what follows `llvm.`, without type suffixes.
    pub fn for_stem(stem: &str) -> Option<Self> {
        if let Some(name) = stem.strip_prefix("experimental.constrained.") {
            let operator =
                || BinaryOp::from_name(name).map(Strict::Binary).or(CastOp::from_name(name).map(Strict::Cast));
            return match name {
                "fcmp" | "fcmps" => Some(Strict::Compare),
                _ => Intrinsic::from_name(&format!("llvm.{name}")).map(Strict::Intrinsic).or_else(operator),
            }
            .map(Self::Strict);
        }
        Some(match stem.strip_prefix("experimental.").unwrap_or(stem) {
            // Null is the answer for a frame that cannot be identified.
            "returnaddress" | "frameaddress" | "get.dynamic.area.offset" => Self::Answer(0),
            "allow.runtime.check" | "allow.ubsan.check" | "widenable.condition" => Self::Answer(1),
            // Only landing pads ask, and none is ever reached.
            "eh.typeid.for" => Self::Answer(0),
            // To nearest.
            "get.rounding" | "flt.rounds" => Self::Answer(1),
            "ubsantrap" => Self::Trap,
            "load.relative" => Self::LoadRelative,
            "clmul" => Self::CarrylessProduct,
            "sincos" => Self::SinCos,
            "vector.splice" | "vector.splice.left" => Self::Splice { from_end: false },
            "vector.splice.right" => Self::Splice { from_end: true },
            "vector.compress" => Self::Compress,
            "masked.expandload" => Self::ExpandLoad,
            "masked.compressstore" => Self::CompressStore,
            "get.active.lane.mask" => Self::ActiveLanes,
            "cttz.elts" => Self::FirstSetLane,
            name => match name.split_once(".fix") {
                Some((op @ ("smul" | "umul" | "sdiv" | "udiv"), end @ ("" | ".sat"))) => Self::FixedPoint {
                    divides: op.ends_with("div"),
                    signed: op.starts_with('s'),
                    saturates: !end.is_empty(),
                },
                _ => match name.strip_suffix(|factor| matches!(factor, '2'..='8'))? {
                    "vector.interleave" => Self::Interleave,
                    "vector.deinterleave" => Self::Deinterleave,
                    _ => return None,
                },
            },
        })
    }
}

impl Expansion<'_> {
    pub(super) fn derived(&mut self, rule: Rule) -> Option<Value> {
        let result = self.call.result;
        let body = &mut *self.body;
        let types = &self.upgrader.module.types;
        let all_like_result = |args: &[Value]| args.iter().all(|&arg| body.ty(arg) == result);
        let align = |pointer: usize| self.call.aligns[pointer].unwrap_or(Align::ONE);
        Some(match (rule, self.call.args) {
            (Rule::Answer(0), _) if result.is_scalar() => body.function.zero(result),
            (Rule::Answer(number), _) if result.is_int() => body.function.constant(result, number.into()),
            (Rule::Trap, _) => body.intrinsic(Intrinsic::Trap, Type::VOID, &[], Flags::empty()),
            (Rule::LoadRelative, &[base, offset]) if result.is_pointer() && body.ty(offset).is_int() => {
                let ptr = body.address(types, Type::I8, base, &[offset], Flags::empty()).ok()?;
                let distance = body.plain(Type::I32, Op::Load { access: Access::plain(Align::covering(4)), ptr });
                body.address(types, Type::I8, base, &[distance], Flags::empty()).ok()?
            }
            (Rule::FixedPoint { divides, signed, saturates }, &[a, b, scale])
                if result.element().is_int() && all_like_result(&[a, b]) =>
            {
                body.fixed_point([a, b], scale, divides, signed, saturates)?
            }
            (Rule::CarrylessProduct, &[a, b]) if result.element().is_int() && all_like_result(&[a, b]) => {
                body.carryless_product(a, b)?
            }
            (Rule::SinCos, &[angle]) => {
                let ty = body.ty(angle);
                let flags = self.call.flags & Flags::FAST;
                let both = [Intrinsic::Sin, Intrinsic::Cos].map(|id| body.intrinsic(id, ty, &[angle], flags));
                body.structure(types, result, &both)?
            }
            (Rule::Strict(operation), _) => self.strict(operation)?,
            (Rule::Splice { from_end }, &[a, b, offset]) if result.is_vector() && all_like_result(&[a, b]) => {
                let offset = body.function.signed(offset)?;
                let lanes = result.lanes();
                let count = u32::try_from(offset.unsigned_abs()).ok().filter(|&count| count <= lanes)?;
                let first = if from_end || offset < 0 { lanes - count } else { count };
                body.pick([a, b], first..first + lanes)?
            }
            (Rule::Interleave, parts) if result.is_vector() => body.interleave(parts, result)?,
            (Rule::Deinterleave, &[whole]) if result.is_aggregate() && body.ty(whole).is_vector() => {
                let factor = Some(types.aggregate(result).len()).filter(|factor| (2..=8).contains(factor))? as u32;
                let lanes = body.ty(whole).lanes();
                let part = |first| body.pick([whole; 2], (first..lanes).step_by(factor as usize));
                let parts: Vec<Value> = (0..factor).map(part).collect::<Option<_>>()?;
                body.structure(types, result, &parts)?
            }
            (Rule::Compress, &[values, mask, rest]) if all_like_result(&[values, rest]) => {
                let places = body.packed_places(mask, result)?;
                (0..result.lanes()).fold(rest, |packed, lane| {
                    let [value, place, active] = [values, places, mask].map(|vector| body.lane(vector, lane));
                    let with = body.insert_element([packed, value, place]);
                    body.select([active, with, packed], Flags::empty())
                })
            }
            (Rule::ExpandLoad, &[base, mask, rest]) => {
                let [pointers, align] = body.packed_addresses(types, base, align(0), mask, result)?;
                body.intrinsic(Intrinsic::MaskedGather, result, &[pointers, align, mask, rest], Flags::empty())
            }
            (Rule::CompressStore, &[values, base, mask]) => {
                let [pointers, align] = body.packed_addresses(types, base, align(1), mask, body.ty(values))?;
                body.intrinsic(Intrinsic::MaskedScatter, result, &[values, pointers, align, mask], Flags::empty())
            }
            (Rule::ActiveLanes, &[base, end]) if result.is_vector() && body.ty(base).is_int() => {
                body.active_lanes(base, end, result.lanes())?
            }
            (Rule::FirstSetLane, &[vector, _]) if result.is_int() && body.ty(vector).element().is_int() => {
                body.first_set_lane(vector, result)?
            }
            _ => return None,
        })
    }

    /// A GPU has no exception flags and no rounding mode to change, so strict arithmetic is the ordinary kind.
    fn strict(&mut self, operation: Strict) -> Option<Value> {
        let mut args = SmallVec::<[Value; 4]>::new();
        let mut predicate = None;
        for &arg in self.call.args {
            match self.body.function[arg].op {
                Op::Metadata(md) => match self.upgrader.module.metadata.string(md)? {
                    "round.dynamic" | "round.tonearest" => {}
                    word if word.starts_with("fpexcept.") => {}
                    word => predicate = Some(FloatPredicate::from_name(word)?),
                },
                _ => args.push(arg),
            }
        }
        let result = self.call.result;
        let flags = self.call.flags & Flags::FAST;
        Some(match (operation, &args[..]) {
            (Strict::Binary(op), &[a, b]) if op.is_float() => self.body.binary(op, [a, b], flags),
            (Strict::Cast(op), &[arg]) => self.body.cast(op, arg, result, Flags::empty()),
            (Strict::Compare, &[a, b]) => self.body.fcmp(predicate?, [a, b], flags),
            (Strict::Intrinsic(id), args) => self.body.intrinsic(id, result, args, flags),
            _ => return None,
        })
    }
}

impl Body {
    fn wrapping(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary(op, [a, b], Flags::empty())
    }

    fn with_number(&mut self, op: BinaryOp, a: Value, number: u32) -> Value {
        let b = self.function.constant(self.ty(a), number.into());
        self.wrapping(op, a, b)
    }

    fn is_nonzero(&mut self, value: Value) -> Value {
        let zero = self.function.zero(self.ty(value));
        self.icmp(IntPredicate::Ne, [value, zero], Flags::empty())
    }

    fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.function.constant(Type::I32, lane.into());
        self.extract_element([vector, lane])
    }

    fn vector(&mut self, element: Type, lanes: &[Value]) -> Value {
        let empty = self.function.poison(element.vector(lanes.len() as u32));
        lanes.iter().zip(0..).fold(empty, |vector, (&value, lane)| {
            let lane = self.function.constant(Type::I32, lane);
            self.insert_element([vector, value, lane])
        })
    }

    fn structure(&mut self, types: &Types, ty: Type, members: &[Value]) -> Option<Value> {
        let empty = ty.is_aggregate().then(|| self.function.poison(ty))?;
        let mut members = members.iter().zip(0..);
        members.try_fold(empty, |whole, (&member, index)| self.insert_value(types, [whole, member], &[index]).ok())
    }

    fn pick(&mut self, args: [Value; 2], lanes: impl Iterator<Item = u32>) -> Option<Value> {
        let lanes: Vec<u32> = lanes.collect();
        let ty = self.ty(args[0]).element().checked_vector(lanes.len() as u64).ok()?;
        let mask = self.function.make_words(&lanes);
        Some(self.plain(ty, Op::Shuffle { args, mask }))
    }

    /// Computes in an integer that is wide enough to be exact. Both operations round down, as LLVM's do.
    fn fixed_point(&mut self, args: [Value; 2], scale: Value, divides: bool, signed: bool, sat: bool) -> Option<Value> {
        use BinaryOp::*;
        let ty = self.ty(args[0]);
        let none = Flags::empty();
        let bits = ty.lane_bits();
        let scale = self.function.bits(scale).filter(|&scale| scale <= bits.into())? as u32;
        let wide = ty.with_element(Type::checked_int(2 * u64::from(bits)).ok()?);
        let [a, b] = args.map(|arg| self.resize(arg, wide, signed));
        let mut exact = if divides {
            let a = self.with_number(Shl, a, scale);
            let quotient = self.wrapping(if signed { SDiv } else { UDiv }, a, b);
            if signed {
                let back = self.wrapping(Mul, quotient, b);
                let signs = self.wrapping(Xor, a, b);
                let inexact = self.icmp(IntPredicate::Ne, [back, a], none);
                let minus_one_if_negative = self.with_number(AShr, signs, 2 * bits - 1);
                let floor = self.wrapping(Add, quotient, minus_one_if_negative);
                self.select([inexact, floor, quotient], none)
            } else {
                quotient
            }
        } else {
            let product = self.wrapping(Mul, a, b);
            self.with_number(if signed { AShr } else { LShr }, product, scale)
        };
        if sat {
            let ones = self.function.signed_constant(wide, -1);
            let most = self.with_number(LShr, ones, bits + u32::from(signed));
            exact = self.intrinsic(if signed { Intrinsic::SMin } else { Intrinsic::UMin }, wide, &[exact, most], none);
            if signed {
                let least = self.wrapping(Xor, most, ones);
                exact = self.intrinsic(Intrinsic::SMax, wide, &[exact, least], none);
            }
        }
        Some(self.resize(exact, ty, false))
    }

    fn carryless_product(&mut self, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::*;
        let bits = Some(self.ty(a).lane_bits()).filter(|&bits| bits <= CARRYLESS_BITS)?;
        let zero = self.function.zero(self.ty(a));
        Some((0..bits).fold(zero, |sum, bit| {
            let shifted = self.with_number(Shl, a, bit);
            let on_top = self.with_number(Shl, b, bits - 1 - bit);
            let mask = self.with_number(AShr, on_top, bits - 1);
            let term = self.wrapping(And, shifted, mask);
            self.wrapping(Xor, sum, term)
        }))
    }

    fn interleave(&mut self, parts: &[Value], ty: Type) -> Option<Value> {
        let part = self.ty(*parts.first()?);
        let factor = parts.len() as u32;
        if parts.iter().any(|&other| self.ty(other) != part) || part.lanes().checked_mul(factor)? != ty.lanes() {
            return None;
        }
        let lanes: Vec<_> = (0..ty.lanes()).map(|at| self.lane(parts[(at % factor) as usize], at / factor)).collect();
        Some(self.vector(ty.element(), &lanes))
    }

    /// For each lane of a `ty`, how many lanes before it the mask has set.
    fn packed_places(&mut self, mask: Value, ty: Type) -> Option<Value> {
        if !ty.is_vector() || self.ty(mask) != ty.with_element(Type::I1) {
            return None;
        }
        let mut places = vec![self.function.zero(Type::I32)];
        for lane in 0..ty.lanes() - 1 {
            let active = self.lane(mask, lane);
            let step = self.resize(active, Type::I32, false);
            places.push(self.wrapping(BinaryOp::Add, places[lane as usize], step));
        }
        Some(self.vector(Type::I32, &places))
    }

    /// Where the active lanes are when they lie side by side from `base`, and the alignment of each.
    fn packed_addresses(&mut self, types: &Types, base: Value, at: Align, mask: Value, ty: Type) -> Option<[Value; 2]> {
        let places = self.packed_places(mask, ty)?;
        let pointers = self.address(types, ty.element(), base, &[places], Flags::empty()).ok()?;
        let align = Access::plain(at).at_offset(types.size(ty.element())).align;
        Some([pointers, self.function.constant(Type::I32, align.bytes().into())])
    }

    /// `base + lane < end`, without the sum that could wrap.
    fn active_lanes(&mut self, base: Value, end: Value, lanes: u32) -> Option<Value> {
        let ty = Some(self.ty(base)).filter(|&ty| ty == self.ty(end))?;
        let left = self.intrinsic(Intrinsic::USubSat, ty, &[end, base], Flags::empty());
        let left = self.resize(left, Type::int(ty.lane_bits().max(32)), false);
        let is_active = |lane: u32| {
            let lane = self.function.constant(self.ty(left), lane.into());
            self.icmp(IntPredicate::Ult, [lane, left], Flags::empty())
        };
        let lanes: Vec<Value> = (0..lanes).map(is_active).collect();
        Some(self.vector(Type::I1, &lanes))
    }

    fn first_set_lane(&mut self, vector: Value, result: Type) -> Option<Value> {
        let bits = Type::checked_int(self.ty(vector).lanes().into()).ok()?;
        let set = self.is_nonzero(vector);
        let defined_at_zero = self.function.zero(Type::I1);
        let set = self.reinterpret(set, bits);
        let count = self.intrinsic(Intrinsic::Cttz, bits, &[set, defined_at_zero], Flags::empty());
        Some(self.resize(count, result, false))
    }
}
