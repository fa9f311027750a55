//! An operation that acts on each lane by itself: what it is, on which types, and when its result is poison.

use num_bigint::BigInt;
use warpsmith_ir::{BinaryOp, CastOp, Flags, FloatKind, FloatPredicate, IntPredicate, Intrinsic, RmwOp, Type, Types};

use super::Integer;
use super::integer::{self, Checked};
use super::number::Narrow;
use super::real::Real;
use crate::float::{self, Rounding};
use crate::interpreter::Prepared;
use crate::interpreter::target::{Target, Window};
use crate::interpreter::word::{Word, any_poison};
use crate::runtime::{AddressWidth, FaultKind, Space};

#[derive(Clone, Copy)]
pub enum Kind {
    Binary(BinaryOp),
    Negate,
    CompareIntegers(IntPredicate),
    CompareFloats(FloatPredicate),
    Cast(CastOp),
    ChangeSpace {
        from: Window,
        to: Window,
    },
    InSpace(AddressWidth, Space),
    Offset {
        index_width: u32,
        stride: u32,
    },
    /// Of one with two results, the first.
    Intrinsic(Intrinsic),
    /// The second result of a `with.overflow` intrinsic.
    Overflows {
        op: BinaryOp,
        signed: bool,
    },
    /// The second result of `frexp`.
    Exponent,
    Update(RmwOp),
    /// A target's approximation of a function, which is computed accurately.
    Approximate(fn(f64) -> f64),
}

impl Kind {
    /// Any cast but `bitcast`, which need not keep lanes.
    pub fn cast(op: CastOp, target: &Target, from: Type, to: Type) -> Prepared<Self> {
        Ok(match op {
            CastOp::AddrSpaceCast => Kind::ChangeSpace { from: target.window_of(from)?, to: target.window_of(to)? },
            _ => Kind::Cast(op),
        })
    }

    pub fn update(op: RmwOp) -> Self {
        match op {
            RmwOp::FAdd => Kind::Binary(BinaryOp::FAdd),
            RmwOp::FSub => Kind::Binary(BinaryOp::FSub),
            RmwOp::FMax => Kind::Intrinsic(Intrinsic::MaxNum),
            RmwOp::FMin => Kind::Intrinsic(Intrinsic::MinNum),
            RmwOp::FMaximum => Kind::Intrinsic(Intrinsic::Maximum),
            RmwOp::FMinimum => Kind::Intrinsic(Intrinsic::Minimum),
            _ => Kind::Update(op),
        }
    }

    /// Whether it treats a float as bits, and so never flushes one.
    fn is_bitwise(self) -> bool {
        use Intrinsic::*;
        matches!(self, Kind::Negate | Kind::Update(_) | Kind::Intrinsic(Fabs | CopySign | ArithmeticFence | IsFpClass))
    }
}

/// The type of one lane. An absent operand has no bits.
#[derive(Clone, Copy, Default)]
struct Lane {
    width: u32,
    real: Option<Real>,
}

impl Lane {
    #[inline]
    fn words(self) -> usize {
        self.width.div_ceil(64) as usize
    }
}

#[derive(Clone)]
pub struct Operation {
    kind: Kind,
    flags: Flags,
    inputs: [Lane; 3],
    output: Lane,
    is_wide: bool,
    /// Whether subnormal `float`s count as zeros.
    flushes: bool,
}

impl Operation {
    pub fn new(kind: Kind, types: &Types, inputs: &[Type], output: Type) -> Self {
        let lane = |&ty: &Type| Lane { width: types.lane_bits(ty), real: ty.float_kind().map(Real) };
        let inputs = [0, 1, 2].map(|index| inputs.get(index).map(lane).unwrap_or_default());
        let output = lane(&output);
        let is_wide = inputs.iter().chain([&output]).any(|lane| lane.width > 64);
        Operation { kind, flags: Flags::empty(), inputs, output, is_wide, flushes: false }
    }

    pub fn with(self, flags: Flags, flushes: bool) -> Self {
        Operation { flags, flushes: flushes && !self.kind.is_bitwise(), ..self }
    }

