//! Floating-point operations in terms of others, and of their operands' bits.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use smallvec::smallvec;
use warpsmith_ir::{BinaryOp, Builder, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Type, Value};

use super::Rewrite;

/// The fields of a float's bits.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub sign: u128,
    pub fraction_bits: u32,
    pub bias: i64,
}

impl Format {
    pub(super) fn of(ty: Type) -> Self {
        let kind = ty.float_kind().expect("the type is a float");
        let exponent_bits = kind.bits() - kind.fraction_bits() - 1;
        Self { sign: 1 << (kind.bits() - 1), fraction_bits: kind.fraction_bits(), bias: (1 << (exponent_bits - 1)) - 1 }
    }

    pub(super) fn least_normal(self) -> u128 {
        1 << self.fraction_bits
    }

    pub(super) fn infinity(self) -> u128 {
        self.sign - self.least_normal()
    }

    fn quiet_nan(self) -> u128 {
        self.infinity() | self.least_normal() >> 1
    }

    /// The bits of two to a power that is not negative; infinity if that is too large.
    pub(super) fn power_of_two(self, exponent: u32) -> u128 {
        let exponent = i64::from(exponent).min(self.bias + 1);
        ((exponent + self.bias) as u128) << self.fraction_bits
    }
}

impl Rewrite<'_> {
    fn may_approximate(&self) -> bool {
        self.context.float_flags(&self.node).contains(Flags::AFN)
    }

    pub(super) fn flip_sign(&mut self, x: Value) -> Value {
        let b = &mut self.b;
        let bits = b.as_int(x);
        let flipped = b.xor_with(bits, Format::of(b.ty(x)).sign);
        b.reinterpret(flipped, b.ty(x))
    }

    pub(super) fn expand_float_binary(&mut self, op: BinaryOp, [x, y]: [Value; 2]) -> Option<Value> {
        let ty = self.node.ty;
        let flags = self.node.flags;
        let approximate = self.may_approximate();
        let b = &mut self.b;
        let args = match op {
            BinaryOp::FAdd => [x, b.float(ty, 1.0), y],
            BinaryOp::FSub => [y, b.float(ty, -1.0), x],
            BinaryOp::FMul => [x, y, b.float(ty, -0.0)],
            BinaryOp::FRem if approximate => {
                let quotient = b.binary_with(BinaryOp::FDiv, x, y, flags);
                let whole = b.apply(Intrinsic::Trunc, &[quotient]);
                let negated = b.fneg(whole);
                let remainder = b.apply(Intrinsic::Fma, &[negated, y, x]);
                if flags.contains(Flags::NINF) {
                    return Some(remainder);
                }
                let magnitude = b.apply(Intrinsic::Fabs, &[y]);
                let infinity = b.float(ty, f64::INFINITY);
                let by_infinity = b.fcmp(FloatPredicate::Oeq, magnitude, infinity);
                return Some(b.select(by_infinity, x, remainder));
            }
            BinaryOp::FRem => return Some(exact_remainder(b, x, y)),
            _ => return None,
        };
        Some(b.intrinsic_with(Intrinsic::Fma, ty, &args, flags))
    }

    pub(super) fn expand_float_intrinsic(&mut self, id: Intrinsic) -> Option<Value> {
        use Intrinsic::*;
        let ty = self.node.ty;
        let flags = self.node.flags;
        let args = self.args;
        let approximate = self.may_approximate();
        let b = &mut self.b;
        let x = *args.first()?;
        let y = args.get(1).copied();
        Some(match id {
            ArithmeticFence => x,
            Fabs | CopySign => {
                let sign = Format::of(ty).sign;
                let bits = b.as_int(x);
                let mut result = b.and_with(bits, sign - 1);
                if let Some(y) = y {
                    let bits = b.as_int(y);
                    let sign = b.and_with(bits, sign);
                    result = b.or(result, sign);
                }
                b.reinterpret(result, ty)
            }
            Canonicalize => {
                let one = b.float(ty, 1.0);
                b.fmul(x, one)
            }
            FMulAdd => {
                let product = b.binary_with(BinaryOp::FMul, x, y?, flags);
                b.binary_with(BinaryOp::FAdd, product, args[2], flags)
            }
            Round => {
                // Adding the float just below one half carries exactly the fractions of a half and more.
                let half = b.float(ty, 0.5);
                let almost_half = b.constant(ty, b.function.splat_bits(half)? - 1);
                let nudge = b.apply(CopySign, &[almost_half, x]);
                let nudged = b.fadd(x, nudge);
                b.apply(Trunc, &[nudged])
            }
            // A target that expands these has a `minnum` and `maxnum` that put -0 below +0.
            Minimum | Maximum => {
                let ordered = b.intrinsic_with(if id == Minimum { MinNum } else { MaxNum }, ty, args, flags);
                if flags.contains(Flags::NNAN) {
                    return Some(ordered);
                }
                let unordered = b.fcmp(FloatPredicate::Uno, x, y?);
                let nan = b.constant(ty, Format::of(ty).quiet_nan());
                b.select(unordered, nan, ordered)
            }
            Exp | Exp10 if approximate => {
                let factor = b.float(ty, if id == Exp { LOG2_E } else { LOG2_10 });
                let scaled = b.binary_with(BinaryOp::FMul, x, factor, flags);
                b.intrinsic_with(Exp2, ty, &[scaled], flags)
            }
            Log | Log10 if approximate => {
                let log2 = b.intrinsic_with(Log2, ty, &[x], flags);
                let factor = b.float(ty, if id == Log { LN_2 } else { LOG10_2 });
                b.binary_with(BinaryOp::FMul, log2, factor, flags)
            }
            Powi => integer_power(b, x, y?),
            Ldexp => ldexp(b, x, y?),
            Frexp => {
                let exponent = b.types.member(ty, 1)?;
                let pair = self.frexp(x, exponent);
                self.b.aggregate(ty, &pair)
            }
            IsFpClass => is_in_class(b, x, b.function.bits(y?)?),
            _ => return None,
        })
    }

    /// The fraction, in `[0.5, 1)`, and the exponent. Zeros, infinities and NaNs come back as they are, with 0.
    pub(super) fn frexp(&mut self, x: Value, exponent_type: Type) -> [Value; 2] {
        let ty = self.b.ty(x);
        let b = &mut self.b;
        let format = Format::of(ty);
        let bits = b.as_int(x);
        let magnitude = b.and_with(bits, format.sign - 1);
        let no = b.constant(Type::I1, 0);
        // A denormal moves up until its leading one is where the implicit one would be.
        let zeros = b.apply(Intrinsic::Ctlz, &[magnitude, no]);
        let normal_zeros = b.like(bits, (ty.lane_bits() - format.fraction_bits - 1).into());
        let shift = b.apply(Intrinsic::USubSat, &[zeros, normal_zeros]);
        let normalized = b.shl(magnitude, shift);
        let field = b.lshr_by(normalized, format.fraction_bits);
        let biased = b.sub(field, shift);
        let exponent = b.add_with(biased, (1 - format.bias) as u128);
        let parts = [b.and_with(normalized, format.least_normal() - 1), b.and_with(bits, format.sign)];
        let signed = b.or(parts[0], parts[1]);
        let fraction = b.or_with(signed, ((format.bias - 1) as u128) << format.fraction_bits);

        let less_one = b.add_with(magnitude, u128::MAX);
        let ordinary = b.icmp_with(IntPredicate::Ult, less_one, format.infinity() - 1);
        let fraction = b.select(ordinary, fraction, bits);
        let zero = b.like(bits, 0);
        let exponent = b.select(ordinary, exponent, zero);
        [b.reinterpret(fraction, ty), b.sext(exponent, exponent_type)]
    }
}

