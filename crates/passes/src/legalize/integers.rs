//! Integer operations in terms of plainer ones of the same width.

use smallvec::smallvec;
use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{BinaryOp, Builder, IntPredicate, Intrinsic, Op, Type, Value};

use super::Rewrite;

impl Rewrite<'_> {
    pub(super) fn expand_integer_binary(&mut self, op: BinaryOp, [x, y]: [Value; 2]) -> Option<Value> {
        let b = &mut self.b;
        Some(match op {
            BinaryOp::Add | BinaryOp::Sub if b.ty(x) == Type::I1 => b.xor(x, y),
            BinaryOp::Mul if b.ty(x) == Type::I1 => b.and(x, y),
            BinaryOp::UDiv | BinaryOp::URem => {
                let [quotient, remainder] = self.divide(x, y);
                if op == BinaryOp::UDiv { quotient } else { remainder }
            }
            BinaryOp::SDiv | BinaryOp::SRem => {
                let top = b.ty(x).lane_bits() - 1;
                let signs = [b.ashr_by(x, top), b.ashr_by(y, top)];
                let magnitudes = [negate_by(b, x, signs[0]), negate_by(b, y, signs[1])];
                let (unsigned, sign) = match op {
                    BinaryOp::SDiv => (BinaryOp::UDiv, b.xor(signs[0], signs[1])),
                    _ => (BinaryOp::URem, signs[0]),
                };
                let magnitude = b.binary(unsigned, magnitudes[0], magnitudes[1]);
                negate_by(b, magnitude, sign)
            }
            _ => return None,
        })
    }

    /// The unsigned quotient and remainder, by long division: one round for each bit that the quotient can have.
    fn divide(&mut self, dividend: Value, divisor: Value) -> [Value; 2] {
        let b = &mut self.b;
        let (dividend, ty) = (b.freeze(dividend), b.ty(dividend));
        let zero = b.constant(ty, 0);
        let no = b.constant(Type::I1, 0);
        let fits = b.icmp(Uge, dividend, divisor);
        let results = b.when_else(fits, &[zero, dividend], |b| {
            let zeros = [divisor, dividend].map(|value| {
                let count = b.apply(Intrinsic::Ctlz, &[value, no]);
                b.zext(count, Type::I32)
            });
            let rounds = b.sub(zeros[0], zeros[1]);
            let shift = b.zext(rounds, ty);
            let aligned = b.shl(divisor, shift);
            b.repeat(&[zero, dividend, aligned, rounds], |b, state| {
                let &[quotient, remainder, divisor, rounds] = state else { unreachable!("four values go round") };
                let goes = b.icmp(Uge, remainder, divisor);
                let less = b.sub(remainder, divisor);
                let doubled = b.shl_by(quotient, 1);
                let bit = b.zext(goes, ty);
                let next = [b.or(doubled, bit), b.select(goes, less, remainder), b.lshr_by(divisor, 1)];
                (smallvec![next[0], next[1], next[2], b.add_with(rounds, u128::MAX)], b.icmp_with(Ne, rounds, 0))
            })
        });
        [results[0], results[1]]
    }

    pub(super) fn expand_integer_intrinsic(&mut self, id: Intrinsic) -> Option<Value> {
        use Intrinsic::*;
        let b = &mut self.b;
        let ty = self.node.ty;
        let args = self.args;
        let x = *args.first()?;
        let y = args.get(1).copied();
        let width = ty.lane_bits();
        Some(match id {
            Abs => {
                let negative = b.is_negative(x);
                let negated = b.neg(x);
                b.select(negative, negated, x)
            }
            SMin | SMax | UMin | UMax => {
                let less = b.icmp(IntPredicate::less(matches!(id, SMin | SMax)), x, y?);
                if matches!(id, SMin | UMin) { b.select(less, x, y?) } else { b.select(less, y?, x) }
            }
            Cttz => {
                let reversed = b.apply(Bitreverse, &[x]);
                b.apply(Ctlz, &[reversed, y?])
            }
            Fshl | Fshr => funnel_shift(b, id == Fshl, x, y?, args[2]),
            SMulHigh | UMulHigh => {
                let product = double_product(b, x, y?, id == SMulHigh);
                b.slice(product, width, ty)
            }
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow => {
                let pair = self.with_overflow(id, x, y?);
                self.b.aggregate(ty, &pair)
            }
            UAddSat => {
                let room = b.not(y?);
                let clamped = b.apply(UMin, &[x, room]);
                b.add(clamped, y?)
            }
            USubSat => {
                let clamped = b.apply(UMax, &[x, y?]);
                b.sub(clamped, y?)
            }
            SAddSat | SSubSat => {
                let [result, overflow] =
                    self.with_overflow(if id == SAddSat { SAddOverflow } else { SSubOverflow }, x, y?);
                let limit = signed_limit(&mut self.b, x);
                self.b.select(overflow, limit, result)
            }
            SShlSat | UShlSat => {
                let shifted = b.shl(x, y?);
                let (back, limit) = match id {
                    SShlSat => (b.ashr(shifted, y?), signed_limit(b, x)),
                    _ => (b.lshr(shifted, y?), b.all_ones(ty)),
                };
                let lost = b.icmp(Ne, back, x);
                b.select(lost, limit, shifted)
            }
            SCmp | UCmp => {
                let less = IntPredicate::less(id == SCmp);
                let tests = [b.icmp(less, y?, x), b.icmp(less, x, y?)].map(|test| b.zext(test, ty));
                b.sub(tests[0], tests[1])
            }
            PtrMask => {
                let address = b.as_int(x);
                // The mask covers the index bits; any above them stay.
                let cleared = b.not(y?);
                let cleared = b.zext(cleared, b.ty(address));
                let kept = b.not(cleared);
                let masked = b.and(address, kept);
                b.reinterpret(masked, ty)
            }
            IsConstant => b.constant(ty, matches!(b.function[x].op, Op::Scalar(_) | Op::Wide(_)).into()),
            ObjectSize if b.function.is_zero(y?) => b.all_ones(ty),
            ObjectSize => b.constant(ty, 0),
            _ => return None,
        })
    }

    /// The wrapped result of one of the `with.overflow` intrinsics, and whether it wrapped.
    pub(super) fn with_overflow(&mut self, id: Intrinsic, x: Value, y: Value) -> [Value; 2] {
        use Intrinsic::*;
        let b = &mut self.b;
        match id {
            UAddOverflow => {
                let sum = b.add(x, y);
                [sum, b.icmp(Ult, sum, x)]
            }
            USubOverflow => [b.sub(x, y), b.icmp(Ult, x, y)],
            SAddOverflow | SSubOverflow => {
                // The result should be below `x` exactly when a negative number is added, or a positive one taken.
                let (result, lowers) = match id {
                    SAddOverflow => (b.add(x, y), b.icmp_with(Slt, y, 0)),
                    _ => (b.sub(x, y), b.icmp_with(Sgt, y, 0)),
                };
                let lowered = b.icmp(Slt, result, x);
                [result, b.xor(lowered, lowers)]
            }
            _ => {
                let signed = id == SMulOverflow;
                let low = b.mul(x, y);
                let high = b.apply(if signed { SMulHigh } else { UMulHigh }, &[x, y]);
                let extension = if signed { b.ashr_by(low, b.ty(x).lane_bits() - 1) } else { b.like(x, 0) };
                [low, b.icmp(Ne, high, extension)]
            }
        }
    }
}