    /// An operand with one lane serves every lane of the result.
    #[inline]
    pub fn apply(&self, operands: [&[Word]; 3], result: &mut [Word]) -> Result<(), FaultKind> {
        if result.len() == 1 && !self.is_wide {
            return self.apply_to_lane::<Narrow>(operands, result);
        }
        for (index, result) in result.chunks_mut(self.output.words()).enumerate() {
            let operands = [0, 1, 2].map(|operand| {
                let words = operands[operand];
                let len = self.inputs[operand].words();
                if words.len() == len { words } else { &words[index * len..][..len] }
            });
            match self.is_wide {
                true => self.apply_to_lane::<BigInt>(operands, result)?,
                false => self.apply_to_lane::<Narrow>(operands, result)?,
            }
        }
        Ok(())
    }

    fn apply_to_lane<I: Integer>(&self, [a, b, c]: [&[Word]; 3], result: &mut [Word]) -> Result<(), FaultKind> {
        let inherits_poison = match self.kind {
            Kind::Binary(op) if op.is_division() && any_poison(b) => return Err(FaultKind::Poison("a divisor".into())),
            Kind::Update(RmwOp::Xchg) => {
                result.copy_from_slice(b);
                return Ok(());
            }
            _ => any_poison(a) || any_poison(b) || any_poison(c),
        };
        let operands = [I::read(a), I::read(b), I::read(c)];
        let (number, is_poison) = match self.inputs[0].real.or(self.output.real) {
            Some(real) => self.on_floats(real, operands),
            None => self.on_integers(operands)?,
        };
        number.write(self.output.width, inherits_poison || is_poison, result);
        Ok(())
    }

    #[inline]
    fn on_integers<I: Integer>(&self, [a, b, c]: [I; 3]) -> Result<Checked<I>, FaultKind> {
        let width = self.inputs[0].width;
        let flags = self.flags;
        Ok(match self.kind {
            Kind::Binary(op) => integer::binary(op, flags, width, a, b)?,
            Kind::CompareIntegers(predicate) => {
                let signs_differ = || (a.clone() ^ b.clone()).wrap(width, true).is_negative();
                let order = a.wrap(width, predicate.is_signed()).cmp(&b.wrap(width, predicate.is_signed()));
                (I::bool(integers_satisfy(predicate, order)), flags.contains(Flags::SAMESIGN) && signs_differ())
            }
            Kind::Cast(op) => integer::cast(op, flags, width, self.output.width, a),
            Kind::ChangeSpace { from, to } => (I::of(to.narrow(from.widen(a.low_bits() as u64)).into()), false),
            Kind::InSpace(width, space) => {
                (I::bool(width.resolve(Space::Generic, a.low_bits() as u64).0 == space), false)
            }
            Kind::Offset { index_width, stride } => {
                integer::offset(flags, index_width, a, b, self.inputs[1].width, stride)
            }
            // The mask does not reach the bits above its own.
            Kind::Intrinsic(Intrinsic::PtrMask) => (a & (b - I::power_of_two(self.inputs[1].width)), false),
            Kind::Intrinsic(id) => integer::intrinsic(id, width, [a, b, c]),
            Kind::Overflows { op, signed } => (I::bool(integer::overflows(op, signed, width, a, b)?), false),
            Kind::Update(op) => (integer::update(op, width, a, b), false),
            Kind::Negate | Kind::CompareFloats(_) | Kind::Exponent | Kind::Approximate(_) => {
                unreachable!("the operation takes a float")
            }
        })
    }

    /// Applies the function's denormal mode and the fast-math flags around an operation.
    #[inline]
    fn on_floats<I: Integer>(&self, real: Real, mut operands: [I; 3]) -> Checked<I> {
        if !self.flushes && !self.flags.intersects(Flags::NNAN | Flags::NINF) {
            return self.on_exact_floats(real, operands);
        }
        let mut is_excluded = false;
        let mut inspect = |lane: Lane, number: &mut I| {
            let Some((real, bits)) = lane.real.map(|real| (real, number.low_bits())) else { return };
            is_excluded |= self.flags.contains(Flags::NNAN) && real.is_nan(bits);
            is_excluded |= self.flags.contains(Flags::NINF) && real.is_infinite(bits);
            if self.flushes && real.0 == FloatKind::Single {
                *number = I::of(real.flush(bits));
            }
        };
        for (lane, operand) in self.inputs.into_iter().zip(&mut operands) {
            inspect(lane, operand);
        }
        let (mut result, is_poison) = self.on_exact_floats(real, operands);
        inspect(self.output, &mut result);
        (result, is_poison || is_excluded)
    }

