//! How far from zero a signed integer can be. Known bits say nothing of a small number that may be negative.

use warpsmith_ir::{BinaryOp, CastOp, Function, Intrinsic, Op, Value};

use super::{DEPTH, KnownBits};

impl KnownBits<'_> {
    /// No less than the absolute value of an integer of at most 64 bits.
    pub fn magnitude(&mut self, function: &Function, value: Value) -> u64 {
        self.magnitude_at(function, value, DEPTH)
    }

    fn magnitude_at(&mut self, function: &Function, value: Value, depth: u32) -> u64 {
        let value = function.resolve(value);
        if let Some(constant) = function.signed(value) {
            return constant.unsigned_abs();
        }
        let width = function.ty(value).lane_bits();
        if width > 64 {
            return u64::MAX;
        }
        let known = self.of(function, value);
        let greatest = if known.fits(width - 1) { known.max } else { 1 << (width - 1) };
        if depth == 0 || !function[value].op.is_instruction() {
            return greatest;
        }
        if let Some(known) = self.magnitudes.get(value) {
            return known;
        }
        let derived = self.derive_magnitude(function, value, depth - 1);
        // A bound that is too large says only that the result may have wrapped.
        let least = derived.map_or(greatest, |derived| derived.min(greatest));
        self.magnitudes.set(function, value, least);
        least
    }

    fn derive_magnitude(&mut self, function: &Function, value: Value, depth: u32) -> Option<u64> {
        let mut of = |value: Value| self.magnitude_at(function, value, depth);
        match function[value].op {
            Op::Binary { op, args } => self.exact_magnitude(function, op, args, depth),
            Op::Cast { op: CastOp::SExt | CastOp::Trunc, arg } => Some(of(arg)),
            Op::Select([_, a, b]) => Some(of(a).max(of(b))),
            Op::Intrinsic { id: Intrinsic::SMin | Intrinsic::SMax, .. } => {
                function.operands(value).iter().map(|&operand| of(operand)).max()
            }
            _ => None,
        }
    }

    /// The same for the result that an operation would have in unbounded integers.
    pub(super) fn exact_magnitude(
        &mut self,
        function: &Function,
        op: BinaryOp,
        [a, b]: [Value; 2],
        depth: u32,
    ) -> Option<u64> {
        let mut of = |value: Value| self.magnitude_at(function, value, depth);
        match (op, function.signed(function.resolve(b))) {
            (BinaryOp::Add | BinaryOp::Sub, _) => of(a).checked_add(of(b)),
            (BinaryOp::Mul, _) => of(a).checked_mul(of(b)),
            (BinaryOp::Shl, Some(amount @ 0..63)) => of(a).checked_mul(1 << amount),
            (BinaryOp::AShr, Some(amount @ 0..64)) => Some(of(a).div_ceil(1 << amount)),
            (BinaryOp::SDiv, Some(divisor @ 1..)) => Some(of(a) / divisor as u64),
            (BinaryOp::SRem, Some(divisor @ 1..)) => Some(divisor as u64 - 1),
            (BinaryOp::Xor, Some(-1)) => of(a).checked_add(1),
            _ => None,
        }
    }
}