/// `-value` where `sign` is all ones, `value` where it is zero.
pub(super) fn negate_by(b: &mut Builder, value: Value, sign: Value) -> Value {
    let flipped = b.xor(value, sign);
    b.sub(flipped, sign)
}

/// The least signed integer if `like` is negative, or else the greatest.
fn signed_limit(b: &mut Builder, like: Value) -> Value {
    let greatest = signed_max(b, b.ty(like));
    let sign = b.ashr_by(like, b.ty(like).lane_bits() - 1);
    b.xor(sign, greatest)
}

pub(super) fn signed_max(b: &mut Builder, ty: Type) -> Value {
    let one = b.constant(ty, 1);
    let least = b.shl_by(one, ty.lane_bits() - 1);
    b.not(least)
}

fn double_product(b: &mut Builder, x: Value, y: Value, signed: bool) -> Value {
    let double = Type::int(2 * b.ty(x).lane_bits());
    let factors = [x, y].map(|factor| b.resize(factor, double, signed));
    b.mul(factors[0], factors[1])
}

fn funnel_shift(b: &mut Builder, left: bool, high: Value, low: Value, amount: Value) -> Value {
    let width = b.ty(high).lane_bits();
    let modulus = b.like(high, width.into());
    let top = b.like(high, (width - 1).into());
    let amount = if width.is_power_of_two() { b.and(amount, top) } else { b.binary(BinaryOp::URem, amount, modulus) };
    let halves = match b.function.wide_bits(amount).map(|amount| amount as u32) {
        Some(0) => return if left { high } else { low },
        Some(amount) => {
            let up = if left { amount } else { width - amount };
            [b.shl_by(high, up), b.lshr_by(low, width - up)]
        }
        // The other half moves in two steps, since one shift by the whole width would be poison.
        None if left => {
            let rest = b.sub(top, amount);
            let once = b.lshr_by(low, 1);
            [b.shl(high, amount), b.lshr(once, rest)]
        }
        None => {
            let rest = b.sub(top, amount);
            let once = b.shl_by(high, 1);
            [b.shl(once, rest), b.lshr(low, amount)]
        }
    };
    b.or(halves[0], halves[1])
}
