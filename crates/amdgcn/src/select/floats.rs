//! Floating-point arithmetic that is one instruction. Negations and magnitudes fold into their users as modifiers.

use warpsmith_ir::{BinaryOp, CastOp, Flags, Intrinsic, Op, Type, Value, fold};

use super::dwords::IntOp;
use super::operand::Operand;
use super::{Dwords, Selector};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;
use crate::machine::Dword;
use crate::processor::Features;

/// An instruction for each of `half`, `float`, `double`, and pairs of the first two.
type Family = [Opcode; 5];

const ADD: Family = [VAddF16, VAddF32, VAddF64, VPkAddF16, VPkAddF32];
const MULTIPLY: Family = [VMulF16, VMulF32, VMulF64, VPkMulF16, VPkMulF32];
const FMA: Family = [VFmaF16, VFmaF32, VFmaF64, VPkFmaF16, VPkFmaF32];
const MINIMUM: [Opcode; 4] = [VMinF16, VMinF32, VMinF64, VPkMinF16];
const MAXIMUM: [Opcode; 4] = [VMaxF16, VMaxF32, VMaxF64, VPkMaxF16];
const LDEXP: [Opcode; 2] = [VLdexpF32, VLdexpF64];

/// The index of a type in a [`Family`].
pub fn member(ty: Type) -> usize {
    ty.lane_bits() as usize / 32 + if ty.is_vector() { 3 } else { 0 }
}

