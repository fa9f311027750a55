//! Computing in a wider type: extend the operands as the operation reads them, and cut or round the result back.

use smallvec::SmallVec;
use warpsmith_ir::{CastOp, Flags, FloatPredicate, Intrinsic, Node, Op, Type, Value};

use super::Rewrite;

impl Rewrite<'_> {
    pub(super) fn widen(&mut self, wide: Type) -> Option<Value> {
        if wide.is_float() { self.widen_float(wide) } else { self.widen_integer(wide) }
    }

    fn widen_integer(&mut self, wide: Type) -> Option<Value> {
        use Intrinsic::*;
        let Node { op, ty, .. } = self.node;
        let signed = match op {
            Op::Binary { op, .. } => op.is_signed(),
            Op::ICmp { pred, .. } => pred.is_signed(),
            Op::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. } => {
                let result = self.again(wide, self.args, Flags::empty());
                return Some(self.b.trunc(result, ty));
            }
            Op::Cast { op, .. } => op == CastOp::SiToFp,
            Op::Intrinsic { id, .. } => matches!(id, SMin | SMax | Abs),
            Op::Switch { .. } => false,
            _ => return None,
        };
        let mut args = SmallVec::<[Value; 4]>::from_slice(self.args);
        for (index, arg) in args.iter_mut().enumerate() {
            *arg = match op {
                Op::Intrinsic { id, .. } if id.is_immediate(index) => self.b.constant(Type::I1, 0),
                Op::Binary { op, .. } if op.is_shift() && index == 1 => self.b.zext(*arg, wide),
                _ => self.extend(*arg, wide, signed),
            };
        }
        let extra = wide.lane_bits() - self.b.ty(self.args[0]).lane_bits();
        match op {
            Op::Switch { .. } => {
                self.b.function.operands_mut(self.value).copy_from_slice(&args);
                return Some(self.value);
            }
            Op::ICmp { .. } | Op::Cast { .. } => return Some(self.again(ty, &args, Flags::empty())),
            Op::Intrinsic { id: Cttz, .. } => {
                let one = self.b.constant(wide, 1);
                let width = ty.lane_bits();
                let stop = self.b.shl_by(one, width);
                args[0] = self.b.or(args[0], stop);
            }
            Op::Intrinsic { id: Ctpop | Ctlz | Bswap | Bitreverse | Abs | SMin | SMax | UMin | UMax, .. } => {}
            Op::Intrinsic { .. } => return None,
            _ => {}
        }
        let result = self.again(wide, &args, Flags::empty());
        let result = match op {
            Op::Intrinsic { id: Ctlz, .. } => {
                let extra = self.b.constant(wide, extra.into());
                self.b.sub(result, extra)
            }
            Op::Intrinsic { id: Bswap | Bitreverse, .. } => self.b.lshr_by(result, extra),
            _ => result,
        };
        Some(self.b.trunc(result, ty))
    }

    /// Like the builder's `resize`, but a constant stays one at any width, as a switch needs.
    fn extend(&mut self, value: Value, wide: Type, signed: bool) -> Value {
        match self.b.function[value].op {
            Op::Wide(words) if !signed => {
                let words = self.b.function.words(words).to_vec();
                self.b.function.constant_from_words(wide, &words)
            }
            _ => self.b.resize(value, wide, signed),
        }
    }

    /// Rounding twice is harmless for `+ - * /` and square roots when the wide format has over twice the precision,
    /// as `float` has for both 16-bit formats.
    fn widen_float(&mut self, wide: Type) -> Option<Value> {
        let Node { op, ty, flags } = self.node;
        let extend = |&arg: &Value| if self.b.ty(arg).is_float() { self.b.resize_float(arg, wide) } else { arg };
        let args: SmallVec<[Value; 4]> = self.args.iter().map(extend).collect();
        match op {
            Op::Intrinsic { id: Intrinsic::Fma, .. } => {
                let result = self.fma_rounded_to_odd(&args);
                Some(self.b.resize_float(result, ty))
            }
            Op::Cast { .. } if ty.is_float() => None,
            _ if ty.is_float() => {
                let result = self.again(wide, &args, flags - Flags::CONTRACT);
                Some(self.b.resize_float(result, ty))
            }
            _ => Some(self.again(ty, &args, flags)),
        }
    }

    /// `a * b + c`, for a format wide enough that the product is exact. An inexact sum gets an odd last bit, so that
    /// rounding it again gives what rounding once would (Boldo and Melquiond, "Emulation of FMA and correctly
    /// rounded sums").
    fn fma_rounded_to_odd(&mut self, args: &[Value]) -> Value {
        let b = &mut self.b;
        let product = b.fmul(args[0], args[1]);
        let addend = args[2];
        let sum = b.fadd(product, addend);
        // Knuth's two-sum gives the rounding error exactly.
        let addend_part = b.fsub(sum, product);
        let product_part = b.fsub(sum, addend_part);
        let errors = [b.fsub(product, product_part), b.fsub(addend, addend_part)];
        let error = b.fadd(errors[0], errors[1]);
        let zero = b.like(error, 0);
        let inexact = b.fcmp(FloatPredicate::One, error, zero);
        let sum_bits = b.as_int(sum);
        let error_bits = b.as_int(error);
        let signs = b.xor(sum_bits, error_bits);
        let rounded_away = b.is_negative(signs);
        self.make_odd(sum, inexact, rounded_away)
    }

    /// Turns a result rounded to nearest into the one rounded to odd.
    pub(super) fn make_odd(&mut self, nearest: Value, inexact: Value, rounded_away: Value) -> Value {
        let b = &mut self.b;
        let bits = b.as_int(nearest);
        let excess = b.zext(rounded_away, b.ty(bits));
        let truncated = b.sub(bits, excess);
        let odd = b.or_with(truncated, 1);
        let chosen = b.select(inexact, odd, bits);
        b.reinterpret(chosen, b.ty(nearest))
    }
}
