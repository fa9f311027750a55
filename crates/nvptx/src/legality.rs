//! What PTX has an instruction for, by processor, and what the legalizer should do about the rest.

use warpsmith_ir::{BinaryOp, CastOp, Flags, Function, Intrinsic, Node, Op, Type, Value};
use warpsmith_passes::Context;
use warpsmith_passes::legalize::Action::*;
use warpsmith_passes::legalize::{Action, Kind};

use crate::Nvptx;

/// The support library takes these, so only what a later pass makes is ever refused.
const NO_QUAD: Action = Unsupported("PTX has no fp128 arithmetic");
const NO_MATH: Action = Unsupported("PTX has no instruction for this function at this precision");

/// Lanes of 8 and 16 bits share 32-bit registers.
pub fn packed_lanes(element: Type) -> u32 {
    match element.lane_bits() {
        bits @ (8 | 16) => 32 / bits,
        _ => 1,
    }
}

#[inline]
pub fn of(target: &Nvptx, function: &Function, value: Value, context: &Context) -> Action {
    let node = &function[value];
    let operand = |index: usize| function.ty(function.operands(value)[index]);
    match Kind::of(function, value) {
        Kind::Settled(action) => return action,
        Kind::IntegerBinary(op) => return integer_binary(target, op, node.ty),
        Kind::Intrinsic(id) => return other_intrinsic(id),
        Kind::Lanewise(ty) => return vector(target, node, ty),
        Kind::Other => {}
    }
    match node.op {
        Op::PtrAdd { .. } if !matches!(operand(1), Type::I32 | Type::I64) => Expand,
        Op::ICmp { .. } if operand(0).is_int() => native(operand(0), 16, Narrow(64)),
        Op::Switch { .. } => native(operand(0), 16, Narrow(64)),
        Op::Cast { op, .. } => cast(target, op, operand(0), node.ty),
        Op::Intrinsic { id, .. } if operand(0).is_int() => integer_intrinsic(target, id, operand(0)),
        Op::Intrinsic { .. } | Op::Binary { .. } | Op::FNeg(_) | Op::FCmp { .. } => {
            float(target, node, operand(0), context.float_flags(node).contains(Flags::AFN))
        }
        Op::Alloca { .. } if operand(0).lane_bits() > 64 => Unsupported("an alloca's count must fit in 64 bits"),
        _ => Legal,
    }
}

/// Legal on the register widths from `least` to 64; `wide` says what to do on several 64-bit limbs.
fn native(ty: Type, least: u32, wide: Action) -> Action {
    let bits = ty.lane_bits();
    let rounded = if bits <= 64 { bits.next_power_of_two().max(least) } else { bits.next_multiple_of(64) };
    match bits {
        _ if rounded != bits => Widen(Type::int(rounded)),
        ..=64 => Legal,
        _ => wide,
    }
}

#[inline]
fn integer_binary(target: &Nvptx, op: BinaryOp, ty: Type) -> Action {
    use BinaryOp::*;
    match (op, ty.lane_bits()) {
        (Add | Sub | Mul, 1) => Expand,
        // The PTX versions of older processors lack the 64-bit `add.cc`.
        (Add | Sub, 128) if target.sm() >= 60 => Legal,
        // Junk above an odd width never reaches the bits below it.
        (And | Or | Xor, ..=64) | (Add | Sub | Mul | Shl, 2..=64) => Legal,
        _ => native(ty, 16, if op.is_division() { Expand } else { Narrow(64) }),
    }
}

fn integer_intrinsic(target: &Nvptx, id: Intrinsic, ty: Type) -> Action {
    use Intrinsic::*;
    match id {
        Abs | SMin | SMax | UMin | UMax => native(ty, 16, Expand),
        Ctpop | Ctlz | Bitreverse => native(ty, 32, Narrow(64)),
        Cttz if matches!(ty, Type::I32 | Type::I64) => Expand,
        Bswap if ty == Type::I64 => Narrow(32),
        Cttz | Bswap => native(ty, 32, Narrow(64)),
        SMulHigh | UMulHigh if matches!(ty, Type::I16 | Type::I32 | Type::I64) => Legal,
        Fshl | Fshr if ty == Type::I32 && target.sm() >= 32 => Legal,
        _ => Expand,
    }
}

fn other_intrinsic(id: Intrinsic) -> Action {
    use Intrinsic::*;
    match id {
        DebugDeclare => Legal,
        Assume | NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | Trap | DebugTrap | InSpace => Legal,
        ReadCycleCounter | ReadSteadyCounter | StackSave | StackRestore => Legal,
        _ => Expand,
    }
}

