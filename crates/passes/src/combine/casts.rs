//! Extensions, truncations and conversions.

use warpsmith_ir::CastOp::*;
use warpsmith_ir::{BinaryOp, CastOp, Flags, Intrinsic, Node, Op, Type, Value, fold, low_bits, sign_extend};

use super::Rules;

/// How far a truncation goes up through arithmetic.
const DEPTH: u32 = 4;

impl Rules<'_, '_> {
    pub(super) fn cast(&mut self, op: CastOp, arg: Value) -> Option<Value> {
        let to = self.node.ty;
        match op {
            Trunc => self.known_constant().or_else(|| self.truncate(arg)),
            ZExt | SExt => self.extend(arg, op == SExt),
            SiToFp | UiToFp => self.convert_integer(arg, op == SiToFp),
            FpExt => self.as_cast(arg, FpExt).map(|narrow| self.b.cast(FpExt, narrow, to)),
            FpTrunc => self.round_float(arg),
            FpToSi | FpToUi => {
                self.as_cast(arg, FpExt).filter(|&x| self.b.ty(x) == Type::F32).map(|x| self.b.cast(op, x, to))
            }
            Bitcast => self.as_cast(arg, Bitcast).map(|original| self.b.cast(Bitcast, original, to)),
            IntToPtr => self.rebuild_pointer(arg),
            PtrToInt | AddrSpaceCast => None,
        }
    }

    /// clang hands a HIP kernel's pointers from global to generic through memory, which leaves such a round trip.
    fn rebuild_pointer(&mut self, int: Value) -> Option<Value> {
        let ptr = self.as_cast(int, PtrToInt)?;
        let to = self.node.ty;
        let target = self.context.target;
        let from = self.b.ty(ptr);
        if self.b.ty(int).lane_bits() < self.b.types.lane_bits(to) {
            return None;
        }
        let is_same_address =
            to.address_space() == target.generic_space() && target.has_generic_addresses(from.address_space()?);
        if from == to { Some(ptr) } else { is_same_address.then(|| self.b.cast(AddrSpaceCast, ptr, to)) }
    }

    /// Whether extending the value's truncation to `ty` would give it back.
    pub(super) fn fits(&mut self, value: Value, signed: bool, ty: Type) -> bool {
        let width = ty.lane_bits();
        match self.as_extension(value) {
            Some((narrow, is_signed)) if is_signed == signed && self.b.ty(narrow).lane_bits() <= width => true,
            _ if let Some(bits) = self.bits(value) => {
                let whole = self.b.ty(value).lane_bits();
                if signed { sign_extend(bits, whole) == sign_extend(bits, width) } else { bits <= low_bits(width) }
            }
            _ => self.facts.interval(self.b.function, value).is_some_and(|interval| interval.fits(signed, width)),
        }
    }

    pub(super) fn is_free_to_narrow(&self, value: Value, ty: Type) -> bool {
        self.bits(value).is_some() || self.as_extension(value).is_some_and(|(narrow, _)| self.b.ty(narrow) == ty)
    }

    fn truncate(&mut self, wide: Value) -> Option<Value> {
        let to = self.node.ty;
        let width = self.width();
        if let Some(source) = self.as_cast(wide, Trunc).or(self.as_extension(wide).map(|_| wide)) {
            return Some(self.b.trunc(source, to));
        }
        if let Some(simpler) = (width <= 64).then(|| self.demanded(wide, low_bits(width))).flatten() {
            return Some(self.b.trunc(simpler, to));
        }
        (width > 1 && self.narrows(wide, DEPTH)).then(|| self.narrowed(wide))
    }

    /// Whether the low bits of a value can be computed from narrow values that exist already.
    fn narrows(&self, value: Value, depth: u32) -> bool {
        use BinaryOp::*;
        let operands: &[Value] = match self.op(value) {
            _ if self.is_free_to_narrow(value, self.node.ty) => return true,
            _ if depth == 0 || !self.is_last_use(value) => return false,
            Op::Binary { op: Add | Sub | Mul | And | Or | Xor, .. } => self.b.function.operands(value),
            Op::Binary { op: Shl, args: [_, amount] }
                if self.bits(amount).is_some_and(|amount| amount < self.width().into()) =>
            {
                self.b.function.operands(value)
            }
            Op::Select(_) => &self.b.function.operands(value)[1..],
            _ => return false,
        };
        operands.iter().all(|&operand| self.narrows(operand, depth - 1))
    }