/// C's `fmod`, for `float` and `double`: the remainder of the significands, taken again after each shift towards the
/// dividend's exponent, by as many bits as an integer of the float's width leaves room for.
fn exact_remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let format = Format::of(b.ty(x));
    let [x, y] = [x, y].map(|operand| b.freeze(operand));
    let [dividend, divisor] = [x, y].map(|operand| {
        let bits = b.as_int(operand);
        b.and_with(bits, format.sign - 1)
    });
    let divisor_less_one = b.add_with(divisor, u128::MAX);
    let tests = [dividend, divisor_less_one].map(|bits| b.icmp_with(IntPredicate::Ult, bits, format.infinity()));
    let defined = b.and(tests[0], tests[1]);
    let reaches = b.icmp(IntPredicate::Uge, dividend, divisor);
    let nan = b.constant(ty, format.quiet_nan());
    let divides = b.and(defined, reaches);
    let trivial = b.select(defined, x, nan);
    b.when_else(divides, &[trivial], |b| {
        // A denormal has the exponent of the least normal number, and no implicit one.
        let [(significand, exponent), (modulus, unit)] = [dividend, divisor].map(|bits| {
            let field = b.lshr_by(bits, format.fraction_bits);
            let one = b.like(bits, 1);
            let steps = b.apply(Intrinsic::USubSat, &[field, one]);
            let scale = b.shl_by(steps, format.fraction_bits);
            (b.sub(bits, scale), steps)
        });
        let distance = b.sub(exponent, unit);
        let room = b.like(unit, (ty.lane_bits() - 1 - format.fraction_bits).into());
        let remainder = b.repeat(&[significand, distance], |b, state| {
            let shift = b.apply(Intrinsic::UMin, &[state[1], room]);
            let shifted = b.shl(state[0], shift);
            let left = b.sub(state[1], shift);
            (smallvec![b.binary(BinaryOp::URem, shifted, modulus), left], b.icmp_with(IntPredicate::Ne, left, 0))
        })[0];
        let whole = b.cast(CastOp::UiToFp, remainder, ty);
        let unit = b.trunc(unit, Type::I32);
        let exponent = b.add_with(unit, (1 - format.bias - i64::from(format.fraction_bits)) as u128);
        let magnitude = b.apply(Intrinsic::Ldexp, &[whole, exponent]);
        smallvec![b.apply(Intrinsic::CopySign, &[magnitude, x])]
    })[0]
}

