//! Roughly how many machine instructions a piece of IR becomes on any GPU, for the passes that copy code.

use warpsmith_ir::*;

/// The room that an instruction takes.
pub fn size(function: &Function, value: Value) -> u32 {
    use Intrinsic::*;
    let node = &function[value];
    match node.op {
        Op::Phi(_) | Op::Jump(_) | Op::Unreachable | Op::ReturnVoid | Op::Return(_) | Op::Alloca { .. } => 0,
        Op::Freeze(_) | Op::Slice { .. } | Op::Concat(_) | Op::Shuffle { .. } => 0,
        Op::ExtractValue { .. } | Op::InsertValue { .. } => 0,
        Op::Cast { op: CastOp::Trunc | CastOp::Bitcast | CastOp::AddrSpaceCast, .. } => 0,
        Op::Cast { op: CastOp::PtrToInt | CastOp::IntToPtr, .. } => 0,
        Op::PtrAdd { args: [_, index], .. } | Op::ExtractElement([_, index]) | Op::InsertElement([_, _, index]) => {
            function.bits(index).is_none().into()
        }
        Op::Intrinsic { id: LifetimeStart | LifetimeEnd | Assume | NoAliasScope, .. } => 0,
        Op::Switch { .. } => function.operands(value).len() as u32,
        Op::Bulk { .. } => 4,
        Op::Load { .. } | Op::Call { .. } => 1,
        _ => node.ty.lanes(),
    }
}

/// Like [`size`], for a path that would not have run the instruction.
pub fn latency(function: &Function, value: Value) -> u32 {
    use Intrinsic::*;
    let slowness = match function[value].op {
        Op::Binary { op: BinaryOp::FDiv | BinaryOp::FRem, .. } => 12,
        Op::Binary { op, args: [_, divisor] } if op.is_division() => {
            if function.bits(divisor).is_some() {
                4
            } else {
                20
            }
        }
        Op::Intrinsic { id, .. } if matches!(id, Sqrt | Pow | Powi | Atan2) || (Sin..=Log10).contains(&id) => 12,
        Op::Load { .. } => 2,
        Op::Binary { op, .. } if !op.is_float() => function.ty(value).lane_bits().div_ceil(32),
        _ => 1,
    };
    slowness * size(function, value)
}

pub fn size_of_blocks(function: &Function, blocks: impl IntoIterator<Item = Block>) -> u32 {
    let instructions = blocks.into_iter().flat_map(|block| function.instructions(block));
    instructions.fold(0, |sum, value| sum.saturating_add(size(function, value)))
}
