//! Division, square roots, exponentials and logarithms, from the hardware's approximations.
//!
//! Those are within 1 ulp for `float`, and take and give no denormals. So an exact result needs refining, and any result
//! needs scaling where denormals are kept.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_10, LOG2_E, LOG10_2};

use warpsmith_ir::FloatPredicate::*;
use warpsmith_ir::{Flags, FloatPredicate, Function, Intrinsic, KnownKind, Module, Op, Type, Value};

use super::Selector;
use super::dwords::IntOp;
use super::operand::Operand;
use crate::denormals::Denormals;
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::machine::{Dword, Mods};
use crate::processor::Features;

/// The classes of the zeros and of positive infinity, which are their own square roots.
const OWN_ROOTS: u32 = 0x260;
/// The field of the mode register that says whether `float` denormals are kept.
const DENORMAL_MODE: i32 = 1 | 4 << 6 | 1 << 11;

/// The error that an instruction's `!fpmath` allows, in ulp.
pub fn allowed_error(module: &Module, function: &Function, value: Value) -> f32 {
    let metadata = &module.metadata;
    let node = metadata.attached(function.attachments(value), KnownKind::FpMath);
    node.and_then(|node| module.metadata_number(metadata.item(node, 0)?))
        .map_or(0.0, |bits| f32::from_bits(bits as u32))
}

/// A number as the nearest float, and the nearest to what that leaves.
fn split(number: f64) -> [f32; 2] {
    [number as f32, (number - f64::from(number as f32)) as f32]
}