fn cast(target: &Nvptx, op: CastOp, from: Type, to: Type) -> Action {
    use CastOp::*;
    let has_bfloat = target.sm() >= 90;
    match op {
        _ if from == Type::F128 || to == Type::F128 => NO_QUAD,
        Trunc | ZExt | SExt if from.lane_bits().max(to.lane_bits()) > 64 => Narrow(64),
        PtrToInt | IntToPtr if from.lane_bits().max(to.lane_bits()) > 64 => Expand,
        FpToSi | FpToUi if from == Type::BF16 && !has_bfloat => Widen(Type::F32),
        FpToSi | FpToUi => native(to, 16, Expand),
        SiToFp | UiToFp if to == Type::BF16 && !has_bfloat => Expand,
        SiToFp | UiToFp => native(from, 16, Expand),
        FpExt if from == Type::BF16 && !(to == Type::F32 && target.has(80, 71)) => Expand,
        FpTrunc if to == Type::BF16 && target.sm() < if from == Type::F32 { 80 } else { 90 } => Expand,
        _ => Legal,
    }
}

/// Whether there is an instruction for this operation on a 16-bit float, and so on a packed pair of them.
fn has_small_float(target: &Nvptx, op: &Op, ty: Type) -> bool {
    use Intrinsic::*;
    let (half, bfloat) = match *op {
        Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. } | Op::FCmp { .. } => {
            ((53, 42), (90, 78))
        }
        Op::FNeg(_) => ((53, 60), (80, 70)),
        Op::Intrinsic { id: Fabs, .. } => ((53, 65), (80, 70)),
        Op::Intrinsic { id: Fma | FMulAdd, .. } => ((53, 42), (80, 70)),
        Op::Intrinsic { id: MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum, .. } => ((80, 70), (80, 70)),
        _ => return false,
    };
    let (sm, ptx) = if ty == Type::F16 { half } else { bfloat };
    target.has(sm, ptx)
}

fn vector(target: &Nvptx, node: &Node, operand: Type) -> Action {
    use Intrinsic::*;
    let element = operand.element();
    let lanes = match node.op {
        Op::Binary { op, .. } if op.is_bitwise() => packed_lanes(element),
        Op::Binary { op: BinaryOp::Add, .. } | Op::Intrinsic { id: SMin | SMax | UMin | UMax, .. }
            if element == Type::I16 && target.has(90, 80) =>
        {
            2
        }
        Op::Cast { op: CastOp::FpTrunc, .. } if element == Type::F32 && target.sm() >= 80 => 2,
        Op::FCmp { .. } => 1,
        Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. }
        | Op::Intrinsic { id: Fma | FMulAdd, .. }
            if element == Type::F32 && target.has_float_pairs() =>
        {
            2
        }
        Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. }
            if operand == Type::V2BF16 && (80..90).contains(&target.sm()) =>
        {
            return Expand;
        }
        Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. }
            if element == Type::BF16 && target.sm() >= 80 =>
        {
            2
        }
        _ if matches!(element, Type::F16 | Type::BF16) && has_small_float(target, &node.op, element) => 2,
        _ => 1,
    };
    if (2..=lanes).contains(&operand.lanes()) { Legal } else { Split(if operand.lanes() == 1 { 1 } else { lanes }) }
}

fn float(target: &Nvptx, node: &Node, ty: Type, approximate: bool) -> Action {
    use Intrinsic::*;
    let small = matches!(ty, Type::F16 | Type::BF16);
    let on_bits = matches!(
        node.op,
        Op::FNeg(_) | Op::Intrinsic { id: Fabs | CopySign | IsFpClass | Frexp | PtrMask | ArithmeticFence, .. }
    );
    match node.op {
        _ if small && has_small_float(target, &node.op, ty) => Legal,
        Op::FNeg(_) | Op::Intrinsic { id: Fabs | CopySign, .. } if matches!(ty, Type::F32 | Type::F64) => Legal,
        _ if on_bits => Expand,
        _ if ty == Type::F128 => NO_QUAD,

        Op::Binary { op: BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul, .. }
            if ty == Type::BF16 && target.sm() >= 80 =>
        {
            Expand
        }
        Op::Intrinsic { id: FMulAdd, .. } if small => Expand,
        Op::Intrinsic { id: Fma, .. } if small => Widen(Type::F64),
        Op::Intrinsic { id: Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven, .. } if ty == Type::F16 => Legal,
        _ if small => Widen(Type::F32),

        Op::Binary { op: BinaryOp::FRem, .. } => Expand,
        Op::Intrinsic { id, .. } => {
            let single = ty == Type::F32;
            match id {
                Sqrt | Fma | FMulAdd | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => Legal,
                MinNum | MaxNum | MinimumNum | MaximumNum => Legal,
                Minimum | Maximum if single && target.sm() >= 80 => Legal,
                // `cvt` saturates, and turns a NaN into zero when neither side has 64 bits.
                FpToSiSat | FpToUiSat if single && node.ty == Type::I32 => Legal,
                // `ex2.approx` is within 2 ulp everywhere.
                Exp2 if single => Legal,
                Log2 if single && (approximate || target.options.approximate_log2) => Legal,
                Sin | Cos if single && approximate => Legal,
                Tanh if single && approximate && target.has(75, 70) => Legal,
                Exp | Exp10 | Log | Log10 if single && approximate => Expand,
                Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | Atan2 => NO_MATH,
                Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh => NO_MATH,
                _ => Expand,
            }
        }
        _ => Legal,
    }
}