impl Selector<'_> {
    /// A value without its negations and magnitudes, and the `neg` and `abs` modifiers that they come to.
    fn under_signs(&self, mut value: Value) -> (Value, bool, bool) {
        let mut neg = false;
        let mut abs = false;
        loop {
            value = match self.function[value].op {
                Op::FNeg(inner) => {
                    neg ^= !abs;
                    inner
                }
                Op::Intrinsic { id: Intrinsic::Fabs, .. } => {
                    abs = true;
                    self.function.operands(value)[0]
                }
                _ => return (value, neg, abs),
            };
        }
    }

    /// A float as an operand.
    pub(super) fn real(&mut self, value: Value) -> Operand {
        if self.ty(value).is_vector() {
            return self.packed(value);
        }
        let (value, neg, abs) = self.under_signs(value);
        let mut operand = Operand { neg, abs, ..self.pair(value).into() };
        if self.ty(value) == Type::F16
            && self.subtarget.has(Features::TRUE16)
            && let (dword, 1) = self.half(value)
            && self.is_vector(dword)
        {
            operand.dwords[0] = dword;
            operand.halves[0] = 1;
        }
        operand
    }

    /// Flips the sign of each lane with `Xor`, or clears it with `And`.
    pub(super) fn change_sign(&mut self, value: Value, op: IntOp) -> Dwords {
        let signs: u32 = match self.ty(value) {
            Type::F16 => 0x8000,
            Type::V2F16 => 0x8000_8000,
            _ => 0x8000_0000,
        };
        let mut dwords = self.row(value);
        let top = dwords.len() - 1;
        dwords[top] = self.int(op, dwords[top], if op == IntOp::And { !signs } else { signs });
        dwords
    }

    pub(super) fn float_binary(&mut self, value: Value, op: BinaryOp, args: [Value; 2]) -> Dwords {
        let ty = self.ty(value);
        let [a, b] = args.map(|arg| self.real(arg));
        let result = match op {
            BinaryOp::FAdd => self.add_floats(ty, a, b),
            BinaryOp::FSub => self.add_floats(ty, a, -b),
            BinaryOp::FMul if let Some(exponent) = self.chosen_exponent(args[1]) => {
                emit!(self, LDEXP[member(ty) - 1], a, exponent)
            }
            BinaryOp::FMul if let Some(exponent) = self.chosen_exponent(args[0]) => {
                emit!(self, LDEXP[member(ty) - 1], b, exponent)
            }
            BinaryOp::FMul => emit!(self, MULTIPLY[member(ty)], a, b),
            _ => self.divide(value, a, b),
        };
        result.row(2)
    }

    /// The exponent of a choice between two powers of two, where that takes fewer instructions than the choice.
    fn chosen_exponent(&mut self, factor: Value) -> Option<Dword> {
        let Op::Select([cond, then, otherwise]) = self.function[factor].op else { return None };
        let (fraction, bias) = match self.ty(factor) {
            Type::F32 => (23, 127),
            Type::F64 => (52, 1023),
            _ => return None,
        };
        let powers = [self.function.bits(then)?, self.function.bits(otherwise)?];
        let is_power = |bits: &u64| bits.trailing_zeros() >= fraction && (1..=2 * bias).contains(&(bits >> fraction));
        let exponents = powers.map(|bits| (bits >> fraction).wrapping_sub(bias) as u32);
        let literals = powers.iter().filter(|&&bits| !is_inline(bits as u32)).count();
        let is_cheaper = self.ty(factor) == Type::F64
            || exponents.into_iter().all(is_inline) && literals > self.subtarget.has(Features::VOP3_LITERAL).into();
        (powers.iter().all(is_power) && is_cheaper && self.is_foldable(factor))
            .then(|| self.pick(cond, exponents[0].into(), exponents[1].into()))
    }

    /// A `float` that is only an extended `half`, as an operand of `v_fma_mix_f32`. One with many uses is better extended
    /// once, since the plain instruction is shorter and can be half of a dual issue.
    fn unextended(&mut self, value: Value) -> Option<Operand> {
        let (value, neg, abs) = self.under_signs(value);
        let Op::Cast { op: CastOp::FpExt, arg } = self.function[value].op else { return None };
        let (dword, half) = (self.ty(arg) == Type::F16 && self.analyses.uses[value] <= 2).then(|| self.half(arg))?;
        dword.reg().map(|_| Operand { neg, abs, halves: [half, 1], ..dword.into() })
    }

    fn mixed_fma(&mut self, args: [Value; 3]) -> Option<Operand> {
        let halves = args.map(|arg| self.unextended(arg));
        if halves == [None; 3] || !self.subtarget.has_instruction(VFmaMixF32) {
            return None;
        }
        let operands = [0, 1, 2]
            .map(|index| halves[index].unwrap_or_else(|| Operand { halves: [0; 2], ..self.real(args[index]) }));
        Some(self.alu(VFmaMixF32, &operands))
    }

    /// A subtraction has a short form, where an addition with a modifier has none.
    pub(super) fn add_floats(&mut self, ty: Type, a: Operand, b: Operand) -> Operand {
        match ty {
            Type::F32 if b.neg && !a.neg => emit!(self, VSubF32, a, -b),
            Type::F32 if a.neg && !b.neg => emit!(self, VSubF32, b, -a),
            _ => emit!(self, ADD[member(ty)], a, b),
        }
    }

    pub(super) fn fma(&mut self, ty: Type, mut operands: [Operand; 3]) -> Operand {
        let is_literal = |operand: &Operand| operand.dword().constant().is_some_and(|bits| !is_inline(bits));
        if is_literal(&operands[0]) {
            operands.swap(0, 1);
        }
        let [a, b, c] = operands;
        let is_plain = ty == Type::F32
            && self.subtarget.has_instruction(VFmaakF32)
            && !self.subtarget.has(Features::VOP3_LITERAL)
            && operands.iter().all(|operand| !operand.neg && !operand.abs);
        // On GFX9, only these two forms take a literal.
        match operands.map(|operand| self.is_vector(operand.dword())) {
            [true, true, _] if is_plain && is_literal(&c) => emit!(self, VFmaakF32, a, b, c),
            [true, _, true] if is_plain && is_literal(&b) => emit!(self, VFmamkF32, a, b, c),
            _ => self.alu(FMA[member(ty)], &operands),
        }
    }

    /// Whether a value cannot be a signalling NaN, which `v_min` and `v_max` would not pass over.
    fn is_quiet(&self, mut value: Value) -> bool {
        use Intrinsic::*;
        for _ in 0..4 {
            let node = &self.function[value];
            value = match node.op {
                _ if node.flags.contains(Flags::NNAN) => return true,
                Op::FNeg(inner) => inner,
                Op::Intrinsic { id: Fabs | CopySign, .. } => self.function.operands(value)[0],
                Op::Binary { .. } | Op::Intrinsic { .. } | Op::Zero => return true,
                Op::Cast { op, .. } => return op != CastOp::Bitcast,
                Op::Scalar(bits) => {
                    let kind = node.ty.float_kind().expect("the operand is a float");
                    return fold::compare_floats(kind, bits.get().into(), bits.get().into()).is_some();
                }
                _ => return false,
            };
        }
        false
    }

    pub(super) fn float_intrinsic(&mut self, value: Value, id: Intrinsic, args: &[Value]) -> Option<Dwords> {
        use Intrinsic::*;
        let ty = self.ty(args[0]);
        let x = self.real(args[0]);
        let unary = |this: &mut Self, family: [Opcode; 3]| emit!(this, family[member(ty)], x);
        let result = match id {
            Fabs => return Some(self.change_sign(args[0], IntOp::And)),
            CopySign => {
                let mut dwords = self.row(args[0]);
                let signs = self.row(args[1]);
                let top = dwords.len() - 1;
                dwords[top] = self.blend(if ty == Type::F16 { 0x7FFF } else { u32::MAX >> 1 }, dwords[top], signs[top]);
                return Some(dwords);
            }
            Fma | FMulAdd
                if ty == Type::F32
                    && let Some(sum) = self.mixed_fma([args[0], args[1], args[2]]) =>
            {
                sum
            }
            Fma | FMulAdd => {
                let operands = [x, self.real(args[1]), self.real(args[2])];
                self.fma(ty, operands)
            }
            MinNum | MaxNum | MinimumNum | MaximumNum => {
                let has_nans = !self.function[value].flags.contains(Flags::NNAN);
                let operands = [args[0], args[1]].map(|arg| match self.real(arg) {
                    operand if has_nans && !self.is_quiet(arg) => emit!(self, MAXIMUM[member(ty)], operand, operand),
                    operand => operand,
                });
                self.alu(if matches!(id, MinNum | MinimumNum) { MINIMUM } else { MAXIMUM }[member(ty)], &operands)
            }
            Canonicalize => emit!(self, MAXIMUM[member(ty)], x, x),
            Floor => unary(self, [VFloorF16, VFloorF32, VFloorF64]),
            Ceil => unary(self, [VCeilF16, VCeilF32, VCeilF64]),
            Trunc => unary(self, [VTruncF16, VTruncF32, VTruncF64]),
            Rint | NearbyInt | RoundEven => unary(self, [VRndneF16, VRndneF32, VRndneF64]),
            IsFpClass => {
                let classes = self.dword(args[1]).constant()? & 0x3FF;
                emit!(self, [VCmpClassF16, VCmpClassF32, VCmpClassF64][member(ty)], x, classes)
            }
            Ldexp => emit!(self, LDEXP[member(ty) - 1], x, self.dword(args[1])),
            Frexp => {
                let mut dwords = unary(self, [VFrexpMantF16, VFrexpMantF32, VFrexpMantF64]).row(member(ty));
                dwords.push(unary(self, [VFrexpExpI16F16, VFrexpExpI32F32, VFrexpExpI32F64]).dword());
                return Some(dwords);
            }
            FpToSiSat | FpToUiSat => return Some(self.float_to_integer(value, args[0], id == FpToSiSat)),
            _ => self.function_of(value, id, x)?,
        };
        Some(result.row(2))
    }

    /// In each lane, `then` where the mask holds and `otherwise` elsewhere.
    pub(super) fn pick_real(
        &mut self,
        mask: Operand,
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
    ) -> Operand {
        emit!(self, VCndmaskB32, otherwise.into(), then.into(), mask)
    }

    /// An operand with its modifiers applied, for the instructions that take none.
    pub(super) fn unmodified(&mut self, operand: Operand, ty: Type) -> Operand {
        let mut dwords = operand.dwords;
        let top = member(ty) / 2;
        let sign = Dword::Constant(1 << 31);
        dwords[top] = self.int(IntOp::And, dwords[top], if operand.abs { u32::MAX >> 1 } else { u32::MAX });
        dwords[top] = self.int(IntOp::Xor, dwords[top], if operand.neg { sign } else { Dword::ZERO });
        dwords.into()
    }
}
