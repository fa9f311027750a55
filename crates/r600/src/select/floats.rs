//! Operations on `float`. A division or a square root that gets here is allowed to be approximate.

use std::f32::consts::TAU;

use super::writer::SIGN;
use super::*;
use crate::processor::Generation;

impl Selector<'_> {
    pub(super) fn float_binary(&mut self, op: BinaryOp, args: [Value; 2]) -> Operand {
        let [a, b] = args.map(|arg| self.word(arg));
        let w = &mut self.w;
        match op {
            BinaryOp::FAdd => w.float_add(a, b),
            BinaryOp::FSub => {
                let negated = w.alu(Xor, [b, Operand::Literal(SIGN)]);
                w.float_add(a, negated)
            }
            BinaryOp::FMul => w.alu(FMul, [a, b]),
            BinaryOp::FDiv => {
                let reciprocal = match (b, w.nearby(b)) {
                    (Operand::Literal(bits), _) => Operand::float(f32::from_bits(bits).recip()),
                    (_, Some((Sqrt, sources))) => w.intern(InverseSqrt, sources),
                    _ => w.alu(Reciprocal, [b]),
                };
                if a == Operand::FLOAT_ONE { reciprocal } else { w.alu(FMul, [a, reciprocal]) }
            }
            _ => unreachable!("`frem` has been expanded"),
        }
    }

    pub(super) fn compare_floats(&mut self, value: Value, pred: FloatPredicate, args: [Value; 2]) -> Operand {
        use FloatPredicate::*;
        let [a, b] = args.map(|arg| self.word(arg));
        // The hardware has the ordered comparisons and `une`. The others are their inverses.
        let pred = match pred {
            _ if !self.function[value].flags.contains(Flags::NNAN) => pred,
            One => Une,
            Ueq | Ugt | Uge | Ult | Ule => FloatPredicate::ALL[pred as usize - Uno as usize],
            _ => pred,
        };
        let (is_inverted, w) = (pred >= Uno && pred != Une, &mut self.w);
        let mut both = |join: AluOp, op: AluOp, first: [Operand; 2], second: [Operand; 2]| {
            let tests = [w.alu(op, first), w.alu(op, second)];
            w.alu(join, tests)
        };
        let is_number = b.literal().is_some_and(|bits| !f32::from_bits(bits).is_nan());
        let mask = match if is_inverted { pred.inverse() } else { pred } {
            One => both(Or, FGt, [a, b], [b, a]),
            Ord => both(And, FEq, [a, a], if is_number { [a, a] } else { [b, b] }),
            Oeq => w.alu(FEq, [a, b]),
            Une => w.alu(FNe, [a, b]),
            Ogt => w.alu(FGt, [a, b]),
            Oge => w.alu(FGe, [a, b]),
            Olt => w.alu(FGt, [b, a]),
            Ole => w.alu(FGe, [b, a]),
            _ => Operand::ZERO,
        };
        if is_inverted { w.alu(Not, [mask]) } else { mask }
    }

    pub(super) fn float_intrinsic(&mut self, id: Intrinsic, [a, b, c]: [Operand; 3]) -> Option<Operand> {
        use Intrinsic as I;
        let w = &mut self.w;
        Some(match id {
            I::Fma => w.alu(Fma, [a, b, c]),
            I::MinNum | I::MinimumNum => w.alu(FMin, [a, b]),
            I::MaxNum | I::MaximumNum => w.alu(FMax, [a, b]),
            I::Floor => w.alu(Floor, [a]),
            I::Ceil => w.alu(Ceil, [a]),
            I::Trunc => w.alu(Trunc, [a]),
            I::Rint | I::NearbyInt | I::RoundEven => w.alu(RoundEven, [a]),
            I::Sqrt => w.alu(Sqrt, [a]),
            I::Exp2 => w.alu(Exp2, [a]),
            I::Log2 => w.alu(Log2, [a]),
            I::Sin | I::Cos => {
                let turns = w.alu(FMul, [a, Operand::float(TAU.recip())]);
                w.math(if id == I::Sin { Sin } else { Cos }, turns)
            }
            _ => return None,
        })
    }
}

impl Writer {
    /// An operation on one float. An angle is in turns.
    pub fn math(&mut self, op: AluOp, operand: Operand) -> Operand {
        if !matches!(op, Sin | Cos) {
            return self.alu(op, [operand]);
        }
        // The hardware takes up to half a turn either way, and the first generation takes it in radians.
        let shifted = self.float_add(operand, Operand::float(0.5));
        let fraction = self.alu(Fract, [shifted]);
        let mut angle = self.alu(FAdd, [fraction, Operand::float(-0.5)]);
        if self.machine.processor.generation == Generation::R600 {
            angle = self.alu(FMul, [angle, Operand::float(TAU)]);
        }
        self.alu(op, [angle])
    }
}
