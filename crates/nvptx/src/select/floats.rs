//! Floating-point arithmetic, comparisons and conversions.

use smallvec::SmallVec;
use warpsmith_ir::{BinaryOp, CastOp, Flags, FloatPredicate, Intrinsic, KnownKind, Op, Type, Value};

use super::{FLOAT_PAIR, Operands, Selector, values};
use crate::Division;
use crate::machine::{Class, Mnemonic, Opcode, Operand, Rounding, Ty};

impl Selector<'_> {
    fn flushes(&self, ty: Type) -> bool {
        self.flush_f32 && ty.element() == Type::F32
    }

    pub(super) fn float_op(&mut self, op: Mnemonic, rounding: Rounding, ty: Type, args: &[Value]) -> Operand {
        let uses: SmallVec<[Operand; 3]> = args.iter().map(|&arg| self.source(arg)).collect();
        // Changing a sign must keep a denormal's bits, and `tanh` has no `.ftz`.
        let ftz = self.flushes(ty) && !matches!(op, Mnemonic::CopySign | Mnemonic::Tanh);
        self.emit(Opcode::Compute { op, rounding, ftz, ty: Ty::float(ty) }, self.class(args[0]), &uses)
    }

    fn flags(&self, value: Value) -> Flags {
        self.context.float_flags(&self.function[value])
    }

    /// The error in ulp that `!fpmath` allows.
    fn allowed_error(&self, value: Value) -> f32 {
        let metadata = &self.module.metadata;
        let bound = metadata.attached(self.function.attachments(value), KnownKind::FpMath);
        bound
            .and_then(|bound| self.module.metadata_number(metadata.item(bound, 0)?))
            .map_or(0.0, |bits| f32::from_bits(bits as u32))
    }

    /// Without a rounding mode, ptxas may fuse an operation.
    fn basic_rounding(&self, value: Value) -> Rounding {
        let fusable = self.target.common.contract.unwrap_or(self.flags(value).contains(Flags::CONTRACT));
        if fusable { Rounding::Unstated } else { Rounding::Nearest }
    }

    /// Arithmetic on two floats at once, which takes them in 64-bit registers.
    pub(super) fn float_pair(&mut self, value: Value) {
        let function = self.function;
        let (op, rounding) = match function[value].op {
            Op::Binary { op: BinaryOp::FAdd, .. } => (Mnemonic::Add, self.basic_rounding(value)),
            Op::Binary { op: BinaryOp::FSub, .. } => (Mnemonic::Sub, self.basic_rounding(value)),
            Op::Binary { .. } => (Mnemonic::Mul, self.basic_rounding(value)),
            _ => (Mnemonic::Fma, Rounding::Nearest),
        };
        let uses: Operands =
            function.operands(value).iter().map(|&arg| self.in_one_register(arg, Class::B64)).collect();
        let opcode = Opcode::Compute { op, rounding, ftz: self.flushes(Type::F32), ty: Ty::F32x2 };
        let pair = self.emit(opcode, Class::B64, &uses);
        let lanes = self.out_of_one_register(pair, Class::B64, FLOAT_PAIR);
        self.define(value, &lanes);
    }

    pub(super) fn float_binary(&mut self, value: Value, op: BinaryOp, args: [Value; 2]) -> Operand {
        let rounding = self.basic_rounding(value);
        match op {
            BinaryOp::FAdd => self.float_op(Mnemonic::Add, rounding, self.ty(value), &args),
            BinaryOp::FSub => self.float_op(Mnemonic::Sub, rounding, self.ty(value), &args),
            BinaryOp::FMul => self.float_op(Mnemonic::Mul, rounding, self.ty(value), &args),
            _ => self.divide(value, args),
        }
    }

    fn divide(&mut self, value: Value, args @ [dividend, divisor]: [Value; 2]) -> Operand {
        let ty = self.ty(value);
        let method = match self.target.options.division {
            _ if ty != Type::F32 => Division::Exact,
            Some(method) => method,
            None if self.flags(value).contains(Flags::AFN) => Division::Approximate,
            None if self.allowed_error(value) >= 2.0 => Division::FullRange,
            None => Division::Exact,
        };
        let one = if ty == Type::F32 { 1f32.to_bits().into() } else { 1f64.to_bits() };
        match (self.function.bits(dividend) == Some(one), method) {
            (true, Division::Exact) => self.float_op(Mnemonic::Rcp, Rounding::Nearest, ty, &[divisor]),
            (true, _) => self.float_op(Mnemonic::Rcp, Rounding::Approximate, ty, &[divisor]),
            (false, Division::Exact) => self.float_op(Mnemonic::Div, Rounding::Nearest, ty, &args),
            (false, Division::FullRange) => self.float_op(Mnemonic::Div, Rounding::FullRange, ty, &args),
            (false, Division::Approximate) => self.float_op(Mnemonic::Div, Rounding::Approximate, ty, &args),
        }
    }

    pub(super) fn float_compare(&mut self, pred: FloatPredicate, [a, b]: [Value; 2]) -> Operand {
        if matches!(pred, FloatPredicate::False | FloatPredicate::True) {
            return values::immediate((pred == FloatPredicate::True).into(), 1);
        }
        let ty = self.ty(a);
        let uses = [self.source(a), self.source(b)];
        self.emit(
            Opcode::Setp { comparison: pred.into(), ftz: self.flushes(ty), ty: Ty::float(ty) },
            Class::Pred,
            &uses,
        )
    }

    pub(super) fn float_cast(&mut self, op: CastOp, arg: Value, to: Type) -> Operand {
        let from = self.ty(arg);
        let signed = matches!(op, CastOp::SiToFp | CastOp::FpToSi);
        let spell = |ty: Type| if ty.is_int() { Ty::int(ty.lane_bits(), signed) } else { Ty::float(ty) };
        let rounding = match op {
            CastOp::FpExt => Rounding::Unstated,
            CastOp::FpToSi | CastOp::FpToUi => Rounding::IntegerTowardZero,
            _ => Rounding::Nearest,
        };
        // The forms with `bfloat` or a packed result have no `.ftz`, and no integer becomes a denormal.
        let plain = from.is_int() || to.is_vector() || [from, to].contains(&Type::BF16);
        let ftz = !plain && (self.flushes(from) || self.flushes(to));
        // A packed conversion takes the upper lane first.
        let class = Class::holding(from.lane_bits());
        let uses: Operands = self.operands(arg).into_iter().rev().map(|lane| self.in_register(lane, class)).collect();
        self.emit(
            Opcode::Cvt { rounding, ftz, to: spell(to), from: spell(from.element()) },
            Class::holding(self.types.bits(to)),
            &uses,
        )
    }

    /// `None` if it is not one of the float intrinsics.
    pub(super) fn float_intrinsic(&mut self, value: Value, id: Intrinsic, args: &[Value]) -> Option<Operand> {
        use Intrinsic::*;
        let ty = self.ty(value);
        let (op, rounding) = match id {
            Fabs => (Mnemonic::Abs, Rounding::Unstated),
            MinNum | MinimumNum => (Mnemonic::Min, Rounding::Unstated),
            MaxNum | MaximumNum => (Mnemonic::Max, Rounding::Unstated),
            Minimum => (Mnemonic::MinNan, Rounding::Unstated),
            Maximum => (Mnemonic::MaxNan, Rounding::Unstated),
            Fma | FMulAdd => (Mnemonic::Fma, Rounding::Nearest),
            Sqrt if ty == Type::F32 && self.may_approximate_sqrt(value) => (Mnemonic::Sqrt, Rounding::Approximate),
            Sqrt => (Mnemonic::Sqrt, Rounding::Nearest),
            Sin => (Mnemonic::Sin, Rounding::Approximate),
            Cos => (Mnemonic::Cos, Rounding::Approximate),
            Exp2 => (Mnemonic::Ex2, Rounding::Approximate),
            Log2 => (Mnemonic::Lg2, Rounding::Approximate),
            Tanh => (Mnemonic::Tanh, Rounding::Approximate),
            CopySign => return Some(self.float_op(Mnemonic::CopySign, Rounding::Unstated, ty, &[args[1], args[0]])),
            FpToSiSat => return Some(self.float_cast(CastOp::FpToSi, args[0], ty)),
            FpToUiSat => return Some(self.float_cast(CastOp::FpToUi, args[0], ty)),
            _ => return self.round_to_integer(id, *args.first()?),
        };
        Some(self.float_op(op, rounding, ty, args))
    }

    pub(super) fn may_approximate_sqrt(&self, value: Value) -> bool {
        match self.target.options.exact_sqrt {
            Some(is_exact) => !is_exact,
            None => self.flags(value).contains(Flags::AFN) || self.allowed_error(value) >= 2.0,
        }
    }

    fn round_to_integer(&mut self, id: Intrinsic, x: Value) -> Option<Operand> {
        let rounding = match id {
            Intrinsic::Floor => Rounding::IntegerDown,
            Intrinsic::Ceil => Rounding::IntegerUp,
            Intrinsic::Trunc => Rounding::IntegerTowardZero,
            Intrinsic::Rint | Intrinsic::NearbyInt | Intrinsic::RoundEven => Rounding::IntegerNearest,
            _ => return None,
        };
        let ty = self.ty(x);
        let source = self.register(x);
        Some(self.emit(
            Opcode::Cvt { rounding, ftz: self.flushes(ty), to: Ty::float(ty), from: Ty::float(ty) },
            self.class(x),
            &[source],
        ))
    }
}
