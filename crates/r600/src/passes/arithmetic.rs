//! Arithmetic that the hardware has only in part. The legalizer has made it scalar, and is run again
//! on what it becomes.

use warpsmith_ir::{BinaryOp, Builder, CastOp, Flags, Function, Intrinsic, KnownKind, Node, Op, Result, Type, Value};
use warpsmith_passes::lower::integer_division;
use warpsmith_passes::{Change, Context, legalize};

use super::{conversions, exact, generic};
use crate::R600;

/// The error in ulp of a division by a reciprocal, and of the hardware's square root.
const DIVISION_ERROR: f32 = 2.5;
const ROOT_ERROR: f32 = 2.0;

/// A detour through `double` that loses nothing is the same as going straight, and needs no doubles.
pub fn skip_doubles(function: &mut Function, context: &Context) -> Result<Change> {
    let mut changed = false;
    for cast in function
        .collect(|node| matches!(node.op, Op::Cast { op: CastOp::FpTrunc | CastOp::FpToSi | CastOp::FpToUi, .. }))
    {
        let (Op::Cast { op: outer, arg: wide }, ty) = (function[cast].op, function.ty(cast)) else { continue };
        let (Op::Cast { op: inner, arg }, Type::F64) = (function[wide].op, function.ty(wide).element()) else {
            continue;
        };
        let b = &mut Builder::before(function, context.types, cast);
        let direct = match (outer, inner) {
            (CastOp::FpTrunc, CastOp::SiToFp | CastOp::UiToFp) if b.ty(arg).lane_bits() <= 53 => b.cast(inner, arg, ty),
            (CastOp::FpTrunc, CastOp::FpExt) => {
                let single = b.resize_float(arg, ty.with_element(Type::F32));
                b.resize_float(single, ty)
            }
            (_, CastOp::FpExt) => b.cast(outer, arg, ty),
            _ => continue,
        };
        function.replace(cast, direct);
        changed = true;
    }
    if changed {
        function.resolve_aliases();
        warpsmith_passes::dead_code::sweep(function, context.module);
    }
    Ok(Change::instructions_if(changed))
}

pub fn expand(function: &mut Function, context: &Context, target: &R600) -> Result<Change> {
    // Masked accesses have only now become plain ones.
    let mut change = generic::run(function, context)?;
    function.resolve_aliases();
    change = change.max(integer_division::run(function, context)?);
    let is_candidate = |node: &Node| match node.op {
        Op::Binary { op, .. } => op == BinaryOp::FDiv,
        Op::Intrinsic { id, .. } => matches!(id, Intrinsic::Sqrt | Intrinsic::Fma),
        Op::Cast { op, .. } => matches!(op, CastOp::SiToFp | CastOp::UiToFp | CastOp::FpToSi | CastOp::FpToUi),
        _ => false,
    };
    for value in function.collect(is_candidate) {
        function.resolve_operands(value);
        if let Some(result) = expansion(&mut Builder::before(function, context.types, value), value, context, target) {
            function.replace(value, result);
            change = change.max(Change::Instructions);
        }
    }
    Ok(if change == Change::Nothing { change } else { change.max(legalize::run(function, context)?) })
}

fn expansion(b: &mut Builder, value: Value, context: &Context, target: &R600) -> Option<Value> {
    let node = b.function[value];
    let module = context.module;
    let bound = module.metadata.attached(b.function.attachments(value), KnownKind::FpMath);
    let bound = bound.and_then(|bound| module.metadata_number(module.metadata.item(bound, 0)?));
    let allowed = bound.map_or(0.0, |bits| f32::from_bits(bits as u32));
    let flags = context.float_flags(&node);
    Some(match (node.op, &b.function.operands(value).to_vec()[..]) {
        (Op::Binary { .. }, &[x, y]) if allowed < DIVISION_ERROR && !flags.intersects(Flags::AFN | Flags::ARCP) => {
            exact::divide(b, x, y)
        }
        (Op::Intrinsic { .. }, &[x]) if allowed < ROOT_ERROR && !flags.contains(Flags::AFN) => exact::square_root(b, x),
        (Op::Intrinsic { .. }, &[x, y, z]) if node.ty != Type::F32 || !target.processor.has_fma() => {
            exact::multiply_add(b, [x, y, z])
        }
        (Op::Cast { op, .. }, &[x]) if node.ty.is_float() && (node.ty, b.ty(x)) != (Type::F32, Type::I32) => {
            conversions::to_float(b, x, op == CastOp::SiToFp, node.ty)
        }
        (Op::Cast { .. }, &[x]) if node.ty.lane_bits() > 32 => conversions::to_wide_integer(b, x, node.ty),
        _ => return None,
    })
}
