//! What selection takes, and what the legalizer should do about the rest. The machine has 32-bit words and `float`.

use warpsmith_ir::{BinaryOp, CastOp, Flags, Function, Intrinsic, Node, Op, Type, Value};
use warpsmith_passes::Context;
use warpsmith_passes::legalize::Action::*;
use warpsmith_passes::legalize::{Action, Kind};

use crate::Processor;

const NO_DOUBLES: Action = Unsupported("arithmetic on floats of more than 32 bits is not supported on R600");
const NO_MATH: Action = Unsupported("R600 has no instruction for this function; link a library that has it");

pub fn of(processor: Processor, function: &Function, value: Value, context: &Context) -> Action {
    let node = &function[value];
    let operand = |index: usize| function.ty(function.operands(value)[index]);
    match Kind::of(function, value) {
        Kind::Settled(action) => return action,
        Kind::IntegerBinary(op) => return integer_binary(op, node.ty),
        Kind::Intrinsic(id) => return other_intrinsic(id),
        Kind::Lanewise(_) => return Split(1),
        Kind::Other => {}
    }
    match node.op {
        Op::PtrAdd { .. } if operand(1) != Type::I32 => Expand,
        Op::ICmp { .. } | Op::Switch { .. } if operand(0).is_int() => on_words(operand(0), Narrow(32)),
        Op::Cast { op, .. } => cast(op, operand(0), node.ty),
        Op::Intrinsic { id, .. } if operand(0).is_int() => integer_intrinsic(processor, id, operand(0)),
        Op::Intrinsic { .. } | Op::Binary { .. } | Op::FNeg(_) | Op::FCmp { .. } => {
            float(node, operand(0), context.float_flags(node).contains(Flags::AFN))
        }
        Op::CmpXchg { .. } if context.types.bits(operand(1)) > 32 => Unsupported("R600 has no atomics of over 32 bits"),
        _ => Legal,
    }
}

/// Legal on one word; `wide` says what to do on several.
fn on_words(ty: Type, wide: Action) -> Action {
    match ty.lane_bits() {
        32 => Legal,
        bits if bits % 32 == 0 => wide,
        bits => Widen(Type::int(bits.next_multiple_of(32))),
    }
}

fn integer_binary(op: BinaryOp, ty: Type) -> Action {
    use BinaryOp::*;
    match (op, ty.lane_bits()) {
        (Add | Sub | Mul, 1) => Expand,
        // Junk above an odd width never reaches the bits below it.
        (And | Or | Xor, ..=32) | (Add | Sub | Mul, 2..=32) => Legal,
        (SDiv | SRem, 32) => Expand,
        // For `r600-expand-arithmetic`.
        (UDiv | URem, 64) => Legal,
        _ => on_words(ty, if op.is_division() { Expand } else { Narrow(32) }),
    }
}

fn integer_intrinsic(processor: Processor, id: Intrinsic, ty: Type) -> Action {
    use Intrinsic::*;
    match id {
        Abs | SMin | SMax | UMin | UMax => on_words(ty, Expand),
        Ctpop | Ctlz | Cttz | Bitreverse | Bswap => on_words(ty, Narrow(32)),
        SMulHigh | UMulHigh if ty == Type::I32 => Legal,
        Fshl | Fshr if ty == Type::I32 && processor.has_compute() => Legal,
        _ => Expand,
    }
}

fn other_intrinsic(id: Intrinsic) -> Action {
    use Intrinsic::*;
    match id {
        Assume | NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | InSpace | StackSave | StackRestore => Legal,
        Trap | DebugTrap => Unsupported("R600 has no instruction that traps"),
        ReadCycleCounter | ReadSteadyCounter => Unsupported("reading a clock is not supported on R600"),
        _ => Expand,
    }
}

/// Conversions between floats and wide integers count as legal: `r600-expand-arithmetic` has them.
fn cast(op: CastOp, from: Type, to: Type) -> Action {
    use CastOp::*;
    let is_wide = from.lane_bits().max(to.lane_bits()) > 32;
    match op {
        _ if [from, to].iter().any(|ty| ty.is_float() && ty.lane_bits() > 32) => NO_DOUBLES,
        ZExt | SExt if is_wide => Narrow(32),
        PtrToInt | IntToPtr if from != Type::I32 && to != Type::I32 => Expand,
        FpToSi | FpToUi if from != Type::F32 => Widen(Type::F32),
        FpToSi | FpToUi => on_words(to, Legal),
        SiToFp | UiToFp => on_words(from, Legal),
        FpExt | FpTrunc if from == Type::BF16 || to == Type::BF16 => Expand,
        _ => Legal,
    }
}

fn float(node: &Node, ty: Type, approximate: bool) -> Action {
    use Intrinsic::*;
    match node.op {
        Op::FNeg(_) | Op::Intrinsic { id: Fabs | CopySign | IsFpClass | Frexp | PtrMask | ArithmeticFence, .. } => {
            Expand
        }
        _ if ty.lane_bits() > 32 => NO_DOUBLES,
        Op::Intrinsic { id: FMulAdd, .. } => Expand,
        // The product of two `bfloat`s can leave the range of a `float`.
        Op::Intrinsic { id: Fma, .. } if ty == Type::BF16 => Legal,
        _ if ty != Type::F32 => Widen(Type::F32),
        Op::Binary { op: BinaryOp::FRem, .. } => Expand,
        Op::Intrinsic { id, .. } => match id {
            Sqrt | Fma | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => Legal,
            MinNum | MaxNum | MinimumNum | MaximumNum | Exp2 | Log2 | Sin | Cos => Legal,
            Exp | Exp10 | Log | Log10 if approximate => Expand,
            Exp | Exp10 | Log | Log10 | Pow | Atan2 | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh => NO_MATH,
            _ => Expand,
        },
        _ => Legal,
    }
}