    #[inline]
    fn on_exact_floats<I: Integer>(&self, real: Real, operands: [I; 3]) -> Checked<I> {
        use Intrinsic::*;
        let bits = operands.each_ref().map(I::low_bits);
        let width = self.output.width;
        let [a, b, _] = bits;
        let to_integer = |bits, signed| {
            let whole: I = real.truncate(bits, width);
            (whole.clone().saturate(width, signed), !whole.fits(width, signed))
        };
        let exponent = || {
            let exponent = operands[1].wrap(self.inputs[1].width, true).saturate(32, true);
            exponent.wrap(32, false).low_bits() as i32
        };
        let result = match self.kind {
            Kind::Binary(BinaryOp::FAdd) => real.arithmetic(float::Operation::Add, bits),
            Kind::Binary(BinaryOp::FSub) => real.arithmetic(float::Operation::Sub, bits),
            Kind::Binary(BinaryOp::FMul) => real.arithmetic(float::Operation::Mul, bits),
            Kind::Binary(BinaryOp::FDiv) => real.arithmetic(float::Operation::Div, bits),
            Kind::Binary(_) => real.remainder(a, b),
            Kind::Negate => a ^ real.sign_bit(),
            Kind::CompareFloats(predicate) => floats_satisfy(predicate, real.compare(a, b)).into(),
            Kind::Cast(op @ (CastOp::FpToSi | CastOp::FpToUi)) => return to_integer(a, op == CastOp::FpToSi),
            Kind::Cast(op @ (CastOp::SiToFp | CastOp::UiToFp)) => {
                let number = |signed| operands[0].wrap(self.inputs[0].width, signed);
                let is_poison = self.flags.contains(Flags::NNEG) && number(true).is_negative();
                return (I::of(real.round_integer(number(op == CastOp::SiToFp))), is_poison);
            }
            Kind::Cast(_) => real.convert(a, self.output.real.unwrap_or(real)),
            Kind::Intrinsic(FpToSiSat | FpToUiSat | Lround | Llround | Lrint | Llrint) if real.is_nan(a) => 0,
            Kind::Intrinsic(id @ (FpToSiSat | FpToUiSat)) => return (to_integer(a, id == FpToSiSat).0, false),
            Kind::Intrinsic(id @ (Lround | Llround | Lrint | Llrint)) => {
                let rounding =
                    if matches!(id, Lround | Llround) { Rounding::NearestAway } else { Rounding::NearestEven };
                return (to_integer(real.to_integral(a, rounding), true).0, false);
            }
            Kind::Intrinsic(Ldexp) => real.scale(a, exponent()),
            Kind::Intrinsic(Powi) => real.power(a, exponent()),
            Kind::Intrinsic(IsFpClass) => b >> real.class(a) & 1,
            Kind::Intrinsic(id) => real.intrinsic(id, bits),
            Kind::Exponent => return (I::of((real.split(a).1 as u32).into()).wrap(32, true), false),
            Kind::Approximate(function) => real.on_host(a, 0, |a, _| function(a)),
            _ => unreachable!("the operation takes no float"),
        };
        (I::of(result), false)
    }
}

// The IR has methods for these two, but the constant folder relies on them.

fn integers_satisfy(predicate: IntPredicate, order: std::cmp::Ordering) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}

fn floats_satisfy(predicate: FloatPredicate, order: Option<std::cmp::Ordering>) -> bool {
    use FloatPredicate::*;
    let Some(order) = order else { return matches!(predicate, Uno | Ueq | Ugt | Uge | Ult | Ule | Une | True) };
    match predicate {
        False | Uno => false,
        True | Ord => true,
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
    }
}