impl Selector<'_> {
    fn may_approximate(&self, value: Value) -> bool {
        self.context.float_flags(&self.function[value]).contains(Flags::AFN)
    }

    fn keeps_denormals(&self) -> bool {
        !self.context.float_mode.flush_f32
    }

    fn fma_of(&mut self, ty: Type, a: impl Into<Operand>, b: impl Into<Operand>, c: impl Into<Operand>) -> Operand {
        self.fma(ty, [a.into(), b.into(), c.into()])
    }

    fn holds(&mut self, a: Operand, pred: FloatPredicate, b: f32) -> Operand {
        self.compare_floats(pred, Type::F32, [a, b.into()])
    }

    pub(super) fn divide(&mut self, value: Value, x: Operand, y: Operand) -> Operand {
        let ty = self.ty(value);
        let error = allowed_error(self.module, self.function, value);
        let is_reciprocal = x == Operand { dwords: [1f32.to_bits().into(), x.dwords[1]], neg: false, ..x };
        match ty {
            Type::F16 => self.divide_halves(value, x, y),
            Type::F64 if self.may_approximate(value) => {
                let reciprocal = self.refined_reciprocal(ty, y);
                let quotient = emit!(self, VMulF64, x, reciprocal);
                let residual = self.fma_of(ty, -y, quotient, x);
                self.fma_of(ty, residual, reciprocal, quotient)
            }
            Type::F64 => self.divide_exactly(ty, x, y),
            _ if is_reciprocal && let Some(square) = self.under_loose_root(value, error) => {
                match self.may_approximate(value) {
                    true => emit!(self, VRsqF32, square),
                    false => self.root(VRsqF32, square, 16),
                }
            }
            _ if self.may_approximate(value) || is_reciprocal && error >= 1.0 && !self.keeps_denormals() => {
                let reciprocal = emit!(self, VRcpF32, y);
                if is_reciprocal { reciprocal } else { emit!(self, VMulF32, x, reciprocal) }
            }
            _ if error >= 2.5 && !self.keeps_denormals() => self.divide_fast(x, y),
            // The fractions have no denormals, and their quotient cannot overflow.
            _ if error >= if is_reciprocal { 1.0 } else { 2.0 } => {
                let fraction = emit!(self, VFrexpMantF32, y);
                let exponent = emit!(self, VFrexpExpI32F32, y).dword();
                let mut quotient = emit!(self, VRcpF32, fraction);
                let mut scale = Dword::ZERO;
                if !is_reciprocal {
                    quotient = emit!(self, VMulF32, emit!(self, VFrexpMantF32, x), quotient);
                    scale = emit!(self, VFrexpExpI32F32, x).dword();
                }
                emit!(self, VLdexpF32, quotient, self.int(IntOp::Sub, scale, exponent))
            }
            _ => self.divide_exactly(ty, x, y),
        }
    }

    /// Only where a reciprocal is allowed. The instructions for `half` are within 0.51 ulp, and keep denormals.
    fn divide_halves(&mut self, value: Value, x: Operand, y: Operand) -> Operand {
        const ONE: u64 = 0x3C00;
        if self.function.bits(self.function.operands(value)[0]) != Some(ONE) {
            return emit!(self, VMulF16, x, emit!(self, VRcpF16, y));
        }
        match self.under_loose_root(value, 0.0) {
            Some(square) => emit!(self, VRsqF16, square),
            None => emit!(self, VRcpF16, y),
        }
    }

    /// In `float`, a `half` is never denormal, and a product has bits to spare.
    fn function_of_half(&mut self, id: Intrinsic, x: Operand) -> Option<Operand> {
        use Intrinsic::*;
        let single = match id {
            Sqrt => return Some(emit!(self, VSqrtF16, x)),
            Exp2 => return Some(emit!(self, VExpF16, x)),
            Log2 => return Some(emit!(self, VLogF16, x)),
            Exp | Exp10 => {
                let factor = if id == Exp { LOG2_E } else { LOG2_10 };
                emit!(self, VExpF32, emit!(self, VMulF32, emit!(self, VCvtF32F16, x), factor as f32))
            }
            Log | Log10 => {
                let factor = if id == Log { LN_2 } else { LOG10_2 };
                emit!(self, VMulF32, emit!(self, VLogF32, emit!(self, VCvtF32F16, x)), factor as f32)
            }
            _ => return None,
        };
        Some(emit!(self, VCvtF16F32, single))
    }

    /// Within 2.5 ulp, without denormals. A huge divisor is scaled down, or its reciprocal would be one.
    pub(super) fn divide_fast(&mut self, x: Operand, y: Operand) -> Operand {
        let is_huge = self.holds(y.magnitude(), Ogt, 2f32.powi(96));
        let scale = self.pick_real(is_huge, 2f32.powi(-32), 1f32);
        let reciprocal = emit!(self, VRcpF32, emit!(self, VMulF32, y, scale));
        emit!(self, VMulF32, scale, emit!(self, VMulF32, x, reciprocal))
    }

    /// Newton's iteration doubles the correct bits each time.
    fn refined_reciprocal(&mut self, ty: Type, y: Operand) -> Operand {
        let (op, one, rounds) = if ty == Type::F64 { (VRcpF64, 1f64.into(), 2) } else { (VRcpF32, 1f32.into(), 1) };
        (0..rounds).fold(emit!(self, op, y), |reciprocal, _| {
            let error = self.fma(ty, [-y, reciprocal, one]);
            self.fma_of(ty, error, reciprocal, reciprocal)
        })
    }

    /// The sequence that `v_div_scale`, `v_div_fmas` and `v_div_fixup` were made for.
    fn divide_exactly(&mut self, ty: Type, x: Operand, y: Operand) -> Operand {
        let [scale, multiply, last_step, fixup] = match ty {
            Type::F64 => [VDivScaleF64, VMulF64, VDivFmasF64, VDivFixupF64],
            _ => [VDivScaleF32, VMulF32, VDivFmasF32, VDivFixupF32],
        };
        let [x, y] = [x, y].map(|operand| self.for_scaling(operand, ty));
        let divisor = emit!(self, scale, y, y, x);
        let [dividend, was_scaled] = self.alu_with(scale, Mods::default(), &[x, y, x]);
        // The residuals can be denormal.
        let usual_mode = if ty == Type::F32 { self.start_keeping_denormals() } else { None };
        let reciprocal = self.refined_reciprocal(ty, divisor);
        let mut quotient = emit!(self, multiply, dividend, reciprocal);
        let mut residual = self.fma_of(ty, -divisor, quotient, dividend);
        if ty == Type::F32 {
            quotient = self.fma_of(ty, residual, reciprocal, quotient);
            residual = self.fma_of(ty, -divisor, quotient, dividend);
        }
        if let Some(mode) = usual_mode {
            self.set_hardware_register(DENORMAL_MODE, mode);
        }
        emit!(self, fixup, emit!(self, last_step, residual, reciprocal, quotient, was_scaled), y, x)
    }

    /// `v_div_scale` has no room for the `abs` modifier, and its first operand must be the same as one of the others.
    pub(super) fn for_scaling(&mut self, operand: Operand, ty: Type) -> Operand {
        let mut operand = if operand.abs { self.unmodified(operand, ty) } else { operand };
        let dwords = &mut operand.dwords[..ty.lane_bits() as usize / 32];
        if !dwords.last().and_then(|top| top.constant()).is_some_and(|top| top == 1f32.to_bits() && ty == Type::F32) {
            self.move_to_vectors(dwords);
        }
        operand
    }

    /// Returns the mode to go back to, if the function does not always keep `float` denormals.
    fn start_keeping_denormals(&mut self) -> Option<Dword> {
        let usual = match Denormals::of_float(self.context.prototype) {
            Denormals::KEPT => return None,
            mode if mode.is_dynamic => self.control(SGetregB32, DENORMAL_MODE)[0],
            mode => mode.field().into(),
        };
        self.set_hardware_register(DENORMAL_MODE, Denormals::KEPT.field().into());
        Some(usual)
    }

    pub(super) fn function_of(&mut self, value: Value, id: Intrinsic, x: Operand) -> Option<Operand> {
        use Intrinsic::*;
        Some(match id {
            _ if self.ty(value) == Type::F16 => self.function_of_half(id, x)?,
            Sqrt if self.ty(value) == Type::F64 => self.double_square_root(x),
            Sqrt if self.may_approximate(value) => emit!(self, VSqrtF32, x),
            Sqrt if allowed_error(self.module, self.function, value) < 1.0 => self.exact_square_root(x),
            Sqrt => self.root(VSqrtF32, x, -16),
            Exp2 if !self.keeps_denormals() => emit!(self, VExpF32, x),
            Exp2 => {
                let is_tiny = self.holds(x, Olt, -126.0);
                let raised = emit!(self, VAddF32, x, self.pick_real(is_tiny, 64f32, 0));
                emit!(self, VLdexpF32, emit!(self, VExpF32, raised), self.pick_real(is_tiny, -64i32 as u32, 0))
            }
            Exp => self.exponential(x, LOG2_E),
            Exp10 => self.exponential(x, LOG2_10),
            Log2 => self.logarithm(x, 1.0),
            Log => self.logarithm(x, LN_2),
            Log10 => self.logarithm(x, LOG10_2),
            // The hardware's angles are in turns.
            Sin | Cos => {
                let mut turns = emit!(self, VMulF32, x, (FRAC_1_PI / 2.0) as f32);
                if !self.subtarget.has(Features::FULL_RANGE_TRIG) {
                    turns = emit!(self, VFractF32, turns);
                }
                emit!(self, if id == Sin { VSinF32 } else { VCosF32 }, turns)
            }
            _ => return None,
        })
    }

    /// What a divisor is the square root of, if the two may be contracted into one approximation.
    fn under_loose_root(&mut self, division: Value, error: f32) -> Option<Operand> {
        let function = self.function;
        let root = self.function.operands(division)[1];
        let is_loose = |value: Value, error: f32| {
            self.may_approximate(value) || error >= 1.0 && function[value].flags.contains(Flags::CONTRACT)
        };
        let can = matches!(function[root].op, Op::Intrinsic { id: Intrinsic::Sqrt, .. })
            && self.analyses.uses[root] == 1
            && is_loose(division, error)
            && is_loose(root, allowed_error(self.module, function, root));
        can.then(|| self.real(function.operands(root)[0]))
    }

    /// A square root or its reciprocal, whose exponent must change by `correction` if the operand was scaled.
    fn root(&mut self, op: Opcode, x: Operand, correction: i32) -> Operand {
        let (x, was_scaled) = self.scale_denormal(x);
        let root = emit!(self, op, x);
        was_scaled.map_or(root, |mask| emit!(self, VLdexpF32, root, self.pick_real(mask, correction as u32, 0)))
    }

    /// Multiplies a denormal by 2^32, and says in which lanes it did.
    fn scale_denormal(&mut self, x: Operand) -> (Operand, Option<Operand>) {
        if !self.keeps_denormals() {
            return (x, None);
        }
        let is_denormal = self.holds(x, Olt, f32::MIN_POSITIVE);
        (emit!(self, VLdexpF32, x, self.pick_real(is_denormal, 32, 0)), Some(is_denormal))
    }

    /// The approximation or one of its neighbours is right, and the signs of their residuals say which.
    fn exact_square_root(&mut self, x: Operand) -> Operand {
        let is_tiny = self.holds(x, Olt, 2f32.powi(-96));
        let x = emit!(self, VLdexpF32, x, self.pick_real(is_tiny, 32, 0));
        let root = if self.keeps_denormals() {
            let near = emit!(self, VSqrtF32, x);
            [(u32::MAX, Ole), (1, Ogt)].into_iter().fold(near, |root, (step, pred)| {
                let neighbour = Operand::from(self.int(IntOp::Add, near.dword(), step));
                let residual = self.fma_of(Type::F32, -neighbour, near, x);
                let is_better = self.holds(residual, pred, 0.0);
                self.pick_real(is_better, neighbour, root)
            })
        } else {
            self.refined_root(Type::F32, x)
        };
        let root = emit!(self, VLdexpF32, root, self.pick_real(is_tiny, -16i32 as u32, 0));
        let is_own_root = emit!(self, VCmpClassF32, x, OWN_ROOTS);
        self.pick_real(is_own_root, x, root)
    }

    /// Goldschmidt's iteration on the reciprocal root, then corrections by the exact residual.
    fn refined_root(&mut self, ty: Type, x: Operand) -> Operand {
        let (estimate, multiply, half, corrections) = match ty {
            Type::F64 => (VRsqF64, VMulF64, Operand::from(0.5f64), 2),
            _ => (VRsqF32, VMulF32, 0.5f32.into(), 1),
        };
        let reciprocal = emit!(self, estimate, x);
        let root = emit!(self, multiply, x, reciprocal);
        let half_reciprocal = emit!(self, multiply, reciprocal, half);
        let error = self.fma_of(ty, -half_reciprocal, root, half);
        let [root, half_reciprocal] = [root, half_reciprocal].map(|term| self.fma_of(ty, term, error, term));
        (0..corrections).fold(root, |root, _| {
            let residual = self.fma_of(ty, -root, root, x);
            self.fma_of(ty, residual, half_reciprocal, root)
        })
    }

    fn double_square_root(&mut self, x: Operand) -> Operand {
        let is_tiny = self.compare_floats(Olt, Type::F64, [x, 2f64.powi(-767).into()]);
        let x = emit!(self, VLdexpF64, x, self.pick_real(is_tiny, 256, 0));
        let root = self.refined_root(Type::F64, x);
        let root = emit!(self, VLdexpF64, root, self.pick_real(is_tiny, -128i32 as u32, 0));
        let is_own_root = emit!(self, VCmpClassF64, x, OWN_ROOTS);
        [0, 1].map(|half| self.pick_real(is_own_root, x.dwords[half], root.dwords[half]).dword()).into()
    }

    /// `x * factor` as a rounded product and what rounding lost.
    fn long_product(&mut self, x: Operand, factor: f64) -> [Operand; 2] {
        let [high, low] = split(factor);
        let product = emit!(self, VMulF32, x, high);
        let lost = self.fma_of(Type::F32, x, high, -product);
        [product, self.fma_of(Type::F32, x, low, lost)]
    }

    /// `2^(x * factor)`. The power's whole part is applied last, so that its fraction keeps all its bits.
    fn exponential(&mut self, x: Operand, factor: f64) -> Operand {
        let [power, lost] = self.long_product(x, factor);
        let whole = emit!(self, VRndneF32, power);
        let fraction = emit!(self, VAddF32, emit!(self, VSubF32, power, whole), lost);
        let result = emit!(self, VLdexpF32, emit!(self, VExpF32, fraction), emit!(self, VCvtI32F32, whole));
        // Far out, the fraction is meaningless, and for an infinity it is a NaN.
        [(Olt, -160.0, 0.0), (Ogt, 130.0, f32::INFINITY)].into_iter().fold(result, |result, (pred, bound, limit)| {
            let is_past = self.holds(power, pred, bound);
            self.pick_real(is_past, limit, result)
        })
    }

    /// `log2(x) * factor`.
    fn logarithm(&mut self, x: Operand, factor: f64) -> Operand {
        let (x, was_scaled) = self.scale_denormal(x);
        let mut result = emit!(self, VLogF32, x);
        if factor != 1.0 {
            let is_finite = self.holds(result.magnitude(), Olt, f32::INFINITY);
            let [product, lost] = self.long_product(result, factor);
            let sum = emit!(self, VAddF32, product, lost);
            result = self.pick_real(is_finite, sum, result);
        }
        was_scaled.map_or(result, |mask| emit!(self, VSubF32, result, self.pick_real(mask, (32.0 * factor) as f32, 0)))
    }
}
