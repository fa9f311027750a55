//! What is safe to compute, or to assume, where the program did not.

use warpsmith_ir::{Align, Attr, CastOp, Effects, Function, Intrinsic, Linkage, Marker, Op, Pointee, Types, Value};

use super::split_offset;
use crate::Context;

/// A pointer without its constant offsets and its casts, and the sum of the offsets.
pub fn locate(function: &Function, ptr: Value) -> (Value, i64) {
    let (mut base, mut offset) = split_offset(function, ptr);
    for _ in 0..4 {
        let Op::Cast { op: CastOp::AddrSpaceCast, arg } = function[base].op else { break };
        let inner = split_offset(function, arg);
        base = inner.0;
        offset += inner.1;
    }
    (base, offset)
}

/// Whether `size` bytes can be loaded from `ptr` with this alignment anywhere in the function.
pub fn is_dereferenceable(function: &Function, context: &Context, ptr: Value, size: u64, needed: Align) -> bool {
    let (base, offset) = locate(function, ptr);
    let types = context.types;
    let extent = || match function[base].op {
        Op::Alloca { align, .. } => Some((fixed_size(function, types, base)?, align)),
        Op::Symbol(symbol) => {
            let data = &context.module.symbols[symbol];
            let ty = data.variable().filter(|_| data.linkage != Linkage::ExternWeak)?.ty;
            Some((types.size(ty), data.align.unwrap_or(types.align(ty))))
        }
        Op::Param(index) => {
            let attributes = context.prototype.attributes.param(index as usize);
            let bytes = attributes.attrs().iter().find_map(|attr| match *attr {
                Attr::Dereferenceable(bytes) => Some(bytes),
                Attr::Pointee(Pointee::ByVal | Pointee::ByRef, ty) => Some(types.size(ty)),
                _ => None,
            });
            Some((bytes?, attributes.align().unwrap_or(Align::ONE)))
        }
        _ => None,
    };
    extent().zip(u64::try_from(offset).ok()).is_some_and(|((bytes, align), offset)| {
        offset.saturating_add(size) <= bytes && align.at_offset(offset) >= needed
    })
}

/// Whether an instruction may run on paths that did not have it. A load still must not pass a write to what it reads.
pub fn is_speculatable(function: &Function, context: &Context, value: Value) -> bool {
    let effects = context.module.effects(function, value);
    match function[value].op {
        Op::Phi(_) => false,
        // A scope that begins earlier in the same trip holds just as well.
        Op::Intrinsic { id: Intrinsic::NoAliasScope, .. } => true,
        Op::Load { access, ptr } if !effects.contains(Effects::OBSERVABLE) => {
            is_dereferenceable(function, context, ptr, context.types.store_size(function.ty(value)), access.align)
        }
        _ => effects.is_empty(),
    }
}

pub fn is_never_poison(function: &Function, context: &Context, value: Value) -> bool {
    never_poison(function, context, value, 3)
}

fn never_poison(function: &Function, context: &Context, value: Value, depth: u32) -> bool {
    let value = function.resolve(value);
    let node = &function[value];
    let passes_on = match node.op {
        Op::Scalar(_) | Op::Wide(_) | Op::Zero | Op::Symbol(_) | Op::Freeze(_) | Op::Alloca { .. } => return true,
        Op::Param(index) => return context.prototype.attributes.param(index as usize).has(Marker::NoUndef),
        Op::Call { site, .. } => return context.module.call_sites[site].attributes.result.has(Marker::NoUndef),
        Op::Binary { op, .. } => !op.is_shift(),
        Op::Cast { op, .. } => !matches!(op, CastOp::FpToSi | CastOp::FpToUi),
        Op::ICmp { .. } | Op::FCmp { .. } | Op::Select(_) | Op::PtrAdd { .. } => true,
        _ => false,
    };
    passes_on
        && depth > 0
        && node.flags.is_empty()
        && function.operands(value).iter().all(|&operand| never_poison(function, context, operand, depth - 1))
}

/// The bytes of an alloca whose count is a constant.
pub fn fixed_size(function: &Function, types: &Types, alloca: Value) -> Option<u64> {
    let Op::Alloca { allocated, count, .. } = function[alloca].op else { return None };
    Some(types.size(allocated).saturating_mul(function.bits(count)?))
}

/// Whether a thread may stop at an instruction for good.
pub fn may_not_return(function: &Function, context: &Context, value: Value) -> bool {
    match function[value].op {
        Op::Call { .. } => context.module.effects(function, value).contains(Effects::OBSERVABLE),
        op => matches!(op, Op::Intrinsic { id: Intrinsic::Trap | Intrinsic::DebugTrap, .. }),
    }
}