/// Squares and multiplies, as compiler-rt's `__powisf2` and LLVM's expansion do.
fn integer_power(b: &mut Builder, base: Value, exponent: Value) -> Value {
    let one = b.float(b.ty(base), 1.0);
    let no = b.constant(Type::I1, 0);
    let exponent = b.freeze(exponent);
    let magnitude = b.apply(Intrinsic::Abs, &[exponent, no]);
    let power = match b.function.bits(magnitude) {
        Some(magnitude) => {
            let mut product = None;
            let mut square = base;
            for bit in 0..u64::BITS - magnitude.leading_zeros() {
                if magnitude >> bit & 1 == 1 {
                    product = Some(product.map_or(square, |product| b.fmul(product, square)));
                }
                square = b.fmul(square, square);
            }
            product.unwrap_or(one)
        }
        None => b.repeat(&[one, base, magnitude], |b, state| {
            let odd = b.trunc(state[2], Type::I1);
            let multiplied = b.fmul(state[0], state[1]);
            let rest = b.lshr_by(state[2], 1);
            let next = smallvec![b.select(odd, multiplied, state[0]), b.fmul(state[1], state[1]), rest];
            (next, b.icmp_with(IntPredicate::Ne, rest, 0))
        })[0],
    };
    let negative = b.is_negative(exponent);
    let reciprocal = b.binary(BinaryOp::FDiv, one, power);
    b.select(negative, reciprocal, power)
}

/// Three multiplications by powers of two that the format can hold. A step down stops short of the denormals by the
/// format's precision, so that only the last can round.
fn ldexp(b: &mut Builder, mut x: Value, exponent: Value) -> Value {
    let ty = b.ty(x);
    let format = Format::of(b.ty(x));
    let highest = format.bias;
    let lowest = 1 - format.bias;
    let step_down = lowest + i64::from(format.fraction_bits) + 1;
    let wide = Type::int(b.ty(exponent).lane_bits().max(32));
    let exponent = b.sext(exponent, wide);
    let clamp = |b: &mut Builder, value: Value, low: i64, high: i64| {
        let [low, high] = [low, high].map(|bound| b.function.signed_constant(b.ty(value), bound));
        let capped = b.apply(Intrinsic::SMin, &[value, high]);
        b.apply(Intrinsic::SMax, &[capped, low])
    };
    let scale = |b: &mut Builder, x: Value, exponent: Value| {
        let biased = b.add_with(exponent, format.bias as u128);
        let field = b.zext(biased, b.types.as_int(ty));
        let bits = b.shl_by(field, format.fraction_bits);
        let factor = b.reinterpret(bits, ty);
        b.fmul(x, factor)
    };
    let bounded = clamp(b, exponent, 2 * step_down + lowest, 3 * highest);
    let mut rest = b.trunc(bounded, Type::I32);
    for _ in 0..2 {
        let [none, up, down, least] = [0, highest, step_down, lowest].map(|n| b.function.signed_constant(Type::I32, n));
        let above = b.icmp(IntPredicate::Sgt, rest, up);
        let below = b.icmp(IntPredicate::Slt, rest, least);
        let step = b.select(above, up, none);
        let step = b.select(below, down, step);
        x = scale(b, x, step);
        rest = b.sub(rest, step);
    }
    scale(b, x, rest)
}

/// Each class is an interval of a float's bits, so each run of wanted classes is one unsigned comparison.
fn is_in_class(b: &mut Builder, x: Value, classes: u64) -> Value {
    let format = Format::of(b.ty(x));
    let bits = b.as_int(x);
    let infinity = format.infinity();
    // Where zeros, denormals, normals, infinity, signalling and quiet NaNs start, and their bits in the mask.
    let starts = [0, 1, format.least_normal(), infinity, infinity + 1, format.quiet_nan(), format.sign];
    let [positive, negative] =
        [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]].map(|order| order.map(|bit| classes >> bit & 1 == 1));
    let sides = match positive == negative {
        true => vec![(b.and_with(bits, format.sign - 1), 0, positive)],
        false => vec![(bits, 0, positive), (bits, format.sign, negative)],
    };
    let mut found = b.constant(Type::I1, 0);
    for (bits, sign, wanted) in sides {
        let mut first = 0;
        for run in wanted.chunk_by(|a, b| a == b) {
            let start = starts[first];
            let end = starts[first + run.len()];
            first += run.len();
            if run[0] {
                let offset = b.add_with(bits, (sign + start).wrapping_neg());
                let inside = b.icmp_with(IntPredicate::Ult, offset, end - start);
                found = b.or(found, inside);
            }
        }
    }
    found
}
