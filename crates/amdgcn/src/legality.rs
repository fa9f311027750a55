//! What selection takes, and what the legalizer should do about the rest.

use warpsmith_ir::{BinaryOp, CastOp, Flags, Function, Intrinsic, Node, Op, Type, Value};
use warpsmith_passes::Context;
use warpsmith_passes::legalize::Action::*;
use warpsmith_passes::legalize::{Action, Kind};

use crate::isa::Opcode;
use crate::passes::uniform_indices;
use crate::processor::Subtarget;
use crate::space;

const NO_QUAD: Action = Unsupported("fp128 arithmetic is not supported");
const NO_MATH: Action = Unsupported("AMD's processors have no instruction for this function at this precision");

#[inline]
pub fn of(subtarget: Subtarget, function: &Function, value: Value, context: &Context) -> Action {
    let node = &function[value];
    let operand = |index: usize| function.ty(function.operands(value)[index]);
    match Kind::of(function, value) {
        Kind::Settled(_) if uniform_indices::is_marked(context.module, function, value) => return Legal,
        Kind::Settled(action) => return action,
        Kind::IntegerBinary(op) => return integer_binary(op, node.ty),
        Kind::Intrinsic(id) => return other_intrinsic(id),
        Kind::Lanewise(ty) => return vector(subtarget, node, ty),
        Kind::Other => {}
    }
    match node.op {
        Op::PtrAdd { .. } if node.ty == Type::pointer(space::BUFFER_RESOURCE) => {
            Unsupported("a buffer resource cannot be offset; cast it to address space 7")
        }
        Op::ICmp { .. } | Op::Switch { .. } if operand(0).is_int() => up_to(64, operand(0), Narrow(64)),
        Op::Cast { op, .. } => cast(subtarget, op, operand(0), node.ty),
        Op::Intrinsic { id, .. } if operand(0).is_int() => integer_intrinsic(id, operand(0)),
        Op::Intrinsic { id: Intrinsic::Ldexp, .. } if operand(1) != Type::I32 && operand(0).lane_bits() >= 32 => Expand,
        Op::Intrinsic { id: Intrinsic::Frexp, .. } if context.types.member(node.ty, 1) != Some(Type::I32) => Expand,
        Op::Intrinsic { .. } | Op::Binary { .. } | Op::FNeg(_) | Op::FCmp { .. } => {
            float(node, operand(0), context.float_flags(node))
        }
        _ => Legal,
    }
}

/// Legal on any width up to `most`. Past 64 bits, `wide` says what to do on whole limbs.
fn up_to(most: u32, ty: Type, wide: Action) -> Action {
    match ty.lane_bits() {
        bits if bits <= most => Legal,
        bits if bits.is_multiple_of(64) => wide,
        bits => Widen(Type::int(bits.next_multiple_of(64))),
    }
}

/// Like [`up_to`], but only on whole dwords.
fn in_dwords(most: u32, ty: Type, wide: Action) -> Action {
    match ty.lane_bits() {
        bits @ ..64 if bits != 32 => Widen(Type::int(bits.next_multiple_of(32))),
        _ => up_to(most, ty, wide),
    }
}

#[inline]
fn integer_binary(op: BinaryOp, ty: Type) -> Action {
    use BinaryOp::*;
    match op {
        And | Or | Xor => Legal,
        Add | Sub | Mul if ty == Type::I1 => Expand,
        _ if ty == Type::I1 => Widen(Type::I32),
        // `amdgpu-expand-division` takes these.
        UDiv | URem => in_dwords(64, ty, Expand),
        SDiv | SRem if ty == Type::I32 => Expand,
        SDiv | SRem => in_dwords(0, ty, Expand),
        _ => up_to(64, ty, Narrow(64)),
    }
}

fn integer_intrinsic(id: Intrinsic, ty: Type) -> Action {
    use Intrinsic::*;
    match id {
        Abs | SMin | SMax | UMin | UMax if (2..=32).contains(&ty.lane_bits()) => Legal,
        Ctpop if ty == Type::I64 => Legal,
        Ctpop | Ctlz | Cttz | Bitreverse | Bswap => in_dwords(32, ty, Narrow(32)),
        SMulHigh | UMulHigh if matches!(ty, Type::I32 | Type::I64) => Legal,
        Fshl | Fshr if ty == Type::I32 => Legal,
        _ => Expand,
    }
}

fn other_intrinsic(id: Intrinsic) -> Action {
    use Intrinsic::*;
    match id {
        Assume | NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | DebugDeclare => Legal,
        Trap | DebugTrap | InSpace => Legal,
        ReadCycleCounter | ReadSteadyCounter | StackSave | StackRestore => Legal,
        _ => Expand,
    }
}

