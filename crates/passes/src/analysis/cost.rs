//! Roughly how many machine instructions a piece of IR becomes, for the passes that copy code. The target prices
//! its own intrinsics and assembly, and the rest is much the same on any GPU.

use warpsmith_ir::{BinaryOp, Block, CastOp, Function, Intrinsic, Module, Op, Value};

use crate::Target;

/// In units of one simple instruction.
#[derive(Clone, Copy)]
pub struct Price {
    /// The room that it takes.
    pub size: u32,
    /// How long it keeps its unit busy.
    pub latency: u32,
}

impl Price {
    pub const SIMPLE: Self = Self { size: 1, latency: 1 };
}

#[derive(Clone, Copy)]
pub struct Costs<'a> {
    pub module: &'a Module,
    pub target: &'a dyn Target,
}

impl Costs<'_> {
    pub fn size(self, function: &Function, value: Value) -> u32 {
        self.of_call(function, value).map_or_else(|| size(function, value), |price| price.size)
    }

    pub fn latency(self, function: &Function, value: Value) -> u32 {
        self.of_call(function, value).map_or_else(|| latency(function, value), |price| price.latency)
    }

    pub fn size_of_blocks(self, function: &Function, blocks: impl IntoIterator<Item = Block>) -> u32 {
        let instructions = blocks.into_iter().flat_map(|block| function.instructions(block));
        instructions.fold(0, |sum, value| sum.saturating_add(self.size(function, value)))
    }

    fn of_call(self, function: &Function, value: Value) -> Option<Price> {
        let Op::Call { args, .. } = &function[value].op else { return None };
        match function[function.list(args)[0]].op {
            Op::Symbol(callee) if self.module.symbols[callee].is_reserved() => {
                Some(self.target.cost_of(&self.module.symbols[callee].name))
            }
            Op::Asm(asm) => {
                let statements = self.module.asms[asm].text.split_inclusive(';').filter(|text| text.ends_with(';'));
                let prices = statements.take(MOST_STATEMENTS).map(|statement| self.target.cost_of(statement));
                prices.reduce(|a, b| Price { size: a.size + b.size, latency: a.latency + b.latency })
            }
            _ => None,
        }
    }
}

/// Assembly of more statements is too dear to copy already.
const MOST_STATEMENTS: usize = 256;

fn size(function: &Function, value: Value) -> u32 {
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

fn latency(function: &Function, value: Value) -> u32 {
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
