//! Operations on `float`. A division or a square root that gets here is allowed to be approximate.

use std::f32::consts::TAU;

use warpsmith_ir::{BinaryOp, Flags, FloatPredicate, Intrinsic, Value};

use super::Selector;
use super::writer::{SIGN, Writer};
use crate::isa::AluOp;
use crate::isa::AluOp::*;
use crate::machine::Operand;
use crate::processor::Generation;

impl Selector<'_> {
    pub(super) fn float_binary(&mut self, op: BinaryOp, args: [Value; 2]) -> Operand {
        let [a, b] = args.map(|arg| self.word(arg));
        let writer = &mut self.writer;
        match op {
            BinaryOp::FAdd => writer.float_add(a, b),
            BinaryOp::FSub => {
                let negated = writer.alu(Xor, [b, Operand::Literal(SIGN)]);
                writer.float_add(a, negated)
            }
            BinaryOp::FMul => writer.alu(FMul, [a, b]),
            BinaryOp::FDiv => {
                let reciprocal = match (b, writer.nearby(b)) {
                    (Operand::Literal(bits), _) => Operand::float(f32::from_bits(bits).recip()),
                    (_, Some((Sqrt, sources))) => writer.intern(InverseSqrt, sources),
                    _ => writer.alu(Reciprocal, [b]),
                };
                if a == Operand::FLOAT_ONE { reciprocal } else { writer.alu(FMul, [a, reciprocal]) }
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
        let is_inverted = pred >= Uno && pred != Une;
        let writer = &mut self.writer;
        let mut both = |join: AluOp, op: AluOp, first: [Operand; 2], second: [Operand; 2]| {
            let tests = [writer.alu(op, first), writer.alu(op, second)];
            writer.alu(join, tests)
        };
        let is_number = b.literal().is_some_and(|bits| !f32::from_bits(bits).is_nan());
        let mask = match if is_inverted { pred.inverse() } else { pred } {
            One => both(Or, FGt, [a, b], [b, a]),
            Ord => both(And, FEq, [a, a], if is_number { [a, a] } else { [b, b] }),
            Oeq => writer.alu(FEq, [a, b]),
            Une => writer.alu(FNe, [a, b]),
            Ogt => writer.alu(FGt, [a, b]),
            Oge => writer.alu(FGe, [a, b]),
            Olt => writer.alu(FGt, [b, a]),
            Ole => writer.alu(FGe, [b, a]),
            _ => Operand::ZERO,
        };
        if is_inverted { writer.alu(Not, [mask]) } else { mask }
    }

    pub(super) fn float_intrinsic(&mut self, id: Intrinsic, [a, b, c]: [Operand; 3]) -> Option<Operand> {
        use Intrinsic as I;
        let writer = &mut self.writer;
        Some(match id {
            I::Fma => writer.alu(Fma, [a, b, c]),
            I::MinNum | I::MinimumNum => writer.alu(FMin, [a, b]),
            I::MaxNum | I::MaximumNum => writer.alu(FMax, [a, b]),
            I::Floor => writer.alu(Floor, [a]),
            I::Ceil => writer.alu(Ceil, [a]),
            I::Trunc => writer.alu(Trunc, [a]),
            I::Rint | I::NearbyInt | I::RoundEven => writer.alu(RoundEven, [a]),
            I::Sqrt => writer.alu(Sqrt, [a]),
            I::Exp2 => writer.alu(Exp2, [a]),
            I::Log2 => writer.alu(Log2, [a]),
            I::Sin | I::Cos => {
                let turns = writer.alu(FMul, [a, Operand::float(TAU.recip())]);
                writer.math(if id == I::Sin { Sin } else { Cos }, turns)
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