fn cast(subtarget: Subtarget, op: CastOp, from: Type, to: Type) -> Action {
    use CastOp::*;
    match op {
        _ if from == Type::F128 || to == Type::F128 => NO_QUAD,
        FpToSi | FpToUi if from.lane_bits() == 16 => Widen(Type::F32),
        FpToSi | FpToUi if to == Type::I1 => Widen(Type::I32),
        FpToSi | FpToUi => up_to(64, to, Expand),
        SiToFp | UiToFp if to == Type::BF16 => Expand,
        SiToFp | UiToFp => in_dwords(64, from, Expand),
        FpExt if from == Type::BF16 => Expand,
        FpTrunc if (from, to) == (Type::F32, Type::BF16) && subtarget.has_instruction(Opcode::VCvtPkBf16F32) => Legal,
        FpTrunc if to == Type::BF16 || (from, to) == (Type::F64, Type::F16) => Expand,
        _ => Legal,
    }
}

fn vector(subtarget: Subtarget, node: &Node, operand: Type) -> Action {
    use BinaryOp::*;
    use Intrinsic::*;
    let is_arithmetic =
        matches!(node.op, Op::Binary { op: FAdd | FSub | FMul, .. } | Op::Intrinsic { id: Fma | FMulAdd, .. });
    let is_packed = match (operand.element(), node.op) {
        (element, Op::Binary { op, .. }) if op.is_bitwise() && matches!(element, Type::I8 | Type::I16) => return Legal,
        _ if !subtarget.has_instruction(Opcode::VPkAddU16) => false,
        (Type::I16, Op::Binary { op, .. }) => !op.is_division(),
        (Type::I16, Op::Intrinsic { id, .. }) => matches!(id, SMin | SMax | UMin | UMax),
        (Type::F16, Op::FNeg(_) | Op::Intrinsic { id: Fabs | MinNum | MaxNum | Canonicalize, .. }) => true,
        (Type::F16, _) => is_arithmetic,
        (Type::F32, _) => is_arithmetic && subtarget.has_instruction(Opcode::VPkFmaF32),
        _ => false,
    };
    match operand.lanes() {
        2 if is_packed => Legal,
        3.. if is_packed => Split(2),
        _ => Split(1),
    }
}

fn float(node: &Node, ty: Type, flags: Flags) -> Action {
    use Intrinsic::*;
    let approximate = flags.contains(Flags::AFN);
    let id = if let Op::Intrinsic { id, .. } = node.op { Some(id) } else { None };
    let is_native = matches!(ty, Type::F16 | Type::F32 | Type::F64);
    match (node.op, id) {
        (Op::FNeg(_), _) | (_, Some(Fabs | CopySign | IsFpClass)) => {
            if is_native {
                Legal
            } else {
                Expand
            }
        }
        (_, Some(Frexp)) if ty.lane_bits() == 16 || !is_native => Expand,
        (_, Some(PtrMask | ArithmeticFence)) => Expand,
        _ if ty == Type::F128 => NO_QUAD,
        (_, Some(FMulAdd)) if !is_native => Expand,
        (_, Some(Fma)) if !is_native => Widen(Type::F64),
        _ if !is_native => Widen(Type::F32),

        (_, Some(Fma | FMulAdd | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven | Canonicalize)) => Legal,
        (_, Some(MinNum | MaxNum | MinimumNum | MaximumNum)) => Legal,
        (Op::FCmp { .. } | Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. }, _) => Legal,
        (_, Some(Exp | Exp2 | Exp10 | Log | Log2 | Log10)) if ty == Type::F16 => Legal,
        (_, Some(Sqrt)) if ty == Type::F16 && approximate => Legal,
        (Op::Binary { op: BinaryOp::FDiv, .. }, _) if ty == Type::F16 && flags.intersects(Flags::AFN | Flags::ARCP) => {
            Legal
        }
        _ if ty == Type::F16 => Widen(Type::F32),

        (Op::Binary { op: BinaryOp::FDiv, .. }, _) | (_, Some(Sqrt | Ldexp | Frexp)) => Legal,
        // The conversions saturate, and turn a NaN into zero.
        (_, Some(FpToSiSat | FpToUiSat)) if node.ty == Type::I32 => Legal,
        (_, Some(Exp | Exp10 | Log | Log10)) if ty == Type::F32 && approximate => Expand,
        (_, Some(Exp | Exp2 | Exp10 | Log | Log2 | Log10)) if ty == Type::F32 => Legal,
        (_, Some(Sin | Cos)) if ty == Type::F32 && approximate => Legal,
        (_, Some(Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | Atan2)) => NO_MATH,
        (_, Some(Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh)) => NO_MATH,
        _ => Expand,
    }
}
