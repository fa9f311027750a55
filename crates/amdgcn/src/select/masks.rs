//! Truth values: comparisons, logic on lane masks, and choices between two values.
//!
//! Every `i1` is a mask. A uniform one that is only tested never becomes one: its users look through it, and compare
//! again into SCC.

use warpsmith_ir::{BinaryOp, FloatPredicate, IntPredicate, Op, Type, Value};

use super::alu::pair_of;
use super::operand::Operand;
use super::{Dwords, Pair, Selector};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::isa::forms::{float_predicate, integer_predicate, scalar_predicate};
use crate::machine::{Dword, Mods, Physical, Test};

const NONE: Pair = [Dword::ZERO; 2];
const ALL: Pair = [Dword::ONES; 2];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Logic {
    And,
    Or,
    Xor,
    /// With the second operand inverted.
    AndNot,
    OrNot,
}

/// An integer comparison, in dwords.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub pred: IntPredicate,
    pub operands: [Pair; 2],
    /// 16, 32 or 64.
    pub bits: u32,
}

impl Selector<'_> {
    /// Of the instructions for masks of 32 and 64 lanes, the one that fits.
    pub(super) fn for_masks(&self, both: [Opcode; 2]) -> Opcode {
        both[self.subtarget.mask_dwords() - 1]
    }

    pub(super) fn logic_opcode(&self, op: Logic) -> Opcode {
        self.for_masks(match op {
            Logic::And => [SAndB32, SAndB64],
            Logic::Or => [SOrB32, SOrB64],
            Logic::Xor => [SXorB32, SXorB64],
            Logic::AndNot => [SAndNot1B32, SAndNot1B64],
            Logic::OrNot => [SOrNot1B32, SOrNot1B64],
        })
    }

    pub(super) fn logic(&mut self, op: Logic, a: Pair, b: Pair) -> Pair {
        use Logic::*;
        let truth = |mask: Pair| match mask[0] {
            Dword::Virtual(_) | Dword::Physical(_) => None,
            dword => Some(dword == Dword::ONES),
        };
        match (op, truth(a), truth(b)) {
            (And | Or | Xor, Some(_), None) => self.logic(op, b, a),
            (And | OrNot, _, Some(true)) | (Or | Xor | AndNot, _, Some(false)) => a,
            (And, _, Some(false)) | (AndNot, _, Some(true)) | (AndNot, Some(false), _) => NONE,
            (Or, _, Some(true)) | (OrNot, _, Some(false)) | (OrNot, Some(true), _) => ALL,
            (Xor, Some(holds), Some(true)) => {
                if holds {
                    NONE
                } else {
                    ALL
                }
            }
            _ => emit!(self, self.logic_opcode(op), a, b).dwords,
        }
    }

    /// In each lane, the bit of `then` where `cond` holds and of `otherwise` elsewhere.
    pub(super) fn blend_masks(&mut self, cond: Pair, then: Pair, otherwise: Pair) -> Pair {
        match (then[0], otherwise[0]) {
            (Dword::Undefined, _) => otherwise,
            (_, Dword::Undefined) => then,
            (Dword::ONES, _) => self.logic(Logic::Or, cond, otherwise),
            (_, Dword::ONES) => self.logic(Logic::OrNot, then, cond),
            _ => {
                let parts = [self.logic(Logic::And, then, cond), self.logic(Logic::AndNot, otherwise, cond)];
                self.logic(Logic::Or, parts[0], parts[1])
            }
        }
    }

    /// The value that this one is the inverse of.
    pub(super) fn inverse_of(&self, cond: Value) -> Option<Value> {
        match self.function[cond].op {
            Op::Binary { op: BinaryOp::Xor, args: [other, ones] } if self.function.bits(ones) == Some(1) => Some(other),
            _ => None,
        }
    }

    pub(super) fn mask_binary(&mut self, value: Value, op: BinaryOp, mut args: [Value; 2]) -> Pair {
        let is_comparison = |value: Value| matches!(self.function[value].op, Op::ICmp { .. } | Op::FCmp { .. });
        if let Some(inner) = self.inverse_of(value).filter(|&inner| self.is_foldable(inner) && is_comparison(inner)) {
            return self.comparison(inner, true);
        }
        let inverted =
            |value: Value| self.inverse_of(value).filter(|&inner| self.is_here(value) && self.analyses.uses[inner] > 1);
        if inverted(args[0]).is_some() {
            args.reverse();
        }
        let (op, second) = match (op, inverted(args[1])) {
            (BinaryOp::And, Some(inner)) => (Logic::AndNot, inner),
            (BinaryOp::Or, Some(inner)) => (Logic::OrNot, inner),
            (BinaryOp::And, _) => (Logic::And, args[1]),
            (BinaryOp::Or, _) => (Logic::Or, args[1]),
            _ => (Logic::Xor, args[1]),
        };
        let [a, b] = [args[0], second].map(|mask| self.pair(mask));
        self.logic(op, a, b)
    }

    pub(super) fn integer_comparison(&mut self, pred: IntPredicate, args: [Value; 2]) -> Comparison {
        let width = self.width(args[0]);
        let rows = args.map(|arg| self.pair(arg));
        if width == 16 && !self.are_scalar(&[rows[0][0], rows[1][0]]) {
            return Comparison { pred, operands: rows, bits: 16 };
        }
        let is_signed = |this: &Self| rows.iter().all(|row| this.range(row[0]).signed <= width);
        let signed = pred.is_signed() || (2..32).contains(&width) && is_signed(self);
        let operands = args.map(|arg| pair_of(&self.extended(arg, signed, width.div_ceil(32) as usize)));
        match operands {
            _ if width <= 32 || operands.iter().all(|&pair| self.is_sign_extended(pair)) => {
                Comparison { pred, operands, bits: 32 }
            }
            [[_, Dword::ZERO], [_, Dword::ZERO]] => Comparison { pred: pred.unsigned(), operands, bits: 32 },
            // The low dword decides nothing against a multiple of 2^32.
            [[_, a], [Dword::ZERO, b]] if matches!(pred.unsigned(), IntPredicate::Ult | IntPredicate::Uge) => {
                Comparison { pred, operands: [[a; 2], [b; 2]], bits: 32 }
            }
            _ => Comparison { pred, operands, bits: 64 },
        }
    }

    /// Sets SCC, if the scalar unit can do the comparison.
    fn compare_scalars(&mut self, Comparison { pred, operands, bits }: Comparison) -> bool {
        let op = match bits {
            32 if self.are_scalar(&operands.map(|pair| pair[0])) => {
                if pred.is_signed() {
                    SCmpI32
                } else {
                    SCmpU32
                }
            }
            64 if self.are_scalar(operands.as_flattened()) && pred.is_equality() => SCmpU64,
            _ => return false,
        };
        self.alu_for_scc(op, Mods::from(scalar_predicate(pred)), &operands.map(Operand::from));
        true
    }

    /// The mask has zeros for the lanes that are not running.
    pub(super) fn compare_vectors(&mut self, Comparison { pred, operands, bits }: Comparison) -> Pair {
        let [unsigned, signed] = [[VCmpU16, VCmpI16], [VCmpU32, VCmpI32], [VCmpU64, VCmpI64]][bits as usize / 32];
        let op = if pred.is_signed() { signed } else { unsigned };
        self.alu_with(op, Mods::from(integer_predicate(pred)), &operands.map(Operand::from))[0].dwords
    }

    pub(super) fn compare(&mut self, comparison: Comparison) -> Pair {
        // A waterfall loop compares the dwords of a descriptor that are uniform with themselves.
        if comparison.pred == IntPredicate::Eq && comparison.operands[0] == comparison.operands[1] {
            return ALL;
        }
        if self.compare_scalars(comparison) { self.mask_of_scc() } else { self.compare_vectors(comparison) }
    }

    pub(super) fn compare_floats(&mut self, pred: FloatPredicate, ty: Type, operands: [Operand; 2]) -> Operand {
        // RDNA4 has no instructions for these two.
        if let FloatPredicate::False | FloatPredicate::True = pred {
            let pred = if pred == FloatPredicate::True { IntPredicate::Eq } else { IntPredicate::Ne };
            let zeros = [NONE; 2];
            return self.compare_vectors(Comparison { pred, operands: zeros, bits: 32 }).into();
        }
        let op = [VCmpF16, VCmpF32, VCmpF64][ty.lane_bits() as usize / 32];
        self.alu_with(op, Mods::from(float_predicate(pred)), &operands)[0]
    }

    pub(super) fn comparison(&mut self, value: Value, inverted: bool) -> Pair {
        match self.function[value].op {
            Op::ICmp { pred, args } => {
                let comparison = self.integer_comparison(if inverted { pred.inverse() } else { pred }, args);
                self.compare(comparison)
            }
            Op::FCmp { pred, args } => {
                let operands = args.map(|arg| self.real(arg));
                self.compare_floats(if inverted { pred.inverse() } else { pred }, self.ty(args[0]), operands).dwords
            }
            _ => unreachable!("only comparisons come here"),
        }
    }

    pub(super) fn mask_of_scc(&mut self) -> Pair {
        emit!(self, self.for_masks([SCselectB32, SCselectB64]), ALL, NONE).dwords
    }

    /// Puts a uniform condition in SCC, and says which state of SCC means that it holds.
    pub(super) fn test(&mut self, cond: Value) -> Test {
        let (tested, holds) = self.inverse_of(cond).map_or((cond, Test::SccSet), |inner| (inner, Test::SccClear));
        if let Op::ICmp { pred, args } = self.function[tested].op
            && (self.is_here(tested) || args.iter().any(|&arg| self.function[arg].op.is_constant()))
        {
            let comparison = self.integer_comparison(pred, args);
            if self.compare_scalars(comparison) {
                return holds;
            }
        }
        let operands = [self.pair(tested).into(), Physical::EXEC.pair().into()];
        self.alu_for_scc(self.logic_opcode(Logic::And), Mods::default(), &operands);
        holds
    }

    /// An `i1` as a dword of 0 or 1.
    pub(super) fn bit(&mut self, cond: Value) -> Dword {
        let bit = self.pick(cond, 1.into(), Dword::ZERO);
        let mask = self.pair(cond);
        self.in_block.masks_of_bits.insert(bit, mask);
        bit
    }

    /// The lowest bit of a dword, as a mask.
    pub(super) fn mask_of_bit(&mut self, dword: Dword) -> Pair {
        match dword {
            Dword::Constant(bits) => [Dword::Constant((bits & 1).wrapping_neg()); 2],
            _ if let Some(&mask) = self.in_block.masks_of_bits.get(&dword) => mask,
            _ => {
                let bit = self.extend_dword(dword, 1, false);
                self.compare(Comparison { pred: IntPredicate::Ne, operands: [[bit; 2], NONE], bits: 32 })
            }
        }
    }

    pub(super) fn pick(&mut self, cond: Value, then: Dword, otherwise: Dword) -> Dword {
        self.pick_rows(cond, &[then], &[otherwise])[0]
    }

    fn pick_rows(&mut self, cond: Value, then: &[Dword], otherwise: &[Dword]) -> Dwords {
        if let Some(inner) = self.inverse_of(cond) {
            return self.pick_rows(inner, otherwise, then);
        }
        let mask = self.pair(cond);
        if let Dword::Constant(bits) = mask[0] {
            return if bits == 0 { otherwise } else { then }.into();
        }
        let is_scalar =
            !self.analyses.uniformity.is_divergent(cond) && self.are_scalar(then) && self.are_scalar(otherwise);
        let test = is_scalar.then(|| self.test(cond));
        let choose = |(&then, &otherwise): (&Dword, &Dword)| {
            let chosen = match (then, otherwise, test) {
                _ if then == otherwise => return then,
                (Dword::Undefined, only, _) | (only, Dword::Undefined, _) => return only,
                (_, _, Some(Test::SccSet)) => emit!(self, SCselectB32, then, otherwise),
                (_, _, Some(_)) => emit!(self, SCselectB32, otherwise, then),
                (_, _, None) => emit!(self, VCndmaskB32, otherwise, then, mask),
            };
            self.set_range(chosen.dword(), self.range(then).either(self.range(otherwise)))
        };
        then.iter().zip(otherwise).map(choose).collect()
    }

    pub(super) fn choose(&mut self, [cond, then, otherwise]: [Value; 3]) -> Dwords {
        if self.ty(then) == Type::I1 {
            let [cond, then, otherwise] = [cond, then, otherwise].map(|mask| self.pair(mask));
            return self.blend_masks(cond, then, otherwise).into_iter().collect();
        }
        if self.ty(then) == Type::F32 {
            let arms = [otherwise, then].map(|arm| self.real(arm));
            if arms.iter().any(|arm| (arm.neg || arm.abs) && self.is_vector(arm.dword())) {
                return emit!(self, VCndmaskB32, arms[0], arms[1], self.pair(cond)).row(1);
            }
        }
        let [then, otherwise] = [then, otherwise].map(|arm| self.row(arm));
        self.pick_rows(cond, &then, &otherwise)
    }
}