    fn narrowed(&mut self, value: Value) -> Value {
        match self.op(value) {
            Op::Binary { op, args } => {
                let [x, y] = args.map(|arg| self.narrowed(arg));
                self.b.binary(op, x, y)
            }
            Op::Select([cond, then, otherwise]) => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.narrowed(arm));
                self.b.select(cond, then, otherwise)
            }
            _ => self.b.trunc(value, self.node.ty),
        }
    }

    fn extend(&mut self, narrow: Value, signed: bool) -> Option<Value> {
        let from = self.b.ty(narrow);
        let to = self.node.ty;
        if let Some((source, inner)) = self.as_extension(narrow).filter(|&(_, inner)| signed || !inner) {
            return Some(self.b.resize(source, to, inner));
        }
        if let Some(wide) = self.as_cast(narrow, Trunc) {
            let promised = self.flags(narrow).contains(if signed { Flags::NSW } else { Flags::NUW });
            if self.b.ty(wide).lane_bits() <= to.lane_bits() && (promised || self.fits(wide, signed, from)) {
                return Some(self.b.resize(wide, to, signed));
            }
            if !signed && self.b.ty(wide) == to && from.lane_bits() < 32 {
                return Some(self.b.and_with(wide, low_bits(from.lane_bits())));
            }
        }
        if !self.node.flags.contains(Flags::NNEG) && from.lane_bits() > 1 && self.is_non_negative(narrow) {
            if signed {
                return Some(self.b.build(Node::new(to, Op::Cast { op: ZExt, arg: narrow }).with(Flags::NNEG)));
            }
            self.promise(Flags::NNEG);
        }
        None
    }

    /// Converting a 64-bit integer is several times slower than a 32-bit one.
    fn convert_integer(&mut self, int: Value, signed: bool) -> Option<Value> {
        (self.b.ty(int).is_int() && self.b.ty(int).lane_bits() > 32).then_some(())?;
        let as_signed = [false, true]
            .into_iter()
            .find(|&as_signed| (signed || !as_signed) && self.fits(int, as_signed, Type::I32))?;
        let narrow = self.b.trunc(int, Type::I32);
        Some(self.b.cast(if as_signed { SiToFp } else { UiToFp }, narrow, self.node.ty))
    }

    /// One basic operation rounds the same through a format with more than twice the precision (Figueroa, "When is
    /// double rounding innocuous?").
    fn round_float(&mut self, wide: Value) -> Option<Value> {
        let to = self.node.ty;
        if let Some(source) = self.as_cast(wide, FpExt) {
            return (self.b.ty(source) == to || self.b.ty(source).lane_bits() != to.lane_bits())
                .then(|| self.b.resize_float(source, to));
        }
        let precision = |ty: Type| ty.float_kind().map(|kind| kind.fraction_bits() + 1);
        let innocuous = precision(self.b.ty(wide))? >= 2 * precision(to)? + 2 && to.element() != Type::BF16;
        let is_basic = match self.op(wide) {
            Op::Binary { op, .. } => op != BinaryOp::FDiv || to.element() == Type::F32,
            Op::Intrinsic { id, .. } => matches!(id, Intrinsic::Fabs | Intrinsic::MinNum | Intrinsic::MaxNum),
            op => matches!(op, Op::FNeg(_)),
        };
        (innocuous && is_basic && self.is_last_use(wide)).then_some(())?;
        let operands = smallvec::SmallVec::<[Value; 2]>::from_slice(self.b.function.operands(wide));
        let narrow: Option<smallvec::SmallVec<[Value; 2]>> =
            operands.iter().map(|&x| self.before_widening(x, to)).collect();
        let result = self.copy_of(wide, to, &narrow?);
        if self.b.function.block_of(result).is_some() && self.uses.of(result) == 0 {
            // What the wide operation promised of its range and allowed of its last bit is not so for this one.
            self.b.function[result].flags -= Flags::NINF | Flags::AFN;
            self.b.function.set_attachments(result, None);
        }
        Some(result)
    }

    /// The float of type `ty` that a wider one is exactly.
    pub(super) fn before_widening(&mut self, wide: Value, ty: Type) -> Option<Value> {
        if let Some(narrow) = self.as_cast(wide, FpExt) {
            return (self.b.ty(narrow) == ty).then_some(narrow);
        }
        let bits = self.bits(wide)?;
        let from = self.b.ty(wide).float_kind()?;
        let to = ty.float_kind()?;
        let rounded = fold::convert_float(from, to, bits);
        (fold::convert_float(to, from, rounded) == bits).then(|| self.b.constant(ty, rounded))
    }
}
